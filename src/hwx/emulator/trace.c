#include "hwx/emulator/step.h"

void ak_hwx_trace_step(const ak_hwx_step *step, size_t number, const ak_hwx_bench *bench,
                       const anekit_emulator_options *options) {
    ak_hwx_label labels[AK_HWX_OPERANDS];
    for (int id = 0; id < AK_HWX_OPERANDS; id++) {
        labels[id] = ak_hwx_view_label(&step->operands[id].view);
    }
    anekit_hwx_summary summary = ak_hwx_summarize(step->task);
    bool has_second = ak_hwx_is_used(&step->operands[AK_HWX_SRC2].view);
    anekit_task_trace trace = {
        .task = number,
        .operation = summary.text,
        .sources = {labels[AK_HWX_SRC1].text, has_second ? labels[AK_HWX_SRC2].text : NULL},
        .result = labels[AK_HWX_DST].text,
        .least = NAN,
        .greatest = NAN,
    };
    const ak_hwx_view *result = &step->operands[AK_HWX_DST].view;
    for (int64_t index = 0; index < ak_hwx_view_count(result); index++) {
        uint16_t element = bench->dense[AK_HWX_DST][index];
        if (ak_ane_is_overflow(element)) {
            trace.overflows++;
            continue;
        }
        double value = ak_hwx_value_of(result->dtype, 0, element);
        trace.least = fmin(trace.least, value);
        trace.greatest = fmax(trace.greatest, value);
    }
    options->trace(options->user, &trace);
}
