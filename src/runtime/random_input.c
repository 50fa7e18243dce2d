/* Random inputs that a program can run on. */
#include "base/arguments.h"
#include "base/random.h"
#include "runtime/program.h"

static double draw(const ak_program_tensor *input, ak_random *random) {
    anekit_dtype dtype = input->port.type.dtype;
    if (input->use.is_size) {
        return input->use.index_limit == 1 ? 0 : 1;
    }
    if (input->use.index_limit > 0) {
        return (double)ak_random_below(random, input->use.index_limit);
    }
    if (ak_dtype_is_float(dtype)) {
        return ak_random_uniform(random, input->use.is_magnitude ? 0 : -1, 1);
    }
    /* Narrow integers are pixels or quantized data. Wide ones are most often masks and lengths. */
    if (anekit_dtype_bits(dtype) <= 8) {
        int64_t least = ak_dtype_min(dtype);
        return (double)(least + ak_random_below(random, ak_dtype_max(dtype) - least + 1));
    }
    return 1;
}

anekit_status anekit_program_random_input(const anekit_program *program, size_t index,
                                          uint64_t seed, anekit_array *out_array) {
    AK_REQUIRE(out_array);
    *out_array = (anekit_array){0};
    AK_REQUIRE(program);
    if (index >= program->input_count) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "there is no input %zu; the program has %zu", index,
                       program->input_count);
    }
    const ak_program_tensor *input = program->inputs[index];
    AK_TRY(anekit_array_create(&input->port.type, out_array));

    ak_random random = ak_random_for_name(seed, input->port.name);
    int64_t count = anekit_type_count(&input->port.type);
    for (int64_t i = 0; i < count; i++) {
        anekit_array_set(out_array, i, draw(input, &random));
    }
    return ANEKIT_OK;
}
