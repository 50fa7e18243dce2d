/* Rotary positions. */
#ifndef AK_LLM_ROPE_H
#define AK_LLM_ROPE_H

#include "llm/checkpoint.h"

/* The angle for each position of each of the head_size / 2 pairs, with any scaling applied. */
void ak_rope_frequencies(const ak_llm_config *config, float *out_frequencies);

/* head_size factors each, so that a rotation is x * cosines + partner(x) * sines. */
void ak_rope_tables(const ak_llm_config *config, const float *frequencies, int64_t position,
                    float *out_cosines, float *out_sines);

#endif
