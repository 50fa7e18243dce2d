#include "support/models.h"

#include <math.h>
#include <string.h>

#include "support/testing.h"

const char every_form_of_mil[] =
    "program(1.3)\n"
    "[buildInfo = dict<string, string>({{\"a\", \"\"}, {\"quote\", \"\\\"\\\\\"}}), other = "
    "tuple<int32, list<string, 1>>((1, [\"x\"]))]\n"
    "{\n"
    "func main<ios18>(tensor<fp16, [?, 2]> x, state<tensor<fp16, [2]>> state, bool which)\n"
    "[FlexibleShapeInformation = tuple<tuple<string, dict<string, tensor<int32, [?]>>>, "
    "tuple<string, dict<string, list<tensor<int32, [2]>, ?>>>>(((\"DefaultShapes\", "
    "{{\"x\", [3, 2]}}), (\"RangeDims\", {{\"x\", [[1, -1], [2, 2]]}})))] {\n"
    "  tensor<fp16, [2]> old = read_state(input = state)[name = string(\"read\")];\n"
    "  tensor<fp16, [2]> new = add(y = tensor<fp16, [2]>([0x1.8p-1, -inf]), x = old); // sum\n"
    "  write_state<ios18>(input = state, data = new);\n"
    "  tensor<fp16, [2]> table = constexpr_lut_to_dense(indices = tensor<uint1, [2]>([1, 0]),\n"
    "      lut = tensor<fp16, [1, 2, 1]>([[[1], [2.5e-1]]]));\n"
    "  tensor<fp16, [2]> scaled = constexpr_affine_dequantize()[axis = int32(0), quantized_data = "
    "tensor<int8, [2]>([-128, 127]), scale = fp16(nan), zero_point = int8(0)];\n"
    "  tensor<fp16, [4]> both = concat(values = (table, scaled), axis = int32(0));\n"
    "  tensor<fp16, [2]> a, tensor<fp16, [2]> b = split(x = both, axis = int32(0), "
    "num_splits = int32(2));\n"
    "  tensor<fp16, [?, 2]> y = cond(pred = which)\n"
    "    () { tensor<fp16, [?, 2]> t = add(x = x, y = a); } -> (t)\n"
    "    () { tensor<fp16, [?, 2]> t = sub(x = x, y = b); } -> (t);\n"
    "  int32 zero = const()[val = int32(0)]; /* shared with the loop */\n"
    "  list<tensor<fp32, [2]>, 3> empty = make_list(init_length = int32(3), "
    "elem_shape = int32(2), dtype = string(\"fp32\"));\n"
    "  int32 n, list<tensor<fp32, [2]>, ?> full = while_loop(loop_vars = (zero, empty))\n"
    "    (int32 i, list<tensor<fp32, [2]>, ?> l) { bool go = less(x = i, y = int32(3)); } -> (go)\n"
    "    (int32 i, list<tensor<fp32, [2]>, ?> l) {\n"
    "      list<tensor<fp32, [2]>, ?> more = list_write(ls = l, index = i, "
    "value = tensor<fp32, [2]>([1, 2]));\n"
    "      int32 next = add(x = i, y = int32(1));\n"
    "    } -> (next, more);\n"
    "} -> (y, n, zero);\n"
    "func labels<ios16>(tensor<fp32, [1, ?]> p) [FlexibleShapeInformation = tuple<tuple<string, "
    "dict<string, tensor<int32, [?]>>>, tuple<string, dict<string, dict<string, tensor<int32, "
    "[?]>>>>>(((\"DefaultShapes\", {{\"p\", [1, 2]}}), (\"EnumeratedShapes\", {{\"k\", {{\"p\", "
    "[1, 4]}}}, {\"l\", {{\"p\", [1, 2]}}}})))] {\n"
    "  string label, dict<string, fp64> scores = classify(probabilities = p, "
    "classes = list<string, ?>([\"caf\xC3\xA9\", \"a\\nb\"]));\n"
    "} -> (label, scores);\n"
    "}";

anekit_model *model_of_text(const char *text) {
    anekit_load_options options = {ANEKIT_WEIGHTS_OPTIONAL};
    anekit_model *model = NULL;
    assert_ok(anekit_model_parse(text, strlen(text), NULL, 0, &options, &model));
    return model;
}

anekit_status status_of_text(const char *text) {
    anekit_model *model = NULL;
    anekit_status status = anekit_model_parse(text, strlen(text), NULL, 0, NULL, &model);
    assert_true((status == ANEKIT_OK) == (model != NULL));
    anekit_model_free(model);
    return status;
}

const ak_value *value_named(const anekit_model *model, const char *name) {
    const ak_graph *graph = model->functions[0];
    size_t id = 0;
    while (id + 1 < graph->value_count && strcmp(graph->values[id]->name, name) != 0) {
        id++;
    }
    assert_string_equal(graph->values[id]->name, name);
    return graph->values[id];
}

static void assert_same_type(const anekit_type *a, const anekit_type *b) {
    assert_string_equal(AK_TYPE_TEXT(a), AK_TYPE_TEXT(b));
}

static void assert_same_elements(const anekit_array *a, const anekit_array *b) {
    assert_true((a->data == NULL) == (b->data == NULL));
    if (a->data == NULL || b->data == NULL ||
        memcmp(a->data, b->data, (size_t)ak_type_bytes(&a->type)) == 0) {
        return;
    }
    for (int64_t i = 0; i < anekit_type_count(&a->type); i++) {
        if (a->type.dtype == ANEKIT_STRING) {
            assert_string_equal(((const char **)a->data)[i], ((const char **)b->data)[i]);
            continue;
        }
        double left = anekit_array_get(a, i);
        double right = anekit_array_get(b, i);
        if (!isnan(left) || !isnan(right)) {
            assert_memory_equal(&left, &right, sizeof left);
        }
    }
}

/* `twins` holds, by the id of a value of one graph, the value that stands for it in the other. */
static void pair_values(const ak_value **twins, ak_value *const *a, ak_value *const *b,
                        size_t count) {
    for (size_t i = 0; i < count; i++) {
        assert_same_type(&a[i]->array.type, &b[i]->array.type);
        twins[a[i]->id] = b[i];
    }
}

static void assert_twins(const ak_value **twins, const ak_value *a, const ak_value *b) {
    assert_int_equal(a->is_constant, b->is_constant);
    if (a->is_constant) {
        assert_same_type(&a->array.type, &b->array.type);
        assert_same_elements(&a->array, &b->array);
    } else {
        assert_ptr_equal(twins[a->id], b);
    }
}

static void assert_same_block(const ak_value **twins, const ak_block *a, const ak_block *b);

static void assert_same_node(const ak_value **twins, const ak_node *a, const ak_node *b) {
    assert_string_equal(a->op->name, b->op->name);
    if (a->label != NULL) {
        assert_string_equal(a->label, b->label);
    }
    assert_int_equal(a->input_count, b->input_count);
    for (size_t slot = 0; slot < a->input_count; slot++) {
        assert_int_equal(a->inputs[slot].param, b->inputs[slot].param);
        assert_twins(twins, a->inputs[slot].value, b->inputs[slot].value);
    }
    assert_int_equal(a->block_count, b->block_count);
    for (size_t i = 0; i < a->block_count; i++) {
        assert_same_block(twins, a->blocks[i], b->blocks[i]);
    }
    assert_int_equal(a->result_count, b->result_count);
    pair_values(twins, a->results, b->results, a->result_count);
}

static void assert_same_block(const ak_value **twins, const ak_block *a, const ak_block *b) {
    assert_int_equal(a->param_count, b->param_count);
    pair_values(twins, a->params, b->params, a->param_count);
    const ak_node *left = a->first;
    const ak_node *right = b->first;
    for (; left != NULL && right != NULL; left = left->next, right = right->next) {
        assert_same_node(twins, left, right);
    }
    assert_true(left == NULL && right == NULL);
    assert_int_equal(a->output_count, b->output_count);
    for (size_t i = 0; i < a->output_count; i++) {
        assert_twins(twins, a->outputs[i], b->outputs[i]);
    }
}

static void assert_same_flexibility(const ak_flexible_input *a, const ak_flexible_input *b) {
    assert_string_equal(a->name, b->name);
    assert_same_type(&a->default_shape, &b->default_shape);
    assert_int_equal(a->has_range, b->has_range);
    assert_memory_equal(a->low, b->low, sizeof a->low);
    assert_memory_equal(a->high, b->high, sizeof a->high);
    assert_int_equal(a->enumerated_count, b->enumerated_count);
    for (size_t i = 0; i < a->enumerated_count; i++) {
        assert_same_type(&a->enumerated[i], &b->enumerated[i]);
    }
}

static void assert_same_graph(const ak_graph *a, const ak_graph *b) {
    assert_string_equal(a->name, b->name);
    assert_int_equal(a->opset, b->opset);
    const ak_value **twins = (const ak_value **)test_calloc(a->value_count + 1, sizeof *twins);
    assert_same_block(twins, &a->body, &b->body);
    test_free((void *)twins);
    for (size_t i = 0; i < a->body.param_count; i++) {
        assert_string_equal(a->body.params[i]->name, b->body.params[i]->name);
    }
    for (size_t i = 0; i < a->body.output_count; i++) {
        assert_string_equal(a->body.outputs[i]->name, b->body.outputs[i]->name);
    }
    assert_int_equal(a->flexible_count, b->flexible_count);
    for (size_t i = 0; i < a->flexible_count; i++) {
        assert_same_flexibility(&a->flexible[i], &b->flexible[i]);
    }
}

void assert_same_model(const anekit_model *a, const anekit_model *b) {
    assert_int_equal(a->function_count, b->function_count);
    for (size_t i = 0; i < a->function_count; i++) {
        assert_same_graph(a->functions[i], b->functions[i]);
    }
}
