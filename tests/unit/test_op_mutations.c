/* Whatever a type rule accepts must be safe to run. The valid cases are bent at random, and those
 * still accepted go to the reference kernels in buffers of the exact size, for sanitizers to watch.
 */
#include <stdlib.h>

#include "base/checked.h"
#include "base/random.h"
#include "kernels/reference/reference.h"
#include "support/op_case.h"
#include "support/testing.h"

#define ROUNDS 300
#define MAX_BYTES 20000

typedef struct trial {
    ak_random random;
    int refused;
    int run;
} trial;

static double odd_number(ak_random *random) {
    static const double extremes[] = {INT32_MAX, INT32_MIN, 65536, 100};
    if (ak_random_below(random, 8) == 0) {
        return extremes[ak_random_below(random, AK_COUNT_OF(extremes))];
    }
    return (double)ak_random_below(random, 9) - 3;
}

static void mutate(op_case *item, ak_random *random) {
    op_case_arg *arg = &item->args[ak_random_below(random, (int64_t)item->arg_count)];
    anekit_type *type = &arg->type;
    int64_t choice = ak_random_below(random, 10);
    if (choice == 0 && item->arg_count > 1) {
        *arg = item->args[--item->arg_count];
    } else if (choice == 1 && type->rank < ANEKIT_MAX_RANK) {
        type->dims[type->rank++] = 1;
    } else if (choice == 2 && type->rank > 0) {
        type->rank--;
    } else if (choice == 3 && type->rank > 0 && !arg->is_constant) {
        type->dims[ak_random_below(random, type->rank)] = (int64_t)1 << ak_random_below(random, 49);
    } else if (choice < 6 && type->rank > 0) {
        type->dims[ak_random_below(random, type->rank)] = ak_random_below(random, 5);
    } else {
        int64_t count = ak_clamp(anekit_type_count(type), 1, OP_CASE_MAX);
        arg->elements[ak_random_below(random, count)] = odd_number(random);
    }
}

static void *allocate_exactly(size_t size) {
    void *memory = calloc(size > 0 ? size : 1, 1);
    assert_non_null(memory);
    return memory;
}

/* False, with nothing allocated, for a type that is too large to try. */
static bool allocate(anekit_array *array) {
    int64_t size = ak_type_bytes(&array->type);
    array->data = size >= 0 && size <= MAX_BYTES ? allocate_exactly((size_t)size) : NULL;
    return array->data != NULL;
}

/* Gives an operand a buffer of its own, and sizes and elements where the graph has none. */
static bool make_operand(const anekit_array *source, ak_random *random, anekit_array *out_array) {
    *out_array = *source;
    for (int axis = 0; axis < source->type.rank; axis++) {
        if (source->type.dims[axis] == ANEKIT_UNKNOWN_DIM) {
            out_array->type.dims[axis] = ak_random_below(random, 7);
        }
    }
    if (!allocate(out_array)) {
        return false;
    }
    if (source->type.dtype == ANEKIT_STRING) {
        *(const char **)out_array->data = *(const char *const *)source->data;
        return true;
    }
    for (int64_t i = 0; i < anekit_type_count(&out_array->type); i++) {
        anekit_array_set(out_array, i,
                         source->data != NULL ? anekit_array_get(source, i) : odd_number(random));
    }
    return true;
}

static void run_node(const ak_node *node, trial *progress) {
    anekit_array operands[OP_CASE_MAX] = {0};
    anekit_array results[OP_CASE_MAX] = {0};
    anekit_type types[OP_CASE_MAX];
    const ak_call call = {node, operands};
    bool is_ready = node->result_count <= OP_CASE_MAX && ak_reference_exists(node->op->id);
    for (size_t i = 0; is_ready && i < node->input_count; i++) {
        is_ready = make_operand(&node->inputs[i].value->array, &progress->random, &operands[i]);
    }
    is_ready = is_ready && ak_infer_types(&call, types) == ANEKIT_OK;
    for (size_t i = 0; is_ready && i < node->result_count; i++) {
        assert_true(ak_type_is_static(&types[i]));
        results[i].type = types[i];
        is_ready = allocate(&results[i]);
    }
    if (is_ready) {
        void *scratch = allocate_exactly(ak_reference_scratch(&call, results));
        progress->run += ak_reference_run(&call, results, scratch) == ANEKIT_OK;
        free(scratch);
    }
    for (size_t i = 0; i < OP_CASE_MAX; i++) {
        free(operands[i].data);
        free(results[i].data);
    }
}

static void try_mutations(const op_case *item, void *context) {
    trial *progress = context;
    for (int round = 0; item->refusal == NULL && round < ROUNDS; round++) {
        op_case mutant = *item;
        for (int change = 0; change <= round % 3; change++) {
            mutate(&mutant, &progress->random);
        }
        anekit_builder *builder = NULL;
        const ak_node *node = op_case_build(&mutant, &builder);
        if (node != NULL) {
            run_node(node, progress);
        } else {
            progress->refused++;
        }
        anekit_builder_free(builder);
    }
}

static void accepted_calls_run_within_their_buffers(void **state) {
    (void)state;
    trial progress = {.random = {1}};
    op_case_each(try_mutations, &progress);
    print_message("%d refused, %d run\n", progress.refused, progress.run);
    assert_true(progress.refused > 10 * ROUNDS);
    assert_true(progress.run > 10 * ROUNDS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(accepted_calls_run_within_their_buffers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
