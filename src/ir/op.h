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
    AK_ATTRIBUTE = 1 << 3, /* written in the square brackets (the ios16 constexpr ops) */
} ak_param_flags;

typedef struct ak_param {
    const char *name;
    unsigned flags;
    double default_number;      /* what an omitted numeric or boolean scalar means */
    const char *default_string; /* what an omitted string means */
} ak_param;

typedef struct ak_call ak_call;

/* Checks a call and gives the type of each of its `ak_result_count` results. It serves both when a
 * graph is built, where only constants have data, and at run time, where every operand has. */
typedef anekit_status ak_type_rule(const ak_call *call, anekit_type *out_results);

typedef struct ak_op {
    ak_op_id id;
    const char *name;
    ak_opset since;
    const ak_param *params;
    int param_count;
    ak_type_rule *infer;
} ak_op;

const ak_op *ak_op_get(ak_op_id id);

/* Fails by name for an op that is unknown, that anekit does not run, or that `opset` lacks. */
anekit_status ak_op_find(const char *name, ak_opset opset, const ak_op **out_op);

/* -1 if the op has no such parameter. */
int ak_op_param_index(const ak_op *op, const char *name);

bool ak_op_is_constexpr(const ak_op *op);

/* How many results the call has. Only `split` and the control-flow ops depend on operands. */
anekit_status ak_result_count(const ak_call *call, size_t *out_count);

/* Checks operands against the parameter table, then applies the op's type rule. */
anekit_status ak_infer_types(const ak_call *call, anekit_type *out_results);

#endif
