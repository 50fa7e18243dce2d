/* The cost model's parameters, and their values for one chip and calling path. */
#ifndef AK_TARGET_COST_PARAMETERS_H
#define AK_TARGET_COST_PARAMETERS_H

#include "anekit/plan.h"
#include "target/chip.h"

typedef enum ak_cost_id {
#define AK_COST(name, ...) AK_COST_##name,
#include "target/cost/parameters.def"
#undef AK_COST
    AK_COST_COUNT
} ak_cost_id;

typedef enum ak_api {
    AK_API_INMEM, /* the private API with buffers in place, as the `ane` engine calls it */
    AK_API_E5RT_PY,
    AK_API_COREML,
    AK_API_COREAI,
    AK_API_COUNT,
} ak_api;

/* A null name gives anekit's own path. */
anekit_status ak_api_find(const char *name, ak_api *out_api);

/* What a prediction is for. */
typedef struct ak_platform {
    ak_variant variant;
    ak_api api;
} ak_platform;

/* A parameter has one value for each member of its scope. */
typedef enum ak_cost_scope {
    AK_SCOPE_ALL,
    AK_SCOPE_GENERATION,
    AK_SCOPE_VARIANT,
    AK_SCOPE_API,
} ak_cost_scope;

#define AK_MOST_MEMBERS (AK_CHIP_COUNT * AK_FORM_COUNT)

typedef struct ak_cost_parameter {
    const char *name;
    ak_cost_scope scope;
    const char *unit;
    double doubt;
    const char *meaning;
    double priors[AK_CHIP_COUNT];
} ak_cost_parameter;

const ak_cost_parameter *ak_cost_parameter_get(ak_cost_id id);
int ak_cost_member_count(ak_cost_id id);
int ak_cost_member_of(ak_cost_id id, ak_platform platform);
const char *ak_cost_member_name(ak_cost_id id, int member);

/* Every value lies between these, so that no prediction overflows or divides by zero. */
#define AK_LEAST_COST 1e-6
#define AK_MOST_COST 1e9

struct anekit_cost_model {
    double values[AK_COST_COUNT][AK_MOST_MEMBERS];
    bool is_not_ane; /* some of the times that it was fitted to are another engine's */
};

anekit_cost_model ak_prior_costs(void);

/* `costs`, or the built-in values if that is null. */
const anekit_cost_model *ak_costs_or_built_in(const anekit_cost_model *costs);

/* Release the copy with anekit_cost_model_free. */
anekit_status ak_costs_copy(const anekit_cost_model *costs, anekit_cost_model **out_copy);

typedef struct ak_rates {
    ak_platform platform;
    double of[AK_COST_COUNT];
} ak_rates;

#define AK_RATE(rates, name) ((rates)->of[AK_COST_##name])

/* `costs` may be null. */
ak_rates ak_rates_for(const anekit_cost_model *costs, ak_platform platform);

#endif
