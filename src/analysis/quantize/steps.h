/* The steps of anekit_quantize around the pass itself. */
#ifndef AK_ANALYSIS_QUANTIZE_STEPS_H
#define AK_ANALYSIS_QUANTIZE_STEPS_H

#include "passes/quantize.h"
#include "target/chip.h"

/* Chooses a scale for the input of each layer of `graph`, by running the samples through `sized`,
 * its specialization. The result is by value id of `graph`; release it with ak_free. */
anekit_status ak_choose_edges(const ak_graph *graph, const ak_graph *sized,
                              const anekit_quantize_options *options, ak_int8_edge **out_edges);

/* The same without samples, for planning: every edge that could be chosen gets a scale of 1. */
anekit_status ak_suppose_edges(const ak_graph *graph, ak_int8_edge **out_edges);

/* Legalizes a specialized graph to see which of its `layers` are packed, and in what chains. */
anekit_status ak_find_packing(const ak_graph *sized, const ak_chip *chip,
                              anekit_quantized_layer *layers, size_t layer_count,
                              anekit_quantize_report *report);

/* Fills in the report's outputs, in `arena`. Both graphs are specialized. */
anekit_status ak_measure_accuracy(const ak_graph *original, const ak_graph *quantized,
                                  const anekit_quantize_options *options, ak_arena *arena,
                                  anekit_quantize_report *report);

#endif
