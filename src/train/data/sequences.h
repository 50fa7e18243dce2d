/* Tokens cut into the sequences that a step takes, and the order in which they come. */
#ifndef AK_TRAIN_DATA_SEQUENCES_H
#define AK_TRAIN_DATA_SEQUENCES_H

#include "train/data/data_file.h"

/* Running text is cut anywhere. Examples with prompts are packed, so that a sequence starts where
 * an example does. A zeroed ak_sequences is empty, and may be released. */
typedef struct ak_sequences {
    ak_tokens tokens; /* they belong to the file */
    int64_t length;   /* of a sequence */
    int64_t count;
    ak_text packs;         /* where each sequence lies; empty for running text */
    int64_t long_examples; /* that did not fit one sequence */
} ak_sequences;

/* Where the last `share` of the file begins, or its last `most` tokens if those are fewer. With
 * prompts, it is the start of an example. */
int64_t ak_find_split(const ak_data_file *file, double share, int64_t most);

/* Cuts the file's tokens from `start` to `end`. There may be no sequences at all. */
anekit_status ak_sequences_cut(const ak_data_file *file, int64_t start, int64_t end, int64_t length,
                               ak_sequences *sequences);
void ak_sequences_release(ak_sequences *sequences);

/* Each of these fills in `length` tokens and their targets. */

/* The sequences as they lie. An index beyond the last gives one without targets. */
void ak_sequence_at(const ak_sequences *sequences, int64_t index, int32_t *out_tokens,
                    int32_t *out_targets);

/* An endless order, which depends on the seed alone. Each epoch takes every sequence once; it
 * shuffles them anew, and cuts running text at new places, going round from its end to its start.
 */
void ak_sequence_draw(const ak_sequences *sequences, uint64_t seed, int64_t position,
                      int32_t *out_tokens, int32_t *out_targets);

uint64_t ak_sequences_digest(const ak_sequences *sequences);

#endif
