/* _ANEInMemoryModelDescriptor: a program's text and weights, and the identifier made from them. */
#ifndef TESTS_STANDIN_FRAMEWORK_DESCRIPTOR_H
#define TESTS_STANDIN_FRAMEWORK_DESCRIPTOR_H

#include "standin/foundation.h"

typedef struct model_descriptor {
    standin_object object;
    ns_bytes *text;
    ns_dictionary *weights;
    char identifier[STANDIN_IDENTIFIER_LENGTH + 1];
} model_descriptor;

/* Writes the framework's own copies, which the compiler does not read, into `folder`. */
bool descriptor_save(const model_descriptor *descriptor, const char *folder);

/* Whether the files in `folder` still have the hashes that make up `identifier`. */
bool descriptor_matches_files(const char *identifier, const char *folder);

#endif
