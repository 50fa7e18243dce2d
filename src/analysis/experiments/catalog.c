/* Each conclusion stands above the points that it reads by position. The full sizes are the
 * published ones wherever a source gives them. */
#include "analysis/experiments/catalog.h"

#include <math.h>
#include <string.h>

#include "anekit/queue.h"
#include "base/arguments.h"
#include "base/checked.h"

/* clang-format off */

#define SMALL_IMAGE "c=512/256/32 h=32/16/4 w=32"
#define LARGE_IMAGE "c=512/256/32 h=128/16/4 w=128/32/32"
#define WIDE_IMAGE "c=1024/256/32 h=32/32/1 w=32"
#define WIDE_CHAIN "c=1024/256/32 h=64/16/4 w=64/32/32 depth=48/24/4"
#define SQUARE "m=1024/512/32 k=1024/512/32 n=1024/512/32"

static double gflops(const ak_figures *point) {
    return point->flops / point->us / 1e3;
}

static void conclude_dispatch(const ak_figures *points, ak_text *text) {
    ak_text_format(text, "a call costs %.1f us or more",
                   fmin(points[0].us, fmin(points[1].us, points[2].us)));
}

static const ak_experiment dispatch = {
    "dispatch", "The cost of a call that does next to nothing",
    "about 90 us on M4", conclude_dispatch, {
    {"one row", "elementwise", {"op=relu rows=1 cols=32"}},
    {"64 rows", "elementwise", {"op=relu rows=64 cols=32"}},
    {"a tiny conv", "conv", {"c=32 h=1 w=32"}},
}};

static void conclude_depth(const ak_figures *points, ak_text *text) {
    double best = 0;
    for (int i = 1; i <= 6; i++) {
        best = fmax(best, gflops(&points[i]));
    }
    bool is_tera = best >= 1000;
    ak_text_format(text, "a lone matmul reaches %.0f%% of the best chain's %.1f %s",
                   100 * gflops(&points[0]) / best, is_tera ? best / 1000 : best,
                   is_tera ? "TFLOPS" : "GFLOPS");
}

static const ak_experiment depth = {
    "depth", "A lone matmul against deep chains",
    "about 30% of 18.8 TFLOPS on M4", conclude_depth, {
    {"lone matmul", "matmul", {SQUARE " rhs=input"}},
    {"1 conv", "conv", {SMALL_IMAGE}},
    {"4 convs", "conv_chain", {SMALL_IMAGE " depth=4"}},
    {"8 convs", "conv_chain", {SMALL_IMAGE " depth=8"}},
    {"16 convs", "conv_chain", {SMALL_IMAGE " depth=16"}},
    {"32 convs", "conv_chain", {SMALL_IMAGE " depth=32"}},
    {"64 convs", "conv_chain", {LARGE_IMAGE " depth=64"}},
}};

static void conclude_precision(const ak_figures *points, ak_text *text) {
    ak_text_format(text, "the chain runs at %.2fx the speed of fp16 in W8, and %.2fx in W8A8",
                   points[2].us / points[3].us, points[2].us / points[4].us);
}

static const ak_experiment precision = {
    "precision", "fp16 against int8 weights (W8), and int8 activations too (W8A8)",
    "no gain from W8, and 1.95x (36 TOPS) from W8A8, on M4", conclude_precision, {
    {"1 conv, fp16", "conv", {WIDE_IMAGE " prec=fp16"}},
    {"1 conv, W8", "conv", {WIDE_IMAGE " prec=w8"}},
    {"chain, fp16", "conv_chain", {WIDE_CHAIN " prec=fp16"}},
    {"chain, W8", "conv_chain", {WIDE_CHAIN " prec=w8"}},
    {"chain, W8A8", "w8a8_chain", {WIDE_CHAIN " prec=w8a8"}},
}};

static void conclude_operands(const ak_figures *points, ak_text *text) {
    ak_text_format(text, "%s take %.2fx the mean time of the sizes on either side",
                   points[4].label, 2 * points[4].us / (points[3].us + points[5].us));
}

#define CHANNELS(count) {count " channels", "conv", {"c=" count " h=1 w=64/32/32"}}

/* The notch is a matter of bytes, so the small sizes keep the three that straddle it. */
static const ak_experiment operands = {
    "operands", "The size of a layer's weights, across the DMA notch",
    "2.3x at 4096 channels on M4 Max; no notch on M5 Max", conclude_operands, {
    CHANNELS("512/512/32"),
    CHANNELS("1024/1024/64"),
    CHANNELS("2048/2048/96"),
    CHANNELS("3584/3584/112"),
    CHANNELS("4096/4096/128"),
    CHANNELS("4608/4608/144"),
    CHANNELS("6144/5120/192"),
}};

static void conclude_conv(const ak_figures *points, ak_text *text) {
    ak_text_format(text, "a matmul takes %.2fx a conv's time and a linear %.2fx; in a chain, %.2fx",
                   points[2].us / points[0].us, points[1].us / points[0].us,
                   points[4].us / points[3].us);
}

#define SQUARE_AS_IMAGE "c=1024/512/32 h=32/16/1 w=32"

static const ak_experiment conv = {
    "conv", "The same product as a 1x1 conv, a linear and a matmul",
    "260 us for the conv and 413 us for a matmul, 1.6x, on M4", conclude_conv, {
    {"conv", "conv", {SQUARE_AS_IMAGE}},
    {"linear", "matmul", {SQUARE " rhs=const"}},
    {"matmul of inputs", "matmul", {SQUARE " rhs=input"}},
    {"16/8/4 convs", "conv_chain", {SQUARE_AS_IMAGE " depth=16/8/4"}},
    {"16/8/4 linears", "matmul", {SQUARE " rhs=const depth=16/8/4"}},
}};

static void conclude_fusion(const ak_figures *points, ak_text *text) {
    ak_text_format(text, "one call is %.2fx as fast as three when small, and %.2fx when large",
                   points[1].us / points[0].us, points[3].us / points[2].us);
}

#define SMALL_SQUARE "m=256/128/16 k=256/128/16 n=256/128/16"
#define FUSED(sizes) "fused", {"graph=matmul_bias_relu " sizes}
#define SEPARATE(sizes) "fused", {"graph=matmul " sizes, "graph=bias " sizes, "graph=relu " sizes}

static const ak_experiment fusion = {
    "fusion", "matmul, bias and relu as one call against three",
    "5.7x on M4, at a size that was not given", conclude_fusion, {
    {"small, one call", FUSED(SMALL_SQUARE)},
    {"small, three calls", SEPARATE(SMALL_SQUARE)},
    {"large, one call", FUSED(SQUARE)},
    {"large, three calls", SEPARATE(SQUARE)},
}};

static void conclude_geometry(const ak_figures *points, ak_text *text) {
    ak_text_format(text, "space_to_depth gives %.2fx the rate in %.2fx the time; %s take %.2fx as "
                         "long as %s",
                   gflops(&points[1]) / gflops(&points[0]), points[1].us / points[0].us,
                   points[5].label, points[5].us / points[4].us, points[4].label);
}

#define SHALLOW "c=64/16/2 h=128/64/8 w=128/128/32 depth=32/16/4"
#define FOLDED "c=1024/256/32 h=32/16/2 w=32/32/8 depth=32/16/4 block=4"

static const ak_experiment geometry = {
    "geometry", "Few channels on a large plane, against space_to_depth; one pass against two",
    "4.2x the rate in 3.8x the time on M4; 1.32x a layer from 256 channels to 272 on M6",
    conclude_geometry, {
    {"shallow", "conv_chain", {SHALLOW}},
    {"space_to_depth", "s2d_chain", {FOLDED}},
    {"shallow, W8A8", "w8a8_chain", {SHALLOW " prec=w8a8"}},
    {"space_to_depth, W8A8", "s2d_chain", {FOLDED " prec=w8a8"}},
    {"256 channels", "conv_chain", {"c=256 h=32/8/1 w=32 depth=64/16/2"}},
    {"272 channels", "conv_chain", {"c=272 h=32/8/1 w=32 depth=64/16/2"}},
}};

static void conclude_planes(const ak_figures *points, ak_text *text) {
    ak_text_format(text, "each further input adds %.1f us", (points[3].us - points[0].us) / 6);
}

#define PLANES(count) \
    {count " inputs", "elementwise", {"op=add rows=4096/512/8 cols=4096/1024/64 inputs=" count}}

static const ak_experiment planes = {
    "planes", "The sum of two to eight input planes",
    "about 995 us each on M4, at a size that was not given", conclude_planes, {
    PLANES("2"), PLANES("4"), PLANES("6"), PLANES("8"),
}};

static void conclude_branches(const ak_figures *points, ak_text *text) {
    ak_text_format(text, "branches take %.2fx a chain's time for convs, and %.2fx for adds",
                   points[3].us / points[2].us, points[1].us / points[0].us);
}

#define ADDS "op=add rows=1024/256/8 cols=1024/1024/64"

static const ak_experiment branches = {
    "branches", "Independent branches against a chain of as many ops",
    "0.99x for adds on M4: next to no overlap", conclude_branches, {
    {"8 adds in a chain", "elementwise", {ADDS " inputs=9"}},
    {"8 adds side by side", "elementwise", {ADDS " branches=8"}},
    {"32 convs in a chain", "conv_chain", {SMALL_IMAGE " depth=32"}},
    {"4 chains of 8 convs", "conv_chain", {SMALL_IMAGE " depth=8 branches=4"}},
}};

static void conclude_queue(const ak_figures *points, ak_text *text) {
    ak_text_format(text, "a full queue takes %.2fx a blocking call's time, and two queues %.2fx",
                   points[4].us / points[0].us, points[5].us / points[0].us);
}

#define QUEUED "conv_chain", {"c=512/128/32 h=32/8/1 w=32 depth=4"}

static const ak_experiment queue = {
    "queue", "Requests in flight, on one host queue and on two",
    "0.84x for two concurrent requests on M4", conclude_queue, {
    {"blocking calls", QUEUED},
    {"1 in flight", QUEUED, .queues = 1, .queue_depth = 1},
    {"2 in flight", QUEUED, .queues = 1, .queue_depth = 2},
    {"8 in flight", QUEUED, .queues = 1, .queue_depth = 8},
    {"a full queue", QUEUED, .queues = 1, .queue_depth = ANEKIT_MAX_IN_FLIGHT},
    {"two queues", QUEUED, .queues = 2, .queue_depth = ANEKIT_MAX_IN_FLIGHT},
}};

static void conclude_cpu(const ak_figures *points, ak_text *text) {
    int first_win = 8;
    while (first_win > 0 && points[first_win - 2].us < points[first_win - 1].us) {
        first_win -= 2;
    }
    ak_text_format(text, "%.2fx the speed of cpu at the largest size", points[7].us / points[6].us);
    if (first_win < 8) {
        ak_text_format(text, ", and ahead from %s up", points[first_win].label);
    }
}

#define CUBE(side) "matmul", {"m=" side " k=" side " n=" side " rhs=const"}
#define ON_BOTH(side) \
    {"side " side, CUBE(side)}, {"side " side " on cpu", CUBE(side), .is_on_cpu = true}

static const ak_experiment cpu = {
    "cpu", "The engine against the CPU, on square products",
    "the Neural Engine wins above about 23 us of work on M4", conclude_cpu, {
    ON_BOTH("64/32/8"), ON_BOTH("256/128/16"), ON_BOTH("1024/256/32"), ON_BOTH("2048/768/64"),
}};

static void conclude_power(const ak_figures *points, ak_text *text) {
    if (points[1].watts == 0 || points[2].watts == 0) {
        ak_text_format(text, "power is unavailable");
        return;
    }
    if (points[0].watts > 0) {
        ak_text_format(text, "%.2f W at idle, ", points[0].watts);
    }
    ak_text_format(text, "%.2f W in fp16 and %.2f W in W8A8: %.1f and %.1f GFLOPS a watt",
                   points[1].watts, points[2].watts, gflops(&points[1]) / points[1].watts,
                   gflops(&points[2]) / points[2].watts);
}

static const ak_experiment power = {
    "power", "The Neural Engine's power at idle and under load",
    "0 W at idle, 4.57 W in fp16 and 12.25 W in W8A8 on M4", conclude_power, {
    {"idle", .reads_power = true},
    {"fp16", "conv_chain", {LARGE_IMAGE " depth=64"}, .reads_power = true},
    {"W8A8", "w8a8_chain", {WIDE_CHAIN " prec=w8a8"}, .reads_power = true},
}};

/* clang-format on */

/* A process may compile only about 119 programs on a Mac. All of these need about half of that. */
static const ak_experiment *const experiments[] = {
    &dispatch, &depth,  &precision, &operands, &conv, &fusion,
    &geometry, &planes, &branches,  &queue,    &cpu,  &power,
};

const ak_experiment *ak_experiment_get(size_t index) {
    return index < AK_COUNT_OF(experiments) ? experiments[index] : NULL;
}

size_t ak_experiment_count(void) {
    return AK_COUNT_OF(experiments);
}

anekit_experiment anekit_experiment_at(size_t index) {
    const ak_experiment *found = ak_experiment_get(index);
    if (found == NULL) {
        return (anekit_experiment){0};
    }
    size_t count = 0;
    while (count < AK_MOST_POINTS && found->points[count].label != NULL) {
        count++;
    }
    return (anekit_experiment){found->name, found->title, found->published, count};
}

anekit_status anekit_experiment_find(const char *name, size_t *out_index) {
    AK_REQUIRE(name);
    AK_REQUIRE(out_index);
    for (*out_index = 0; *out_index < AK_COUNT_OF(experiments); ++*out_index) {
        if (strcmp(name, experiments[*out_index]->name) == 0) {
            return ANEKIT_OK;
        }
    }
    ak_text names = {0};
    for (size_t i = 0; i < AK_COUNT_OF(experiments); i++) {
        ak_text_format(&names, "%s%s", i > 0 ? ", " : "", experiments[i]->name);
    }
    ak_set_message("there is no experiment '%s'; choose from %s", name,
                   names.data != NULL ? names.data : "");
    ak_text_free(&names);
    return ANEKIT_INVALID_ARGUMENT;
}
