#include "engines/cpu/epilogue.h"

#include <math.h>

#include "engines/cpu/arrange.h"
#include "engines/cpu/codes.h"

/* The leaf that stands for the sums. */
#define SUMS 0

ak_view ak_arrange_grid(ak_plan *plan, const ak_view *view, const ak_grid *grid) {
    ak_view ordered = ak_view_permute(view, &grid->order);
    return ak_arrange_reshaped(plan, &ordered, AK_GRID_RANK, grid->dims);
}

ak_epilogue ak_plain_epilogue(const ak_view *out) {
    return (ak_epilogue){.out = *out, .low = -INFINITY, .high = INFINITY};
}

/* The leaf that the first link adds to the sums, or -1. */
static int added_leaf(const ak_chain *chain) {
    const ak_link *link = &chain->links[0];
    if (chain->link_count == 0 || link->op != AK_MAP_ADD ||
        (link->x == SUMS) == (link->y == SUMS)) {
        return -1;
    }
    return link->x == SUMS ? link->y : link->x;
}

static bool starts_with_clamp(const ak_chain *chain) {
    return chain->link_count > 0 && chain->links[0].op == AK_MAP_CLAMP && chain->links[0].x == SUMS;
}

static int renumbered(int operand) {
    if (operand == AK_LINK_RESULT(0)) {
        return SUMS;
    }
    return operand > AK_LINK_RESULT(0) ? operand - 1 : operand;
}

/* Lets the sums stand for the first link's result, unless a later link needs them as they were. */
static bool drop_first_link(ak_chain *chain) {
    for (int i = 1; i < chain->link_count; i++) {
        if (chain->links[i].x == SUMS || chain->links[i].y == SUMS) {
            return false;
        }
    }
    chain->link_count--;
    for (int i = 0; i < chain->link_count; i++) {
        chain->links[i] = chain->links[i + 1];
        chain->links[i].x = renumbered(chain->links[i].x);
        chain->links[i].y = renumbered(chain->links[i].y);
    }
    return true;
}

static bool is_clamp(const ak_chain *chain) {
    return chain->link_count == 1 && starts_with_clamp(chain);
}

static bool is_add_and_clamp(const ak_chain *chain) {
    ak_chain rest = *chain;
    if (added_leaf(&rest) >= 0 && drop_first_link(&rest) && rest.link_count == 0) {
        return true;
    }
    return is_clamp(&rest);
}

static const ak_value *grow(ak_plan *plan, ak_chain *chain, const ak_value *value,
                            ak_epilogue_kind kind) {
    switch (kind) {
    case AK_FUSE_CLAMP:
        return ak_chain_grow(plan, chain, value, SUMS, is_clamp);
    case AK_FUSE_ADD_CLAMP:
        return ak_chain_grow(plan, chain, value, SUMS, is_add_and_clamp);
    case AK_FUSE_CHAIN:
    case AK_FUSE_CHAIN_AND_QUANTIZE:
        return ak_chain_grow(plan, chain, value, SUMS, NULL);
    default:
        return value;
    }
}

static ak_view leaf_as_grid(ak_plan *plan, const ak_view *leaf, const ak_view *out,
                            const ak_grid *grid) {
    ak_view view = ak_view_broadcast(leaf, &out->type);
    ak_view out_grid = ak_arrange_grid(plan, out, grid);
    view = ak_arrange_grid(plan, &view, grid);
    return ak_chain_conform(plan, &view, &out_grid, AK_COLUMN);
}

/* Moves the links that a kernel can do in registers out of the chain. */
static void peel(ak_plan *plan, ak_chain *chain, ak_epilogue_kind kind, ak_epilogue *epilogue) {
    int leaf = added_leaf(chain);
    if (leaf >= 0) {
        ak_view addend = chain->leaves[leaf];
        if (kind == AK_FUSE_ADD_CLAMP) {
            addend = ak_arrange_dense(plan, &addend, ANEKIT_FP32);
        }
        bool is_readable = addend.type.dtype == ANEKIT_FP32 &&
                           (addend.strides[AK_COLUMN] == 1 || addend.type.dims[AK_COLUMN] == 1);
        if (is_readable && drop_first_link(chain)) {
            epilogue->addend = addend;
        }
    }
    ak_link first = chain->links[0];
    if (starts_with_clamp(chain) && drop_first_link(chain)) {
        epilogue->clamps = true;
        epilogue->low = first.alpha;
        epilogue->high = first.beta;
    }
}

static void fuse_quantize(ak_plan *plan, const ak_value *value, const ak_grid *grid,
                          ak_epilogue *epilogue) {
    const ak_node *node = ak_sole_quantizer(plan, value);
    if (node == NULL) {
        return;
    }
    ak_view codes = ak_plan_tensor(plan, &node->results[0]->array.type, &grid->order);
    ak_plan_bind(plan, node->results[0], &codes);
    plan->values[node->results[0]->id].is_fused = true;
    epilogue->out = ak_arrange_grid(plan, &codes, grid);
    epilogue->quantizes = true;
    epilogue->code_rule = ak_code_rule(node);
}

ak_epilogue ak_plan_epilogue(ak_plan *plan, const ak_value *value, const ak_grid *grid,
                             ak_epilogue_kind kind) {
    anekit_type type = ak_stored_type(value);
    ak_view out = ak_plan_tensor(plan, &type, &grid->order);
    ak_chain chain = {.leaf_count = 1, .leaves = {out}};
    value = grow(plan, &chain, value, kind);
    ak_plan_bind(plan, value, &out);
    for (int i = 0; i < chain.leaf_count; i++) {
        chain.leaves[i] = leaf_as_grid(plan, &chain.leaves[i], &out, grid);
    }
    ak_epilogue epilogue = ak_plain_epilogue(&chain.leaves[SUMS]);
    peel(plan, &chain, kind, &epilogue);
    ak_chain *kept = chain.link_count > 0 ? ak_plan_alloc(plan, 1, sizeof chain) : NULL;
    if (kept != NULL) {
        *kept = chain;
        epilogue.chain = kept;
    }
    if (kind == AK_FUSE_CHAIN_AND_QUANTIZE) {
        fuse_quantize(plan, value, grid, &epilogue);
    }
    return epilogue;
}

void ak_plan_use_epilogue(ak_plan *plan, const ak_epilogue *epilogue) {
    ak_plan_use(plan, &epilogue->addend);
    for (int i = SUMS + 1; epilogue->chain != NULL && i < epilogue->chain->leaf_count; i++) {
        ak_plan_use(plan, &epilogue->chain->leaves[i]);
    }
}

void ak_epilogue_finish(const ak_epilogue *epilogue, const ak_kernels *kernels,
                        const int64_t at[AK_GRID_RANK], int64_t rows, int64_t columns, float *sums,
                        int64_t stride) {
    const ak_chain *chain = epilogue->chain;
    if (chain != NULL) {
        ak_map_source sources[AK_MAX_LEAVES] = {[SUMS] = {sums, stride}};
        for (int i = SUMS + 1; i < chain->leaf_count; i++) {
            const ak_view *leaf = &chain->leaves[i];
            sources[i] =
                (ak_map_source){ak_view_at(leaf, ak_grid_offset(leaf, at)), leaf->strides[AK_ROW],
                                leaf->type.dtype == ANEKIT_FP16, leaf->strides[AK_COLUMN] == 0};
        }
        ak_chain_run(chain, kernels, sources, rows, columns, sums, stride);
    }
    if (epilogue->quantizes) {
        ak_code_move move = epilogue->code_rule;
        move.rows = rows;
        move.columns = columns;
        move.holds_sums = true;
        move.reals = sums;
        move.real_stride = stride;
        move.codes = ak_view_at(&epilogue->out, ak_grid_offset(&epilogue->out, at));
        move.code_stride = epilogue->out.strides[AK_ROW];
        kernels->quantize(&move);
    }
}
