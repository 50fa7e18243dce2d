/* What the builder's own source files share. */
#ifndef AK_IR_BUILDER_STATE_H
#define AK_IR_BUILDER_STATE_H

#include "base/name_map.h"
#include "ir/builder.h"

struct anekit_builder {
    ak_graph *graph; /* null once it is handed over */
    ak_block *block; /* where ops go */
    int depth;
    size_t param_capacity[AK_MAX_NESTING + 1]; /* of the open block at each depth */
    size_t output_capacity;
    size_t value_capacity;
    size_t flexible_capacity;
    ak_name_map names; /* the inputs and outputs, whose names are exact */
    ak_location location;
    anekit_status status;
    char message[AK_MESSAGE_SIZE];
};

/* False for a null, failed or spent builder. */
bool ak_builder_is_usable(anekit_builder *builder);

/* Memory in the graph's arena. Null when it fails, and the failure sticks. */
void *ak_builder_alloc(anekit_builder *builder, size_t count, size_t size);
const char *ak_builder_copy_string(anekit_builder *builder, const char *text);

/* A value of the open block, with no producer, data or name yet. */
ak_value *ak_builder_new_value(anekit_builder *builder, const anekit_type *type);

/* Fails unless `value` belongs to this builder and is visible from the open block. */
anekit_status ak_builder_check_scope(const anekit_builder *builder, const ak_value *value);

#endif
