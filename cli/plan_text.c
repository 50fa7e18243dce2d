/* A model's plan as text. Unless it is verbose, its length does not grow with the model. */
#include <stdlib.h>

#include "plan.h"

#define SEGMENTS_SHOWN 6
#define LAYERS_SHOWN 10
#define OPS_SHOWN 3
#define NAME_WIDTH 28
#define MOSTLY_CALLS 0.8

static double percent(double part, double whole) {
    return 100 * cli_ratio(part, whole);
}

static void print_summary(const anekit_plan *plan) {
    size_t calls = plan->calls;
    cli_print("Predicted for %s, called through %s. Nothing here was measured.\n\n", plan->chip,
              plan->api);
    cli_print("latency  %s (likely %s to %s)\n", cli_time(plan->latency_us).text,
              cli_time(plan->latency_low_us).text, cli_time(plan->latency_high_us).text);
    cli_print("power    %.2f W in the Neural Engine, %s a run\n", plan->watts,
              cli_energy(plan->energy_mj).text);
    cli_print("work     %s at %s; %s to and from DRAM\n", cli_amount(plan->flops, "FLOP").text,
              cli_amount(1e6 * cli_ratio(plan->flops, plan->latency_us), "FLOPS").text,
              cli_amount(plan->traffic, "B").text);
    cli_print("placed   %.1f%% of the FLOPs in %zu ANE call%s, on %d engine%s\n",
              percent(plan->ane_flops, plan->flops), calls, cli_plural(calls), plan->engines,
              cli_plural((size_t)plan->engines));
    double call_us = 0;
    for (size_t i = 0; i < plan->segment_count; i++) {
        call_us += plan->segments[i].dispatch_us;
    }
    cli_print("time     ");
    const char *separator = "";
    for (anekit_bound bound = 0; bound < ANEKIT_BOUND_COUNT; bound++) {
        double share = percent(plan->time_by_bound_us[bound], plan->latency_us);
        if (share >= 0.5) {
            cli_print("%s%.0f%% %s", separator, share, anekit_bound_name(bound));
            separator = ", ";
        }
    }
    cli_print("\n");
    if (calls > 0 && call_us > plan->latency_us * MOSTLY_CALLS) {
        cli_print(
            "         Nearly all of it is calls; --engine auto weighs them against the CPU.\n");
    }
}

static void print_op(const anekit_plan_op *op) {
    cli_print("%s '%s'", op->op, cli_line(op->name, NAME_WIDTH).text);
    if (op->line > 0) {
        cli_print(" (line %d)", op->line);
    }
}

static void print_segments(const anekit_plan *plan, size_t most) {
    cli_print("\n%7s %-6s %6s %9s %9s %9s  %-11s  %s\n", "segment", "engine", "layers", "call",
              "copies", "work", "bound", "starts at");
    for (size_t i = 0; i < plan->segment_count && i < most; i++) {
        const anekit_plan_segment *segment = &plan->segments[i];
        cli_print("%7zu %-3s%-3s %6zu %9s %9s %9s  %-11s  ", i, segment->engine,
                  segment->engines > 1 ? " x2" : "", segment->layer_count,
                  cli_time(segment->dispatch_us).text, cli_time(segment->copy_us).text,
                  cli_time(segment->work_us).text, anekit_bound_name(segment->bound));
        if (segment->layer_count > 0) {
            print_op(plan->layers[segment->first_layer].ops);
        }
        cli_print("\n");
    }
    if (plan->segment_count > most) {
        cli_print("and %zu more (see --verbose)\n", plan->segment_count - most);
    }
}

static void print_notes(const anekit_plan_layer *layer) {
    for (size_t i = 1; i < layer->op_count && i <= OPS_SHOWN; i++) {
        cli_print(" +%s", layer->ops[i].op);
    }
    if (layer->op_count > OPS_SHOWN + 1) {
        cli_print(" +%zu more", layer->op_count - OPS_SHOWN - 1);
    }
    cli_print("%s%s%s", layer->is_w8a8 ? " w8a8" : (layer->has_int8_weights ? " w8" : ""),
              layer->uses_winograd ? " winograd" : "", layer->is_in_notch ? " NOTCH" : "");
    if (layer->zero_share >= 0.05) {
        cli_print(" zeros=%.0f%%", 100 * layer->zero_share);
    }
    if (layer->split != ANEKIT_SPLIT_NONE) {
        cli_print(" split=%s", anekit_split_name(layer->split));
    }
}

static void print_layer(const anekit_plan *plan, const anekit_plan_layer *layer) {
    cli_print("%-*s %-14.14s %3zu %9s %4.0f%%  %-11s %9s", NAME_WIDTH,
              cli_line(layer->ops[0].name, NAME_WIDTH).text, layer->ops[0].op, layer->segment,
              cli_time(layer->time_us).text, percent(layer->time_us, plan->latency_us),
              anekit_bound_name(layer->bound),
              cli_amount(layer->weight_traffic + layer->activation_traffic, "B").text);
    if (plan->segments[layer->segment].engines > 0) {
        char *groups = layer->passes > 0
                           ? cli_format("%dx%lld", layer->channel_group, (long long)layer->passes)
                           : cli_format("-");
        cli_print(" %5lld %6s  %c%c%c    ", (long long)layer->tiles, groups,
                  layer->is_input_resident ? 'i' : '-', layer->are_weights_resident ? 'w' : '-',
                  layer->is_output_resident ? 'o' : '-');
        free(groups);
        print_notes(layer);
    }
    cli_print("\n");
}

static int slowest_first(const void *first, const void *second) {
    const anekit_plan_layer *a = *(const anekit_plan_layer *const *)first;
    const anekit_plan_layer *b = *(const anekit_plan_layer *const *)second;
    if (a->time_us != b->time_us) {
        return a->time_us > b->time_us ? -1 : 1;
    }
    return a < b ? -1 : 1;
}

static void print_layers(const anekit_plan *plan, size_t most) {
    const anekit_plan_layer **order =
        (const anekit_plan_layer **)cli_alloc(plan->layer_count, sizeof(anekit_plan_layer *));
    for (size_t i = 0; i < plan->layer_count; i++) {
        order[i] = &plan->layers[i];
    }
    cli_print("\n");
    if (plan->layer_count > most) {
        qsort((void *)order, plan->layer_count, sizeof(anekit_plan_layer *), slowest_first);
        cli_print("The slowest %zu of %zu layers (see --verbose):\n", most, plan->layer_count);
    }
    cli_print("%-*s %-14s %3s %9s %5s  %-11s %9s %5s %6s  %s\n", NAME_WIDTH, "layer", "op", "seg",
              "time", "share", "bound", "DRAM", "tiles", "OCG", "on chip");
    for (size_t i = 0; i < plan->layer_count && i < most; i++) {
        print_layer(plan, order[i]);
    }
    cli_print("OCG: output channels of a core x passes. On chip: input, weights, output.\n");
    free((void *)order);
}

static void print_one_advice(const anekit_advice *advice, size_t most_ops) {
    cli_print("  %5.2fx  %s\n          %s a run", advice->speedup, advice->summary,
              cli_time(advice->latency_us).text);
    if (advice->batch > 1) {
        cli_print(", or %s for the work of one now",
                  cli_time(advice->latency_us / advice->batch).text);
    }
    for (size_t i = 0; i < advice->op_count && i < most_ops; i++) {
        cli_print(i == 0 ? "; changes " : ", ");
        print_op(&advice->ops[i]);
    }
    if (advice->op_count > most_ops) {
        cli_print(" and %zu more", advice->op_count - most_ops);
    }
    cli_print("\n");
    if (advice->is_advised) {
        cli_print("          %s\n", cli_line(advice->remedy, CLI_WHOLE_LINE).text);
    }
}

static void print_advice(const anekit_advice_report *report, bool is_verbose) {
    size_t advised = 0;
    while (advised < report->count && report->items[advised].is_advised) {
        advised++;
    }
    cli_print(advised > 0 ? "\nAdvice, each with its own predicted gain:\n"
                          : "\nNo change that anekit knows is predicted to save time.\n");
    for (size_t i = 0; i < (is_verbose ? report->count : advised); i++) {
        if (i == advised) {
            cli_print("\nTried, and not advised:\n");
        }
        print_one_advice(&report->items[i], is_verbose ? OPS_SHOWN : 1);
    }
}

void cli_plan_print(const cli_planned *planned, bool is_verbose) {
    print_summary(planned->plan);
    if (planned->plan->layer_count > 0) {
        print_segments(planned->plan, is_verbose ? SIZE_MAX : SEGMENTS_SHOWN);
        print_layers(planned->plan, is_verbose ? SIZE_MAX : LAYERS_SHOWN);
    }
    if (planned->advice != NULL) {
        print_advice(planned->advice, is_verbose);
    }
}
