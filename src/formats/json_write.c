#include "formats/json_write.h"

#include <math.h>
#include <stdbool.h>

static void drop_unless(bool is_whole, json_t **container) {
    if (!is_whole) {
        json_decref(*container);
        *container = NULL;
    }
}

void ak_json_set(json_t **object, const char *key, json_t *value) {
    drop_unless(json_object_set_new(*object, key, value) == 0, object);
}

void ak_json_push(json_t **array, json_t *value) {
    drop_unless(json_array_append_new(*array, value) == 0, array);
}

json_t *ak_json_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

double ak_json_number_or_nan(const json_t *value) {
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static int append_piece(const char *piece, size_t size, void *context) {
    ak_text *text = context;
    ak_text_append(text, piece, size);
    return text->status == ANEKIT_OK ? 0 : -1;
}

anekit_status ak_json_append_line(ak_text *text, const json_t *value, size_t flags) {
    if (value == NULL || json_dump_callback(value, append_piece, text, flags) != 0) {
        return ak_out_of_memory();
    }
    ak_text_append(text, "\n", 1);
    return text->status;
}
