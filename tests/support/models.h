/* Loading, inspecting and comparing models. Any failure fails the test. */
#ifndef TESTS_SUPPORT_MODELS_H
#define TESTS_SUPPORT_MODELS_H

#include "ir/model.h"

/* A whole program of one function: MIL_MAIN("fp32 x", "fp32 y = relu(x = x);", "y"). Its ops
 * start on line 4. */
#define MIL_MAIN(inputs, ops, outputs)                                                             \
    "program(1.3)\n{\nfunc main<ios18>(" inputs ") {\n" ops "\n} -> (" outputs ");\n}\n"

#define MIL_BLOB(type, path, offset)                                                               \
    type "(BLOBFILE(path = string(\"" path "\"), offset = uint64(" #offset ")))"

/* A program that uses every part of the grammar, and no weight file. */
extern const char every_form_of_mil[];

/* Weights may be absent. */
anekit_model *model_of_text(const char *text);

/* The status of parsing text that has no weights. The model is dropped. */
anekit_status status_of_text(const char *text);

/* A value of the first function. */
const ak_value *value_named(const anekit_model *model, const char *name);

/* The same ops, wiring, types, constants, ports and flexible shapes. Names of inner values and
 * unused constants do not count. */
void assert_same_model(const anekit_model *a, const anekit_model *b);

#endif
