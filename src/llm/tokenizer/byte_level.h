/* GPT-2's alphabet, in which a byte-level vocabulary spells each byte as a visible character. */
#ifndef AK_LLM_TOKENIZER_BYTE_LEVEL_H
#define AK_LLM_TOKENIZER_BYTE_LEVEL_H

#include "llm/tokenizer/unicode.h"

void ak_append_spelling(ak_text *out, ak_span bytes);

/* The reverse. A name with a character from outside the alphabet stands for itself. */
void ak_append_spelled_bytes(ak_text *out, ak_span name);

#endif
