#include "target/cost/parameters.h"

#include <strings.h>

static const char *const api_names[AK_API_COUNT] = {"inmem", "e5rt_py", "coreml", "coreai"};

static const ak_cost_parameter parameters[AK_COST_COUNT] = {
#define AK_COST(name, scope, unit, doubt, meaning, ...)                                            \
    {#name, AK_SCOPE_##scope, unit, doubt, meaning, {__VA_ARGS__}},
#include "target/cost/parameters.def"
#undef AK_COST
};

static const anekit_cost_model built_in = {{
#define AK_FITTED(name, ...) [AK_COST_##name] = {__VA_ARGS__},
#include "target/cost/fitted.def"
#undef AK_FITTED
}};

const char *anekit_api_name(size_t index) {
    return index < AK_API_COUNT ? api_names[index] : NULL;
}

anekit_status ak_api_find(const char *name, ak_api *out_api) {
    for (ak_api api = 0; api < AK_API_COUNT; api++) {
        if (name == NULL || strcasecmp(name, api_names[api]) == 0) {
            *out_api = api;
            return ANEKIT_OK;
        }
    }
    return ak_fail(ANEKIT_INVALID_ARGUMENT, "unknown api '%s'; choose from %s, %s, %s and %s", name,
                   api_names[0], api_names[1], api_names[2], api_names[3]);
}

const ak_cost_parameter *ak_cost_parameter_get(ak_cost_id id) {
    return &parameters[id];
}

int ak_cost_member_count(ak_cost_id id) {
    static const int counts[] = {
        [AK_SCOPE_ALL] = 1,
        [AK_SCOPE_GENERATION] = AK_CHIP_COUNT,
        [AK_SCOPE_VARIANT] = AK_MOST_MEMBERS,
        [AK_SCOPE_API] = AK_API_COUNT,
    };
    return counts[parameters[id].scope];
}

int ak_cost_member_of(ak_cost_id id, ak_platform platform) {
    switch (parameters[id].scope) {
    case AK_SCOPE_GENERATION:
        return (int)platform.variant.chip->id;
    case AK_SCOPE_VARIANT:
        return (int)(platform.variant.chip->id * AK_FORM_COUNT + platform.variant.form);
    case AK_SCOPE_API:
        return (int)platform.api;
    default:
        return 0;
    }
}

const char *ak_cost_member_name(ak_cost_id id, int member) {
    switch (parameters[id].scope) {
    case AK_SCOPE_GENERATION:
        return ak_chip_get((ak_chip_id)member)->label;
    case AK_SCOPE_VARIANT:
        return ak_variant_label((ak_variant){ak_chip_get((ak_chip_id)(member / AK_FORM_COUNT)),
                                             (ak_chip_form)(member % AK_FORM_COUNT)});
    case AK_SCOPE_API:
        return api_names[member];
    default:
        return "all";
    }
}

static double prior_of(ak_cost_id id, int member) {
    const double *priors = parameters[id].priors;
    return priors[1] == 0 ? priors[0] : priors[member];
}

anekit_cost_model ak_prior_costs(void) {
    anekit_cost_model costs = {0};
    for (ak_cost_id id = 0; id < AK_COST_COUNT; id++) {
        for (int member = 0; member < ak_cost_member_count(id); member++) {
            costs.values[id][member] = prior_of(id, member);
        }
    }
    return costs;
}

const anekit_cost_model *ak_costs_or_built_in(const anekit_cost_model *costs) {
    return costs != NULL ? costs : &built_in;
}

ak_rates ak_rates_for(const anekit_cost_model *costs, ak_platform platform) {
    ak_rates rates = {platform};
    for (ak_cost_id id = 0; id < AK_COST_COUNT; id++) {
        rates.of[id] = ak_costs_or_built_in(costs)->values[id][ak_cost_member_of(id, platform)];
    }
    return rates;
}

anekit_cost_parameter anekit_cost_parameter_at(const anekit_cost_model *costs, size_t index) {
    for (ak_cost_id id = 0; id < AK_COST_COUNT; id++) {
        if (index < (size_t)ak_cost_member_count(id)) {
            return (anekit_cost_parameter){
                .name = parameters[id].name,
                .scope = ak_cost_member_name(id, (int)index),
                .unit = parameters[id].unit,
                .meaning = parameters[id].meaning,
                .value = ak_costs_or_built_in(costs)->values[id][index],
                .built_in = built_in.values[id][index],
                .prior = prior_of(id, (int)index),
            };
        }
        index -= (size_t)ak_cost_member_count(id);
    }
    return (anekit_cost_parameter){0};
}
