#include "kernels/ane/methods.h"

ak_ane_conv ak_ane_conv_unit(void) {
    ak_ane_conv conv = {.groups.count = 1, .filters.count = 1, .channels.count = 1};
    for (int axis = 0; axis < AK_ANE_AXES; axis++) {
        conv.axes[axis] = (ak_ane_axis){
            .inputs = 1, .outputs = 1, .taps = 1, .stride = 1, .dilation = 1, .spread = 1};
    }
    return conv;
}

void ak_ane_conv_advance(ak_ane_conv *conv, const ak_ane_steps *steps, int64_t count) {
    conv->input += count * steps->input;
    conv->weights += count * steps->weight;
    if (conv->output != NULL) {
        conv->output += count * steps->output;
    } else {
        conv->exact_output += count * steps->output;
    }
}

ak_ane_conv ak_ane_conv_of_group(const ak_ane_conv *conv, int64_t group) {
    ak_ane_conv part = *conv;
    if (part.biases != NULL) {
        part.biases += group * conv->filters.count;
    }
    if (part.scales != NULL) {
        part.scales += group * conv->filters.count;
    }
    ak_ane_conv_advance(&part, &conv->groups.steps, group);
    part.groups.count = 1;
    return part;
}

size_t ak_ane_conv_scratch(const ak_ane_conv *conv, int threads) {
    return ak_ane_winograd_applies(conv) ? ak_ane_winograd_scratch(conv, threads)
                                         : ak_ane_direct_scratch(threads);
}

void ak_ane_conv_run(const ak_ane_conv *conv, const ak_ane_workshop *workshop) {
    if (ak_ane_winograd_applies(conv)) {
        ak_ane_winograd_run(conv, workshop);
    } else {
        ak_ane_direct_run(conv, workshop);
    }
}
