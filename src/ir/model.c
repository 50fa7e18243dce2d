#include "ir/model.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/arguments.h"
#include "base/memory.h"

anekit_status ak_model_create(anekit_model **out_model) {
    *out_model = ak_alloc(1, sizeof **out_model);
    return *out_model != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

void anekit_model_free(anekit_model *model) {
    if (model == NULL) {
        return;
    }
    for (size_t i = 0; i < model->function_count; i++) {
        ak_graph_release(model->functions[i]);
    }
    ak_name_map_free(&model->functions_by_name);
    ak_name_map_free(&model->described_ports);
    ak_arena_free(&model->arena);
    ak_free(model);
}

anekit_status ak_model_name_source(anekit_model *model, const char *source_name) {
    if (source_name == NULL) {
        return ANEKIT_OK;
    }
    model->source_name = ak_arena_string(&model->arena, source_name, strlen(source_name));
    return model->source_name != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

anekit_status ak_with_source(anekit_status status, const anekit_model *model) {
    return model->source_name != NULL ? ak_with_context(status, "%s", model->source_name) : status;
}

static const ak_graph *function_named(const anekit_model *model, const char *name) {
    return ak_name_map_get(&model->functions_by_name, name, strlen(name));
}

anekit_status ak_model_add_function(anekit_model *model, const ak_graph *graph) {
    if (function_named(model, graph->name) != NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "function '%s' is defined twice", graph->name);
    }
    AK_TRY(ak_arena_reserve(&model->arena, &model->functions, &model->function_capacity,
                            model->function_count + 1, sizeof(ak_graph *)));
    AK_TRY(ak_name_map_put(&model->functions_by_name, graph->name, strlen(graph->name),
                           (ak_graph *)graph));
    model->functions[model->function_count++] = ak_graph_retain(graph);
    return ANEKIT_OK;
}

anekit_status ak_model_warn(anekit_model *model, const char *format, ...) {
    char text[AK_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    AK_TRY(ak_arena_reserve(&model->arena, &model->warnings, &model->warning_capacity,
                            model->warning_count + 1, sizeof(const char *)));
    const char *warning = ak_arena_string(&model->arena, text, strlen(text));
    if (warning == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    model->warnings[model->warning_count++] = warning;
    return ANEKIT_OK;
}

size_t anekit_model_warning_count(const anekit_model *model) {
    return model != NULL ? model->warning_count : 0;
}

const char *anekit_model_warning(const anekit_model *model, size_t index) {
    return index < anekit_model_warning_count(model) ? model->warnings[index] : NULL;
}

size_t anekit_model_function_count(const anekit_model *model) {
    return model != NULL ? model->function_count : 0;
}

const anekit_function *anekit_model_function(const anekit_model *model, size_t index) {
    return index < anekit_model_function_count(model) ? model->functions[index] : NULL;
}

static anekit_status no_such_function(const anekit_model *model, const char *name) {
    ak_set_message("the model has no function '%s'; it has", name);
    for (size_t i = 0; i < model->function_count && i < 16; i++) {
        ak_set_message("%s%s '%s'", anekit_error_message(), i > 0 ? "," : "",
                       model->functions[i]->name);
    }
    return ANEKIT_INVALID_ARGUMENT;
}

anekit_status anekit_model_find_function(const anekit_model *model, const char *name,
                                         const anekit_function **out_function) {
    AK_REQUIRE(out_function);
    *out_function = NULL;
    AK_REQUIRE(model);
    const char *wanted = name;
    if (wanted == NULL) {
        wanted = model->default_function != NULL ? model->default_function : "main";
    }
    *out_function = function_named(model, wanted);
    if (*out_function == NULL && name == NULL) {
        *out_function = anekit_model_function(model, 0);
    }
    return *out_function != NULL ? ANEKIT_OK : no_such_function(model, wanted);
}
