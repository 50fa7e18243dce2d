#include "ir/op.h"

#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "ir/graph.h"
#include "ir/rules/rules.h"

/* The vocabulary of ops.def: first flags, then single parameters, then those that ops share. */

/* clang-format off */
#define NUMBERS (AK_FLOATS | AK_INTEGERS)
#define ELEMENTS (NUMBERS | AK_BOOLEANS)
#define WEIGHTS (AK_FLOATS | AK_CONSTANT)
#define STORED (AK_CONSTANT | AK_ATTRIBUTE)
#define SETTING (AK_CONSTANT | AK_KNOWN)
#define RUNTIME_INTS (AK_INTEGERS | AK_VECTOR)
#define INTS (RUNTIME_INTS | SETTING)
#define MASK (AK_BOOLEANS | AK_VECTOR | SETTING | AK_OPTIONAL)
#define DEFAULT(...) AK_OPTIONAL, .has_default = true, .default_number = __VA_ARGS__

#define FLOAT_X {"x", AK_FLOATS}
#define ANY_X {"x", ELEMENTS}
#define PAIR(flags) {"x", flags}, {"y", flags}
#define INT(name) {name, AK_INTEGERS | SETTING | AK_SCALAR}
#define INT_OR(name, ...) {name, AK_INTEGERS | SETTING | AK_SCALAR | DEFAULT(__VA_ARGS__)}
#define FLAG(name, ...) {name, AK_BOOLEANS | SETTING | AK_SCALAR | DEFAULT(__VA_ARGS__)}
#define NUMBER(name) {name, NUMBERS | AK_CONSTANT | AK_SCALAR}
#define NUMBER_OR(name, ...) {name, NUMBERS | AK_CONSTANT | AK_SCALAR | DEFAULT(__VA_ARGS__)}
#define ELEMENT_OR(name, value) {name, ELEMENTS | AK_CONSTANT | AK_SCALAR | DEFAULT(value)}
#define CHOICE(name, list) {name, AK_STRINGS | SETTING | AK_SCALAR, .choices = (list)}
#define CHOICE_OR(name, value, ...) \
    {name, AK_STRINGS | SETTING | AK_SCALAR | DEFAULT(0), .default_string = (value), \
     .choices = __VA_ARGS__}

#define INDEX_DTYPE(name) CHOICE_OR(name, "int32", "int32 uint16", .since = AK_IOS17)
#define VECTOR_AXIS \
    {"vector_axis", AK_INTEGERS | SETTING | AK_SCALAR | AK_OPTIONAL, .since = AK_IOS18}
#define SAMPLING_MODE \
    CHOICE_OR("sampling_mode", "DEFAULT", \
              "DEFAULT STRICT_ALIGN_CORNERS ALIGN_CORNERS OFFSET_CORNERS UNALIGN_CORNERS")
#define GATE_ACTIVATIONS "sigmoid tanh relu sigmoid_hard hard_sigmoid scaled_tanh linear"

#define WINDOW_PARAMS \
    {"strides", INTS | AK_OPTIONAL}, \
    CHOICE_OR("pad_type", "valid", "valid custom same same_lower"), \
    {"pad", INTS | AK_OPTIONAL}
#define CONVOLUTION_PARAMS \
    FLOAT_X, {"weight", AK_FLOATS}, {"bias", AK_FLOATS | AK_OPTIONAL}, WINDOW_PARAMS, \
    {"dilations", INTS | AK_OPTIONAL}, INT_OR("groups", 1)
#define POOLING_PARAMS FLOAT_X, {"kernel_sizes", INTS}, WINDOW_PARAMS, FLAG("ceil_mode", false)
#define AFFINE_PARAMS \
    {"gamma", WEIGHTS | AK_OPTIONAL}, {"beta", WEIGHTS | AK_OPTIONAL}, NUMBER_OR("epsilon", 1e-5)
#define REDUCE_PARAMS {"x", NUMBERS}, {"axes", INTS | AK_OPTIONAL}, FLAG("keep_dims", false)
#define REDUCE_ARG_PARAMS \
    {"x", NUMBERS}, INT_OR("axis", -1), FLAG("keep_dims", false), INDEX_DTYPE("output_dtype")
#define RECURRENT_PARAMS(directions) \
    FLOAT_X, {"initial_h", AK_FLOATS}, {"weight_ih", WEIGHTS}, {"weight_hh", WEIGHTS}, \
    {"bias", WEIGHTS | AK_OPTIONAL}, CHOICE_OR("direction", "forward", directions), \
    FLAG("output_sequence", false), CHOICE_OR("activation", "tanh", GATE_ACTIVATIONS)
#define SAMPLER_PARAMS \
    CHOICE("sampling_mode", "bilinear nearest"), \
    CHOICE("padding_mode", "constant border reflection symmetric"), NUMBER("padding_value"), \
    CHOICE("coordinates_mode", "unnormalized normalized_minus_one_to_one normalized_zero_to_one"), \
    {"align_corners", AK_BOOLEANS | SETTING | AK_SCALAR}
#define UPSAMPLE_PARAMS \
    FLOAT_X, {"scale_factor_height", NUMBERS | SETTING | AK_SCALAR | DEFAULT(1)}, \
    {"scale_factor_width", NUMBERS | SETTING | AK_SCALAR | DEFAULT(1)}
#define GATHER_PARAMS \
    ANY_X, {"indices", AK_INTEGERS}, FLAG("validate_indices", false, .since = AK_IOS17)
#define SCATTER_PARAMS \
    {"data", ELEMENTS}, {"indices", AK_INTEGERS}, {"updates", ELEMENTS}, \
    CHOICE_OR("mode", "add", "update add sub mul div max min"), \
    FLAG("validate_indices", false, .since = AK_IOS17)
#define SLICE_PARAMS \
    {"begin", RUNTIME_INTS}, {"end", RUNTIME_INTS}, {"stride", INTS | AK_OPTIONAL}, \
    {"begin_mask", MASK}, {"end_mask", MASK}, {"squeeze_mask", MASK}
#define QUANTIZE_PARAMS \
    {"scale", WEIGHTS}, {"zero_point", AK_INTEGERS | AK_CONSTANT | AK_OPTIONAL}, \
    {"axis", AK_INTEGERS | SETTING | AK_SCALAR | AK_OPTIONAL}
#define BLOCKWISE_PARAMS {"scale", WEIGHTS}, {"offset", NUMBERS | AK_CONSTANT | AK_OPTIONAL}
/* clang-format on */

#define AK_OP(name, since, category, rule, ...)                                                    \
    static const ak_param name##_params[] = {__VA_ARGS__};
#include "ir/ops.def"
#undef AK_OP

static const ak_op ops[AK_OP_COUNT] = {
#define AK_OP(op, opset, group, rule, ...)                                                         \
    {.id = AK_OP_##op,                                                                             \
     .name = #op,                                                                                  \
     .since = AK_IOS##opset,                                                                       \
     .category = AK_CATEGORY_##group,                                                              \
     .params = op##_params,                                                                        \
     .param_count = (int)AK_COUNT_OF(op##_params),                                                 \
     .infer = ak_infer_##rule},
#include "ir/ops.def"
#undef AK_OP
};

static const char *const refused[] = {
    "conv_quantized",     "non_maximum_suppression", "random_bernoulli",
    "random_categorical", "random_normal",           "random_uniform",
};

/* The first spelling of an opset is the one printed. ios26 adds no op, so it reads as ios18. */
static const struct {
    const char *name;
    ak_opset opset;
} opset_names[] = {
    {"ios15", AK_IOS15},   {"ios16", AK_IOS16},   {"ios17", AK_IOS17},   {"ios18", AK_IOS18},
    {"CoreML5", AK_IOS15}, {"CoreML6", AK_IOS16}, {"CoreML7", AK_IOS17}, {"CoreML8", AK_IOS18},
    {"ios26", AK_IOS18},   {"CoreML9", AK_IOS18},
};

const char *ak_opset_name(ak_opset opset) {
    for (size_t i = 0; i < AK_COUNT_OF(opset_names); i++) {
        if (opset_names[i].opset == opset) {
            return opset_names[i].name;
        }
    }
    return "unknown";
}

bool ak_opset_from_name(const char *name, ak_opset *out_opset) {
    for (size_t i = 0; i < AK_COUNT_OF(opset_names); i++) {
        if (strcmp(opset_names[i].name, name) == 0) {
            *out_opset = opset_names[i].opset;
            return true;
        }
    }
    return false;
}

/* Most names differ in the first letter, and these searches are on the path of every load. */
static bool same_name(const char *a, const char *b) {
    return a[0] == b[0] && strcmp(a, b) == 0;
}

const ak_op *ak_op_get(ak_op_id id) {
    return &ops[id];
}

const char *ak_op_refused(size_t index) {
    return index < AK_COUNT_OF(refused) ? refused[index] : NULL;
}

anekit_status ak_op_find(const char *name, ak_opset opset, const ak_op **out_op) {
    *out_op = NULL;
    for (const ak_op *op = ops; op < ops + AK_OP_COUNT; op++) {
        if (!same_name(op->name, name)) {
            continue;
        }
        if (opset < op->since) {
            return ak_fail(ANEKIT_INVALID_DATA, "op '%s' needs opset %s or later, but this is %s",
                           name, ak_opset_name(op->since), ak_opset_name(opset));
        }
        *out_op = op;
        return ANEKIT_OK;
    }
    for (size_t i = 0; i < AK_COUNT_OF(refused); i++) {
        if (same_name(refused[i], name)) {
            return ak_fail(ANEKIT_UNSUPPORTED,
                           "op '%s' is not supported; docs/ops.md lists the ops that are", name);
        }
    }
    return ak_fail(ANEKIT_INVALID_DATA, "unknown op '%s'", name);
}

int ak_op_param_index(const ak_op *op, const char *name) {
    for (int i = 0; i < op->param_count; i++) {
        if (same_name(op->params[i].name, name)) {
            return i;
        }
    }
    return -1;
}

anekit_type_text ak_param_classes(const ak_param *param) {
    static const struct {
        unsigned flag;
        const char *name;
    } classes[] = {
        {AK_FLOATS, "float"},   {AK_INTEGERS, "integer"}, {AK_BOOLEANS, "bool"},
        {AK_STRINGS, "string"}, {AK_LISTS, "list"},       {AK_STATES, "state"},
        {AK_DICTS, "dict"},
    };
    anekit_type_text words = {{0}};
    for (size_t i = 0; i < AK_COUNT_OF(classes); i++) {
        size_t used = strlen(words.text);
        if ((param->flags & classes[i].flag) != 0) {
            (void)snprintf(words.text + used, sizeof words.text - used, "%s%s",
                           used > 0 ? " or " : "", classes[i].name);
        }
    }
    return words;
}

bool ak_op_is_constexpr(const ak_op *op) {
    return op->category == AK_CATEGORY_CONSTEXPR;
}

bool ak_node_is_packed(const ak_node *node) {
    return ak_op_is_constexpr(node->op) && ak_node_input(node, "shape") != NULL;
}

bool ak_input_is_attribute(const ak_node *node, size_t slot) {
    const ak_op *op = node->op;
    if ((op->params[node->inputs[slot].param].flags & AK_ATTRIBUTE) == 0) {
        return false;
    }
    bool has_two_forms = ak_op_param_index(op, "shape") >= 0;
    return !has_two_forms || ak_node_is_packed(node);
}
