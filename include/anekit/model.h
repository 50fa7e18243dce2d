/* Models: one or more functions with their weights. A model is immutable, so threads may share it.
 */
#ifndef ANEKIT_MODEL_H
#define ANEKIT_MODEL_H

#include "anekit/type.h"

typedef struct anekit_model anekit_model;
typedef struct anekit_function anekit_function;

typedef enum anekit_weights_mode {
    ANEKIT_WEIGHTS_REQUIRED, /* an absent weight file is an error */
    ANEKIT_WEIGHTS_OPTIONAL, /* without them the model can be inspected, but not run or saved */
    ANEKIT_WEIGHTS_RANDOM,   /* absent weights are drawn from `seed` */
} anekit_weights_mode;

/* Zero, or a null pointer in place of the whole, gives the defaults. */
typedef struct anekit_load_options {
    anekit_weights_mode weights;
    uint64_t seed;
} anekit_load_options;

/* Loads a .mil file, a folder that holds model.mil, or an .mlpackage. Weights are mapped. */
ANEKIT_API anekit_status anekit_model_load(const char *path, const anekit_load_options *options,
                                           anekit_model **out_model);

typedef struct anekit_weight_file {
    const char *path; /* as the text names it, such as "@model_path/weights/weight.bin" */
    const void *data; /* borrowed: must outlive the model and the programs compiled from it */
    size_t size;
} anekit_weight_file;

/* Loads MIL text and weights from memory. It touches no file. */
ANEKIT_API anekit_status anekit_model_parse(const char *text, size_t size,
                                            const anekit_weight_file *files, size_t file_count,
                                            const anekit_load_options *options,
                                            anekit_model **out_model);

/* Writes `directory`/model.mil and `directory`/weights/weight.bin. */
ANEKIT_API anekit_status anekit_model_save(const anekit_model *model, const char *directory);

/* Bytes that the caller owns. Text also ends in a zero byte, which `size` leaves out. */
typedef struct anekit_data {
    void *bytes;
    size_t size;
} anekit_data;

/* Gives in memory what anekit_model_save writes: the MIL text, and the file that it calls
 * "@model_path/weights/weight.bin". `out_weights` may be null; the text alone needs no weights. */
ANEKIT_API anekit_status anekit_model_print(const anekit_model *model, anekit_data *out_text,
                                            anekit_data *out_weights);
ANEKIT_API void anekit_data_free(anekit_data *data);

ANEKIT_API void anekit_model_free(anekit_model *model);

/* Oddities that loading accepted, such as a malformed weight record. */
ANEKIT_API size_t anekit_model_warning_count(const anekit_model *model);
ANEKIT_API const char *anekit_model_warning(const anekit_model *model, size_t index);

/* Functions belong to their model. */
ANEKIT_API size_t anekit_model_function_count(const anekit_model *model);
ANEKIT_API const anekit_function *anekit_model_function(const anekit_model *model, size_t index);

/* A null `name` finds the default function. */
ANEKIT_API anekit_status anekit_model_find_function(const anekit_model *model, const char *name,
                                                    const anekit_function **out_function);

/* A named input or output. */
typedef struct anekit_port {
    const char *name;
    anekit_type type;
} anekit_port;

ANEKIT_API const char *anekit_function_name(const anekit_function *function);
ANEKIT_API const char *anekit_function_opset(const anekit_function *function);

/* Inputs include states. An index out of range gives a port with a null name. */
ANEKIT_API size_t anekit_function_input_count(const anekit_function *function);
ANEKIT_API anekit_port anekit_function_input(const anekit_function *function, size_t index);
ANEKIT_API size_t anekit_function_output_count(const anekit_function *function);
ANEKIT_API anekit_port anekit_function_output(const anekit_function *function, size_t index);

#endif
