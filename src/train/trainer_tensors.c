/* A trainer's parameters and gradients, by name. */
#include <string.h>

#include "base/arguments.h"
#include "train/trainer.h"

anekit_parameter anekit_trainer_parameter(const anekit_trainer *trainer, size_t index) {
    if (trainer == NULL || index >= trainer->parameters.count) {
        return (anekit_parameter){0};
    }
    const ak_parameter *item = &trainer->parameters.items[index];
    return (anekit_parameter){item->name, item->type, item->values != NULL};
}

static anekit_status find(anekit_trainer *trainer, const char *name, bool must_be_trained,
                          const ak_parameter **out_item) {
    if (trainer == NULL || name == NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the trainer or the parameter's name is null");
    }
    for (size_t i = 0; i < trainer->parameters.count; i++) {
        *out_item = &trainer->parameters.items[i];
        if (strcmp((*out_item)->name, name) != 0) {
            continue;
        }
        if (must_be_trained && (*out_item)->values == NULL) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT, "the parameter '%s' is frozen", name);
        }
        return ak_trainer_settle(trainer);
    }
    return ak_fail(ANEKIT_INVALID_ARGUMENT, "there is no parameter '%s'", name);
}

anekit_status anekit_trainer_read(anekit_trainer *trainer, const char *name,
                                  anekit_array *out_values) {
    AK_REQUIRE(out_values);
    *out_values = (anekit_array){0};
    const ak_parameter *item = NULL;
    AK_TRY(find(trainer, name, false, &item));
    AK_TRY(anekit_array_create(&item->type, out_values));
    anekit_status status =
        ak_parameter_read_rows(&trainer->parameters, item, 0, item->type.dims[0], out_values->data);
    if (status != ANEKIT_OK) {
        anekit_array_free(out_values);
    }
    return status;
}

anekit_status anekit_trainer_gradient(anekit_trainer *trainer, const char *name,
                                      anekit_array *out_gradient) {
    AK_REQUIRE(out_gradient);
    *out_gradient = (anekit_array){0};
    const ak_parameter *item = NULL;
    AK_TRY(find(trainer, name, true, &item));
    AK_TRY(anekit_array_create(&item->type, out_gradient));
    double factor = trainer->step != NULL ? ak_step_gradient_factor(trainer->step) : 0;
    float *gradient = out_gradient->data;
    for (int64_t i = 0; i < item->count; i++) {
        gradient[i] = (float)(factor * item->gradient[i]);
    }
    return ANEKIT_OK;
}

anekit_status anekit_trainer_write(anekit_trainer *trainer, const char *name,
                                   const anekit_array *values) {
    AK_REQUIRE(values);
    const ak_parameter *item = NULL;
    AK_TRY(find(trainer, name, true, &item));
    if (trainer->step != NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "parameters are written before the first step");
    }
    AK_TRY(ak_type_validate(&values->type));
    if (values->data == NULL || !ak_dtype_is_float(values->type.dtype) ||
        !ak_same_shape(&values->type, &item->type)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the parameter '%s' is %s, not %s", name,
                       AK_TYPE_TEXT(&item->type), AK_TYPE_TEXT(&values->type));
    }
    for (int64_t i = 0; i < item->count; i++) {
        item->values[i] = (float)anekit_array_get(values, i);
    }
    return ANEKIT_OK;
}
