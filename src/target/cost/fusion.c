/* From ops to layers. A view costs nothing, since its reader's DMA does the work. A scale, a bias,
 * an activation and a `quantize` ride on the layer before them. */
#include "base/checked.h"
#include "ir/emit.h"
#include "target/cost/survey.h"
#include "target/flops.h"

typedef struct ak_value_note {
    size_t survey; /* the rest holds only in that one */
    size_t uses;
    size_t maker;
    const ak_value *root;
    bool is_whole_result; /* of its maker, and nothing else reads that */
} ak_value_note;

typedef struct fuser {
    ak_surveyor *surveyor;
    ak_work *work;
    anekit_status status;
} fuser;

anekit_status ak_surveyor_start(ak_surveyor *surveyor, const ak_graph *graph) {
    surveyor->uses = ak_arena_alloc(surveyor->arena, graph->value_count, sizeof(size_t));
    surveyor->notes = ak_arena_alloc(surveyor->arena, graph->value_count, sizeof(ak_value_note));
    if (surveyor->uses == NULL || surveyor->notes == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_graph_count_uses(graph, surveyor->uses);
    return ANEKIT_OK;
}

static ak_value_note *note_of(const ak_surveyor *surveyor, const ak_value *value) {
    ak_value_note *note = &surveyor->notes[value->id];
    if (note->survey != surveyor->survey) {
        *note = (ak_value_note){.survey = surveyor->survey, .maker = AK_NO_LAYER, .root = value};
    }
    return note;
}

size_t ak_survey_maker(const ak_surveyor *surveyor, const ak_value *value) {
    return note_of(surveyor, value)->maker;
}

static void count_use(void *surveyor, const ak_value *value) {
    note_of(surveyor, value)->uses++;
}

static bool is_exported(const ak_surveyor *surveyor, const ak_node *node) {
    for (size_t i = 0; i < node->result_count; i++) {
        const ak_value *result = node->results[i];
        if (note_of(surveyor, result)->uses < surveyor->uses[result->id]) {
            return true;
        }
    }
    return false;
}

/* The one operand that is not a constant; null if there are more, or none. */
static const ak_value *only_tensor(const ak_node *node) {
    const ak_value *tensor = NULL;
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const ak_value *operand = node->inputs[slot].value;
        if (!ak_value_is_fixed(operand)) {
            if (tensor != NULL) {
                return NULL;
            }
            tensor = operand;
        }
    }
    return tensor;
}

static int64_t width_of(const ak_value *value) {
    const anekit_type *type = &value->array.type;
    return type->rank > 0 ? type->dims[type->rank - 1] : 1;
}

static bool is_view(const ak_node *node, const ak_value *source) {
    switch (node->op->id) {
    case AK_OP_dequantize:
    case AK_OP_identity:
    case AK_OP_read_state:
    case AK_OP_slice_by_index:
    case AK_OP_slice_by_size:
    case AK_OP_split:
        return true;
    case AK_OP_expand_dims:
    case AK_OP_flatten2d:
    case AK_OP_reshape:
    case AK_OP_squeeze:
        return width_of(source) == width_of(node->results[0]);
    default:
        return false;
    }
}

static bool is_activation(const ak_node *node) {
    ak_op_category category = node->op->category;
    return (category == AK_CATEGORY_UNARY || category == AK_CATEGORY_ACTIVATION) &&
           node->op->id != AK_OP_softmax && node->op->id != AK_OP_cast;
}

/* A gain or an offset of one number, or of one for each channel. */
static bool is_affine(const ak_node *node, const ak_value *source) {
    ak_op_id op = node->op->id;
    if (op != AK_OP_add && op != AK_OP_sub && op != AK_OP_mul) {
        return op == AK_OP_batch_norm;
    }
    const anekit_type *constant = &node->inputs[node->inputs[0].value == source].value->array.type;
    int long_axes = 0;
    for (int axis = 0; axis < constant->rank; axis++) {
        long_axes += constant->dims[axis] > 1;
    }
    return long_axes <= 1 && ak_same_shape(&source->array.type, &node->results[0]->array.type);
}

static bool can_ride(const ak_fused_layer *layer, const ak_node *node, const ak_value *source) {
    if (node->op->id == AK_OP_quantize || node->op->id == AK_OP_cast) {
        return true;
    }
    return !layer->has_activation && (is_activation(node) || is_affine(node, source));
}

static double port_bytes(const ak_surveyor *surveyor, const ak_value *port,
                         const anekit_type *part) {
    bool is_fp32 = surveyor->is_fp32_port != NULL && surveyor->is_fp32_port[port->id];
    return ak_padded_bytes(part, AK_PORT_ROW_BYTES) * (is_fp32 ? 2 : 1);
}

static void note_results(fuser *self, const ak_node *node, ak_value_note like) {
    for (size_t i = 0; i < node->result_count; i++) {
        const ak_value *result = node->results[i];
        ak_value_note *note = note_of(self->surveyor, result);
        note->maker = like.maker;
        note->root = like.root != NULL ? like.root : result;
        note->is_whole_result = like.is_whole_result && node->result_count == 1 &&
                                self->surveyor->uses[result->id] == 1;
        if (like.maker != AK_NO_LAYER && note->uses < self->surveyor->uses[result->id]) {
            self->work->layers[like.maker].exported_bytes +=
                port_bytes(self->surveyor, result, &result->array.type);
        }
    }
}

static void add_read(void *context, const ak_value *operand) {
    fuser *self = context;
    ak_work *work = self->work;
    ak_fused_layer *layer = &work->layers[work->layer_count];
    bool is_fixed = ak_value_is_fixed(operand);
    /* Constant weights are counted apart, and settings are not data. */
    if (self->status != ANEKIT_OK ||
        (is_fixed && (layer->kernel != NULL || operand->array.type.rank < 2))) {
        return;
    }
    self->status = ak_arena_reserve(self->surveyor->arena, &work->reads, &work->read_capacity,
                                    work->read_count + 1, sizeof(ak_read));
    if (self->status != ANEKIT_OK) {
        return;
    }
    const ak_value_note *note = note_of(self->surveyor, operand);
    anekit_type stored = operand->array.type;
    stored.dtype = note->root->array.type.dtype;
    ak_read read = {note->maker, note->root, ak_padded_bytes(&stored, AK_INNER_ROW_BYTES)};
    if (note->maker == AK_NO_LAYER && !is_fixed) {
        read.bytes = port_bytes(self->surveyor, note->root, &stored);
    }
    if (layer->kernel == operand && note->maker == AK_NO_LAYER) {
        /* A port has to be read, and written again in the cores' order. */
        layer->load.array.moved_traffic += read.bytes + layer->load.array.weight_bytes;
    }
    if (layer->kernel != NULL) {
        read.role = operand == layer->kernel ? AK_READ_KERNEL : AK_READ_IMAGE;
    } else if (layer->node->op->category == AK_CATEGORY_INDEXING && layer->result != NULL) {
        /* A gather touches no more of its table than it gives. */
        double given = ak_padded_bytes(&layer->result->array.type, AK_PORT_ROW_BYTES);
        read.bytes = read.bytes < given ? read.bytes : given;
    }
    work->reads[work->read_count++] = read;
    layer->read_count++;
}

static size_t add_layer(fuser *self, const ak_node *node) {
    ak_work *work = self->work;
    ak_fused_layer *layer = &work->layers[work->layer_count];
    layer->node = node;
    layer->result = node->result_count > 0 ? node->results[0] : NULL;
    layer->first_read = work->read_count;
    layer->has_activation = is_activation(node);
    ak_describe_layer(self->surveyor, layer);
    ak_node_visit_uses(node, add_read, self);
    note_results(self, node, (ak_value_note){.maker = work->layer_count, .is_whole_result = true});
    return work->layer_count++;
}

/* Gives the node's layer, or AK_NO_LAYER for a view of an input. */
static size_t add_node(fuser *self, const ak_node *node) {
    const ak_value *source = only_tensor(node);
    if (source == NULL || node->result_count == 0) {
        return add_layer(self, node);
    }
    ak_value_note from = *note_of(self->surveyor, source);
    if (is_view(node, source) &&
        (from.maker != AK_NO_LAYER || !is_exported(self->surveyor, node))) {
        from.is_whole_result &= node->op->category == AK_CATEGORY_REARRANGE;
        note_results(self, node, from);
        return from.maker;
    }
    if (!from.is_whole_result || !can_ride(&self->work->layers[from.maker], node, source)) {
        return add_layer(self, node);
    }
    ak_fused_layer *layer = &self->work->layers[from.maker];
    layer->result = node->results[0];
    layer->has_activation |= is_activation(node);
    layer->load.other_flops += ak_node_flops(node);
    note_results(self, node, (ak_value_note){.maker = from.maker, .is_whole_result = true});
    return from.maker;
}

anekit_status ak_survey(ak_surveyor *surveyor, const ak_node *const *nodes, size_t count,
                        ak_work *out_work) {
    *out_work = (ak_work){.nodes = nodes, .node_count = count};
    out_work->node_layers = ak_arena_alloc(surveyor->arena, count, sizeof(size_t));
    out_work->layers = ak_arena_alloc(surveyor->arena, count, sizeof(ak_fused_layer));
    if (out_work->node_layers == NULL || out_work->layers == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    AK_TRY(ak_arena_reserve(surveyor->arena, &out_work->reads, &out_work->read_capacity, count + 1,
                            sizeof(ak_read)));
    surveyor->survey++;
    for (size_t i = 0; i < count; i++) {
        ak_node_visit_uses(nodes[i], count_use, surveyor);
    }
    fuser self = {surveyor, out_work, ANEKIT_OK};
    for (size_t i = 0; i < count; i++) {
        out_work->node_layers[i] = add_node(&self, nodes[i]);
    }
    AK_TRY(self.status);
    /* A view of an input is listed with the layer that follows it. */
    for (size_t i = count; i-- > 1;) {
        if (out_work->node_layers[i - 1] == AK_NO_LAYER) {
            out_work->node_layers[i - 1] = out_work->node_layers[i];
        }
    }
    return ak_find_chains(surveyor, out_work);
}
