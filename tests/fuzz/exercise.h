/* What the targets do with a thing that a reader has accepted. */
#ifndef TESTS_FUZZ_EXERCISE_H
#define TESTS_FUZZ_EXERCISE_H

#include "fuzz/harness.h"

/* Checks the model, prints it and reads it back. If it is small, also runs it on cpu and sim,
 * plans it and compiles it to HWX. */
void exercise_model(const anekit_model *model);

/* Loads a language model and generates from it. `tokenizer` may be null. False if it is refused. */
bool exercise_llm(const char *path, const anekit_tokenizer *tokenizer);

/* Encodes `text` in each way, and decodes the tokens. */
void exercise_tokenizer(const anekit_tokenizer *tokenizer, fuzz_bytes text);

#endif
