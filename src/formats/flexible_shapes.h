/* Collects the shapes that a function's inputs may take, as a file lists them. */
#ifndef AK_FORMATS_FLEXIBLE_SHAPES_H
#define AK_FORMATS_FLEXIBLE_SHAPES_H

#include "base/name_map.h"
#include "ir/builder.h"

/* Zeroed, it is empty. */
typedef struct ak_flexible_shapes {
    ak_name_map inputs;
    struct ak_input_shapes *first;
    struct ak_input_shapes *last;
    ak_arena arena;
} ak_flexible_shapes;

typedef struct ak_shape {
    int rank;
    int64_t dims[ANEKIT_MAX_RANK];
} ak_shape;

/* Refuses more than ANEKIT_MAX_RANK axes. */
anekit_status ak_shape_append(ak_shape *shape, int64_t dim);

/* Makes an input known. The name is borrowed. */
anekit_status ak_flexible_declare(ak_flexible_shapes *shapes, const char *input,
                                  const anekit_type *type);

/* Each shape is checked against the input's type. A negative `high` means no bound. */
anekit_status ak_flexible_set_default(ak_flexible_shapes *shapes, const char *input,
                                      const ak_shape *shape);
anekit_status ak_flexible_enumerate(ak_flexible_shapes *shapes, const char *input,
                                    const ak_shape *shape);
anekit_status ak_flexible_set_range(ak_flexible_shapes *shapes, const char *input,
                                    const ak_shape *low, const ak_shape *high);

/* Describes each flexible input to the builder, in the order of the inputs. */
void ak_flexible_apply(const ak_flexible_shapes *shapes, anekit_builder *builder);

void ak_flexible_free(ak_flexible_shapes *shapes);

#endif
