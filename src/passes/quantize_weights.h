/* Rounds a weight tensor to symmetric int8 codes, with one scale for each row. */
#ifndef AK_PASSES_QUANTIZE_WEIGHTS_H
#define AK_PASSES_QUANTIZE_WEIGHTS_H

#include "base/name_map.h"
#include "ir/builder.h"

#define AK_LARGEST_CODE 127

typedef struct ak_int8_weights {
    ak_value *codes; /* null if a weight is not finite */
    ak_value *scales;
    double error; /* relative, in L2 */
} ak_int8_weights;

/* Lets functions that share weights share their codes too. Zeroed, it is empty. */
typedef struct ak_code_cache {
    ak_name_map by_source;
    struct ak_cached_codes *newest;
    ak_arena arena;
} ak_code_cache;

void ak_code_cache_free(ak_code_cache *cache);

/* The least scale of `dtype` at which `largest` still has a code. It is an fp16 number wherever
 * that costs no precision, so that legalizing an fp32 program does not change it. */
double ak_code_scale(double largest, anekit_dtype dtype);

/* `weight` is a constant or the result of a constexpr op, of any graph. A row is one index of
 * axis 0, after a matrix has been transposed if `transposes` is set. With a null `cache` no
 * weight is read, and the codes and scales are absent: enough for a graph that is only planned. */
anekit_status ak_quantize_weights(anekit_builder *builder, const ak_value *weight, bool transposes,
                                  ak_code_cache *cache, ak_int8_weights *out_weights);

#endif
