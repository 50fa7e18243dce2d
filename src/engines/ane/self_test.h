/* Runs the known-answer programs on two engines and compares what they give. */
#ifndef AK_ENGINES_ANE_SELF_TEST_H
#define AK_ENGINES_ANE_SELF_TEST_H

#include "engines/engine.h"

typedef struct ak_test_result {
    int64_t count;       /* of the elements compared */
    int64_t differing;   /* of those, how many differ at all */
    double error;        /* the worst difference, as a share of its output's greatest magnitude */
    bool is_wrong;       /* beyond what rounding and the engine's tables explain */
    const char *warning; /* the tested engine's, or null */
} ak_test_result;

/* Fails if either engine does. Wrong answers are a result, not a failure. */
anekit_status ak_self_test_run(size_t index, const ak_engine *engine, const ak_engine *oracle,
                               ak_test_result *out_result);

/* Runs the essential programs on the ane engine, and records the verdict for `auto`. */
anekit_status ak_ane_retest(void);

/* Whether `auto` should use the ane engine: it is there, and has passed the essential programs on
 * this chip and build of the system. They run only if there is no verdict yet. */
anekit_status ak_ane_check_trust(void);

#endif
