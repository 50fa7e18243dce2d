/* A checkpoint's matrices in a form that a graph can hold. Those that are stored in that form are
 * used where they lie. The others are converted into an unnamed temporary file, and mapped like the
 * rest, so that their pages too can be dropped once an engine has packed them. */
#ifndef AK_LLM_MATRICES_H
#define AK_LLM_MATRICES_H

#include "ir/builder.h"
#include "llm/checkpoint.h"

typedef enum ak_matrix_form {
    AK_MATRICES_STORED, /* Q8_0 stays int8, and other quantized types become fp16 */
    AK_MATRICES_INT8,
    AK_MATRICES_FP16,
} ak_matrix_form;

/* A zeroed ak_matrices is empty, and may be released. */
typedef struct ak_matrices {
    const ak_checkpoint *checkpoint;
    struct ak_matrix *items; /* as the checkpoint's parts */
    ak_bytes *converted;
} ak_matrices;

anekit_status ak_matrices_prepare(const ak_checkpoint *checkpoint, ak_matrix_form form,
                                  ak_matrices *matrices);
void ak_matrices_release(ak_matrices *matrices);

/* A part's weight or bias as a constant; null for a bias that is absent. Vectors get `dtype`. */
ak_value *ak_emit_part(anekit_builder *builder, const ak_matrices *matrices, int64_t layer,
                       ak_llm_part part, bool is_bias, anekit_dtype dtype);

#endif
