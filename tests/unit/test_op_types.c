/* The op table, and the type rules on the cases of tests/data/op_types.txt. */
#include <string.h>

#include "base/checked.h"
#include "ir/call.h"
#include "support/op_case.h"
#include "support/testing.h"

static bool has_results(const op_case *item, const ak_node *node) {
    bool matches = node->result_count == item->result_count;
    for (size_t i = 0; matches && i < node->result_count; i++) {
        const anekit_type *type = &node->results[i]->array.type;
        matches = ak_type_equal(type, &item->results[i]);
        if (!matches) {
            print_error("result %zu is %s\n", i, AK_TYPE_TEXT(type));
        }
    }
    return matches;
}

static void check_case(const op_case *item, void *failures) {
    anekit_builder *builder = NULL;
    const ak_node *node = op_case_build(item, &builder);
    bool passes = item->refusal == NULL
                      ? node != NULL && has_results(item, node)
                      : node == NULL && strstr(anekit_error_message(), item->refusal) != NULL;
    if (!passes) {
        print_error("%s\n    %s\n", item->line, node == NULL ? anekit_error_message() : "accepted");
        ++*(int *)failures;
    }
    anekit_builder_free(builder);
}

static void cases_give_their_types_or_refusals(void **state) {
    (void)state;
    int failures = 0;
    op_case_each(check_case, &failures);
    assert_int_equal(failures, 0);
}

/* These operands decide a rank, so the ops need their sizes known. */
static bool decides_rank(const op_case *item, const op_case_arg *arg) {
    static const char *const vectors[] = {"shape", "pad", "begin", "end", "roi"};
    bool decides = strcmp(item->op, "squeeze") == 0 ||
                   (strstr(item->op, "_nd") != NULL && strcmp(arg->name, "indices") == 0);
    for (size_t i = 0; i < AK_COUNT_OF(vectors); i++) {
        decides = decides || strcmp(arg->name, vectors[i]) == 0;
    }
    return decides;
}

static void check_with_unknown_dim(const op_case *item, size_t arg, int axis) {
    op_case loose = *item;
    loose.args[arg].type.dims[axis] = ANEKIT_UNKNOWN_DIM;
    anekit_builder *builder = NULL;
    const ak_node *node = op_case_build(&loose, &builder);
    bool agrees = node != NULL;
    for (size_t i = 0; agrees && i < item->result_count; i++) {
        anekit_type type = node->results[i]->array.type;
        agrees = ak_type_refine(&type, &item->results[i]);
    }
    if (!agrees) {
        fail_msg("%s\n    with axis %d of '%s' unknown: %s", item->line, axis, item->args[arg].name,
                 node == NULL ? anekit_error_message() : "another type");
    }
    anekit_builder_free(builder);
}

static void forget_each_dim(const op_case *item, void *checked) {
    for (size_t i = 0; item->refusal == NULL && i < item->arg_count; i++) {
        const op_case_arg *arg = &item->args[i];
        /* A 0 in a reshape means itself only once `x` is known to be empty. */
        bool is_empty = anekit_type_count(&arg->type) == 0;
        if (arg->is_constant || is_empty || arg->type.kind == ANEKIT_STATE ||
            decides_rank(item, arg)) {
            continue;
        }
        for (int axis = 0; axis < arg->type.rank; axis++) {
            check_with_unknown_dim(item, i, axis);
            ++*(int *)checked;
        }
    }
}

static void knowing_less_never_contradicts_knowing_more(void **state) {
    (void)state;
    int checked = 0;
    op_case_each(forget_each_dim, &checked);
    assert_true(checked > 300);
}

static void mark_rule(const op_case *item, void *covered) {
    const ak_op *op = NULL;
    if (item->refusal != NULL) {
        return;
    }
    assert_ok(ak_op_find(item->op, item->opset, &op));
    for (int id = 0; id < AK_OP_COUNT; id++) {
        ((bool *)covered)[id] |= ak_op_get((ak_op_id)id)->infer == op->infer;
    }
}

static void every_rule_has_a_case(void **state) {
    (void)state;
    bool covered[AK_OP_COUNT] = {0};
    op_case_each(mark_rule, covered);
    for (int id = 0; id < AK_OP_COUNT; id++) {
        const ak_op *op = ak_op_get((ak_op_id)id);
        if (!covered[id] && op->category != AK_CATEGORY_CONTROL) {
            fail_msg("no case reaches the rule of %s", op->name);
        }
    }
}

static void table_entries_are_consistent(void **state) {
    (void)state;
    const ak_op *op = NULL;
    for (int id = 0; id < AK_OP_COUNT; id++) {
        assert_ok(ak_op_find(ak_op_get((ak_op_id)id)->name, AK_IOS18, &op));
        assert_int_equal(op->id, id);
        for (int i = 0; i < op->param_count; i++) {
            const ak_param *param = &op->params[i];
            assert_int_equal(ak_op_param_index(op, param->name), i);
            assert_string_not_equal(ak_param_classes(param).text, "");
            if (param->default_string != NULL) {
                assert_non_null(strstr(param->choices, param->default_string));
            }
        }
    }
    assert_fails(ak_op_find("non_maximum_suppression", AK_IOS18, &op), ANEKIT_UNSUPPORTED,
                 "non_maximum_suppression");
}

static void floats_may_be_widened_at_run_time(void **state) {
    (void)state;
    anekit_builder *builder = NULL;
    const ak_node *node = op_case_node("ios17 add x=fp16[?] y=fp16[?]", &builder);
    anekit_array operands[] = {{{ANEKIT_FP32, 1, {3}}}, {{ANEKIT_FP16, 1, {1}}}};
    const ak_call call = {node, operands};
    anekit_type result;
    assert_ok(ak_infer_types(&call, &result));
    assert_int_equal(result.dims[0], 3);
    operands[1].type.dims[0] = 2;
    assert_fails(ak_infer_types(&call, &result), ANEKIT_INVALID_DATA, "do not broadcast");
    operands[1].type = (anekit_type){ANEKIT_INT32, 1, {3}};
    assert_fails(ak_infer_types(&call, &result), ANEKIT_INVALID_DATA, "'y' is int32");
    anekit_builder_free(builder);
}

static bool uses_attributes(const char *line) {
    anekit_builder *builder = NULL;
    bool is_attribute = ak_input_is_attribute(op_case_node(line, &builder), 0);
    anekit_builder_free(builder);
    return is_attribute;
}

static void only_ios16_constexpr_forms_use_attributes(void **state) {
    (void)state;
    assert_true(uses_attributes("ios18 constexpr_cast source_val=fp16[2]{} output_dtype='fp32'"));
    assert_true(uses_attributes(
        "ios18 constexpr_lut_to_dense indices=uint8[1]{} lut=fp16[2]{} shape=uint32[1]{8}"));
    assert_false(
        uses_attributes("ios18 constexpr_lut_to_dense indices=uint1[8]{} lut=fp16[1,2,1]{}"));
    assert_false(uses_attributes("ios18 relu x=fp16[2]"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cases_give_their_types_or_refusals),
        cmocka_unit_test(knowing_less_never_contradicts_knowing_more),
        cmocka_unit_test(every_rule_has_a_case),
        cmocka_unit_test(table_entries_are_consistent),
        cmocka_unit_test(floats_may_be_widened_at_run_time),
        cmocka_unit_test(only_ios16_constexpr_forms_use_attributes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
