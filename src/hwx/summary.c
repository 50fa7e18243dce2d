/* What a task does, in a few words. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "hwx/program.h"

static void append(anekit_hwx_summary *summary, const char *format, ...) AK_PRINTF(2);

static void append(anekit_hwx_summary *summary, const char *format, ...) {
    size_t length = strlen(summary->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(summary->text + length, sizeof summary->text - length, format, arguments);
    va_end(arguments);
}

static const char *choice(const ak_hwx_task *task, ak_hwx_field_id id) {
    const char *name = ak_hwx_choice_name(id, ak_hwx_get(task, id));
    return name == NULL ? "unknown" : name;
}

static void append_real(anekit_hwx_summary *summary, const ak_hwx_task *task, ak_hwx_field_id id,
                        const char *verb, double neutral) {
    double value = ak_hwx_get_real(task, id);
    if (value != neutral) {
        append(summary, ", %s %g", verb, value);
    }
}

static void append_choice(anekit_hwx_summary *summary, const ak_hwx_task *task,
                          ak_hwx_field_id id) {
    if (ak_hwx_get(task, id) != 0) {
        append(summary, ", %s", choice(task, id));
    }
}

static void summarize_ne(const ak_hwx_task *task, anekit_hwx_summary *summary) {
    uint64_t mode = ak_hwx_get(task, AK_HWX_NE_MODE);
    if (mode == AK_HWX_MODE_CONVOLVE && !ak_hwx_get(task, AK_HWX_NE_UNITY)) {
        append(summary, "convolve %" PRIu64 "x%" PRIu64 "%s with %s weights",
               ak_hwx_get(task, AK_HWX_KERNEL_HEIGHT), ak_hwx_get(task, AK_HWX_KERNEL_WIDTH),
               ak_hwx_get(task, AK_HWX_UNICAST) ? " depthwise" : "",
               choice(task, AK_HWX_WEIGHT_TYPE));
    } else {
        append(summary, "%s", mode == AK_HWX_MODE_CONVOLVE ? "pass" : choice(task, AK_HWX_NE_MODE));
    }
    append(summary, "%s%s", ak_hwx_get(task, AK_HWX_NE_HAS_SCALES) ? ", scales" : "",
           ak_hwx_get(task, AK_HWX_NE_HAS_BIASES) ? ", biases" : "");
    append_real(summary, task, AK_HWX_NE_BIAS, "plus", 0);
    append_real(summary, task, AK_HWX_NE_SCALE, "times", 1);
    append_choice(summary, task, AK_HWX_NE_ACTIVATION);
}

static void summarize_pe(const ak_hwx_task *task, anekit_hwx_summary *summary) {
    uint64_t type = ak_hwx_get(task, AK_HWX_TASK_TYPE);
    uint64_t second = ak_hwx_get(task, AK_HWX_PE_SECOND);
    append(summary, "%s", choice(task, AK_HWX_TASK_TYPE));
    append_real(summary, task, AK_HWX_PE_PRE_SCALE, "times", 1);
    if (second != AK_HWX_SECOND_NONE && type != AK_HWX_TASK_GAIN_OFFSET) {
        append(summary, ", %s %s", choice(task, AK_HWX_PE_OPERATION),
               choice(task, AK_HWX_PE_SECOND));
    }
    append_real(summary, task, AK_HWX_PE_SCALE, "times", 1);
    append_real(summary, task, AK_HWX_PE_BIAS, "plus", 0);
    append_choice(summary, task, AK_HWX_PE_CONDITION);
    if (type == AK_HWX_TASK_REDUCE) {
        append(summary, ", %s", choice(task, AK_HWX_PE_REDUCTION));
        append_real(summary, task, AK_HWX_PE_FINAL_SCALE, "times", 1);
        append_choice(summary, task, AK_HWX_PE_FINISH);
    }
}

anekit_hwx_summary ak_hwx_summarize(const ak_hwx_task *task) {
    anekit_hwx_summary summary = {""};
    if (task->generation->column < 0) {
        append(&summary, "raw registers");
    } else if (ak_hwx_get(task, AK_HWX_TASK_TYPE) == AK_HWX_TASK_NE) {
        summarize_ne(task, &summary);
    } else {
        summarize_pe(task, &summary);
    }
    return summary;
}
