/* The table that leads from an op to its kernel. */
#include "kernels/reference/reference.h"

#include "base/memory.h"
#include "kernels/reference/kernel.h"

typedef struct kernel_entry {
    ak_kernel *run;
    ak_scratch_rule *scratch;
    bool reads_sizes; /* the shape of its one result may hang on the data of an operand */
} kernel_entry;

/* An op that is not named below takes the kernel of its category. */
static const kernel_entry category_kernels[AK_CATEGORY_COUNT] = {
    [AK_CATEGORY_UNARY] = {ak_run_unary},
    [AK_CATEGORY_BINARY] = {ak_run_binary},
    [AK_CATEGORY_ACTIVATION] = {ak_run_unary},
    [AK_CATEGORY_CONVOLUTION] = {ak_run_conv, ak_conv_scratch},
    [AK_CATEGORY_POOLING] = {ak_run_pool},
    [AK_CATEGORY_REDUCTION] = {ak_run_reduce},
    [AK_CATEGORY_RECURRENT] = {ak_run_recurrent, ak_recurrent_scratch},
};

static const kernel_entry op_kernels[AK_OP_COUNT] = {
    [AK_OP_cast] = {ak_run_cast},
    [AK_OP_prelu] = {ak_run_channel_activation},
    [AK_OP_softplus_parametric] = {ak_run_channel_activation},
    [AK_OP_select] = {ak_run_select},
    [AK_OP_cumsum] = {ak_run_cumsum},

    [AK_OP_softmax] = {ak_run_softmax},
    [AK_OP_batch_norm] = {ak_run_standardize},
    [AK_OP_instance_norm] = {ak_run_standardize},
    [AK_OP_layer_norm] = {ak_run_standardize},
    [AK_OP_l2_norm] = {ak_run_l2_norm},
    [AK_OP_local_response_norm] = {ak_run_local_response_norm},

    [AK_OP_einsum] = {ak_run_einsum, ak_matmul_scratch},
    [AK_OP_linear] = {ak_run_linear, ak_matmul_scratch},
    [AK_OP_matmul] = {ak_run_matmul, ak_matmul_scratch},
    [AK_OP_scaled_dot_product_attention] = {ak_run_attention, ak_attention_scratch},

    [AK_OP_affine] = {ak_run_affine},
    [AK_OP_crop_resize] = {ak_run_crop_resize},
    [AK_OP_resample] = {ak_run_resample},
    [AK_OP_resize] = {ak_run_resize, ak_resize_scratch, .reads_sizes = true},
    [AK_OP_resize_bilinear] = {ak_run_resize, ak_resize_scratch},
    [AK_OP_resize_nearest_neighbor] = {ak_run_resize, ak_resize_scratch},
    [AK_OP_upsample_bilinear] = {ak_run_resize, ak_resize_scratch},
    [AK_OP_upsample_nearest_neighbor] = {ak_run_resize, ak_resize_scratch},

    [AK_OP_expand_dims] = {ak_run_copy},
    [AK_OP_flatten2d] = {ak_run_copy},
    [AK_OP_identity] = {ak_run_copy},
    [AK_OP_reshape] = {ak_run_copy, .reads_sizes = true},
    [AK_OP_reshape_like] = {ak_run_copy},
    [AK_OP_squeeze] = {ak_run_copy},
    [AK_OP_batch_to_space] = {ak_run_batch_blocks},
    [AK_OP_space_to_batch] = {ak_run_batch_blocks},
    [AK_OP_depth_to_space] = {ak_run_depth_blocks},
    [AK_OP_space_to_depth] = {ak_run_depth_blocks},
    [AK_OP_pixel_shuffle] = {ak_run_depth_blocks},
    [AK_OP_pixel_unshuffle] = {ak_run_depth_blocks},
    [AK_OP_reverse] = {ak_run_reverse},
    [AK_OP_reverse_sequence] = {ak_run_reverse_sequence},
    [AK_OP_sliding_windows] = {ak_run_sliding_windows},
    [AK_OP_tile] = {ak_run_tile, .reads_sizes = true},
    [AK_OP_transpose] = {ak_run_transpose},

    [AK_OP_concat] = {ak_run_concat},
    [AK_OP_stack] = {ak_run_concat},
    [AK_OP_split] = {ak_run_split},
    [AK_OP_crop] = {ak_run_crop},
    [AK_OP_pad] = {ak_run_pad, .reads_sizes = true},
    [AK_OP_slice_by_index] = {ak_run_slice, .reads_sizes = true},
    [AK_OP_slice_by_size] = {ak_run_slice, .reads_sizes = true},
    [AK_OP_slice_update] = {ak_run_slice_update, .reads_sizes = true},

    [AK_OP_gather] = {ak_run_index_slices},
    [AK_OP_scatter] = {ak_run_index_slices},
    [AK_OP_gather_nd] = {ak_run_index_tuples},
    [AK_OP_scatter_nd] = {ak_run_index_tuples},
    [AK_OP_gather_along_axis] = {ak_run_index_elements},
    [AK_OP_scatter_along_axis] = {ak_run_index_elements},

    [AK_OP_argsort] = {ak_run_sort, ak_sort_scratch},
    [AK_OP_topk] = {ak_run_sort, ak_sort_scratch},
    [AK_OP_classify] = {ak_run_classify},

    [AK_OP_band_part] = {ak_run_band_part},
    [AK_OP_fill] = {ak_run_fill, .reads_sizes = true},
    [AK_OP_fill_like] = {ak_run_fill},
    [AK_OP_non_zero] = {ak_run_non_zero, .reads_sizes = true},
    [AK_OP_one_hot] = {ak_run_one_hot, .reads_sizes = true},
    [AK_OP_range_1d] = {ak_run_range, .reads_sizes = true},
    [AK_OP_shape] = {ak_run_shape},

    [AK_OP_quantize] = {ak_run_quantize},
    [AK_OP_dequantize] = {ak_run_dequantize},
    [AK_OP_constexpr_affine_dequantize] = {ak_run_dequantize},
    [AK_OP_constexpr_blockwise_shift_scale] = {ak_run_blockwise},
    [AK_OP_constexpr_sparse_blockwise_shift_scale] = {ak_run_sparse_blockwise},
    [AK_OP_constexpr_cast] = {ak_run_cast},
    [AK_OP_constexpr_lut_to_dense] = {ak_run_lut_to_dense, ak_palette_scratch},
    [AK_OP_constexpr_lut_to_sparse] = {ak_run_lut_to_sparse, ak_palette_scratch},
    [AK_OP_constexpr_sparse_to_dense] = {ak_run_sparse_to_dense},
};

static const kernel_entry *find_kernel(ak_op_id op) {
    return op_kernels[op].run != NULL ? &op_kernels[op]
                                      : &category_kernels[ak_op_get(op)->category];
}

bool ak_reference_exists(ak_op_id op) {
    return find_kernel(op)->run != NULL;
}

static bool has_work(const ak_job *job) {
    for (size_t i = 0; i < job->call->node->result_count; i++) {
        if (ak_count(&job->results[i]) > 0) {
            return true;
        }
    }
    return false;
}

size_t ak_reference_scratch(const ak_call *call, const anekit_array *results) {
    ak_job job = {call, call->node->op->id, results};
    const kernel_entry *kernel = find_kernel(job.op);
    if (kernel->scratch == NULL || !has_work(&job)) {
        return 0;
    }
    return (size_t)kernel->scratch(&job) * sizeof(double);
}

anekit_status ak_check_result(const anekit_type *actual, const anekit_type *declared) {
    if (declared->kind != ANEKIT_TENSOR ||
        (actual->kind == ANEKIT_TENSOR && ak_same_shape(actual, declared))) {
        return ANEKIT_OK;
    }
    anekit_type type = *actual;
    type.dtype = declared->dtype;
    if (!ak_type_refine(&type, declared)) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "with these operands the result is %s, but it is declared %s",
                       AK_TYPE_TEXT(&type), AK_TYPE_TEXT(declared));
    }
    return ANEKIT_OK;
}

anekit_status ak_reference_run(const ak_call *call, const anekit_array *results, void *scratch) {
    ak_job job = {call, call->node->op->id, results, scratch};
    const kernel_entry *kernel = find_kernel(job.op);
    if (kernel->run == NULL) {
        return ak_fail(ANEKIT_UNSUPPORTED, "%s needs an interpreter", call->node->op->name);
    }
    /* A program may declare a static shape for what a run-time operand decides. The kernels trust
     * the shapes that they are given, so this is where the two are held together. */
    if (kernel->reads_sizes) {
        anekit_type type;
        AK_TRY(ak_infer_types(call, &type));
        AK_TRY(ak_check_result(&type, &results->type));
    }
    return has_work(&job) ? kernel->run(&job) : ANEKIT_OK;
}

anekit_status ak_reference_evaluate(const ak_call *call, const anekit_array *results) {
    void *scratch = ak_alloc_aligned(ak_reference_scratch(call, results));
    if (scratch == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status = ak_reference_run(call, results, scratch);
    ak_free(scratch);
    return status;
}
