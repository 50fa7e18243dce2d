#include "formats/random_weights.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/random.h"
#include "formats/blob.h"
#include "formats/weight_roles.h"

/* Converting a number costs far more than drawing one, so a large tensor picks its elements from
 * this many that are converted once. */
enum {
    PALETTE_SIZE = 4096,
    PICKS_PER_DRAW = 4,
    MAX_ELEMENT_SIZE = 8
};

/* Bytes that one or more constants stand for. */
typedef struct absent_blob {
    const ak_value *value; /* one that is used, if any is */
    const ak_weight_use *uses;
    ak_bytes *bytes;
    struct absent_blob *next;
} absent_blob;

typedef struct absent_constant {
    ak_value *value;
    const absent_blob *blob;
    struct absent_constant *next;
} absent_constant;

typedef struct census {
    ak_name_map by_source;
    absent_blob *blobs;
    absent_constant *constants;
    int64_t total_bytes;
    ak_arena arena;
} census;

static void draw_each(const anekit_array *array, ak_interval interval, ak_random *random) {
    anekit_dtype dtype = array->type.dtype;
    bool is_float = ak_dtype_is_float(dtype);
    if (!is_float) {
        interval.low = fmax(ceil(interval.low), (double)ak_dtype_min(dtype));
        interval.high = fmin(fmax(interval.low, floor(interval.high)), (double)ak_dtype_max(dtype));
    }
    int64_t count = anekit_type_count(&array->type);
    for (int64_t i = 0; i < count; i++) {
        double drawn = ak_random_uniform(random, interval.low, interval.high + !is_float);
        anekit_array_set(array, i, is_float ? drawn : floor(drawn));
    }
}

/* Inlined for each `size`, so that the copies are single moves. */
static inline __attribute__((always_inline)) void
pick_from_palette(char *out, size_t bytes, const char *palette, size_t size, ak_random random) {
    size_t done = 0;
    for (; done + PICKS_PER_DRAW * size <= bytes; done += PICKS_PER_DRAW * size) {
        uint64_t bits = ak_random_next(&random);
#pragma GCC unroll 4
        for (size_t pick = 0; pick < PICKS_PER_DRAW; pick++) {
            memcpy(out + done + pick * size, palette + (bits >> (16 * pick)) % PALETTE_SIZE * size,
                   size);
        }
    }
    memcpy(out + done, palette, bytes - done);
}

static void draw_interval(const anekit_array *array, ak_interval interval, ak_random *random) {
    size_t bytes = (size_t)ak_type_bytes(&array->type);
    if (anekit_type_count(&array->type) <= PALETTE_SIZE) {
        memset(array->data, 0, bytes);
        draw_each(array, interval, random);
        return;
    }
    /* Eight elements narrower than a byte fill a whole number of bytes, and are picked as one. */
    size_t element_size = ak_dtype_size(array->type.dtype);
    int64_t palette_count = PALETTE_SIZE * (element_size == 0 ? 8 : 1);
    size_t size = element_size == 0 ? (size_t)anekit_dtype_bits(array->type.dtype) : element_size;
    _Alignas(MAX_ELEMENT_SIZE) char palette[PALETTE_SIZE * MAX_ELEMENT_SIZE] = {0};
    anekit_array entries = {ak_tensor_type(array->type.dtype, 1, &palette_count), palette};
    draw_each(&entries, interval, random);
    if (size == 1) {
        pick_from_palette(array->data, bytes, palette, 1, *random);
    } else if (size == 2) {
        pick_from_palette(array->data, bytes, palette, 2, *random);
    } else if (size == 4) {
        pick_from_palette(array->data, bytes, palette, 4, *random);
    } else {
        pick_from_palette(array->data, bytes, palette, size, *random);
    }
}

/* Cuts the bits into `ones` nearly equal runs, and sets one bit in each. */
static void draw_mask(const ak_bytes *mask, int64_t bits, int64_t ones, ak_random *random) {
    uint8_t *bytes = mask->data;
    memset(bytes, 0, mask->size);
    bits = ak_min(bits, (int64_t)mask->size * 8);
    ones = ak_min(ones, bits);
    int64_t start = 0;
    for (int64_t left = ones; left > 0; left--) {
        int64_t run = (bits - start) / left;
        int64_t position = start + ak_random_below(random, run);
        bytes[position / 8] |= (uint8_t)(1U << (position % 8));
        start += run;
    }
}

static anekit_status draw_blob(absent_blob *blob, ak_random random) {
    const ak_value *value = blob->value;
    AK_TRY(ak_bytes_create((size_t)ak_type_bytes(&value->array.type), &blob->bytes));
    int64_t bits = 0;
    int64_t ones = 0;
    if (ak_weight_is_mask(blob->uses[value->id], &bits, &ones)) {
        draw_mask(blob->bytes, bits, ones, &random);
    } else {
        anekit_array array = {value->array.type, blob->bytes->data};
        draw_interval(&array, ak_weight_interval(blob->uses, value), &random);
    }
    return ANEKIT_OK;
}

static anekit_status find_blob(census *found, const ak_value *value, absent_blob **out_blob) {
    const char *key = ak_blob_source_key(&found->arena, value);
    if (key == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    *out_blob = ak_name_map_get(&found->by_source, key, strlen(key));
    if (*out_blob != NULL) {
        return ANEKIT_OK;
    }
    absent_blob blob = {.next = found->blobs};
    *out_blob = ak_arena_copy(&found->arena, &blob, sizeof blob);
    if (*out_blob == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    found->blobs = *out_blob;
    if (!ak_checked_add(found->total_bytes, ak_type_bytes(&value->array.type),
                        &found->total_bytes)) {
        found->total_bytes = INT64_MAX;
    }
    return ak_name_map_put(&found->by_source, key, strlen(key), *out_blob);
}

static anekit_status count_absent(census *found, const ak_graph *graph) {
    ak_weight_use *uses = ak_arena_alloc(&found->arena, graph->value_count + 1, sizeof *uses);
    if (uses == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_find_first_uses(&graph->body, uses);
    for (size_t id = 0; id < graph->value_count; id++) {
        ak_value *value = graph->values[id];
        if (!value->is_constant || value->array.data != NULL) {
            continue;
        }
        absent_blob *blob = NULL;
        AK_TRY(find_blob(found, value, &blob));
        if (blob->value == NULL || blob->uses[blob->value->id].node == NULL) {
            blob->value = value;
            blob->uses = uses;
        }
        absent_constant constant = {value, blob, found->constants};
        found->constants = ak_arena_copy(&found->arena, &constant, sizeof constant);
        if (found->constants == NULL) {
            return ANEKIT_OUT_OF_MEMORY;
        }
    }
    return ANEKIT_OK;
}

static anekit_status draw_all(census *found, const anekit_model *model, uint64_t seed) {
    for (size_t i = 0; i < model->function_count; i++) {
        AK_TRY(count_absent(found, model->functions[i]));
    }
    AK_TRY(ak_check_memory(found->total_bytes, "drawing the random weights"));
    ak_random seeds = {seed};
    for (absent_blob *blob = found->blobs; blob != NULL; blob = blob->next) {
        AK_TRY(draw_blob(blob, (ak_random){ak_random_next(&seeds)}));
    }
    for (const absent_constant *each = found->constants; each != NULL; each = each->next) {
        each->value->owner = ak_bytes_retain(each->blob->bytes);
        each->value->array.data = each->blob->bytes->data;
    }
    return ANEKIT_OK;
}

anekit_status ak_draw_absent_weights(anekit_model *model, uint64_t seed) {
    census found = {0};
    anekit_status status = draw_all(&found, model, seed);
    for (absent_blob *blob = found.blobs; blob != NULL; blob = blob->next) {
        ak_bytes_release(blob->bytes);
    }
    ak_name_map_free(&found.by_source);
    ak_arena_free(&found.arena);
    return status;
}
