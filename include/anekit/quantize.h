/* Quantizing a model to int8: its weights alone, or the inputs of its layers as well (W8A8). */
#ifndef ANEKIT_QUANTIZE_H
#define ANEKIT_QUANTIZE_H

#include "anekit/calibration.h"
#include "anekit/compare.h"

/* Zero, or a null pointer in place of the whole, quantizes the weights alone. */
typedef struct anekit_quantize_options {
    /* The function to calibrate and measure, the shapes of its samples, the chip, and the engine
     * that runs the result ("cpu" by default). Other functions get int8 weights alone. */
    anekit_compile_options compile;
    const anekit_calibration *calibration; /* asks for W8A8 */
    /* Accuracy is measured on these, else on `calibration`, else on inputs drawn from `seed`. */
    const anekit_calibration *validation;
    uint64_t seed;
    const char *const *skip; /* layers to leave as they are; a final '*' stands for any ending */
    size_t skip_count;
    /* An input that int8 would give a larger relative error stays float. 0 means 0.06. */
    double max_input_error;
} anekit_quantize_options;

/* A conv, conv_transpose, linear or matmul with constant weights, or a gather from a table. */
typedef struct anekit_quantized_layer {
    const char *function;
    const char *name; /* of its result */
    const char *op;
    int line; /* 0 for a model that was not read from text */
    bool has_int8_weights;
    bool has_int8_input;
    bool is_packed;      /* once legalized, it multiplies int8 by int8 on the Neural Engine */
    int chain;           /* the same for packed layers that hand on int8 directly; else -1 */
    const char *note;    /* why it was not taken further, or null */
    double weight_error; /* that this call added: relative, in L2 */
    double input_error;  /* that int8 adds or would add, by the calibration samples */
    double input_scale;  /* 0 unless this call chose one */
} anekit_quantized_layer;

typedef struct anekit_output_accuracy {
    const char *name;
    double cosine;                /* the lowest of any sample */
    anekit_difference difference; /* over all samples */
} anekit_output_accuracy;

/* Read-only, and independent of both models. */
typedef struct anekit_quantize_report {
    const char *function;
    const char *engine;
    const char *chip;
    const anekit_quantized_layer *layers; /* of every function */
    size_t layer_count;
    size_t chain_count;
    double packed_share;           /* of the function's arithmetic, from 0 to 1 */
    int64_t constant_bytes_before; /* of the function */
    int64_t constant_bytes_after;
    /* The new model on `engine` against the old one on `cpu`. Empty if there were no samples and
     * the old one does not run on random inputs. */
    const anekit_output_accuracy *outputs;
    size_t output_count;
    size_t sample_count;
} anekit_quantize_report;

/* The new model has the functions, inputs, outputs and flexible shapes of the old one, whose
 * weights must be present. With a null `out_report` nothing is measured. */
ANEKIT_API anekit_status anekit_quantize(const anekit_model *model,
                                         const anekit_quantize_options *options,
                                         anekit_model **out_model,
                                         anekit_quantize_report **out_report);
ANEKIT_API void anekit_quantize_report_free(anekit_quantize_report *report);

#endif
