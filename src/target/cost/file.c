/* A cost model as JSON: {"format", "version", "parameters": {NAME: {SCOPE: value}}}. */
#include <string.h>

#include "base/arguments.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/json.h"
#include "formats/json_write.h"
#include "target/cost/parameters.h"

#define FORMAT "anekit-costs"
#define VERSION 1
#define NOT_ANE_KEY "not_ane" /* true if it was fitted to another engine's times */

static anekit_status read_value(anekit_cost_model *costs, ak_cost_id id, const char *scope,
                                const json_t *number) {
    const char *name = ak_cost_parameter_get(id)->name;
    double value = json_number_value(number);
    if (value < AK_LEAST_COST || value > AK_MOST_COST) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s of '%s' must be a number from %g to %g", name,
                       scope, AK_LEAST_COST, AK_MOST_COST);
    }
    for (int member = 0; member < ak_cost_member_count(id); member++) {
        if (strcmp(scope, ak_cost_member_name(id, member)) == 0) {
            costs->values[id][member] = value;
            return ANEKIT_OK;
        }
    }
    return ak_fail(ANEKIT_INVALID_DATA, "%s has no scope '%s'; one that it has is '%s'", name,
                   scope, ak_cost_member_name(id, 0));
}

static anekit_status read_parameter(anekit_cost_model *costs, const char *name, json_t *scopes) {
    ak_cost_id id = 0;
    while (id < AK_COST_COUNT && strcmp(name, ak_cost_parameter_get(id)->name) != 0) {
        id++;
    }
    if (id == AK_COST_COUNT) {
        return ak_fail(ANEKIT_INVALID_DATA, "unknown parameter '%s'", name);
    }
    if (!json_is_object(scopes)) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s must be an object, as in {\"%s\": 1}", name,
                       ak_cost_member_name(id, 0));
    }
    const char *scope = NULL;
    json_t *number = NULL;
    json_object_foreach(scopes, scope, number) {
        AK_TRY(read_value(costs, id, scope, number));
    }
    return ANEKIT_OK;
}

static anekit_status read_document(anekit_cost_model *costs, json_t *root) {
    const char *format = json_string_value(json_object_get(root, "format"));
    json_t *parameters = json_object_get(root, "parameters");
    if (format == NULL || strcmp(format, FORMAT) != 0 || !json_is_object(parameters)) {
        return ak_fail(ANEKIT_INVALID_DATA, "not a cost model; `anekit plan --fit` writes one");
    }
    if (json_number_value(json_object_get(root, "version")) != VERSION) {
        return ak_fail(ANEKIT_UNSUPPORTED, "this anekit reads cost models of version %d; fit again",
                       VERSION);
    }
    const json_t *mark = json_object_get(root, NOT_ANE_KEY);
    costs->is_not_ane = mark != NULL && !json_is_false(mark);
    const char *name = NULL;
    json_t *scopes = NULL;
    json_object_foreach(parameters, name, scopes) {
        AK_TRY(read_parameter(costs, name, scopes));
    }
    return ANEKIT_OK;
}

anekit_status anekit_cost_model_load(const char *path, anekit_cost_model **out_costs) {
    AK_REQUIRE(out_costs);
    *out_costs = NULL;
    AK_REQUIRE(path);
    json_t *root = NULL;
    AK_TRY(ak_json_load(path, &root));
    anekit_cost_model costs = *ak_costs_or_built_in(NULL);
    anekit_status status = read_document(&costs, root);
    json_decref(root);
    AK_TRY(ak_with_context(status, "%s", path));
    return ak_costs_copy(&costs, out_costs);
}

/* Returns false if memory runs out. */
static bool add_changes(json_t *parameters, const anekit_cost_model *costs) {
    anekit_cost_parameter item;
    for (size_t i = 0; (item = anekit_cost_parameter_at(costs, i)).name != NULL; i++) {
        if (item.value == item.built_in) {
            continue;
        }
        if (json_object_get(parameters, item.name) == NULL) {
            json_object_set_new(parameters, item.name, json_object());
        }
        json_t *scopes = json_object_get(parameters, item.name);
        if (json_object_set_new(scopes, item.scope, json_real(item.value)) != 0) {
            return false;
        }
    }
    return true;
}

anekit_status anekit_cost_model_save(const anekit_cost_model *costs, const char *path) {
    AK_REQUIRE(path);
    json_t *root = json_pack("{ss si s{}}", "format", FORMAT, "version", VERSION, "parameters");
    bool is_whole = root != NULL && add_changes(json_object_get(root, "parameters"), costs);
    if (is_whole && !anekit_cost_model_is_from_ane(costs)) {
        is_whole = json_object_set_new(root, NOT_ANE_KEY, json_true()) == 0;
    }
    ak_text text = {0};
    anekit_status status = ak_json_append_line(&text, is_whole ? root : NULL, JSON_INDENT(2));
    if (status == ANEKIT_OK) {
        status = ak_file_write_named(path, text.data, text.size);
    }
    ak_text_free(&text);
    json_decref(root);
    return status;
}

anekit_status ak_costs_copy(const anekit_cost_model *costs, anekit_cost_model **out_copy) {
    *out_copy = ak_alloc(1, sizeof **out_copy);
    if (*out_copy == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    **out_copy = *costs;
    return ANEKIT_OK;
}

bool anekit_cost_model_is_from_ane(const anekit_cost_model *costs) {
    return !ak_costs_or_built_in(costs)->is_not_ane;
}

void anekit_cost_model_free(anekit_cost_model *costs) {
    ak_free(costs);
}
