/* Included once by each kernels_*.c, after its vector vocabulary and tile shape. */
#include "kernels/fp32/int8_body.h"
#include "kernels/fp32/map_body.h"
#include "kernels/fp32/move_body.h"
#include "kernels/fp32/product_body.h"
#include "kernels/fp32/quantize_body.h"
#include "kernels/fp32/rows_body.h"
#include "kernels/fp32/taps_body.h"
#include "kernels/fp32/training_body.h"
#include "kernels/fp32/vector_body.h"
#include "kernels/fp32/winograd_body.h"

const ak_kernels KERNEL_TABLE = {
    .lanes = LANES,
    .tile_rows = TILE_ROWS,
    .code_tile_rows = CODE_TILE_ROWS,
    .panel_width = PANEL_WIDTH,
    .panel_depth = PANEL_DEPTH,
    .copy_rows = copy_rows,
    .transpose = transpose,
    .panel_product = panel_product,
#ifndef NO_QUAD_DOT
    .code_product = code_product,
#endif
    .quantize = quantize,
    .dequantize = dequantize,
    .dot_rows = dot_rows,
    .weigh_rows = weigh_rows,
    .map = map_block,
    .rows = run_rows,
    .softmax_block = softmax_block,
    .taps = run_taps,
    .winograd_weights = winograd_weights,
    .winograd_input = winograd_input,
    .winograd_output = winograd_output,
    .add_gradients = add_gradients,
    .adamw = adamw,
    .fold_logits = fold_logits,
    .logit_gradients = logit_gradients,
};
