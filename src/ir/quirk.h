/* What a reader accepted but Apple's compiler may not. The graph does not show these. */
#ifndef AK_IR_QUIRK_H
#define AK_IR_QUIRK_H

#include "ir/graph.h"

typedef enum ak_quirk_kind {
    AK_QUIRK_OTHER_DIALECT, /* a scalar type spelled as the other version does; the first only */
    AK_QUIRK_NO_BUILD_INFO, /* located at the word `program` */
    AK_QUIRK_SPLIT_BUILD_INFO,
    AK_QUIRK_NO_DATA_OFFSET,        /* a weight record whose data offset is 0 */
    AK_QUIRK_ATTRIBUTE_AS_ARGUMENT, /* an AK_ATTRIBUTE parameter in the parentheses; one an op */
} ak_quirk_kind;

typedef struct ak_quirk {
    ak_quirk_kind kind;
    ak_location location;
    struct ak_quirk *next;
} ak_quirk;

anekit_status ak_model_add_quirk(anekit_model *model, ak_quirk_kind kind, ak_location location);

#endif
