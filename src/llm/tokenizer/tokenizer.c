/* Loading: which kind of file it is, and what all kinds have in common. */
#include "base/arguments.h"
#include "base/bytes.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/gguf.h"
#include "formats/input_file.h"
#include "llm/tokenizer/byte_level.h"
#include "llm/tokenizer/readers.h"

#define LLAMA2C_FILE "tokenizer.bin"
#define KINDS "give a tokenizer.json, a GGUF file or llama2.c's tokenizer.bin"

static bool looks_like_json(const char *path, ak_span file) {
    ak_span text = ak_span_part(file, ak_byte_order_mark_size(file.data, file.size), file.size);
    return ak_path_has_suffix(path, ".json") || ak_span_starts_with(text, ak_span_of("{"));
}

static anekit_status read_json_and_settings(anekit_tokenizer *tokenizer, const char *path) {
    AK_TRY(ak_tokenizer_read_json(tokenizer, path));
    tokenizer->json_path = ak_arena_string(&tokenizer->arena, path, strlen(path));
    const char *folder = ak_path_parent(&tokenizer->arena, path);
    if (tokenizer->json_path == NULL || folder == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    return ak_tokenizer_read_settings(tokenizer, folder);
}

static anekit_status read_by_content(anekit_tokenizer *tokenizer, const char *path,
                                     const ak_bytes *bytes) {
    if (bytes->size == 0) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s: the file is empty; " KINDS, path);
    }
    ak_span file = {bytes->data, bytes->size};
    if (ak_is_gguf(bytes)) {
        return ak_tokenizer_read_gguf(tokenizer, path);
    }
    if (ak_is_llama2c_tokenizer(file)) {
        return ak_tokenizer_read_llama2c(tokenizer, path, file);
    }
    if (looks_like_json(path, file)) {
        return read_json_and_settings(tokenizer, path);
    }
    if (ak_path_has_suffix(path, ".model")) {
        return ak_fail(ANEKIT_UNSUPPORTED,
                       "%s: SentencePiece and tiktoken .model files are not supported; " KINDS,
                       path);
    }
    return ak_fail(ANEKIT_INVALID_DATA, "%s: this is not a tokenizer; " KINDS, path);
}

static anekit_status find_in_folder(ak_arena *arena, const char *folder, const char **out_path) {
    static const char *const NAMES[] = {"tokenizer.json", LLAMA2C_FILE, NULL};
    for (const char *const *name = NAMES; *name != NULL; name++) {
        *out_path = ak_path_join(arena, folder, *name);
        if (*out_path == NULL) {
            return ANEKIT_OUT_OF_MEMORY;
        }
        if (ak_path_exists(*out_path)) {
            return ANEKIT_OK;
        }
    }
    return ak_fail(ANEKIT_NOT_FOUND,
                   "%s: the folder has no tokenizer.json; transformers writes one with "
                   "AutoTokenizer.from_pretrained(FOLDER).save_pretrained(FOLDER)",
                   folder);
}

static anekit_status find_byte_tokens(anekit_tokenizer *tokenizer) {
    ak_text name = {0};
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        name.size = 0;
        if (tokenizer->is_byte_level) {
            ak_append_spelling(&name, (ak_span){&(char){(char)byte}, 1});
        } else {
            ak_text_format(&name, "<0x%02X>", byte);
        }
        tokenizer->byte_tokens[byte] = ak_tokenizer_lookup(tokenizer, ak_span_of_text(&name));
    }
    anekit_status status = name.status;
    ak_text_free(&name);
    return status;
}

static anekit_status load(anekit_tokenizer *tokenizer, const char *path) {
    if (ak_path_is_folder(path)) {
        AK_TRY(find_in_folder(&tokenizer->arena, path, &path));
    }
    ak_bytes *bytes = NULL;
    AK_TRY(ak_map_real_file(path, &bytes));
    anekit_status status = read_by_content(tokenizer, path, bytes);
    ak_bytes_release(bytes);
    return status;
}

static anekit_status complete(anekit_tokenizer *tokenizer) {
    ak_added_sort(&tokenizer->added_raw);
    ak_added_sort(&tokenizer->added_normalized);
    AK_TRY(find_byte_tokens(tokenizer));
    return ak_tokenizer_make_pieces(tokenizer);
}

anekit_status ak_tokenizer_create(const char *path, anekit_tokenizer **out_tokenizer) {
    anekit_tokenizer *tokenizer = ak_alloc(1, sizeof(anekit_tokenizer));
    if (tokenizer == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    tokenizer->unknown = -1;
    tokenizer->bos = -1;
    tokenizer->eos = -1;
    anekit_status status = path != NULL ? load(tokenizer, path) : ak_tokenizer_of_bytes(tokenizer);
    status = status == ANEKIT_OK ? complete(tokenizer) : status;
    if (status != ANEKIT_OK) {
        anekit_tokenizer_free(tokenizer);
        return status;
    }
    *out_tokenizer = tokenizer;
    return ANEKIT_OK;
}

anekit_status anekit_tokenizer_load(const char *path, anekit_tokenizer **out_tokenizer) {
    AK_REQUIRE(out_tokenizer);
    *out_tokenizer = NULL;
    AK_REQUIRE(path);
    return ak_tokenizer_create(path, out_tokenizer);
}

static anekit_status find_for_model(ak_arena *arena, const char *model, const char **out_path) {
    *out_path = model;
    if (ak_path_is_folder(model)) {
        return ANEKIT_OK;
    }
    ak_bytes *file = NULL;
    AK_TRY(ak_map_real_file(model, &file));
    bool holds_tokenizer = ak_is_gguf(file);
    ak_bytes_release(file);
    if (!holds_tokenizer) {
        const char *folder = ak_path_parent(arena, model);
        *out_path = folder != NULL ? ak_path_join(arena, folder, LLAMA2C_FILE) : NULL;
    }
    return *out_path != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

anekit_status anekit_tokenizer_load_for_model(const char *model_path,
                                              anekit_tokenizer **out_tokenizer) {
    AK_REQUIRE(out_tokenizer);
    *out_tokenizer = NULL;
    AK_REQUIRE(model_path);
    ak_arena arena = {0};
    const char *path = NULL;
    anekit_status status = find_for_model(&arena, model_path, &path);
    if (status == ANEKIT_OK) {
        status = ak_tokenizer_create(path, out_tokenizer);
    }
    ak_arena_free(&arena);
    return status;
}

void anekit_tokenizer_free(anekit_tokenizer *tokenizer) {
    if (tokenizer == NULL) {
        return;
    }
    ak_name_map_free(&tokenizer->vocabulary);
    ak_name_map_free(&tokenizer->added_names);
    ak_added_free(&tokenizer->added_raw);
    ak_added_free(&tokenizer->added_normalized);
    ak_text_steps_free(&tokenizer->normalizer);
    ak_text_steps_free(&tokenizer->pre_tokenizer);
    ak_merges_free(&tokenizer->merges);
    ak_free(tokenizer->before.items);
    ak_free(tokenizer->after.items);
    ak_arena_free(&tokenizer->arena);
    ak_free(tokenizer);
}

size_t anekit_tokenizer_size(const anekit_tokenizer *tokenizer) {
    return tokenizer != NULL ? tokenizer->size : 0;
}

int32_t anekit_tokenizer_bos(const anekit_tokenizer *tokenizer) {
    return tokenizer != NULL ? tokenizer->bos : -1;
}

int32_t anekit_tokenizer_eos(const anekit_tokenizer *tokenizer) {
    return tokenizer != NULL ? tokenizer->eos : -1;
}

anekit_status ak_vector_copy(anekit_dtype dtype, const void *data, size_t count,
                             anekit_array *out_vector) {
    anekit_type type = {.dtype = dtype, .rank = 1, .dims = {(int64_t)count}};
    AK_TRY(anekit_array_create(&type, out_vector));
    if (count > 0) {
        memcpy(out_vector->data, data, count * (size_t)anekit_dtype_bits(dtype) / 8);
    }
    return ANEKIT_OK;
}
