/* What the readers of MIL text and of its protobuf share: variables and their scopes, and turning
 * one op of the file into a node or a constant. Failures give the cause; the reader adds the place.
 */
#ifndef AK_FORMATS_ASSEMBLER_H
#define AK_FORMATS_ASSEMBLER_H

#include "formats/flexible_shapes.h"
#include "formats/weight_store.h"

/* One function being read. */
typedef struct ak_assembler {
    anekit_model *model;
    ak_weight_store *weights;
    anekit_builder *builder;
    ak_name_map variables;
    struct ak_variable *newest;
    int depth; /* of nested blocks */
    ak_flexible_shapes flexible;
    bool warned_of_buffers;
    ak_arena arena; /* for names and lists, until the function is finished */
} ak_assembler;

/* One op as its file gives it. Start it zeroed. Names must last until the function is finished. */
typedef struct ak_statement {
    const char *op;
    const char *label;
    ak_location location;
    anekit_arg *args;
    size_t arg_count;
    size_t arg_capacity;
    bool has_parenthesised_args; /* as against operands that are attributes */
    const char **result_names;
    anekit_type *result_types;
    size_t result_count;
    size_t name_capacity;
    size_t type_capacity;
    ak_block **blocks;
    size_t block_count;
    size_t block_capacity;
} ak_statement;

/* The assembler must be freed, whatever the result. */
anekit_status ak_assembler_begin(ak_assembler *assembler, ak_weight_store *weights,
                                 const char *function_name, const char *opset_name);

/* Adds the function to the model. */
anekit_status ak_assembler_finish(ak_assembler *assembler);
void ak_assembler_free(ak_assembler *assembler);

/* An input of the function, or a parameter of the open block. */
anekit_status ak_assembler_input(ak_assembler *assembler, const char *name,
                                 const anekit_type *type);
anekit_status ak_assembler_output(ak_assembler *assembler, const char *name);
anekit_status ak_assembler_lookup(const ak_assembler *assembler, const char *name,
                                  ak_value **out_value);

/* A zeroed constant for a literal of `type`. The file has room for `most_elements` at most, which
 * stops a few bytes from claiming a great deal of memory. A list of scalars becomes a vector. */
anekit_status ak_assembler_literal(ak_assembler *assembler, const anekit_type *type,
                                   size_t most_elements, ak_value **out_constant);

anekit_status ak_assembler_open_block(ak_assembler *assembler);
anekit_status ak_assembler_close_block(ak_assembler *assembler, ak_value *const *outputs,
                                       size_t count, ak_statement *owner);

/* Fails by name for an op that cannot be added. */
anekit_status ak_assembler_check_op(const ak_assembler *assembler, const char *op);

/* Whether an attribute of that name is one of the op's operands. */
bool ak_assembler_is_operand(const ak_assembler *assembler, const char *op, const char *attribute);

anekit_status ak_assembler_add(ak_assembler *assembler, const ak_statement *statement);

/* A file does not say how many entries a dict has. */
anekit_type ak_declared_dict(anekit_dtype key_dtype, anekit_dtype dtype);

anekit_status ak_statement_add_arg(ak_statement *statement, const char *name, ak_value *value);
anekit_status ak_statement_add_result(ak_statement *statement, const char *name,
                                      const anekit_type *type);
void ak_statement_free(ak_statement *statement);

/* Copies an entry of buildInfo into the model. `capacity` starts at 0. */
anekit_status ak_add_build_entry(anekit_model *model, size_t *capacity, const char *key,
                                 const char *value);

#endif
