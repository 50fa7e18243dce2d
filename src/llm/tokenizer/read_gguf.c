/* The tokenizer in a GGUF file's metadata. */
#include "base/checked.h"
#include "formats/gguf.h"
#include "llm/tokenizer/readers.h"

#define KEY(name) "tokenizer.ggml." name

/* Llama 3 and Qwen differ only in how many digits make a word. */
#define WORDS_WITH_DIGITS(digits)                                                                  \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" digits                           \
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define LLAMA3_WORDS WORDS_WITH_DIGITS("\\p{N}{1,3}")
#define QWEN_WORDS WORDS_WITH_DIGITS(AK_ONE_DIGIT)

typedef enum token_type {
    NORMAL = 1,
    UNKNOWN,
    CONTROL,
    USER_DEFINED
} token_type;

/* GGUF records only a name for the way that a byte-level tokenizer makes words. */
typedef struct family {
    const char *names[4];
    const char *words;
    bool isolates_digits;
    bool normalizes;
    bool takes_whole_words;
    bool adds_bos;
} family;

static const family FAMILIES[] = {
    {{"gpt-2", "phi-2"}, AK_GPT2_WORDS},
    {{"smollm", "starcoder", "refact"}, AK_GPT2_WORDS, .isolates_digits = true},
    {{"llama-bpe", "llama3", "llama-v3"},
     LLAMA3_WORDS,
     .takes_whole_words = true,
     .adds_bos = true},
    {{"smaug-bpe", "dbrx"}, LLAMA3_WORDS},
    {{"qwen2", "deepseek-r1-qwen"}, QWEN_WORDS, .normalizes = true},
};

typedef struct reader {
    anekit_tokenizer *tokenizer;
    const ak_gguf *gguf;
    const ak_gguf_value *types; /* may be null */
} reader;

static ak_span string_at(const ak_gguf_value *list, size_t index) {
    return (ak_span){list->strings[index].text, list->strings[index].length};
}

static anekit_status get_strings(const reader *state, const char *key,
                                 const ak_gguf_value **out_list) {
    *out_list = ak_gguf_get(state->gguf, key);
    if (*out_list == NULL || (*out_list)->dtype != ANEKIT_STRING) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s is missing, or is not a list of strings", key);
    }
    return ANEKIT_OK;
}

/* Null if the key is absent. */
static anekit_status get_numbers(const reader *state, const char *key,
                                 const ak_gguf_value **out_list) {
    const ak_gguf_value *list = ak_gguf_get(state->gguf, key);
    if (list != NULL && (list->dtype == ANEKIT_STRING || list->count != state->tokenizer->size)) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s is not one number for each of the %zu tokens", key,
                       state->tokenizer->size);
    }
    *out_list = list;
    return ANEKIT_OK;
}

static bool has_type(const reader *state, size_t token, token_type type) {
    return (state->types != NULL ? ak_gguf_element(state->types, token) : NORMAL) == type;
}

static anekit_status read_tokens(reader *state) {
    const ak_gguf_value *names = NULL;
    AK_TRY(get_strings(state, KEY("tokens"), &names));
    AK_TRY(ak_tokenizer_reserve(state->tokenizer, names->count));
    AK_TRY(get_numbers(state, KEY("token_type"), &state->types));
    for (size_t i = 0; i < names->count; i++) {
        ak_added_token added = {string_at(names, i), (int32_t)i};
        added.is_special = has_type(state, i, CONTROL) || has_type(state, i, UNKNOWN);
        AK_TRY(ak_tokenizer_name(state->tokenizer, added.token, added.text));
        if (added.is_special || has_type(state, i, USER_DEFINED)) {
            AK_TRY(ak_tokenizer_add(state->tokenizer, added, false));
        }
    }
    return ANEKIT_OK;
}

/* `*token` keeps its value if the key is absent. */
static anekit_status read_token_number(const reader *state, const char *key, int32_t *token) {
    double number = ak_gguf_number(state->gguf, key, *token);
    if (number == -1 || number == UINT32_MAX) {
        *token = -1;
    } else if (number >= 0 && number < (double)state->tokenizer->size) {
        *token = (int32_t)number;
    } else {
        return ak_fail(ANEKIT_INVALID_DATA, "%s is %.0f, but there are %zu tokens", key, number,
                       state->tokenizer->size);
    }
    return ANEKIT_OK;
}

static bool read_flag(const reader *state, const char *key, bool fallback) {
    return ak_gguf_number(state->gguf, key, fallback) != 0;
}

static anekit_status read_frame(const reader *state, bool adds_bos) {
    anekit_tokenizer *tokenizer = state->tokenizer;
    AK_TRY(read_token_number(state, KEY("bos_token_id"), &tokenizer->bos));
    AK_TRY(read_token_number(state, KEY("eos_token_id"), &tokenizer->eos));
    if (tokenizer->bos >= 0 && read_flag(state, KEY("add_bos_token"), adds_bos)) {
        AK_TRY(ak_token_list_add(&tokenizer->before, tokenizer->bos));
    }
    if (tokenizer->eos >= 0 && read_flag(state, KEY("add_eos_token"), false)) {
        AK_TRY(ak_token_list_add(&tokenizer->after, tokenizer->eos));
    }
    return ANEKIT_OK;
}

static anekit_status read_scores(const reader *state) {
    const ak_gguf_value *scores = NULL;
    AK_TRY(get_numbers(state, KEY("scores"), &scores));
    for (size_t i = 0; i < state->tokenizer->size; i++) {
        if (has_type(state, i, NORMAL)) {
            float score = scores != NULL ? (float)ak_gguf_element(scores, i) : 0;
            AK_TRY(ak_tokenizer_merge_into(state->tokenizer, (int32_t)i, score));
        }
    }
    return ANEKIT_OK;
}

static anekit_status read_sentencepiece(reader *state) {
    anekit_tokenizer *tokenizer = state->tokenizer;
    AK_TRY(read_tokens(state));
    AK_TRY(read_scores(state));
    ak_span sign = ak_span_of(AK_SPACE_SIGN);
    tokenizer->has_byte_fallback = true;
    tokenizer->fuses_unknown = true;
    tokenizer->decoding = (ak_decoding){.has_byte_names = true, .space_sign = sign};
    if (read_flag(state, KEY("add_space_prefix"), true)) {
        tokenizer->decoding.first_space = AK_FIRST_SPACE_DROPPED;
        AK_TRY(ak_text_steps_add(&tokenizer->normalizer, (ak_text_step){AK_TEXT_PREFIX, sign}));
    }
    AK_TRY(ak_text_steps_add_matching(&tokenizer->normalizer, (ak_text_step){AK_TEXT_REPLACE, sign},
                                      ak_span_of(" "), true));
    tokenizer->unknown = anekit_tokenizer_find(tokenizer, "<unk>");
    tokenizer->bos = anekit_tokenizer_find(tokenizer, "<s>");
    tokenizer->eos = anekit_tokenizer_find(tokenizer, "</s>");
    AK_TRY(read_token_number(state, KEY("unknown_token_id"), &tokenizer->unknown));
    return read_frame(state, true);
}

static anekit_status find_family(const reader *state, const family **out_family) {
    /* Files from before the key existed can be trusted only to be GPT-2 itself. */
    bool is_gpt2 = strcmp(ak_gguf_text(state->gguf, "general.architecture", ""), "gpt2") == 0;
    const char *name = ak_gguf_text(state->gguf, KEY("pre"), is_gpt2 ? "gpt-2" : NULL);
    if (name == NULL) {
        return ak_fail(ANEKIT_UNSUPPORTED, KEY("pre") " is missing, so the way to split words is "
                                                      "unknown; use the model's tokenizer.json");
    }
    for (size_t i = 0; i < AK_COUNT_OF(FAMILIES); i++) {
        for (const char *const *known = FAMILIES[i].names; *known != NULL; known++) {
            if (strcmp(*known, name) == 0) {
                *out_family = &FAMILIES[i];
                return ANEKIT_OK;
            }
        }
    }
    return ak_fail(ANEKIT_UNSUPPORTED,
                   "the pre-tokenizer '%s' is not supported; use the model's tokenizer.json", name);
}

static anekit_status apply_family(anekit_tokenizer *tokenizer, const family *kind) {
    tokenizer->is_byte_level = true;
    tokenizer->decoding.is_byte_level = true;
    tokenizer->takes_whole_words = kind->takes_whole_words;
    if (kind->normalizes) {
        ak_text_step nfc = {AK_TEXT_NORMALIZE, .form = {.composes = true}};
        AK_TRY(ak_text_steps_add(&tokenizer->normalizer, nfc));
    }
    if (kind->isolates_digits) {
        AK_TRY(ak_text_steps_isolate(&tokenizer->pre_tokenizer, AK_ONE_DIGIT));
    }
    return ak_text_steps_isolate(&tokenizer->pre_tokenizer, kind->words);
}

static anekit_status read_byte_level(reader *state) {
    const family *kind = NULL;
    AK_TRY(find_family(state, &kind));
    AK_TRY(apply_family(state->tokenizer, kind));
    AK_TRY(read_tokens(state));
    const ak_gguf_value *merges = NULL;
    AK_TRY(get_strings(state, KEY("merges"), &merges));
    for (size_t i = 0; i < merges->count; i++) {
        AK_TRY(ak_tokenizer_merge_line(state->tokenizer, i, string_at(merges, i)));
    }
    return read_frame(state, kind->adds_bos);
}

static anekit_status read_model(reader *state) {
    const char *model = ak_gguf_text(state->gguf, KEY("model"), "none");
    if (strcmp(model, "llama") == 0) {
        return read_sentencepiece(state);
    }
    if (strcmp(model, "gpt2") == 0) {
        return read_byte_level(state);
    }
    if (strcmp(model, "none") == 0 || strcmp(model, "no_vocab") == 0) {
        return ak_fail(ANEKIT_NOT_FOUND,
                       "the file holds no tokenizer; use the model's tokenizer.json");
    }
    return ak_fail(ANEKIT_UNSUPPORTED,
                   "the tokenizer model '%s' is not supported; 'llama' and 'gpt2' are", model);
}

anekit_status ak_tokenizer_read_gguf(anekit_tokenizer *tokenizer, const char *path) {
    ak_gguf gguf = {0};
    anekit_status status = ak_gguf_open(&gguf, path);
    if (status == ANEKIT_OK) {
        reader state = {.tokenizer = tokenizer, .gguf = &gguf};
        status = ak_with_context(read_model(&state), "%s", path);
    }
    ak_gguf_close(&gguf);
    return status;
}
