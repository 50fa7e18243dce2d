/* The last pass: the dialect, and the names. */
#include <string.h>

#include "base/name_map.h"
#include "target/legalize/weights.h"

static bool is_from_program(const ak_name_map *names, const char *name) {
    size_t length = strlen(name);
    size_t suffix = strlen(AK_MOVED_SUFFIX);
    bool is_moved = length > suffix && strcmp(name + length - suffix, AK_MOVED_SUFFIX) == 0;
    return ak_name_map_get(names, name, length) != NULL ||
           (is_moved && ak_name_map_get(names, name, length - suffix) != NULL);
}

/* A name that one pass made up gains a suffix in each later one that makes it up again. */
static void forget_made_up_name(const ak_name_map *names, ak_value *value) {
    if (value->name != NULL && !is_from_program(names, value->name)) {
        value->name = NULL;
    }
}

static anekit_status copy_unnamed(ak_rewriter *rewriter, const ak_node *node) {
    const ak_node *copy = ak_weight_copy_unpacked(rewriter, node);
    for (size_t slot = 0; copy != NULL && slot < copy->input_count; slot++) {
        forget_made_up_name(rewriter->context, copy->inputs[slot].value);
    }
    return ANEKIT_OK;
}

/* Negative indices and a size of 0 in `reshape` changed their meaning in ios17. */
static bool means_the_same_in_ios18(const ak_node *node) {
    if (node->op->id == AK_OP_reshape) {
        const anekit_array *shape = &ak_node_input(node, "shape")->array;
        bool has_zero = shape->data == NULL;
        for (int64_t i = 0; !has_zero && i < anekit_type_count(&shape->type); i++) {
            has_zero = ak_array_get_int(shape, i) == 0;
        }
        return !has_zero;
    }
    return node->block_count == 0 && node->op->id != AK_OP_crop_resize &&
           (node->op->category != AK_CATEGORY_INDEXING || ak_node_moves_data(node));
}

/* Of all dialects, ios18 has been run on the most chips. */
static ak_opset newest_safe_opset(const ak_graph *graph) {
    AK_EACH_NODE (node, &graph->body) {
        if (!means_the_same_in_ios18(node)) {
            return graph->opset;
        }
    }
    return AK_IOS18;
}

anekit_status ak_finish_legal(ak_graph **graph, const ak_graph *source) {
    ak_name_map names = {0};
    anekit_status status = ANEKIT_OK;
    for (size_t id = 0; status == ANEKIT_OK && id < source->value_count; id++) {
        const char *name = source->values[id]->name;
        status = ak_name_map_put(&names, name, strlen(name), source->values[id]);
    }
    ak_graph *renamed = NULL;
    if (status == ANEKIT_OK) {
        ak_rewrite_options options = {copy_unnamed, &names, .opset = newest_safe_opset(*graph)};
        status = ak_rewrite(*graph, &options, &renamed);
    }
    ak_name_map_free(&names);
    if (status == ANEKIT_OK) {
        ak_graph_release(*graph);
        *graph = renamed;
    }
    return status;
}
