/* The small files of an export: configurations and the tokenizer. */
#include <limits.h>
#include <unistd.h>

#include "base/bytes.h"
#include "formats/json_write.h"
#include "llm/tokenizer/write_json.h"
#include "llm/write_config.h"
#include "train/run/export.h"

typedef struct exporter {
    ak_export *export;
    const ak_parameters *parameters;
    const anekit_tokenizer *tokenizer;
    const char *model_folder; /* null unless the model came from Hugging Face's files */
    ak_arena arena;
} exporter;

/* Takes over the value. */
static anekit_status set_json(const exporter *self, ak_run_file file, json_t *value) {
    size_t flags =
        file == AK_RUN_TOKENIZER ? JSON_COMPACT : JSON_INDENT(2) | JSON_REAL_PRECISION(15);
    anekit_status status = ak_json_append_line(&self->export->texts[file], value, flags);
    json_decref(value);
    return status;
}

static anekit_status copy_file(const exporter *self, ak_run_file file, const char *path) {
    if (path == NULL || !ak_path_exists(path)) {
        return path != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
    }
    ak_bytes *bytes = NULL;
    AK_TRY(ak_bytes_map(path, &bytes));
    ak_text_append(&self->export->texts[file], bytes->data, bytes->size);
    ak_bytes_release(bytes);
    return self->export->texts[file].status;
}

static const char *path_in(exporter *self, const char *folder, ak_run_file file) {
    return folder != NULL ? ak_path_join(&self->arena, folder, ak_run_file_name(file)) : NULL;
}

static anekit_status add_tokenizer(exporter *self) {
    const char *path = self->tokenizer->json_path;
    if (path == NULL) {
        AK_TRY(set_json(self, AK_RUN_TOKENIZER, ak_tokenizer_json(self->tokenizer)));
    } else {
        AK_TRY(copy_file(self, AK_RUN_TOKENIZER, path));
        const char *folder = ak_path_parent(&self->arena, path);
        for (ak_run_file file = AK_RUN_TOKENIZER_CONFIG; file <= AK_RUN_CHAT_TEMPLATE; file++) {
            AK_TRY(copy_file(self, file, path_in(self, folder, file)));
        }
    }
    if (self->export->texts[AK_RUN_TOKENIZER_CONFIG].size > 0) {
        return ANEKIT_OK;
    }
    return set_json(self, AK_RUN_TOKENIZER_CONFIG, ak_tokenizer_settings_json(self->tokenizer));
}

static bool has_bias(const ak_parameters *parameters, ak_llm_part part) {
    return ak_parameters_at(parameters, 0, part, AK_ROLE_BIAS) != NULL;
}

static json_t *token_json(int32_t token) {
    return token >= 0 ? json_integer(token) : json_null();
}

static json_t *stop_tokens_json(const ak_llm_config *config, int32_t eos) {
    if (config->stop_token_count <= 1) {
        return token_json(config->stop_token_count == 1 ? config->stop_tokens[0] : eos);
    }
    json_t *tokens = json_array();
    for (size_t i = 0; i < config->stop_token_count; i++) {
        ak_json_push(&tokens, json_integer(config->stop_tokens[i]));
    }
    return tokens;
}

static anekit_status describe_model(const exporter *self, json_t **config) {
    const ak_parameters *parameters = self->parameters;
    AK_TRY(ak_hugging_face_config(&parameters->config, config));
    if (!parameters->config.family->is_gpt2) {
        ak_json_set(config, "attention_bias", json_boolean(has_bias(parameters, AK_QUERY)));
        ak_json_set(config, "mlp_bias", json_boolean(has_bias(parameters, AK_UP)));
    }
    ak_json_set(config, "bos_token_id", token_json(anekit_tokenizer_bos(self->tokenizer)));
    ak_json_set(config, "eos_token_id",
                stop_tokens_json(&parameters->config, anekit_tokenizer_eos(self->tokenizer)));
    return ANEKIT_OK;
}

/* A model's own configuration is kept, with what anekit does not read of it. */
static anekit_status add_config(exporter *self) {
    json_t *config = NULL;
    if (self->model_folder != NULL) {
        AK_TRY(copy_file(self, AK_RUN_GENERATION_CONFIG,
                         path_in(self, self->model_folder, AK_RUN_GENERATION_CONFIG)));
        const char *path = path_in(self, self->model_folder, AK_RUN_CONFIG);
        AK_TRY(path != NULL ? ak_json_load(path, &config) : ANEKIT_OUT_OF_MEMORY);
    } else {
        AK_TRY(describe_model(self, &config));
    }
    const ak_llm_family *family = self->parameters->config.family;
    ak_json_set(&config, "architectures", json_pack("[s]", family->class_name));
    ak_json_set(&config, "tie_word_embeddings", json_boolean(self->parameters->ties_head));
    /* Releases of transformers differ in which they read. */
    ak_json_set(&config, "dtype", json_string("float32"));
    ak_json_set(&config, "torch_dtype", json_string("float32"));
    anekit_status status = set_json(self, AK_RUN_CONFIG, json_incref(config));
    if (status == ANEKIT_OK && self->export->needs_base) {
        status = set_json(self, AK_RUN_BASE_CONFIG, json_incref(config));
    }
    json_decref(config);
    return status;
}

static json_t *target_modules_json(const ak_parameters *parameters) {
    const ak_llm_family *family = parameters->config.family;
    json_t *modules = json_array();
    for (ak_llm_part part = 0; part < AK_PART_COUNT; part++) {
        if ((parameters->lora.parts & (1U << part)) != 0) {
            /* GPT-2 has a c_proj in both halves of a layer. */
            const char *name = ak_hugging_face_names(family)->parts[part];
            ak_json_push(&modules, json_string(family->is_gpt2 ? name : strchr(name, '.') + 1));
        }
    }
    return modules;
}

/* So that the adapter finds its model from any working folder. JSON's null if it is not text. */
static json_t *full_path_json(const char *path) {
    char folder[PATH_MAX];
    bool is_relative = path[0] != '/' && getcwd(folder, sizeof folder) != NULL;
    json_t *text = is_relative ? json_sprintf("%s/%s", folder, path) : json_string(path);
    return text != NULL ? text : json_null();
}

static anekit_status add_adapter_config(exporter *self, const ak_run_folder *folder) {
    const ak_parameters *parameters = self->parameters;
    const char *base = self->export->needs_base
                           ? ak_path_parent(&self->arena, folder->files[AK_RUN_BASE_CONFIG])
                           : self->model_folder;
    if (base == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    json_t *config = json_pack("{ss ss sI sf sf ss sb}", "peft_type", "LORA", "task_type",
                               "CAUSAL_LM", "r", (json_int_t)parameters->lora.rank, "lora_alpha",
                               parameters->lora.alpha, "lora_dropout", 0.0, "bias", "none",
                               "fan_in_fan_out", parameters->config.family->is_gpt2);
    ak_json_set(&config, "target_modules", target_modules_json(parameters));
    ak_json_set(&config, "base_model_name_or_path", full_path_json(base));
    return set_json(self, AK_RUN_ADAPTER_CONFIG, config);
}

anekit_status ak_export_prepare(const ak_parameters *parameters, const char *model,
                                const anekit_tokenizer *tokenizer, const ak_run_folder *folder,
                                ak_export *export) {
    exporter self = {export, parameters, tokenizer,
                     model != NULL && ak_path_is_folder(model) ? model : NULL};
    export->needs_base = parameters->lora.rank > 0 && self.model_folder == NULL;
    anekit_status status = add_config(&self);
    if (status == ANEKIT_OK && tokenizer != NULL) {
        status = add_tokenizer(&self);
    }
    if (status == ANEKIT_OK && parameters->lora.rank > 0) {
        status = add_adapter_config(&self, folder);
    }
    ak_arena_free(&self.arena);
    return status;
}

void ak_export_release(ak_export *export) {
    for (ak_run_file file = 0; file < AK_RUN_FILE_COUNT; file++) {
        ak_text_free(&export->texts[file]);
    }
}
