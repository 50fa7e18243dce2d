#include <math.h>
#include <string.h>

#include "support/models.h"
#include "support/testing.h"

#define ABSENT(type, name, offset)                                                                 \
    type " " name " = const()[val = " MIL_BLOB(type, "w", offset) "];"

typedef struct summary {
    double least;
    double most;
    double sum;
} summary;

static anekit_status draw(const char *text, uint64_t seed, anekit_model **out_model) {
    anekit_load_options options = {ANEKIT_WEIGHTS_RANDOM, seed};
    return anekit_model_parse(text, strlen(text), NULL, 0, &options, out_model);
}

static summary summarize(const anekit_model *model, const char *name) {
    const anekit_array *array = &value_named(model, name)->array;
    summary result = {INFINITY, -INFINITY, 0};
    for (int64_t i = 0; i < anekit_type_count(&array->type); i++) {
        double value = anekit_array_get(array, i);
        result = (summary){fmin(result.least, value), fmax(result.most, value), result.sum + value};
    }
    assert_true(isfinite(result.sum));
    return result;
}

/* The values must lie between the bounds, and come close to both. */
static void assert_spans(const anekit_model *model, const char *name, double low, double high) {
    summary found = summarize(model, name);
    double slack = (high - low) / 1000;
    assert_true(found.least >= low - slack && found.least <= low + 100 * slack);
    assert_true(found.most <= high + slack && found.most >= high - 100 * slack);
}

// clang-format off
static const char network[] = MIL_MAIN("tensor<fp16, [1, 400]> x",
    ABSENT("tensor<fp16, [100, 400]>", "weight", 64)
    ABSENT("tensor<fp32, [100, 99]>", "right", 128)
    ABSENT("tensor<fp16, [100]>", "mean", 192)
    ABSENT("tensor<fp16, [100]>", "variance", 256)
    ABSENT("tensor<int32, [500]>", "indices", 320)
    "tensor<fp16, [1, 100]> a = linear(x = x, weight = weight);"
    "tensor<fp16, [100, 99]> narrow = cast(x = right, dtype = string(\"fp16\"));"
    "tensor<fp16, [1, 99]> b = matmul(x = a, y = narrow);"
    "tensor<fp16, [1, 100, 1]> c = reshape(x = a, shape = tensor<int32, [3]>([1, 100, 1]));"
    "tensor<fp16, [1, 100, 1]> d = batch_norm(x = c, mean = mean, variance = variance);"
    "tensor<fp16, [1, 500]> e = gather(x = b, indices = indices, axis = int32(1));",
    "d, e");

static const char compressed[] = MIL_MAIN("tensor<fp16, [1, 100]> x",
    ABSENT("tensor<uint4, [50, 100]>", "data", 64)
    ABSENT("tensor<fp16, [50, 2]>", "scale", 128)
    ABSENT("tensor<uint4, [50, 2]>", "offset", 192)
    ABSENT("tensor<uint1, [7, 100]>", "mask", 256)
    ABSENT("tensor<fp16, [333]>", "nonzero", 320)
    ABSENT("tensor<uint8, [2]>", "packed", 384)
    ABSENT("tensor<fp16, [9]>", "few", 448)
    "tensor<fp16, [50, 100]> w = constexpr_blockwise_shift_scale(data = data, scale = scale, offset = offset);"
    "tensor<fp16, [7, 100]> s = constexpr_sparse_to_dense(mask = mask, nonzero_data = nonzero);"
    "tensor<fp16, [9]> p = constexpr_sparse_to_dense(mask = packed, nonzero_data = few, shape = tensor<uint32, [1]>([9]));"
    "tensor<fp16, [1, 50]> a = linear(x = x, weight = w);"
    "tensor<fp16, [1, 7]> b = linear(x = x, weight = s);",
    "a, b, p");
// clang-format on

static void weights_suit_their_use(void **state) {
    (void)state;
    anekit_model *model = NULL;
    assert_ok(draw(network, 0, &model));
    assert_spans(model, "weight", -0.05, 0.05);
    assert_spans(model, "right", -0.1, 0.1);
    assert_spans(model, "variance", 0.75, 1.25);
    assert_spans(model, "indices", 0, 98);
    anekit_model_free(model);
}

static void compressed_weights_suit_their_use(void **state) {
    (void)state;
    anekit_model *model = NULL;
    assert_ok(draw(compressed, 0, &model));
    assert_spans(model, "data", 0, 15);
    assert_spans(model, "offset", 8, 8);
    assert_spans(model, "scale", 0.075 / 8, 0.1 / 8);
    assert_spans(model, "nonzero", -0.1, 0.1);
    assert_true(summarize(model, "mask").sum == 333);
    assert_memory_equal(value_named(model, "packed")->array.data, "\xFF\x01", 2);
    anekit_model_free(model);
}

static void the_seed_decides(void **state) {
    (void)state;
    anekit_model *models[3];
    for (int i = 0; i < 3; i++) {
        assert_ok(draw(network, (uint64_t)i / 2, &models[i]));
    }
    assert_same_model(models[0], models[1]);
    assert_true(summarize(models[0], "weight").sum != summarize(models[2], "weight").sum);
    for (int i = 0; i < 3; i++) {
        anekit_model_free(models[i]);
    }
}

static void more_than_the_memory_is_refused(void **state) {
    (void)state;
    anekit_model *model = NULL;
    assert_fails(
        draw(MIL_MAIN("", ABSENT("tensor<fp32, [9999999, 9999999]>", "w", 64), "w"), 0, &model),
        ANEKIT_LIMIT, "random weights");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_suit_their_use),
        cmocka_unit_test(compressed_weights_suit_their_use),
        cmocka_unit_test(the_seed_decides),
        cmocka_unit_test(more_than_the_memory_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
