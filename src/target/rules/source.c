/* Rules about how a program and its weight files are written. */
#include <string.h>

#include "base/name_map.h"
#include "ir/names.h"
#include "ir/quirk.h"
#include "target/rules/checker.h"

#define FIRST_MACOS_WITH_1_3 15
#define FIRST_MACOS_WITH_ONE_WEIGHT_FILE 27

static void report_quirks(ak_check *check, ak_quirk_kind kind, ak_level level,
                          const char *message) {
    for (const ak_quirk *quirk = check->model->quirks; quirk != NULL; quirk = quirk->next) {
        if (quirk->kind == kind) {
            ak_check_at(check, quirk->location);
            ak_report(check, level, "%s", message);
        }
    }
}

AK_GRAPH_CHECK(dialect) {
    const char *version = check->model->version;
    if (version == NULL) {
        return;
    }
    bool is_new = strcmp(version, "1.3") == 0;
    int macos = check->options.macos;
    if (macos != 0 && macos < FIRST_MACOS_WITH_1_3 && (is_new || graph->opset >= AK_IOS18)) {
        ak_report(check, AK_ERROR, "program(%s) with opset %s needs macOS %d", version,
                  ak_opset_name(graph->opset), FIRST_MACOS_WITH_1_3);
    }
    if (strcmp(version, "1.0") == 0 && graph->opset >= AK_IOS18) {
        ak_report(check, AK_ERROR, "opset %s needs program(1.3)", ak_opset_name(graph->opset));
    }
    if (is_new) {
        /* Programs with a few of these have been published as working. */
        report_quirks(check, AK_QUIRK_OTHER_DIALECT, AK_WARNING,
                      "program(1.3) writes a scalar type bare, not as tensor<T, []>");
    } else {
        report_quirks(check, AK_QUIRK_OTHER_DIALECT, AK_ERROR,
                      "a bare scalar type needs program(1.3)");
    }
}

AK_GRAPH_CHECK(build_info) {
    (void)graph;
    report_quirks(check, AK_QUIRK_NO_BUILD_INFO, AK_WARNING, "the program has no buildInfo");
    report_quirks(check, AK_QUIRK_SPLIT_BUILD_INFO, AK_WARNING, "buildInfo spans several lines");
}

AK_GRAPH_CHECK(inline_flags) {
    static const char *const flags[] = {"transpose_x", "transpose_y"};
    if (check->model->version == NULL) {
        return;
    }
    AK_EACH_NODE (node, &graph->body) {
        for (size_t i = 0; node->op->id == AK_OP_matmul && i < AK_COUNT_OF(flags); i++) {
            const ak_value *flag = ak_node_input(node, flags[i]);
            if (flag != NULL && flag->is_inline) {
                ak_check_at_node(check, node);
                ak_report(check, AK_WARNING, "%s is a literal", flags[i]);
                break;
            }
        }
    }
}

AK_GRAPH_CHECK(reserved_names) {
    for (size_t id = 0; id < graph->value_count; id++) {
        const ak_value *value = graph->values[id];
        if (!value->is_inline && value->name != NULL && ak_name_is_reserved(value->name)) {
            ak_check_at_value(check, value);
            ak_report(check, AK_ERROR, "'%s' is a reserved word", value->name);
        }
    }
}

AK_GRAPH_CHECK(weight_records) {
    (void)graph;
    report_quirks(check, AK_QUIRK_NO_DATA_OFFSET, AK_ERROR,
                  "the weight record gives its data offset as 0");
}

AK_GRAPH_CHECK(weight_files) {
    int macos = check->options.macos;
    if (macos != 0 && macos < FIRST_MACOS_WITH_ONE_WEIGHT_FILE) {
        return;
    }
    ak_name_map paths = {0};
    for (size_t id = 0; id < graph->value_count && check->status == ANEKIT_OK; id++) {
        ak_value *value = graph->values[id];
        const char *path = value->blob.path;
        if (path != NULL && ak_name_map_get(&paths, path, strlen(path)) == NULL) {
            check->status = ak_name_map_put(&paths, path, strlen(path), value);
            if (paths.count == 2) {
                ak_check_at_value(check, value);
            }
        }
    }
    if (paths.count > 1) {
        ak_report(check, macos == 0 ? AK_WARNING : AK_ERROR,
                  "the weights are in %zu files, which macOS %d usually refuses", paths.count,
                  FIRST_MACOS_WITH_ONE_WEIGHT_FILE);
    }
    ak_name_map_free(&paths);
}

static bool has_given_shape(const ak_check_options *options, const char *name) {
    for (size_t i = 0; i < options->shape_count; i++) {
        if (strcmp(options->shapes[i].name, name) == 0) {
            return true;
        }
    }
    return false;
}

AK_GRAPH_CHECK(flexible_inputs) {
    for (size_t i = 0; i < graph->body.param_count; i++) {
        const ak_value *input = graph->body.params[i];
        if (!ak_type_is_static(&input->array.type) &&
            !has_given_shape(&check->options, input->name)) {
            ak_check_at_value(check, input);
            ak_report(check, AK_ERROR, "the input has the flexible shape %s",
                      AK_TYPE_TEXT(&input->array.type));
        }
    }
}

AK_GRAPH_CHECK(dequantize_form) {
    (void)graph;
    report_quirks(check, AK_QUIRK_ATTRIBUTE_AS_ARGUMENT, AK_ERROR,
                  "the operands of this constexpr op are in the parentheses");
}
