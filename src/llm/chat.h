/* Conversations as tokens, to prompt a model with or to train it on. */
#ifndef AK_LLM_CHAT_H
#define AK_LLM_CHAT_H

#include "anekit/llm.h"
#include "base/text.h"

/* The tokens of what the assistant said in one turn, with the one that closes it. */
typedef struct ak_reply {
    size_t start;
    size_t end;
} ak_reply;

/* With null `replies`, this is anekit_chat_encode. Otherwise it opens no new turn, and appends an
 * ak_reply for each of the assistant's. */
anekit_status ak_chat_encode(const anekit_tokenizer *tokenizer, const anekit_message *messages,
                             size_t count, ak_text *replies, anekit_array *out_tokens);

/* Whether the token closes a turn in any of the formats. The tokenizer may be null. */
bool ak_chat_closes_turn(const anekit_tokenizer *tokenizer, int32_t token);

#endif
