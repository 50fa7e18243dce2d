#include "json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

json_t *cli_json_text(const char *text) {
    if (text == NULL) {
        return json_null();
    }
    char *copy = cli_format("%s", text);
    cli_mend_text(copy, false);
    json_t *string = json_string(copy);
    free(copy);
    return string;
}

json_t *cli_json_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *cli_json_shape(const anekit_type *type) {
    json_t *shape = json_array();
    for (int axis = 0; axis < type->rank; axis++) {
        int64_t size = type->dims[axis];
        json_array_append_new(shape, size == ANEKIT_UNKNOWN_DIM ? json_null() : json_integer(size));
    }
    return shape;
}

json_t *cli_json_port(const anekit_port *port) {
    static const char *const kinds[] = {
        [ANEKIT_TENSOR] = "tensor",
        [ANEKIT_STATE] = "state",
        [ANEKIT_LIST] = "list",
        [ANEKIT_DICT] = "dict",
    };
    json_t *object = json_object();
    json_object_set_new(object, "name", cli_json_text(port->name));
    json_object_set_new(object, "type", json_string(anekit_type_format(&port->type).text));
    json_object_set_new(object, "kind", json_string(kinds[port->type.kind]));
    json_object_set_new(object, "dtype", json_string(anekit_dtype_name(port->type.dtype)));
    json_object_set_new(object, "shape", cli_json_shape(&port->type));
    return object;
}

json_t *cli_json_difference(const char *name, const anekit_difference *difference) {
    return json_pack("{so so so so sI sI sI}", "name", cli_json_text(name), "relative_error",
                     cli_json_number(difference->relative_error), "max_abs_error",
                     cli_json_number(difference->max_abs_error), "max_abs_reference",
                     cli_json_number(difference->max_abs_reference), "overflows",
                     (json_int_t)difference->overflows, "unmeasured",
                     (json_int_t)difference->unmeasured, "unmatched",
                     (json_int_t)difference->unmatched);
}

void cli_json_set_count(json_t *object, const char *key, int64_t count) {
    json_object_set_new(object, key, json_integer(count));
}

void cli_json_set_number(json_t *object, const char *key, double value) {
    json_object_set_new(object, key, cli_json_number(value));
}

void cli_json_set_flag(json_t *object, const char *key, bool value) {
    json_object_set_new(object, key, json_boolean(value));
}

void cli_json_set_text(json_t *object, const char *key, const char *text) {
    json_object_set_new(object, key, cli_json_text(text));
}

cli_exit cli_print_json(json_t *document) {
    /* Escaping all but ASCII keeps controls in a name from reaching a terminal. */
    char *text = json_dumps(document, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    json_decref(document);
    if (text == NULL) {
        return cli_failed("out of memory");
    }
    puts(text);
    free(text);
    return CLI_DONE;
}
