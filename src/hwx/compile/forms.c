/* A task's form is what it does and where its operands live. Sizes are no part of it, but whatever
 * about them changes the task's structure is: a window, a stride, channels that do not divide
 * evenly among the cores. */
#include <stdio.h>
#include <string.h>

#include "hwx/compile/passes.h"

static const char *const apples_forms[] = {
#define FORM(text) text,
#include "hwx/compile/forms.def"
#undef FORM
};

static void add(ak_job_form *form, bool applies, const char *words) {
    size_t used = strlen(form->text);
    if (applies) {
        snprintf(form->text + used, sizeof form->text - used, "%s", words);
    }
}

static void describe_planar(ak_job_form *form, const ak_job *job) {
    static const char *const operations[] = {"add", "multiply", "maximum", "minimum"};
    add(form, job->type == AK_HWX_TASK_UNARY, "convert");
    add(form, job->type == AK_HWX_TASK_BINARY,
        job->negates_second ? "subtract" : operations[job->operation]);
    add(form, job->type == AK_HWX_TASK_GAIN_OFFSET, "gain-offset");
    add(form, job->type == AK_HWX_TASK_REDUCE,
        job->reduction == AK_HWX_REDUCE_MAX ? "reduce-max" : "reduce-sum");
    add(form, job->type == AK_HWX_TASK_REDUCE && job->in[AK_ROW] > 1, " of-planes");
    add(form, job->steering.folded_width > 0, " folded");
    add(form, job->condition != AK_HWX_CONDITION_NONE, " absolute");
    add(form, job->finish != AK_HWX_FINISH_NONE, " reciprocal");
    add(form, job->final_scale != 1, " averaged");
    add(form, job->zero_point != 0, " zero-point");
}

static void describe_window(ak_job_form *form, const ak_job *job) {
    bool is_centred = job->taps[0] == job->taps[1];
    for (int side = 0; side < 2; side++) {
        is_centred = is_centred && 2 * job->pads[side] + 1 == job->taps[side] &&
                     job->in[AK_ROW + side] == job->out[AK_ROW + side];
    }
    add(form, is_centred && job->taps[0] > 1, " window");
    add(form, !is_centred, " irregular-window");
    add(form, job->strides[0] * job->strides[1] > 1, " strided");
}

static void describe_conv(ak_job_form *form, const ak_job *job) {
    const ak_kernel *kernel = job->kernel;
    if (ak_job_is_conv(job)) {
        add(form, true, job->unicast > 0 ? "depthwise" : "conv");
        describe_window(form, job);
        add(form, job->out[AK_CHANNEL] % ((int64_t)AK_HWX_CORES * job->lanes) != 0, " uneven");
        add(form, kernel == NULL, " computed-weights");
        add(form, kernel != NULL && kernel->layout.element_size == 1, " int8-weights");
        add(form, kernel != NULL && kernel->layout.has_biases, " channel-biases");
        add(form, kernel != NULL && kernel->layout.has_scales, " channel-scales");
    } else {
        add(form, job->mode == AK_HWX_MODE_MAX, "channel-max");
        add(form, job->mode != AK_HWX_MODE_MAX, job->is_unity ? "unity" : "copy");
        add(form, job->out[AK_CHANNEL] == 1, " one-channel");
        add(form, job->out[AK_CHANNEL] > 1 && job->out[AK_CHANNEL] % AK_HWX_CORES != 0, " uneven");
    }
    add(form, job->scale_shift != 0, " shifted");
    add(form, job->activation == AK_HWX_ACTIVATION_RELU, " relu");
    add(form, job->activation == AK_HWX_ACTIVATION_TABLE, " table");
}

static void describe_operand(ak_job_form *form, const ak_job *job, int operand) {
    const ak_view *view = &job->views[operand];
    ak_extents extents = ak_job_extents(job, operand);
    add(form, true, ak_view_is_on_chip(view) ? "chip" : "memory");
    add(form, view->store->dtype == ANEKIT_INT8, "/int8");
    add(form, view->store->dtype == ANEKIT_UINT8, "/uint8");
    add(form, view->interleave > 1, "/interleaved");
    add(form, view->first_column > 0, "/mid-row");
    add(form, (view->broadcast & AK_HWX_ALONG_CHANNELS) != 0, "/broadcast-c");
    add(form, (view->broadcast & AK_HWX_ALONG_HEIGHT) != 0, "/broadcast-h");
    add(form, (view->broadcast & AK_HWX_ALONG_WIDTH) != 0, "/broadcast-w");
    bool repeats = false;
    for (int axis = 0; axis < AK_COLUMN; axis++) {
        repeats = repeats || (extents.of[axis] > 1 && view->steps[axis] == 0);
    }
    add(form, repeats, "/repeated");
}

ak_job_form ak_job_form_of(const ak_job *job) {
    ak_job_form form = {0};
    if (job->type == AK_HWX_TASK_NE) {
        describe_conv(&form, job);
    } else {
        describe_planar(&form, job);
    }
    /* An int8 layer always has a scale; that it may come to 1 is chance. */
    bool has_int8_weights = job->kernel != NULL && job->kernel->layout.element_size == 1;
    add(&form, job->scale != 1 && !has_int8_weights, " scaled");
    add(&form, job->bias != 0, " biased");
    add(&form, job->in[AK_GROUP] > 1, " grouped");
    add(&form, job->transposes, " transposed");
    add(&form, job->is_strip, " strip");
    for (int operand = 0; operand < AK_HWX_OPERANDS; operand++) {
        static const char *const separators[] = {": ", ", ", " -> "};
        if (job->views[operand].store != NULL) {
            add(&form, true, separators[operand]);
            describe_operand(&form, job, operand);
        }
    }
    for (size_t index = 0; index < AK_COUNT_OF(apples_forms); index++) {
        form.is_apples = form.is_apples || strcmp(form.text, apples_forms[index]) == 0;
    }
    return form;
}
