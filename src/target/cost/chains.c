/* A chain is a run of layers that can all be cut along one axis. It takes a tile through all of
 * them before it starts the next, so the tensors inside it stay on chip. */
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "target/cost/survey.h"

/* A tensor does not wait on chip for a reader that is more than this many layers away. */
#define REACH 24

typedef struct tensor {
    double bytes;          /* on chip */
    size_t last_near_read; /* within reach; the layer itself if there is none */
    size_t chain;
    bool is_small; /* it stays on chip whole, from one chain to the next too */
    bool is_written[AK_RESIDENCE_COUNT];
    double freed; /* the bytes of the tensors whose last near reader is this one's maker */
} tensor;

typedef struct chainer {
    const ak_chip *chip;
    ak_work *work;
    tensor *tensors; /* the result of each layer */
} chainer;

static double result_bytes(const ak_fused_layer *layer) {
    return layer->result != NULL ? ak_padded_bytes(&layer->result->array.type, AK_INNER_ROW_BYTES)
                                 : 0;
}

static bool is_near(const ak_read *read, size_t reader) {
    return read->maker != AK_NO_LAYER && read->role != AK_READ_KERNEL &&
           reader - read->maker <= REACH;
}

static void find_lifetimes(chainer *self) {
    const ak_work *work = self->work;
    for (size_t i = 0; i < work->layer_count; i++) {
        self->tensors[i].bytes = result_bytes(&work->layers[i]);
        self->tensors[i].last_near_read = i;
        AK_EACH_READ (read, work, &work->layers[i]) {
            if (is_near(read, i)) {
                self->tensors[read->maker].last_near_read = i;
            }
        }
    }
}

/* First come, first served, and none may take over half the room: a layer has two sides. */
static void find_small_tensors(chainer *self) {
    double capacity = (double)ak_resident_bytes(self->chip);
    double live = 0;
    for (size_t i = 0; i < self->work->layer_count; i++) {
        tensor *result = &self->tensors[i];
        result->is_small = result->last_near_read > i && result->bytes <= capacity / 2 &&
                           live + result->bytes <= capacity;
        if (result->is_small) {
            live += result->bytes;
            self->tensors[result->last_near_read].freed += result->bytes;
        }
        live -= result->freed;
    }
}

/* An extent of 1 is broadcast, and goes with any other. */
static int64_t common_extent(int64_t a, int64_t b) {
    if (a == 1 || b == 1) {
        return a * b;
    }
    return a == b ? a : 0;
}

/* 0 if no tile is small enough. */
static int64_t count_tiles(const ak_chip *chip, double live_bytes, ak_extents span) {
    int64_t rows = ak_max(span.rows, 1);
    int64_t columns = ak_max(span.columns, 1);
    int64_t live = (int64_t)fmin(live_bytes, (double)AK_MAX_ELEMENTS);
    ak_strips strips = ak_choose_strips(chip, live, rows, columns);
    if (strips.length > 0) {
        return ak_ceil_div(strips.is_by_columns ? columns : rows, strips.length);
    }
    if (span.batch <= 1) {
        return 0;
    }
    ak_extents image = {span.rows, span.columns, 1};
    return span.batch * count_tiles(chip, live_bytes / (double)span.batch, image);
}

/* The bytes that the layers from `first` have left on chip while layer `index` runs. */
static double waiting_bytes(const chainer *self, size_t first, size_t index) {
    double bytes = 0;
    for (size_t i = index - first > REACH ? index - REACH : first; i < index; i++) {
        bytes += self->tensors[i].last_near_read >= index ? self->tensors[i].bytes : 0;
    }
    return bytes;
}

static bool reads_weights_from(const ak_work *work, size_t first, size_t index) {
    AK_EACH_READ (read, work, &work->layers[index]) {
        if (read->role == AK_READ_KERNEL && read->maker != AK_NO_LAYER && read->maker >= first) {
            return true;
        }
    }
    return false;
}

static ak_layer_chain find_chain(const chainer *self, size_t first) {
    const ak_work *work = self->work;
    ak_layer_chain chain = {.first = first, .end = first + 1, .tiles = 1};
    ak_extents span = work->layers[first].span;
    double peak = 0;
    for (; chain.end < work->layer_count; chain.end++) {
        ak_extents next = work->layers[chain.end].span;
        ak_extents common = {common_extent(span.rows, next.rows),
                             common_extent(span.columns, next.columns),
                             ak_min(span.batch, next.batch)};
        if (common.rows + common.columns == 0 || reads_weights_from(work, first, chain.end)) {
            break;
        }
        /* With a layer after it, the result of the one before has to be held too. */
        const tensor *previous = &self->tensors[chain.end - 1];
        double during = waiting_bytes(self, first, chain.end - 1) +
                        (previous->last_near_read >= chain.end ? previous->bytes : 0);
        double needed = fmax(peak, during);
        int64_t tiles = count_tiles(self->chip, needed, common);
        if (tiles == 0) {
            break;
        }
        span = common;
        peak = needed;
        chain.tiles = tiles;
    }
    return chain;
}

static bool is_on_chip(const chainer *self, const ak_read *read, size_t reader,
                       ak_residence residence) {
    if (residence == AK_SPILLED || !is_near(read, reader)) {
        return false;
    }
    const tensor *source = &self->tensors[read->maker];
    return source->is_small ||
           (residence == AK_TILED && source->chain == self->tensors[reader].chain);
}

static void add_flows(chainer *self, ak_residence residence) {
    ak_work *work = self->work;
    for (size_t i = 0; i < work->layer_count; i++) {
        ak_flow *flow = &work->layers[i].load.flows[residence];
        AK_EACH_READ (read, work, &work->layers[i]) {
            if (is_on_chip(self, read, i, residence)) {
                continue;
            }
            if (read->maker != AK_NO_LAYER) {
                self->tensors[read->maker].is_written[residence] = true;
            }
            flow->image += read->role == AK_READ_IMAGE ? read->bytes : 0;
            flow->inputs += read->role == AK_READ_PLAIN ? read->bytes : 0;
        }
    }
    for (size_t i = 0; i < work->layer_count; i++) {
        ak_fused_layer *layer = &work->layers[i];
        double written = self->tensors[i].is_written[residence] ? self->tensors[i].bytes : 0;
        layer->load.flows[residence].output = fmax(written, layer->exported_bytes);
    }
}

static void finish_chain(const chainer *self, ak_layer_chain *chain) {
    ak_fused_layer *layers = self->work->layers;
    double patches = 0;
    for (size_t i = chain->first; i < chain->end; i++) {
        patches = i == chain->first || layers[i].kernel != NULL ? layers[i].patches : patches;
    }
    chain->can_split = self->chip->engines > 1 && patches >= 2;
    for (size_t i = chain->end; i-- > chain->first;) {
        bool is_like_next = i + 1 < chain->end &&
                            memcmp(&layers[i].load, &layers[i + 1].load, sizeof(ak_load)) == 0;
        layers[i].repeats = is_like_next ? layers[i + 1].repeats + 1 : 1;
    }
}

/* The cores keep their weights until another layer's come, if they can hold them all. */
static void find_resident_weights(const chainer *self) {
    double capacity = (double)(self->chip->weight_bytes_a_core * self->chip->cores);
    const ak_value *loaded = NULL;
    for (size_t i = 0; i < self->work->layer_count; i++) {
        ak_fused_layer *layer = &self->work->layers[i];
        if (layer->kernel != NULL) {
            layer->load.array.are_weights_resident =
                layer->kernel == loaded && layer->load.array.weight_bytes <= capacity;
            loaded = layer->kernel;
        }
    }
}

anekit_status ak_find_chains(const ak_surveyor *surveyor, ak_work *work) {
    chainer self = {surveyor->chip, work};
    self.tensors = ak_arena_alloc(surveyor->arena, work->layer_count, sizeof(tensor));
    work->chains = ak_arena_alloc(surveyor->arena, work->layer_count, sizeof(ak_layer_chain));
    if (self.tensors == NULL || work->chains == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    find_lifetimes(&self);
    find_small_tensors(&self);
    find_resident_weights(&self);
    for (size_t i = 0; i < work->layer_count; work->chain_count++) {
        work->chains[work->chain_count] = find_chain(&self, i);
        for (; i < work->chains[work->chain_count].end; i++) {
            self.tensors[i].chain = work->chain_count;
        }
    }
    for (ak_residence residence = 0; residence < AK_RESIDENCE_COUNT; residence++) {
        add_flows(&self, residence);
    }
    for (size_t i = 0; i < work->chain_count; i++) {
        finish_chain(&self, &work->chains[i]);
    }
    return ANEKIT_OK;
}
