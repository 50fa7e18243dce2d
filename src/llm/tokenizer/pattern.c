#include "llm/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>

#include "base/checked.h"
#include "base/memory.h"

/* PCRE2's own \s also takes U+180E, which Unicode no longer counts as white space. */
#define WHITE_SPACE "\\t-\\r\\x{85}\\p{Z}"
/* Escapes that mean something else to PCRE2. */
#define FOREIGN_ESCAPES "wWbBhHvVKGQE"

/* A search may backtrack this much, which the published patterns never approach. */
#define STEPS_AT_LEAST 10000000
#define STEPS_PER_BYTE 16

struct ak_pattern {
    pcre2_code *code;
    ak_text source;
};

struct ak_searcher {
    pcre2_match_data *match;
    pcre2_match_context *limits;
};

static void *allocate(size_t size, void *unused) {
    (void)unused;
    return ak_alloc(size, 1);
}

static void release(void *memory, void *unused) {
    (void)unused;
    ak_free(memory);
}

typedef struct library_message {
    PCRE2_UCHAR text[128];
} library_message;

static library_message describe(int error) {
    library_message message = {{0}};
    (void)pcre2_get_error_message(error, message.text, sizeof message.text);
    return message;
}

static anekit_status refuse(const char *construct) {
    return ak_fail(ANEKIT_UNSUPPORTED, "'%.2s' is not supported", construct);
}

static anekit_status translate_escape(const char *escape, bool is_in_class, ak_text *out) {
    if (escape[1] != '\0' && strchr(FOREIGN_ESCAPES, escape[1]) != NULL) {
        return refuse(escape);
    }
    if (escape[1] == 's') {
        ak_text_format(out, "%s", is_in_class ? WHITE_SPACE : "[" WHITE_SPACE "]");
    } else if (escape[1] == 'S' && !is_in_class) {
        ak_text_format(out, "%s", "[^" WHITE_SPACE "]");
    } else {
        ak_text_append(out, escape, 2);
    }
    return ANEKIT_OK;
}

/* Oniguruma has set operations within a class, and reads {m,n}+ as a repeat of a repeat. */
static bool is_foreign(ak_span source, size_t offset, int depth) {
    ak_span rest = ak_span_part(source, offset, source.size);
    if (depth > 0) {
        return ak_span_starts_with(rest, ak_span_of("&&")) ||
               ak_span_starts_with(rest, ak_span_of("[^")) ||
               ak_span_starts_with(rest, ak_span_of("[:"));
    }
    return offset > 0 && isdigit((unsigned char)source.data[offset - 1]) &&
           ak_span_starts_with(rest, ak_span_of("}+"));
}

static anekit_status translate(ak_span source, ak_text *out) {
    int depth = 0;
    for (size_t i = 0; i < source.size; i++) {
        const char *at = source.data + i;
        if (is_foreign(source, i, depth)) {
            return refuse(at);
        }
        if (*at == '\\' && i + 1 < source.size) {
            AK_TRY(translate_escape(at, depth > 0, out));
            i++;
            continue;
        }
        /* A class within a class is their union, so its brackets go. */
        bool is_inner_bracket = (*at == '[' && depth > 0) || (*at == ']' && depth > 1);
        depth += (*at == '[') - (*at == ']' && depth > 0);
        if (!is_inner_bracket) {
            ak_text_append(out, at, 1);
        }
    }
    return out->status;
}

static anekit_status compile(ak_span source, uint32_t options, ak_pattern *pattern) {
    pcre2_general_context *memory = pcre2_general_context_create(allocate, release, NULL);
    pcre2_compile_context *context = pcre2_compile_context_create(memory);
    int error = 0;
    PCRE2_SIZE offset = 0;
    pattern->code = pcre2_compile((PCRE2_SPTR)source.data, source.size, options | PCRE2_UTF, &error,
                                  &offset, context);
    pcre2_compile_context_free(context);
    pcre2_general_context_free(memory);
    if (error == PCRE2_ERROR_HEAP_FAILED) {
        return ak_out_of_memory();
    }
    if (pattern->code == NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s", (const char *)describe(error).text);
    }
    uint32_t matches_empty = 0;
    (void)pcre2_pattern_info(pattern->code, PCRE2_INFO_MATCHEMPTY, &matches_empty);
    if (matches_empty) {
        return ak_fail(ANEKIT_UNSUPPORTED, "a pattern that matches empty text is not supported");
    }
    /* Where the system forbids generated code, the interpreter runs instead. */
    (void)pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE);
    return ANEKIT_OK;
}

static anekit_status compile_expression(ak_span source, ak_pattern *pattern) {
    ak_text translated = {0};
    anekit_status status = translate(source, &translated);
    if (status == ANEKIT_OK) {
        status = compile(ak_span_of_text(&translated),
                         PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, pattern);
    }
    ak_text_free(&translated);
    return status;
}

anekit_status ak_pattern_compile(ak_span source, bool is_literal, ak_pattern **out_pattern) {
    *out_pattern = NULL;
    ak_pattern *pattern = ak_alloc(1, sizeof(ak_pattern));
    if (pattern == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_text_append(&pattern->source, source.data, source.size);
    anekit_status status = pattern->source.status;
    if (status == ANEKIT_OK) {
        status = is_literal ? compile(source, PCRE2_LITERAL, pattern)
                            : compile_expression(source, pattern);
    }
    if (status != ANEKIT_OK) {
        ak_pattern_free(pattern);
        return ak_with_context(status, "pattern '%.*s'", (int)ak_min((int64_t)source.size, 200),
                               source.data);
    }
    *out_pattern = pattern;
    return ANEKIT_OK;
}

void ak_pattern_free(ak_pattern *pattern) {
    if (pattern != NULL) {
        pcre2_code_free(pattern->code);
        ak_text_free(&pattern->source);
        ak_free(pattern);
    }
}

ak_span ak_pattern_source(const ak_pattern *pattern) {
    return ak_span_of_text(&pattern->source);
}

anekit_status ak_searcher_create(ak_searcher **out_searcher) {
    *out_searcher = NULL;
    ak_searcher *searcher = ak_alloc(1, sizeof(ak_searcher));
    if (searcher == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    pcre2_general_context *memory = pcre2_general_context_create(allocate, release, NULL);
    searcher->match = pcre2_match_data_create(1, memory);
    searcher->limits = pcre2_match_context_create(memory);
    pcre2_general_context_free(memory);
    if (searcher->match == NULL || searcher->limits == NULL) {
        ak_searcher_free(searcher);
        return ak_out_of_memory();
    }
    *out_searcher = searcher;
    return ANEKIT_OK;
}

void ak_searcher_free(ak_searcher *searcher) {
    if (searcher != NULL) {
        pcre2_match_data_free(searcher->match);
        pcre2_match_context_free(searcher->limits);
        ak_free(searcher);
    }
}

static int search(const ak_pattern *pattern, ak_searcher *searcher, ak_span text, size_t offset,
                  uint32_t options) {
    return pcre2_match(pattern->code, (PCRE2_SPTR)text.data, text.size, offset,
                       options | PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, searcher->match,
                       searcher->limits);
}

anekit_status ak_pattern_find(const ak_pattern *pattern, ak_searcher *searcher, ak_span text,
                              size_t offset, ak_match *out_match) {
    *out_match = (ak_match){text.size, text.size};
    int64_t steps = STEPS_AT_LEAST + STEPS_PER_BYTE * (int64_t)text.size;
    (void)pcre2_set_match_limit(searcher->limits, (uint32_t)ak_min(steps, UINT32_MAX));
    int result = search(pattern, searcher, text, offset, 0);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT) {
        result = search(pattern, searcher, text, offset, PCRE2_NO_JIT);
    }
    if (result == PCRE2_ERROR_NOMEMORY) {
        return ak_out_of_memory();
    }
    if (result == PCRE2_ERROR_NOMATCH) {
        return ANEKIT_OK;
    }
    if (result < 0) {
        return ak_fail(ANEKIT_LIMIT, "the tokenizer's pattern cannot split this text: %s",
                       (const char *)describe(result).text);
    }
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(searcher->match);
    *out_match = (ak_match){ends[0], ends[1]};
    return ANEKIT_OK;
}
