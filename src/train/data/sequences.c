#include "train/data/sequences.h"

#include <math.h>

#include "anekit/train.h"
#include "base/checked.h"
#include "base/digest.h"
#include "base/random.h"

#define SHUFFLE_ROUNDS 4

/* A sequence and the one token more that its targets need; or fewer, and then it is padded. */
typedef struct pack {
    int64_t start;
    int64_t size;
} pack;

static int32_t token_at(const ak_tokens *tokens, int64_t index) {
    int32_t token = 0;
    memcpy(&token, tokens->data + (size_t)index * tokens->size,
           tokens->size < sizeof token ? tokens->size : sizeof token);
    return token;
}

int64_t ak_find_split(const ak_data_file *file, double share, int64_t most) {
    int64_t count = file->tokens.count;
    /* One token would have nothing to predict. */
    int64_t wanted = count - ak_clamp(llround(share * (double)count), 2, most);
    if (!file->has_prompts) {
        return ak_max(wanted, 0);
    }
    const int64_t *ends = (const int64_t *)file->ends.data;
    int64_t split = ends[0];
    for (size_t i = 1; i < file->ends.size / sizeof(int64_t) && ends[i] <= wanted; i++) {
        split = ends[i];
    }
    return split;
}

static void add_pack(ak_sequences *sequences, int64_t start, int64_t end) {
    for (int64_t i = start + 1; i < end; i++) {
        if (token_at(&sequences->tokens, i) >= 0) {
            ak_text_append(&sequences->packs, &(pack){start, end - start}, sizeof(pack));
            sequences->count++;
            return;
        }
    }
}

/* Cuts from the end, so that the answer keeps as much of its prompt as fits. */
static void add_long_example(ak_sequences *sequences, int64_t start, int64_t end) {
    for (; end > start + 1; end -= sequences->length) {
        add_pack(sequences, ak_max(start, end - sequences->length - 1), end);
    }
    sequences->long_examples++;
}

static void pack_examples(ak_sequences *sequences, const ak_data_file *file, int64_t origin) {
    const int64_t *ends = (const int64_t *)file->ends.data;
    int64_t pack_start = 0;
    int64_t start = 0;
    for (size_t i = 0; i < file->ends.size / sizeof(int64_t); i++) {
        int64_t end = ends[i] - origin;
        if (end <= 0 || end > sequences->tokens.count) {
            continue;
        }
        if (end - pack_start > sequences->length + 1) {
            add_pack(sequences, pack_start, start);
            pack_start = start;
        }
        if (end - start > sequences->length + 1) {
            add_long_example(sequences, start, end);
            pack_start = end;
        }
        start = end;
    }
    add_pack(sequences, pack_start, start);
}

anekit_status ak_sequences_cut(const ak_data_file *file, int64_t start, int64_t end, int64_t length,
                               ak_sequences *sequences) {
    const ak_tokens *all = &file->tokens;
    sequences->tokens = (ak_tokens){all->data + (size_t)start * all->size, all->size, end - start};
    sequences->length = length;
    if (file->has_prompts) {
        pack_examples(sequences, file, start);
    } else {
        sequences->count = ak_ceil_div(ak_max(end - start - 1, 0), length);
    }
    return sequences->packs.status;
}

void ak_sequences_release(ak_sequences *sequences) {
    ak_text_free(&sequences->packs);
    *sequences = (ak_sequences){0};
}

static void fill(const ak_sequences *sequences, pack place, int32_t *out_tokens,
                 int32_t *out_targets) {
    const ak_tokens *tokens = &sequences->tokens;
    for (int64_t i = 0; i < sequences->length; i++) {
        bool is_padding = i + 1 >= place.size;
        int32_t token = is_padding ? 0 : token_at(tokens, (place.start + i) % tokens->count);
        int32_t next = is_padding ? -1 : token_at(tokens, (place.start + i + 1) % tokens->count);
        out_tokens[i] = token < 0 ? ~token : token;
        out_targets[i] = next < 0 ? ANEKIT_NO_TARGET : next;
    }
}

void ak_sequence_at(const ak_sequences *sequences, int64_t index, int32_t *out_tokens,
                    int32_t *out_targets) {
    pack place = {0};
    if (index < sequences->count && sequences->packs.size > 0) {
        place = ((const pack *)sequences->packs.data)[index];
    } else if (index < sequences->count) {
        place.start = index * sequences->length;
        place.size = sequences->tokens.count - place.start;
    }
    fill(sequences, place, out_tokens, out_targets);
}

/* A permutation that needs no table: a Feistel network, applied until it lands below `count`. */
static int64_t shuffle(int64_t index, int64_t count, uint64_t key) {
    int half_bits = 1;
    while ((int64_t)1 << (2 * half_bits) < count) {
        half_bits++;
    }
    uint64_t mask = ((uint64_t)1 << half_bits) - 1;
    uint64_t value = (uint64_t)index;
    do {
        for (uint64_t round = 0; round < SHUFFLE_ROUNDS; round++) {
            ak_random mixer = {key + (value & mask) * SHUFFLE_ROUNDS + round};
            uint64_t mixed = (value >> half_bits ^ ak_random_next(&mixer)) & mask;
            value = (value & mask) << half_bits | mixed;
        }
    } while (value >= (uint64_t)count);
    return (int64_t)value;
}

void ak_sequence_draw(const ak_sequences *sequences, uint64_t seed, int64_t position,
                      int32_t *out_tokens, int32_t *out_targets) {
    ak_random epoch = ak_random_for_name(seed, "data");
    epoch.state = ak_random_next(&epoch) + (uint64_t)(position / sequences->count);
    int64_t index = shuffle(position % sequences->count, sequences->count, ak_random_next(&epoch));
    if (sequences->packs.size > 0) {
        ak_sequence_at(sequences, index, out_tokens, out_targets);
        return;
    }
    int64_t start = ak_random_below(&epoch, sequences->tokens.count) + index * sequences->length;
    fill(sequences, (pack){start, sequences->length + 1}, out_tokens, out_targets);
}

uint64_t ak_sequences_digest(const ak_sequences *sequences) {
    const ak_tokens *tokens = &sequences->tokens;
    if (tokens->count == 0) {
        return AK_DIGEST_START;
    }
    return ak_digest_bulk(AK_DIGEST_START, tokens->data, (size_t)tokens->count * tokens->size);
}
