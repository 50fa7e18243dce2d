/* The op table: everything that defines a MIL op, written once. */
#ifndef AK_IR_OP_H
#define AK_IR_OP_H

#include "ir/type.h"

typedef enum ak_opset {
    AK_IOS15 = 15,
    AK_IOS16,
    AK_IOS17,
    AK_IOS18,
} ak_opset;

const char *ak_opset_name(ak_opset opset);

/* Reads "ios17" and the protobuf's "CoreML7" alike. */
bool ak_opset_from_name(const char *name, ak_opset *out_opset);

/* AK_OP_conv, AK_OP_add and so on: the MIL name, so that one search finds every use. */
typedef enum ak_op_id {
#define AK_OP(name, ...) AK_OP_##name,
#include "ir/ops.def"
#undef AK_OP
    AK_OP_COUNT
} ak_op_id;

typedef enum ak_param_flags {
    AK_OPTIONAL = 1 << 0,
    AK_CONSTANT = 1 << 1,  /* must be a constant or a constexpr result */
    AK_VARIADIC = 1 << 2,  /* takes one or more values */
    AK_ATTRIBUTE = 1 << 3, /* may stand in the square brackets: see ak_input_is_attribute */
    AK_KNOWN = 1 << 4,     /* its data is there when the graph is built, weights or no weights */
    AK_SCALAR = 1 << 5,    /* has exactly one element */
    AK_VECTOR = 1 << 6,    /* has rank 1 or 0, and a known length */

    /* What it accepts: tensors of these classes of dtype, and the other kinds of type. */
    AK_FLOATS = 1 << 8,
    AK_INTEGERS = 1 << 9,
    AK_BOOLEANS = 1 << 10,
    AK_STRINGS = 1 << 11,
    AK_LISTS = 1 << 12,
    AK_STATES = 1 << 13,
    AK_DICTS = 1 << 14,
} ak_param_flags;

typedef struct ak_param {
    const char *name;
    unsigned flags;
    double default_number;      /* what an omitted numeric or boolean scalar means */
    const char *default_string; /* what an omitted string means */
    const char *choices;        /* the strings that it accepts, with spaces between; null for any */
    ak_opset since;             /* 0 if it is as old as its op */
    bool has_default;           /* false where leaving it out means more than one value can say */
} ak_param;

typedef enum ak_op_category {
    AK_CATEGORY_UNARY, /* elementwise on `x`, with scalar parameters at most */
    AK_CATEGORY_BINARY,
    AK_CATEGORY_ACTIVATION, /* as unary, but for softmax, prelu and softplus_parametric */
    AK_CATEGORY_CONVOLUTION,
    AK_CATEGORY_POOLING,
    AK_CATEGORY_LINEAR,
    AK_CATEGORY_NORMALIZATION,
    AK_CATEGORY_REDUCTION,
    AK_CATEGORY_RECURRENT,
    AK_CATEGORY_RESIZE,
    AK_CATEGORY_REARRANGE,
    AK_CATEGORY_INDEXING,
    AK_CATEGORY_TENSOR,
    AK_CATEGORY_QUANTIZATION,
    AK_CATEGORY_CONSTEXPR,
    AK_CATEGORY_CONTROL,
    AK_CATEGORY_LIST,
    AK_CATEGORY_STATE,
    AK_CATEGORY_COUNT
} ak_op_category;

typedef struct ak_call ak_call;

/* Checks a call and gives the type of each of its `ak_result_count` results. It serves both when a
 * graph is built, where only constants have data, and at run time, where every operand has. */
typedef anekit_status ak_type_rule(const ak_call *call, anekit_type *out_results);

typedef struct ak_op {
    ak_op_id id;
    const char *name;
    ak_opset since;
    ak_op_category category;
    const ak_param *params;
    int param_count;
    ak_type_rule *infer;
} ak_op;

const ak_op *ak_op_get(ak_op_id id);

/* Fails by name for an op that is unknown, that anekit does not run, or that `opset` lacks. */
anekit_status ak_op_find(const char *name, ak_opset opset, const ak_op **out_op);

/* -1 if the op has no such parameter. */
int ak_op_param_index(const ak_op *op, const char *name);

/* The classes of type that a parameter accepts, in words: "float or integer". */
anekit_type_text ak_param_classes(const ak_param *param);

bool ak_op_is_constexpr(const ak_op *op);

/* The ops of coremltools that anekit refuses by name; null past the last. */
const char *ak_op_refused(size_t index);

struct ak_node;

/* True for a palette or sparse op in its ios16 form (flat bytes and a `shape`), in any opset. */
bool ak_node_is_packed(const struct ak_node *node);

/* Whether MIL writes the node's input at `slot` in the square brackets, not as an argument. */
bool ak_input_is_attribute(const struct ak_node *node, size_t slot);

/* How many results the call has. For `split`, `topk` and control flow it depends on operands. */
anekit_status ak_result_count(const ak_call *call, size_t *out_count);

/* Checks operands against the parameter table, then applies the op's type rule. */
anekit_status ak_infer_types(const ak_call *call, anekit_type *out_results);

#endif
