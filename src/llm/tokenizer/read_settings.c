/* What transformers keeps beside a tokenizer.json: which tokens begin and end a text. */
#include "base/checked.h"
#include "base/file.h"
#include "formats/json.h"
#include "llm/tokenizer/json_stages.h"
#include "llm/tokenizer/readers.h"

/* A name is a string, or an object with one as its content. */
static void find_by_name(const anekit_tokenizer *tokenizer, const json_t *name, int32_t *token) {
    if (*token < 0) {
        const json_t *text = json_is_object(name) ? json_object_get(name, "content") : name;
        *token = anekit_tokenizer_find(tokenizer, json_string_value(text));
    }
}

/* A number may be the first of a list. */
static void find_by_number(const anekit_tokenizer *tokenizer, const json_t *value, int32_t *token) {
    const json_t *number = json_is_array(value) ? json_array_get(value, 0) : value;
    double found = json_is_number(number) ? json_number_value(number) : -1;
    if (*token < 0 && found >= 0 && found < (double)tokenizer->size) {
        *token = (int32_t)found;
    }
}

static anekit_status override_frame(const json_t *setting, int32_t token, ak_token_list *frame) {
    if (!json_is_boolean(setting) || token < 0) {
        return ANEKIT_OK;
    }
    frame->count = 0;
    return json_is_true(setting) ? ak_token_list_add(frame, token) : ANEKIT_OK;
}

/* transformers' Llama classes replace the post-processor with what these two settings say. */
static anekit_status override_frames(anekit_tokenizer *tokenizer, const json_t *settings) {
    const char *class_name = json_string_value(json_object_get(settings, "tokenizer_class"));
    if (class_name == NULL || strstr(class_name, "LlamaTokenizer") == NULL) {
        return ANEKIT_OK;
    }
    AK_TRY(override_frame(json_object_get(settings, "add_bos_token"), tokenizer->bos,
                          &tokenizer->before));
    return override_frame(json_object_get(settings, "add_eos_token"), tokenizer->eos,
                          &tokenizer->after);
}

/* The first file to name a token decides. */
static const char *const FILES[] = {"tokenizer_config.json", "special_tokens_map.json",
                                    "config.json"};

static anekit_status check_kinds(const json_t *settings) {
    AK_TRY(ak_json_check_members(settings, AK_JSON_FLAG,
                                 AK_JSON_KEYS("add_bos_token", "add_eos_token")));
    return ak_json_check_members(settings, AK_JSON_NUMBERS,
                                 AK_JSON_KEYS("bos_token_id", "eos_token_id"));
}

static anekit_status load_if_present(ak_arena *arena, const char *folder, const char *name,
                                     json_t **out_settings) {
    const char *path = ak_path_join(arena, folder, name);
    if (path == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    if (!ak_path_exists(path)) {
        return ANEKIT_OK;
    }
    AK_TRY(ak_json_load(path, out_settings));
    return ak_with_context(check_kinds(*out_settings), "%s", path);
}

anekit_status ak_tokenizer_read_settings(anekit_tokenizer *tokenizer, const char *folder) {
    json_t *files[AK_COUNT_OF(FILES)] = {NULL};
    anekit_status status = ANEKIT_OK;
    for (size_t i = 0; i < AK_COUNT_OF(FILES) && status == ANEKIT_OK; i++) {
        if (tokenizer->bos >= 0 && tokenizer->eos >= 0) {
            break;
        }
        status = load_if_present(&tokenizer->arena, folder, FILES[i], &files[i]);
        find_by_name(tokenizer, json_object_get(files[i], "bos_token"), &tokenizer->bos);
        find_by_name(tokenizer, json_object_get(files[i], "eos_token"), &tokenizer->eos);
        find_by_number(tokenizer, json_object_get(files[i], "bos_token_id"), &tokenizer->bos);
        find_by_number(tokenizer, json_object_get(files[i], "eos_token_id"), &tokenizer->eos);
    }
    if (status == ANEKIT_OK) {
        status = override_frames(tokenizer, files[0]);
    }
    for (size_t i = 0; i < AK_COUNT_OF(FILES); i++) {
        json_decref(files[i]);
    }
    return status;
}
