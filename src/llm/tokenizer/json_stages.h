/* The stages of a tokenizer.json that surround its model. */
#ifndef AK_LLM_TOKENIZER_JSON_STAGES_H
#define AK_LLM_TOKENIZER_JSON_STAGES_H

#include <jansson.h>

#include "llm/tokenizer/tokenizer.h"

static inline ak_span ak_json_span(const json_t *string) {
    return (ak_span){json_string_value(string), json_string_length(string)};
}

static inline bool ak_json_is_absent(const json_t *value) {
    return value == NULL || json_is_null(value);
}

/* Reads the normalizer, pre_tokenizer, post_processor and decoder, once the model is read. */
anekit_status ak_tokenizer_read_stages(anekit_tokenizer *tokenizer, const json_t *root);

#endif
