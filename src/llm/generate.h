/* What generation asks of a tokenizer. */
#ifndef AK_LLM_GENERATE_H
#define AK_LLM_GENERATE_H

#include "anekit/tokenizer.h"

/* Fails if the tokenizer cannot belong to a model with this vocabulary. */
anekit_status ak_check_tokenizer(size_t vocabulary, const anekit_tokenizer *tokenizer);

#endif
