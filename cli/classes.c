#include "classes.h"

#include <stdlib.h>

#define CLASSES_SHOWN 5

static json_t *class_array(const anekit_array *classes) {
    json_t *array = json_array();
    for (int64_t i = 0; i < anekit_type_count(&classes->type); i++) {
        json_array_append_new(array, classes->type.dtype == ANEKIT_STRING
                                         ? cli_json_text(((const char *const *)classes->data)[i])
                                         : json_integer((json_int_t)anekit_array_get(classes, i)));
    }
    return array;
}

json_t *cli_json_classes(const cli_model *model) {
    json_t *by_output = json_object();
    for (size_t i = 0; i < anekit_function_output_count(model->function); i++) {
        anekit_port port = anekit_function_output(model->function, i);
        anekit_array classes =
            anekit_model_feature(model->model, model->function, port.name).classes;
        if (port.type.kind == ANEKIT_DICT && classes.data != NULL) {
            json_object_set_new_nocheck(by_output, port.name, class_array(&classes));
        }
    }
    return by_output;
}

void cli_json_add_dictionary(json_t *output, json_t *classes, const anekit_array *values) {
    json_t *numbers = json_array();
    for (int64_t i = 0; i < anekit_type_count(&values->type); i++) {
        json_array_append_new(numbers, cli_json_number(anekit_array_get(values, i)));
    }
    json_object_set(output, "classes", classes);
    json_object_set_new(output, "values", numbers);
}

/* The first of the greatest values that are not yet shown. */
static int64_t next_likeliest(const anekit_array *values, const bool *is_shown) {
    int64_t best = -1;
    for (int64_t i = 0; i < anekit_type_count(&values->type); i++) {
        if (!is_shown[i] &&
            (best < 0 || anekit_array_get(values, i) > anekit_array_get(values, best))) {
            best = i;
        }
    }
    return best;
}

void cli_print_dictionary(const anekit_port *port, const json_t *classes,
                          const anekit_array *values) {
    int64_t count = anekit_type_count(&values->type);
    bool *is_shown = cli_alloc((size_t)count, sizeof(bool));
    cli_print("%s: %s =", port->name, anekit_type_format(&port->type).text);
    for (int64_t place = 0; place < count && place < CLASSES_SHOWN; place++) {
        int64_t index = next_likeliest(values, is_shown);
        const json_t *name = json_array_get(classes, (size_t)index);
        const char *separator = place == 0 ? "" : ",";
        if (json_is_string(name)) {
            cli_print("%s \"%s\"", separator, json_string_value(name));
        } else {
            cli_print("%s %" JSON_INTEGER_FORMAT, separator, json_integer_value(name));
        }
        cli_print(": %.5g", anekit_array_get(values, index));
        is_shown[index] = true;
    }
    cli_print("%s\n", count > CLASSES_SHOWN ? ", ..." : "");
    free(is_shown);
}
