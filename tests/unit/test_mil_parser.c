#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "ir/quirk.h"
#include "support/models.h"
#include "support/testing.h"

static void reads_every_form(void **state) {
    (void)state;
    anekit_model *model = model_of_text(every_form_of_mil);
    assert_int_equal(model->function_count, 2);
    assert_int_equal(model->build_info_count, 2);
    assert_string_equal(model->build_info[1].value, "\"\\");

    const ak_flexible_input *ranged = model->functions[0]->flexible;
    assert_string_equal(AK_TYPE_TEXT(&ranged->default_shape), "tensor<fp16, [3, 2]>");
    assert_true(ranged->has_range && ranged->low[0] == 1 && ranged->high[0] == -1);
    const ak_flexible_input *listed = model->functions[1]->flexible;
    assert_int_equal(listed->enumerated_count, 2);
    assert_int_equal(listed->enumerated[0].dims[1], 4);
    assert_int_equal(listed->default_shape.dims[1], 2);

    const ak_node *sum = value_named(model, "new")->producer;
    assert_int_equal(sum->location.line, 7);
    assert_ptr_equal(ak_node_input(sum, "x"), value_named(model, "old"));
    const ak_value *literal = ak_node_input(sum, "y");
    assert_true(literal->is_inline && anekit_array_get(&literal->array, 0) == 0.75);
    assert_true(anekit_array_get(&literal->array, 1) == -INFINITY);
    assert_string_equal(sum->next->op->name, "write_state");

    const ak_node *branch = value_named(model, "y")->producer;
    assert_string_equal(branch->blocks[0]->outputs[0]->producer->op->name, "add");
    assert_string_equal(branch->blocks[1]->outputs[0]->producer->op->name, "sub");
    const ak_value *classes = ak_node_input(model->functions[1]->body.first, "classes");
    assert_string_equal(((const char **)classes->array.data)[1], "a\nb");
    anekit_model_free(model);
}

static void assert_same_with(const char *prefix, char replaced, const char *replacement) {
    ak_text text = {0};
    ak_text_format(&text, "%s", prefix);
    for (const char *at = every_form_of_mil; *at != '\0'; at++) {
        bool matches = *at == replaced;
        ak_text_append(&text, matches ? replacement : at, matches ? strlen(replacement) : 1);
    }
    anekit_model *clean = model_of_text(every_form_of_mil);
    anekit_model *variant = model_of_text(text.data);
    assert_same_model(clean, variant);
    assert_int_equal(value_named(variant, "new")->producer->location.line, 7);
    anekit_model_free(clean);
    anekit_model_free(variant);
    ak_text_free(&text);
}

static void ordinary_variants_give_the_same_graph(void **state) {
    (void)state;
    assert_same_with("\xEF\xBB\xBF", '\n', "\r\n");
    assert_same_with("", '\n', "\r");
    assert_same_with("", ' ', "\t");
    assert_same_with("", ' ', "\xC2\xA0");
    assert_same_with("/* \" é */ ", '\n', " // ; } \"\n");
    assert_same_with("", '\n', " # note\n");
    assert_same_with("", '<', " < ");
}

static void both_dialects_give_the_same_graph(void **state) {
    (void)state;
    anekit_model *brief = model_of_text(MIL_MAIN("fp16 x", "fp16 y=mul(x=x,y=fp16(0.5));", "y"));
    anekit_model *full =
        model_of_text("program(1) { func main<CoreML8>(tensor<fp16, []> x) {"
                      "tensor<fp16, []> tensor = const()[val = tensor<fp16, []>(0x1p-1)];"
                      "tensor<fp16, []> y = mul(y = tensor, x = x)[]; } -> (y); }");
    assert_same_model(brief, full);
    anekit_model_free(brief);
    anekit_model_free(full);
}

static void an_equal_constant_may_be_defined_again(void **state) {
    (void)state;
    anekit_model *model = model_of_text(MIL_MAIN("",
                                                 "string a = const()[val = string(\"x\")];\n"
                                                 "string a = const()[val = string(\"x\")];",
                                                 "a"));
    assert_int_equal(anekit_model_warning_count(model), 1);
    assert_non_null(strstr(anekit_model_warning(model, 0), ":5: 'a' is defined again"));
    anekit_model_free(model);
}

static void a_tensor_buffer_is_its_tensor(void **state) {
    (void)state;
#define BUFFER "tensor_buffer<fp16, shape=[2, 3], strides=[32, 1], interleave_factors=[1, 1]>"
    anekit_model *model = model_of_text(MIL_MAIN(
        BUFFER " x",
        "tensor<fp16, [2, 3]> t = tensor_buffer_to_tensor<ios17>(input = x);" BUFFER
        " y = tensor_to_tensor_buffer<ios17>(input = t, strides = tensor<int64, [2]>([32, 1]));",
        "y"));
    const ak_value *output = value_named(model, "y");
    assert_string_equal(AK_TYPE_TEXT(&output->array.type), "tensor<fp16, [2, 3]>");
    assert_int_equal(output->producer->op->id, AK_OP_identity);
    assert_int_equal(anekit_model_warning_count(model), 1);
    anekit_model_free(model);
}

static void notes_what_apple_may_refuse(void **state) {
    (void)state;
    anekit_model *model = model_of_text(
        "program(1.0) [buildInfo = dict<string, string>({\n})] { func main<ios16>() {\n"
        "fp32 y = constexpr_cast(source_val = fp16(1), output_dtype = string(\"fp32\"));"
        "} -> (y); }");
    int lines[AK_QUIRK_ATTRIBUTE_AS_ARGUMENT + 1] = {0};
    for (const ak_quirk *quirk = model->quirks; quirk != NULL; quirk = quirk->next) {
        lines[quirk->kind] = quirk->location.line;
    }
    assert_int_equal(lines[AK_QUIRK_NO_BUILD_INFO], 0);
    assert_int_equal(lines[AK_QUIRK_SPLIT_BUILD_INFO], 1);
    assert_int_equal(lines[AK_QUIRK_OTHER_DIALECT], 3);
    assert_int_equal(lines[AK_QUIRK_ATTRIBUTE_AS_ARGUMENT], 3);
    anekit_model_free(model);
}

static void an_error_shows_its_line_with_a_caret(void **state) {
    (void)state;
    status_of_text(MIL_MAIN("fp32 x", "\t/* é */ fp32 y = relu(x = z);\r", "y"));
    assert_string_equal(anekit_error_message(),
                        "<memory>:4:28: 'z' is not defined before this use\n"
                        "     /* é */ fp32 y = relu(x = z);\n"
                        "                               ^");
}

static void a_long_line_is_shown_in_part(void **state) {
    (void)state;
    ak_text text = {0};
    ak_text_format(&text, "program(1.3)%5000s!%5000s", "", "");
    assert_fails(status_of_text(text.data), ANEKIT_INVALID_DATA, ":1:5013: expected '{'");
    const char *source = strchr(anekit_error_message(), '\n') + 1;
    const char *caret = strchr(source, '\n') + 1;
    assert_in_range(caret - source, 20, 140);
    assert_int_equal(source[strchr(caret, '^') - caret], '!');
    ak_text_free(&text);
}

#define OP(text) MIL_MAIN("tensor<fp32, [2]> x", text, "x")
#define CONST(type, literal) OP(type " c = const()[val = " type "(" literal ")];")
#define FLEXIBLE(section)                                                                          \
    "program(1.3) { func main<ios18>(tensor<fp32, [?, 2]> x) "                                     \
    "[FlexibleShapeInformation = tuple<string>((" section "))] {} -> (x); }"

static void errors_give_the_place_and_the_cause(void **state) {
    (void)state;
    static const struct {
        const char *text;
        anekit_status status;
        const char *message;
    } cases[] = {
        {"", ANEKIT_INVALID_DATA, ":1:1: the file is empty"},
        {"main[CoreML8](%x: fp32) {", ANEKIT_INVALID_DATA, "debug print"},
        {"\xFF\xFEp", ANEKIT_INVALID_DATA, "UTF-16"},
        {"program(2.0) {", ANEKIT_INVALID_DATA, ":1:9: expected a version"},
        {"program(1.3) {}", ANEKIT_INVALID_DATA, "expected 'func'"},
        {"program(1.3) { func f<ios12>() {", ANEKIT_UNSUPPORTED, ":1:23: unknown opset 'ios12'"},
        {"program(1.3) { func f<ios18>() {", ANEKIT_INVALID_DATA, "is it truncated?"},
        {"program(1.3) /* {", ANEKIT_INVALID_DATA, ":1:14: this comment is not closed"},
        {OP("") "x", ANEKIT_INVALID_DATA, "expected the end of the file"},
        {MIL_MAIN("", "", "y"), ANEKIT_INVALID_DATA, ":5:7: the output 'y' is not defined"},
        {MIL_MAIN("fp32 x, fp16 x", "", "x"), ANEKIT_INVALID_DATA, "already named 'x'"},
        {OP("tensor<fp32, [2]> y = rellu(x = x);"), ANEKIT_INVALID_DATA, ":4:23: unknown op"},
        {OP("tensor<fp32, [3]> y = relu(x = x);"), ANEKIT_INVALID_DATA, "declared as"},
        {OP("tensor<fp32, [2]> y = relu(x = x)"), ANEKIT_INVALID_DATA, "expected ';'"},
        {OP("tensor<fp32, [2]> x = relu(x = x);"), ANEKIT_INVALID_DATA, "already defined"},
        {OP("tensor<fp32, [2]> y = add(x = x, y = 1);"), ANEKIT_INVALID_DATA, "a typed value"},
        {OP("tensor<f32, [2]> y = relu(x = x);"), ANEKIT_INVALID_DATA, "an element type"},
        {OP("tensr<fp32, [2]> y = relu(x = x);"), ANEKIT_INVALID_DATA, "found 'tensr'"},
        {OP("relu(x = x);"), ANEKIT_INVALID_DATA, "must be declared"},
        {OP("tensor<fp32, [2]> y = const(val = x);"), ANEKIT_INVALID_DATA, "const takes no"},
        {OP("fp32 y = const()[val = fp16(1)];"), ANEKIT_INVALID_DATA, "its value is a"},
        {OP("fp32 y = const()[val = fp32(1)];\nfp32 y = const()[val = fp32(2)];"),
         ANEKIT_INVALID_DATA, ":5:10: 'y' is already defined, on line 4"},
        {OP("int32 y = cond(pred = bool(true)) () { int32 t = const()[val = int32(1)]; } -> (t) "
            "() {} -> (t);"),
         ANEKIT_INVALID_DATA, "'t' is not defined"},
        {CONST("string", "\"a"), ANEKIT_INVALID_DATA, "string is not closed"},
        {CONST("bool", "1"), ANEKIT_INVALID_DATA, "true or false"},
        {CONST("int8", "128"), ANEKIT_INVALID_DATA, "does not fit int8"},
        {CONST("tensor<fp32, [3]>", "[1, 2]"), ANEKIT_INVALID_DATA, "too few elements"},
        {CONST("tensor<fp32, [1]>", "[1, 2]"), ANEKIT_INVALID_DATA, "too many elements"},
        {CONST("tensor<fp32, [-1]>", "[1]"), ANEKIT_INVALID_DATA, "expected a dimension"},
        {CONST("tensor<fp32, [99999999999]>", "[1]"), ANEKIT_INVALID_DATA, "but fewer follow"},
        {CONST("tensor<fp32, [99999999999, 99999999999]>", "[]"), ANEKIT_LIMIT, "too large"},
        {CONST("tensor<fp32, [1,1,1,1,1,1,1,1,1]>", "[]"), ANEKIT_LIMIT, "limit of 8"},
        {FLEXIBLE("(\"DefaultShapes\", {{\"z\", [1, 2]}})"), ANEKIT_INVALID_DATA, "not an input"},
        {FLEXIBLE("(\"DefaultShapes\", {{\"x\", [1, 3]}})"), ANEKIT_INVALID_DATA, "cannot take"},
        {FLEXIBLE("(\"RangeDims\", {{\"x\", [[4, 1], [2, 2]]}})"), ANEKIT_INVALID_DATA, "4 to 1"},
    };
    for (size_t i = 0; i < AK_COUNT_OF(cases); i++) {
        assert_fails(status_of_text(cases[i].text), cases[i].status, cases[i].message);
    }
}

static anekit_status status_of_nesting(const char *start, const char *opening, const char *middle,
                                       const char *closing, const char *end, int depth) {
    ak_text text = {0};
    ak_text_format(&text, "%s", start);
    for (int i = 0; i < 2 * depth; i++) {
        ak_text_format(&text, "%s%s", i == depth ? middle : "", i < depth ? opening : closing);
    }
    ak_text_format(&text, "%s", end);
    anekit_status status = status_of_text(text.data);
    ak_text_free(&text);
    return status;
}

static anekit_status status_of_blocks(int depth) {
    return status_of_nesting("program(1.3) { func main<ios18>(bool p) {",
                             "bool y = cond(pred = p) () {} -> (p) () {",
                             "bool y = identity(x = p);", "} -> (y);", "} -> (y); }", depth);
}

static void refuses_what_is_beyond_the_limits(void **state) {
    (void)state;
    assert_ok(status_of_blocks(AK_MAX_NESTING));
    assert_fails(status_of_blocks(AK_MAX_NESTING + 1), ANEKIT_LIMIT, "limit of 64");
    assert_fails(status_of_nesting("program(1.3) [a = int32(", "[", "1", "]", ")]", 100000),
                 ANEKIT_LIMIT, "limit of 64");
    anekit_model *model = NULL;
    assert_fails(anekit_model_parse("", ((size_t)1 << 30) + 1, NULL, 0, NULL, &model), ANEKIT_LIMIT,
                 "1 GiB");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_every_form),
        cmocka_unit_test(ordinary_variants_give_the_same_graph),
        cmocka_unit_test(both_dialects_give_the_same_graph),
        cmocka_unit_test(an_equal_constant_may_be_defined_again),
        cmocka_unit_test(a_tensor_buffer_is_its_tensor),
        cmocka_unit_test(notes_what_apple_may_refuse),
        cmocka_unit_test(an_error_shows_its_line_with_a_caret),
        cmocka_unit_test(a_long_line_is_shown_in_part),
        cmocka_unit_test(errors_give_the_place_and_the_cause),
        cmocka_unit_test(refuses_what_is_beyond_the_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
