/* One node as the simulator runs it. Private to this folder. */
#ifndef AK_ENGINES_SIM_STEP_H
#define AK_ENGINES_SIM_STEP_H

#include "base/checked.h"
#include "base/memory.h"
#include "engines/sim/sim.h"
#include "ir/call.h"
#include "kernels/ane/conv.h"

/* About how many elements are worth a task of their own. */
#define AK_SIM_TASK_SIZE 16384

typedef struct ak_sim_step ak_sim_step;

typedef anekit_status ak_sim_runner(const ak_sim_step *step, const ak_ane_workshop *workshop);

/* Operands that are constant have their data from the start; the others once memory is planned. */
struct ak_sim_step {
    const ak_node *node;
    ak_op_id op;
    ak_call call;
    const ak_value **sources; /* what each operand reads; a preparer may change it */
    anekit_array *operands;
    anekit_array *results;

    /* The preparer sets these. */
    ak_sim_runner *run;
    void *plan;
    size_t scratch; /* bytes */
    bool is_alias;  /* the result is the storage of operand 0, and nothing runs */
};

typedef struct ak_sim_compiler {
    const ak_chip *chip;
    int threads;
    ak_arena *arena;                   /* lasts as long as the program */
    const anekit_array *arrays;        /* by value id; with data where the value is fixed */
    const ak_node **consumers;         /* by value id, as ak_sole_consumers gives them */
    struct ak_sim_function *functions; /* those that have been tabulated */
} ak_sim_compiler;

typedef anekit_status ak_sim_preparer(ak_sim_compiler *compiler, ak_sim_step *step);

/* Picks the preparer for the step's op and types. */
ak_sim_preparer ak_sim_prepare;

ak_sim_preparer ak_sim_prepare_unary, ak_sim_prepare_binary, ak_sim_prepare_divide,
    ak_sim_prepare_power;
ak_sim_preparer ak_sim_prepare_cast, ak_sim_prepare_quantize, ak_sim_prepare_dequantize;
ak_sim_preparer ak_sim_prepare_conv, ak_sim_prepare_linear, ak_sim_prepare_matmul,
    ak_sim_prepare_einsum, ak_sim_prepare_attention;
ak_sim_preparer ak_sim_prepare_lines;

/* The reference kernel as it is: for ops that only move data, and for other types than fp16. */
ak_sim_preparer ak_sim_prepare_plain;

/* The reference kernel in fp32, on operands as the ANE reads them, and rounded as the ANE does. */
ak_sim_preparer ak_sim_prepare_rounded;

/* Gives the step a zeroed plan and a runner. Null on failure. */
void *ak_sim_plan(ak_sim_compiler *compiler, ak_sim_step *step, size_t size, ak_sim_runner *run);

/* The operand that a preparer may replace, or null if the parameter was omitted. */
anekit_array *ak_sim_operand(const ak_sim_step *step, const char *param);

/* Replaces a fixed operand by a zeroed fp16 array of its shape. Null on failure. */
uint16_t *ak_sim_replace_operand(ak_sim_compiler *compiler, anekit_array *operand);

/* For a product whose input and weights are both dequantized from integers: replaces `x` by its
 * integers and `weight` by its ak_ane_code, and says how to read them. Otherwise leaves `scales`
 * null. */
typedef struct ak_sim_integers {
    const double *scales; /* of each filter's sum */
    bool has_codes;       /* else `x` stays fp16 */
    uint16_t codes[256];  /* by the byte of `x` */
    double output_scale;  /* of a `quantize` that is part of the layer, or 0 */
} ak_sim_integers;

anekit_status ak_sim_find_integers(ak_sim_compiler *compiler, ak_sim_step *step,
                                   ak_sim_integers *out_integers);

/* Null if the parameter was omitted. */
static inline const uint16_t *ak_sim_halves(const ak_sim_step *step, const char *param) {
    const anekit_array *operand = ak_call_operand(&step->call, param);
    return operand == NULL ? NULL : operand->data;
}

static inline int64_t ak_sim_count(const anekit_array *array) {
    return anekit_type_count(&array->type);
}

/* The size of a piece of scratch memory, after which the next is aligned. */
static inline size_t ak_sim_bytes(int64_t count, size_t size) {
    return (size_t)ak_round_up(count * (int64_t)size, AK_ALIGNMENT);
}

#endif
