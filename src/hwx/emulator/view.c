#include "hwx/emulator/view.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/checked.h"
#include "base/fp16.h"
#include "kernels/ane/half.h"

static int64_t channel_offset(const ak_hwx_view *view, int64_t channel) {
    return channel / view->interleave * view->strides[AK_HWX_C] +
           channel % view->interleave * ak_hwx_element_size(view);
}

int64_t ak_hwx_view_span(const ak_hwx_view *view) {
    const int64_t *dims = view->dims;
    int64_t last = dims[AK_HWX_C] - 1;
    /* With a small stride, the last full set of channels reaches further than the last channel. */
    int64_t last_of_full_set = ak_max(last - last % view->interleave - 1, 0);
    return (dims[AK_HWX_G] - 1) * view->strides[AK_HWX_G] +
           ak_max(channel_offset(view, last), channel_offset(view, last_of_full_set)) +
           (dims[AK_HWX_H] - 1) * view->strides[AK_HWX_H] +
           ((dims[AK_HWX_W] - 1) * view->interleave + 1) * ak_hwx_element_size(view);
}

ak_hwx_row ak_hwx_view_row(const ak_hwx_view *view, int64_t number) {
    const int64_t *dims = view->dims;
    int64_t y = number % dims[AK_HWX_H];
    int64_t channel = number / dims[AK_HWX_H] % dims[AK_HWX_C];
    int64_t group = number / dims[AK_HWX_H] / dims[AK_HWX_C];
    ak_hwx_row row = {view->base + group * view->strides[AK_HWX_G] + channel_offset(view, channel) +
                          y * view->strides[AK_HWX_H],
                      number * dims[AK_HWX_W]};
    if (view->is_transposed) {
        row.index = (group * dims[AK_HWX_W] * dims[AK_HWX_H] + y) * dims[AK_HWX_C] + channel;
    }
    return row;
}

static int64_t dense_step(const ak_hwx_view *view) {
    return view->is_transposed ? view->dims[AK_HWX_H] * view->dims[AK_HWX_C] : 1;
}

static uint16_t load_element(const uint8_t *bytes, int64_t size) {
    if (size == sizeof(float)) {
        float value;
        memcpy(&value, bytes, sizeof value);
        return ak_ane_round(value);
    }
    return size == 1 ? bytes[0] : bytes[0] | bytes[1] << 8;
}

static void store_element(uint8_t *bytes, int64_t size, uint16_t element) {
    if (size == sizeof(float)) {
        float value = ak_fp16_to_float(element);
        memcpy(bytes, &value, sizeof value);
    } else if (size == 1) {
        bytes[0] = (uint8_t)element;
    } else {
        memcpy(bytes, &element, sizeof element);
    }
}

void ak_hwx_gather(const ak_hwx_view *view, const uint8_t *space, uint16_t *dense) {
    int64_t size = ak_hwx_element_size(view);
    int64_t width = view->dims[AK_HWX_W];
    int64_t step = dense_step(view);
    for (int64_t number = 0; number < ak_hwx_row_count(view); number++) {
        ak_hwx_row row = ak_hwx_view_row(view, number);
        if (size == 2 && step == 1 && view->interleave == 1) {
            memcpy(dense + row.index, space + row.offset, 2 * (size_t)width);
            continue;
        }
        for (int64_t x = 0; x < width; x++) {
            dense[row.index + x * step] =
                load_element(space + row.offset + x * view->interleave * size, size);
        }
    }
}

void ak_hwx_scatter(const ak_hwx_view *view, const uint16_t *dense, uint8_t *space) {
    int64_t size = ak_hwx_element_size(view);
    int64_t width = view->dims[AK_HWX_W];
    int64_t step = dense_step(view);
    for (int64_t number = 0; number < ak_hwx_row_count(view); number++) {
        ak_hwx_row row = ak_hwx_view_row(view, number);
        if (size == 2 && step == 1 && view->interleave == 1) {
            memcpy(space + row.offset, dense + row.index, 2 * (size_t)width);
            continue;
        }
        for (int64_t x = 0; x < width; x++) {
            store_element(space + row.offset + x * view->interleave * size, size,
                          dense[row.index + x * step]);
        }
    }
}

ak_hwx_label ak_hwx_space_label(int space) {
    ak_hwx_label label = {"L2"};
    if (space == AK_HWX_STREAM_SPACE) {
        label = (ak_hwx_label){"the stream"};
    } else if (space != AK_HWX_L2_SPACE) {
        snprintf(label.text, sizeof label.text, "slot %d", space);
    }
    return label;
}

ak_hwx_label ak_hwx_view_label(const ak_hwx_view *view) {
    ak_hwx_label label;
    snprintf(label.text, sizeof label.text, "%s %dx%dx%dx%d in %.16s at 0x%" PRIx64 "%s",
             anekit_dtype_name(view->dtype), (int)view->dims[AK_HWX_G], (int)view->dims[AK_HWX_C],
             (int)view->dims[AK_HWX_H], (int)view->dims[AK_HWX_W],
             ak_hwx_space_label(view->space).text, view->base,
             view->is_transposed ? ", transposed" : "");
    return label;
}
