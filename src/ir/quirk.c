#include "ir/quirk.h"

#include "ir/model.h"

anekit_status ak_model_add_quirk(anekit_model *model, ak_quirk_kind kind, ak_location location) {
    ak_quirk *quirk = ak_arena_alloc(&model->arena, 1, sizeof *quirk);
    if (quirk == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    *quirk = (ak_quirk){kind, location, model->quirks};
    model->quirks = quirk;
    return ANEKIT_OK;
}
