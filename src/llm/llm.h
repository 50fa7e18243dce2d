/* A loaded language model: its stages, and the cache of keys and values that they share. */
#ifndef AK_LLM_LLM_H
#define AK_LLM_LLM_H

#include "anekit/llm.h"
#include "anekit/plan.h"
#include "llm/matrices.h"
#include "llm/stage.h"

/* cpu has a stage for each power of two up to this. */
#define AK_CHUNK_SIZES 9
#define AK_LARGEST_CHUNK (1 << (AK_CHUNK_SIZES - 1))

struct anekit_llm {
    ak_checkpoint checkpoint;
    anekit_compile_options options; /* for the prefill engine */
    anekit_llm_info info;
    ak_matrices cpu_matrices;
    ak_matrices ane_matrices;
    anekit_dtype cache_dtype;
    int64_t
        least_ane_tokens; /* of a prompt that goes to the prefill engine; 0 until it is needed */
    ak_stage cpu_layers[AK_CHUNK_SIZES]; /* the first owns the cache, as its states */
    ak_stage heads[2];                   /* for one token, and for several */
    ak_stage ane_layers[2];              /* for a small and a large chunk */
    float *frequencies;
    float *stream;  /* [AK_LARGEST_CHUNK, width] */
    float *scratch; /* room for any one input of the largest stage */
    float *logits;
    ak_arena arena;
};

/* Some tokens at the end of what the model holds. Their embeddings are in `stream`. */
typedef struct ak_chunk {
    int64_t position;
    int64_t count;
} ak_chunk;

/* The name of a layer's keys (AK_KEY) or values (AK_VALUE), as a state or a port. */
typedef struct ak_cache_name {
    char text[32];
} ak_cache_name;

ak_cache_name ak_name_cache(const char *prefix, int64_t layer, ak_llm_part part);

/* ak_stage_compile, with the time that it takes noted. */
anekit_status ak_llm_compile(anekit_llm *llm, ak_stage *stage, anekit_builder *builder,
                             const anekit_compile_options *options);

/* Writes the common inputs. A token sees the keys before the chunk, and the chunk's own up to
 * itself, which start at `own_keys`. Hidden keys get `hidden`. */
anekit_status ak_llm_write_inputs(anekit_llm *llm, const ak_stage *stage, ak_chunk chunk,
                                  int64_t own_keys, float hidden);

/* Counts the share of a stage's work that `count` tokens are. */
void ak_llm_count_work(anekit_llm *llm, const ak_stage *stage, int64_t count);

/* Whether the tokens exist. */
anekit_status ak_llm_check_vocabulary(const anekit_llm *llm, const int32_t *tokens, size_t count);

/* Whether they exist and fit. */
anekit_status ak_llm_check_tokens(const anekit_llm *llm, const int32_t *tokens, size_t count);

/* Compiles what decoding needs. */
anekit_status ak_cpu_start(anekit_llm *llm);

/* The size of the stage that the prefill engine uses when this many tokens are left. */
int64_t ak_ane_chunk_size(int64_t count);

/* Plans the prefill engine's stage for a last chunk of exactly that size, without its weights. */
anekit_status ak_ane_plan_chunk(const ak_llm_config *config, ak_chunk chunk,
                                const anekit_plan_options *options, anekit_plan **out_plan);

/* The fewest tokens, a power of two, that the cost model expects `chip`'s Neural Engine to read
 * sooner than its CPU. INT64_MAX if it never does. */
anekit_status ak_least_ane_tokens(const ak_llm_config *config, const char *chip,
                                  int64_t *out_tokens);

/* These two take the layers over as many of the chunk's tokens as suits them, leave the result in
 * `stream` and the cache, and lower the count to match. The second may do none. */
anekit_status ak_cpu_layers(anekit_llm *llm, ak_chunk *chunk);
anekit_status ak_ane_layers(anekit_llm *llm, ak_chunk *chunk, int64_t final_position);

/* Gives [count, vocabulary] for rows of `stream`. */
anekit_status ak_cpu_logits(anekit_llm *llm, int64_t first, int64_t count, float *logits);

#endif
