/* Graphs as MIL text and one weight file, in the forms that Apple's own compiler writes.
 *
 * Every value is exact. Arguments are named constants (but for the few that Core ML wants inline),
 * unused constants are left out, and buildInfo is on one line with a coremlc-version. Ops and
 * their parameters are written as they stand: adding defaults and dropping dead ops is for passes.
 */
#ifndef AK_FORMATS_MIL_PRINTER_H
#define AK_FORMATS_MIL_PRINTER_H

#include "base/text.h"
#include "formats/blob.h"
#include "ir/model.h"

/* Relative to the folder of the text, which calls that folder "@model_path". */
#define AK_WEIGHT_FOLDER "weights"
#define AK_WEIGHT_FILE AK_WEIGHT_FOLDER "/weight.bin"

typedef enum ak_mil_dialect {
    AK_DIALECT_AUTO, /* 1.3 for ios18; otherwise the source's, or else 1.0 */
    AK_DIALECT_1_0,  /* scalars are tensor<T, []> */
    AK_DIALECT_1_3,  /* scalars are a bare T */
} ak_mil_dialect;

/* Zero gives the defaults. */
typedef struct ak_mil_options {
    ak_mil_dialect dialect;
    /* Apple's parser refuses a variable called `state`, `bool` and the like. Inputs and outputs
     * keep such names unless this is set. */
    bool rename_reserved_ports;
    const char *weight_path; /* as the text names it; AK_WEIGHT_FILE under "@model_path" if null */
} ak_mil_options;

/* It borrows the constants of its graphs. */
typedef struct ak_mil_program {
    ak_text text;
    ak_blob_layout weights; /* ak_blob_layout_copy makes the file */
    /* What the text calls its functions, and the inputs and outputs of the first, in order. */
    const char **function_names;
    const char **input_names;
    const char **output_names;
    ak_arena arena;
} ak_mil_program;

/* Absent weights are no obstacle to the text. On failure there is nothing to free. */
anekit_status ak_mil_print_graph(const ak_graph *graph, ak_mil_options options,
                                 ak_mil_program *out_program);
anekit_status ak_mil_print_model(const anekit_model *model, ak_mil_options options,
                                 ak_mil_program *out_program);

void ak_mil_program_free(ak_mil_program *program);

#endif
