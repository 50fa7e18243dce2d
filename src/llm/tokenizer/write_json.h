/* A tokenizer that came from another kind of file, in the form that transformers reads. */
#ifndef AK_LLM_TOKENIZER_WRITE_JSON_H
#define AK_LLM_TOKENIZER_WRITE_JSON_H

#include "formats/json.h"
#include "llm/tokenizer/tokenizer.h"

/* Both return null when memory runs out. The first is tokenizer.json, and is not for a tokenizer
 * that has a `json_path`. The second is tokenizer_config.json. */
json_t *ak_tokenizer_json(const anekit_tokenizer *tokenizer);
json_t *ak_tokenizer_settings_json(const anekit_tokenizer *tokenizer);

#endif
