/* A workload's graph. The one builder serves both to predict and to measure. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "analysis/workloads/weights.h"
#include "base/arguments.h"
#include "base/checked.h"
#include "base/memory.h"
#include "ir/emit.h"

/* Activations of about unit size keep their tails in int8. */
#define ACTIVATION_STEP (1.0 / 32)
#define BIAS 0.015625

typedef struct maker {
    const ak_recipe *recipe;
    anekit_builder *builder;
    ak_random *random; /* null leaves the weights absent */
    int input_count;
    ak_value *weights[AK_MOST_STAGES]; /* the latest of each stage */
    ak_value **operands;               /* the further inputs that binary ops take in turn */
    int64_t operand_turn;
    bool has_product; /* so far in this branch */
} maker;

static ak_value *add_input(maker *self, anekit_type type) {
    char name[32];
    (void)snprintf(name, sizeof name, "x%d", self->input_count++);
    type.dtype = self->recipe->io == AK_IO_FP32 ? ANEKIT_FP32 : ANEKIT_FP16;
    return ak_emit_cast(self->builder, anekit_builder_input(self->builder, name, &type),
                        ANEKIT_FP16);
}

static anekit_type first_input_type(const ak_recipe *recipe) {
    int64_t block = recipe->block;
    switch (recipe->input) {
    case AK_INPUT_IMAGE:
        return ak_tensor_type(ANEKIT_FP16, AK_DIMS(recipe->n, recipe->c / (block * block),
                                                   recipe->h * block, recipe->w * block));
    case AK_INPUT_MATRIX:
        return recipe->batch > 1
                   ? ak_tensor_type(ANEKIT_FP16, AK_DIMS(recipe->batch, recipe->m, recipe->k))
                   : ak_tensor_type(ANEKIT_FP16, AK_DIMS(recipe->m, recipe->k));
    case AK_INPUT_ROWS:
        return ak_tensor_type(ANEKIT_FP16, AK_DIMS(recipe->rows, recipe->cols));
    default:
        return ak_tensor_type(ANEKIT_FP16,
                              AK_DIMS(1, recipe->heads, recipe->seq, recipe->dim / recipe->heads));
    }
}

static ak_value *weights_for(maker *self, size_t stage, anekit_type type) {
    ak_value **latest = &self->weights[stage];
    if (self->recipe->weights != AK_WEIGHTS_SHARED || *latest == NULL ||
        !ak_same_shape(ak_type_of(*latest), &type)) {
        *latest = ak_workload_weights(self->builder, self->recipe, &type, self->random);
    }
    return *latest;
}

static ak_value *filled(maker *self, anekit_type type, double value) {
    ak_value *constant = ak_builder_blank(self->builder, &type);
    for (int64_t i = 0; constant != NULL && i < anekit_type_count(&type); i++) {
        anekit_array_set(&constant->array, i, value);
    }
    return constant;
}

static ak_value *vector_of(maker *self, int64_t size, double value) {
    return filled(self, ak_tensor_type(ANEKIT_FP16, AK_DIMS(size)), value);
}

/* Each edge between two products of a W8A8 chain is int8. */
static ak_value *enter_product(maker *self, ak_value *x) {
    anekit_builder *builder = self->builder;
    bool is_inner = self->has_product;
    self->has_product = true;
    if (!is_inner || self->recipe->prec != AK_PREC_W8A8) {
        return x;
    }
    ak_value *step = anekit_builder_scalar(builder, ANEKIT_FP16, ACTIVATION_STEP);
    x = ak_emit(builder, AK_OP_quantize,
                ANEKIT_ARGS({"input", x}, {"scale", step},
                            {"output_dtype", anekit_builder_string(builder, "int8")}));
    return ak_emit(builder, AK_OP_dequantize, ANEKIT_ARGS({"input", x}, {"scale", step}));
}

static ak_value *add_conv(maker *self, size_t stage, ak_value *x) {
    const ak_recipe *recipe = self->recipe;
    if (recipe->input != AK_INPUT_IMAGE) {
        ak_builder_note(self->builder, ak_fail(ANEKIT_INVALID_DATA, "a conv needs c=, h= and w="));
        return NULL;
    }
    ak_window window = {.rank = 2, .groups = recipe->groups};
    for (int side = 0; side < 2; side++) {
        int64_t padding = ((side == 0 ? recipe->kh : recipe->kw) - 1) * recipe->dilation;
        window.stride[side] = recipe->stride;
        window.dilation[side] = recipe->dilation;
        window.before[side] = padding / 2;
        window.after[side] = padding - padding / 2;
    }
    int64_t channels = ak_max(ak_type_of(x)->dims[1] / recipe->groups, 1);
    anekit_type type =
        ak_tensor_type(ANEKIT_FP16, AK_DIMS(recipe->cout, channels, recipe->kh, recipe->kw));
    x = enter_product(self, x);
    ak_value *weights = weights_for(self, stage, type);
    ak_value *bias = recipe->bias ? vector_of(self, recipe->cout, BIAS) : NULL;
    return ak_emit_conv(self->builder, x, weights, bias, &window);
}

static ak_value *add_matmul(maker *self, size_t stage, ak_value *x) {
    const ak_recipe *recipe = self->recipe;
    anekit_type type = *ak_type_of(x);
    int64_t depth = type.dims[type.rank - 1];
    int64_t columns = recipe->input == AK_INPUT_MATRIX ? recipe->n : depth;
    if (recipe->rhs != AK_RHS_CONST) {
        type.dims[type.rank - 2] = depth;
        type.dims[type.rank - 1] = columns;
        return ak_emit_matmul(self->builder, x, false, add_input(self, type), false);
    }
    ak_args args = {0};
    ak_args_set(&args, "x", enter_product(self, x));
    ak_args_set(&args, "weight",
                weights_for(self, stage, ak_tensor_type(ANEKIT_FP16, AK_DIMS(columns, depth))));
    ak_args_set(&args, "bias", recipe->bias ? vector_of(self, columns, BIAS) : NULL);
    return ak_emit_args(self->builder, AK_OP_linear, &args);
}

static ak_value *add_bias(maker *self, ak_value *x) {
    const anekit_type *type = ak_type_of(x);
    anekit_type shape = self->recipe->input == AK_INPUT_IMAGE
                            ? ak_tensor_type(ANEKIT_FP16, AK_DIMS(type->dims[1], 1, 1))
                            : ak_tensor_type(ANEKIT_FP16, AK_DIMS(type->dims[type->rank - 1]));
    return ak_emit_binary(self->builder, AK_OP_add, x, filled(self, shape, BIAS));
}

static ak_value *add_attention(maker *self, ak_value *query) {
    anekit_builder *builder = self->builder;
    const anekit_type *type = ak_type_of(query);
    ak_value *keys = add_input(self, *type);
    ak_value *values = add_input(self, *type);
    ak_value *scores = ak_emit_matmul(builder, query, false, keys, true);
    scores = ak_emit_with_number(builder, AK_OP_mul, scores,
                                 1 / sqrt((double)type->dims[type->rank - 1]));
    return ak_emit_matmul(builder, ak_emit_softmax(builder, scores, -1), false, values, false);
}

static ak_value *add_rms_norm(anekit_builder *builder, ak_value *x) {
    ak_value *mean =
        ak_emit_reduce(builder, AK_OP_reduce_mean, ak_emit_unary(builder, AK_OP_square, x),
                       1U << (ak_type_of(x)->rank - 1));
    return ak_emit_binary(builder, AK_OP_mul, x, ak_emit_unary(builder, AK_OP_rsqrt, mean));
}

static ak_value *next_operand(maker *self, const ak_value *x) {
    if (self->recipe->inputs < 2) {
        return anekit_builder_scalar(self->builder, ANEKIT_FP16, 0.5);
    }
    ak_value **operand = &self->operands[self->operand_turn++ % (self->recipe->inputs - 1)];
    if (*operand == NULL || !ak_same_shape(ak_type_of(*operand), ak_type_of(x))) {
        *operand = add_input(self, *ak_type_of(x));
    }
    return *operand;
}

/* Null for a parameter that may be left out. */
static ak_value *setting_for(maker *self, const ak_param *param, const ak_value *x) {
    anekit_builder *builder = self->builder;
    if (strcmp(param->name, "y") == 0) {
        return next_operand(self, x);
    }
    if (strcmp(param->name, "axes") == 0) {
        return anekit_builder_ints(builder, (const int64_t[]){-1}, 1);
    }
    if (strcmp(param->name, "keep_dims") == 0) {
        return anekit_builder_bool(builder, true);
    }
    if (param->has_default || (param->flags & AK_OPTIONAL) != 0) {
        return NULL;
    }
    if ((param->flags & AK_FLOATS) == 0) {
        return anekit_builder_int(builder, 1);
    }
    double value = strcmp(param->name, "beta") == 0 ? 0.75 : 0.25;
    return (param->flags & AK_SCALAR) != 0 ? anekit_builder_scalar(builder, ANEKIT_FP16, value)
                                           : vector_of(self, ak_type_of(x)->dims[1], value);
}

static ak_value *add_op(maker *self, const ak_op *op, ak_value *x) {
    anekit_type type = *ak_type_of(x);
    /* These take images. Each row becomes a channel, or for l2_norm an image, of its own. */
    if (type.rank == 2 && op->id == AK_OP_l2_norm) {
        x = ak_emit_reshape(self->builder, x, AK_DIMS(type.dims[0], 1, 1, type.dims[1]));
    } else if (type.rank == 2 && op->id != AK_OP_layer_norm &&
               (op->category == AK_CATEGORY_NORMALIZATION || op->id == AK_OP_prelu)) {
        x = ak_emit_reshape(self->builder, x, AK_DIMS(1, type.dims[0], 1, type.dims[1]));
    }
    ak_args args = {0};
    ak_args_set(&args, "x", x);
    for (int i = 1; i < op->param_count; i++) {
        ak_args_set(&args, op->params[i].name, setting_for(self, &op->params[i], x));
    }
    return ak_emit_cast(self->builder, ak_emit_args(self->builder, op->id, &args), ANEKIT_FP16);
}

static ak_value *add_stage(maker *self, size_t stage, ak_value *x) {
    const anekit_type *type = ak_type_of(x);
    int64_t width = type->dims[type->rank - 1];
    switch (self->recipe->stages[stage].kind) {
    case AK_STAGE_CONV:
        return add_conv(self, stage, x);
    case AK_STAGE_MATMUL:
        return add_matmul(self, stage, x);
    case AK_STAGE_BIAS:
        return add_bias(self, x);
    case AK_STAGE_RESHAPE:
        return ak_emit_reshape(self->builder, x,
                               AK_DIMS(1, 1, anekit_type_count(type) / width, width));
    case AK_STAGE_TRANSPOSE:
        return ak_emit_swap_axes(self->builder, x, type->rank - 2, type->rank - 1);
    case AK_STAGE_RMS_NORM:
        return add_rms_norm(self->builder, x);
    case AK_STAGE_ATTENTION:
        return add_attention(self, x);
    default:
        return add_op(self, self->recipe->stages[stage].op, x);
    }
}

static ak_value *rearrange(maker *self, ak_op_id op, ak_value *x) {
    if (self->recipe->block == 1) {
        return x;
    }
    ak_value *block = anekit_builder_int(self->builder, self->recipe->block);
    return ak_emit(self->builder, op, ANEKIT_ARGS({"x", x}, {"block_size", block}));
}

static void add_branch(maker *self, int branch) {
    const ak_recipe *recipe = self->recipe;
    self->has_product = false;
    ak_value *x = rearrange(self, AK_OP_space_to_depth, add_input(self, first_input_type(recipe)));
    for (int64_t layer = 0; layer < recipe->depth; layer++) {
        for (size_t stage = 0; stage < recipe->stage_count; stage++) {
            x = add_stage(self, stage, x);
        }
    }
    x = rearrange(self, AK_OP_depth_to_space, x);
    x = ak_emit_cast(self->builder, x, recipe->io == AK_IO_FP32 ? ANEKIT_FP32 : ANEKIT_FP16);
    char name[32];
    (void)snprintf(name, sizeof name, "y%d", branch);
    anekit_builder_output(self->builder, name, x);
}

anekit_status ak_recipe_build(const ak_recipe *recipe, const uint64_t *seed,
                              anekit_model **out_model) {
    ak_random random = {seed != NULL ? *seed : 0};
    maker self = {.recipe = recipe, .random = seed != NULL ? &random : NULL};
    AK_TRY(ak_builder_create("main", AK_IOS18, &self.builder));
    self.operands = (ak_value **)ak_alloc((size_t)recipe->inputs, sizeof(ak_value *));
    for (int branch = 0; self.operands != NULL && branch < recipe->branches; branch++) {
        add_branch(&self, branch);
    }
    anekit_status status = self.operands != NULL ? anekit_builder_finish(self.builder, out_model)
                                                 : ANEKIT_OUT_OF_MEMORY;
    ak_free((void *)self.operands);
    anekit_builder_free(self.builder);
    return status;
}

anekit_status anekit_workload_build(const anekit_workload *workload, uint64_t seed,
                                    anekit_model **out_model) {
    AK_REQUIRE(out_model);
    *out_model = NULL;
    AK_REQUIRE(workload);
    ak_recipe recipe;
    AK_TRY(ak_recipe_parse(workload, &recipe));
    return ak_recipe_build(&recipe, &seed, out_model);
}
