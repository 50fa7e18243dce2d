/* The weight files of a model being loaded, from a folder or from memory. Each is mapped once. */
#ifndef AK_FORMATS_WEIGHT_STORE_H
#define AK_FORMATS_WEIGHT_STORE_H

#include "base/name_map.h"
#include "ir/builder.h"
#include "ir/model.h"

typedef struct ak_weight_store {
    anekit_model *model; /* takes the warnings */
    bool may_be_absent;
    const char *folder; /* what "@model_path" means; null to touch no file */
    int levels_up;      /* how far above `folder` the bundle reaches */

    /* These start zeroed. */
    ak_name_map given;
    ak_name_map by_path;
    struct ak_stored_file *files;
    ak_arena arena;
} ak_weight_store;

/* Supplies the files of a store that has no folder. They are borrowed. */
anekit_status ak_weight_store_give(ak_weight_store *store, const anekit_weight_file *files,
                                   size_t count);

/* Adds the constant that is stored at `where`. If its file is absent, and may be, it has no data.
 */
anekit_status ak_weight_store_constant(ak_weight_store *store, anekit_builder *builder,
                                       const anekit_type *type, ak_blob_ref where,
                                       ak_value **out_constant);

/* Constants keep their files mapped. */
void ak_weight_store_free(ak_weight_store *store);

#endif
