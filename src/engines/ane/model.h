/* One _ANEInMemoryModel, from MIL text to a loaded program and back. */
#ifndef AK_ENGINES_ANE_MODEL_H
#define AK_ENGINES_ANE_MODEL_H

#include "engines/ane/failure.h"
#include "engines/ane/staging.h"

#define AK_ANE_FUNCTION "main"

/* A zeroed one is closed. */
typedef struct ak_ane_model {
    ak_id object;
    ak_id options; /* an empty dictionary: nil would lose what the framework adds to it */
    ak_staging staging;
    bool is_loaded;
} ak_ane_model;

/* The text and weight file that Apple's compiler is given. They borrow the graph's constants. */
anekit_status ak_ane_print(const ak_graph *graph, ak_mil_program *out_program);

/* Loads from the daemon's cache, or else compiles and loads, and waits out transient failures.
 * Each time that a load fails it calls `make_room`. On failure the model is closed. */
anekit_status ak_ane_model_open(const ak_mil_program *program, bool (*make_room)(void),
                                ak_ane_model *out_model, ak_ane_fault *out_fault);

/* Only asks whether the compiler takes the program, and leaves nothing in the daemon's cache. */
anekit_status ak_ane_try_compile(const ak_mil_program *program, ak_ane_fault *out_fault);

/* These two need an autorelease pool. Evaluation blocks until the outputs are written. */
ak_id ak_ane_model_attributes(const ak_ane_model *model);
anekit_status ak_ane_model_evaluate(const ak_ane_model *model, ak_id request,
                                    ak_ane_fault *out_fault);

/* Release the model's requests first. It keeps the present error message. */
void ak_ane_model_close(ak_ane_model *model);

/* How often this process has called Apple's compiler. */
size_t ak_ane_compile_count(void);

#endif
