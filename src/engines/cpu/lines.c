/* Elementwise ops that no chain takes: select, comparisons, logic, int32 arithmetic and a few
 * functions of libm. Each is a plain loop over one line, on any layout and on every thread. */
#include <math.h>

#include "engines/cpu/arrange.h"
#include "engines/cpu/chain.h"
#include "engines/cpu/lower.h"
#include "kernels/loops.h"

#define MOST_OPERANDS 3

typedef struct line {
    int64_t count;
    void *out;
    const void *operands[MOST_OPERANDS];
    int64_t strides[MOST_OPERANDS];
    float epsilon;
} line;

typedef void line_function(line work);

#define OPERAND(type, slot) (((const type *)work.operands[slot])[i * work.strides[slot]])
#define REAL(slot) OPERAND(float, slot)
#define WHOLE(slot) OPERAND(int32_t, slot)
#define BITS(slot) OPERAND(uint32_t, slot) /* in which int32 arithmetic wraps */
#define FLAG(slot) (OPERAND(uint8_t, slot) != 0)

/* Without a branch, which a random condition would mispredict. */
#define CHOSEN(type) (((const type *)work.operands[2 - FLAG(0)])[i * work.strides[2 - FLAG(0)]])

/* X(op, the dtype of its data, the dtype of its result, a C type for that, the result) */
#define COMPARISON(X, op, sign)                                                                    \
    X(op, FP32, BOOL, uint8_t, REAL(0) sign REAL(1))                                               \
    X(op, INT32, BOOL, uint8_t, WHOLE(0) sign WHOLE(1))
#define EACH_RULE(X)                                                                               \
    COMPARISON(X, equal, ==)                                                                       \
    COMPARISON(X, not_equal, !=)                                                                   \
    COMPARISON(X, less, <)                                                                         \
    COMPARISON(X, less_equal, <=)                                                                  \
    COMPARISON(X, greater, >)                                                                      \
    COMPARISON(X, greater_equal, >=)                                                               \
    X(logical_and, BOOL, BOOL, uint8_t, FLAG(0) && FLAG(1))                                        \
    X(logical_or, BOOL, BOOL, uint8_t, FLAG(0) || FLAG(1))                                         \
    X(logical_xor, BOOL, BOOL, uint8_t, FLAG(0) != FLAG(1))                                        \
    X(logical_not, BOOL, BOOL, uint8_t, !FLAG(0))                                                  \
    X(select, FP32, FP32, float, CHOSEN(float))                                                    \
    X(select, INT32, INT32, int32_t, CHOSEN(int32_t))                                              \
    X(select, BOOL, BOOL, uint8_t, CHOSEN(uint8_t) != 0)                                           \
    X(cast, BOOL, FP32, float, FLAG(0))                                                            \
    X(cast, BOOL, INT32, int32_t, FLAG(0))                                                         \
    X(add, INT32, INT32, uint32_t, BITS(0) + BITS(1))                                              \
    X(sub, INT32, INT32, uint32_t, BITS(0) - BITS(1))                                              \
    X(mul, INT32, INT32, uint32_t, BITS(0) * BITS(1))                                              \
    X(log, FP32, FP32, float, logf(REAL(0) + work.epsilon))                                        \
    X(sin, FP32, FP32, float, sinf(REAL(0)))                                                       \
    X(cos, FP32, FP32, float, cosf(REAL(0)))                                                       \
    X(erf, FP32, FP32, float, erff(REAL(0)))

#define DEFINE_LINE(op, data, result, type, expression)                                            \
    static void op##_##data##_to_##result(line work) {                                             \
        for (int64_t i = 0; i < work.count; i++) {                                                 \
            ((type *)work.out)[i] = (type)(expression);                                            \
        }                                                                                          \
    }
EACH_RULE(DEFINE_LINE)

typedef struct rule {
    ak_op_id op;
    anekit_dtype data;
    anekit_dtype result;
    line_function *compute;
} rule;

#define LIST_RULE(op, data, result, type, expression)                                              \
    {AK_OP_##op, ANEKIT_##data, ANEKIT_##result, op##_##data##_to_##result},
static const rule rules[] = {EACH_RULE(LIST_RULE)};

/* Operand 0 of the loops is the output. */
typedef struct lines_job {
    line_function *compute;
    float epsilon;
    int operand_count;
    ak_view operands[MOST_OPERANDS];
    ak_view out;
    ak_loops loops;
} lines_job;

static void run_lines(const void *context, const ak_task_context *task) {
    const lines_job *job = context;
    int inner = job->loops.rank - 1;
    int64_t length = job->loops.dims[inner];
    ak_range part = ak_share(anekit_type_count(&job->out.type), 64, task->index, task->count);
    line work = {.epsilon = job->epsilon};
    for (int64_t first = part.begin; first < part.end; first += work.count) {
        int64_t offsets[1 + MOST_OPERANDS];
        ak_loops_offsets(&job->loops, job->loops.rank, first, offsets);
        work.count = ak_min(length - first % length, part.end - first);
        work.out = ak_view_at(&job->out, offsets[0]);
        for (int i = 0; i < job->operand_count; i++) {
            work.operands[i] = ak_view_at(&job->operands[i], offsets[1 + i]);
            work.strides[i] = job->loops.strides[1 + i][inner];
        }
        job->compute(work);
    }
}

/* The tensors come before the settings. */
static int tensor_count(const ak_node *node) {
    if (node->op->id == AK_OP_select) {
        return 3;
    }
    return node->op->category == AK_CATEGORY_BINARY ? 2 : 1;
}

static anekit_dtype operand_dtype(const ak_node *node, int slot) {
    return ak_stored_type(node->inputs[slot].value).dtype;
}

static line_function *find_function(const ak_node *node) {
    int last = tensor_count(node) - 1;
    for (size_t i = 0; i < AK_COUNT_OF(rules); i++) {
        if (rules[i].op == node->op->id && rules[i].data == operand_dtype(node, last) &&
            rules[i].data == operand_dtype(node, last > 0 ? last - 1 : 0) &&
            rules[i].result == ak_stored_type(node->results[0]).dtype) {
            return rules[i].compute;
        }
    }
    return NULL;
}

bool ak_lower_lines(ak_plan *plan, const ak_node *node) {
    lines_job job = {find_function(node), .operand_count = tensor_count(node)};
    if (job.compute == NULL || !ak_has_known_settings(node)) {
        return false;
    }
    job.epsilon = (float)ak_epsilon_of(node);
    for (int i = 0; i < job.operand_count; i++) {
        job.operands[i] = ak_plan_view(plan, node->inputs[i].value);
    }
    anekit_type shape = ak_stored_type(node->results[0]);
    job.out = ak_plan_distinct_result(plan, job.operands, job.operand_count, &shape);
    job.loops.rank = shape.rank;
    for (int axis = 0; axis < shape.rank; axis++) {
        job.loops.dims[axis] = job.out.type.dims[axis];
    }
    ak_loops_add(&job.loops, job.out.strides);
    ak_order order = ak_order_of(&job.out);
    for (int i = 0; i < job.operand_count; i++) {
        ak_view *operand = &job.operands[i];
        if (operand->type.dtype != operand_dtype(node, i)) {
            *operand = ak_arrange_in_order(plan, operand, &order);
        }
        *operand = ak_view_broadcast(operand, &job.out.type);
        ak_loops_add(&job.loops, operand->strides);
    }
    ak_loops_simplify(&job.loops, 1);
    for (int i = 0; i < job.operand_count; i++) {
        ak_plan_use(plan, &job.operands[i]);
    }
    int64_t count = anekit_type_count(&job.out.type);
    ak_plan_add(plan, &job.out,
                &(ak_step){run_lines, ak_plan_task_count(plan, count, count), .job = &job,
                           .job_size = sizeof job});
    ak_view result = ak_view_broadcast(&job.out, &shape);
    ak_plan_bind(plan, node->results[0], &result);
    return true;
}
