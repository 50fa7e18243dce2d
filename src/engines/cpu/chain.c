/* Finds chains in the graph, and runs them. */
#include "engines/cpu/chain.h"

#include "engines/cpu/arrange.h"
#include "engines/cpu/lower.h"
#include "ir/axes.h"
#include "kernels/loops.h"

#define BLOCK_SIZE 512

typedef struct member {
    const ak_value *value;
    int operand;
    const ak_use *next_user;
    size_t uses_left;
} member;

/* A chain being grown, with the values that it computes. */
typedef struct growth {
    ak_chain chain;
    member members[AK_MAX_LINKS + 1];
    int member_count;
} growth;

static void add_member(ak_plan *plan, growth *grown, const ak_value *value, int operand) {
    const ak_value_plan *planned = &plan->values[value->id];
    grown->members[grown->member_count++] =
        (member){value, operand, planned->users, planned->use_count};
}

static const ak_node *earliest_user(const growth *grown) {
    const ak_use *earliest = NULL;
    for (int i = 0; i < grown->member_count; i++) {
        const ak_use *user = grown->members[i].next_user;
        if (user != NULL && (earliest == NULL || user->position < earliest->position)) {
            earliest = user;
        }
    }
    return earliest != NULL ? earliest->node : NULL;
}

static int take_operand(ak_plan *plan, growth *grown, const ak_value *value) {
    for (int i = 0; i < grown->member_count; i++) {
        member *found = &grown->members[i];
        if (found->value == value) {
            found->next_user = found->next_user->next;
            found->uses_left--;
            return found->operand;
        }
    }
    if (!ak_plan_has(plan, value) || !ak_dtype_is_float(value->array.type.dtype)) {
        return -1;
    }
    ak_view view = ak_plan_view(plan, value);
    return ak_chain_add_leaf(&grown->chain, &view);
}

static bool take_node(ak_plan *plan, growth *grown, const ak_node *node) {
    const ak_value *x = ak_node_input(node, "x");
    const ak_value *y = ak_node_input(node, "y");
    if (x == NULL || !ak_is_plain_float(node) || node->op->id == AK_OP_instance_norm ||
        plan->values[node->results[0]->id].is_fused) {
        return false;
    }
    int x_operand = take_operand(plan, grown, x);
    int y_operand = y != NULL ? take_operand(plan, grown, y) : x_operand;
    if (x_operand < 0 || !ak_chain_add_node(plan, &grown->chain, node, x_operand, y_operand)) {
        return false;
    }
    add_member(plan, grown, node->results[0], AK_LINK_RESULT(grown->chain.link_count - 1));
    return true;
}

/* Whether only the newest value is needed outside the chain. */
static bool is_closed(const growth *grown) {
    for (int i = 0; i + 1 < grown->member_count; i++) {
        if (grown->members[i].uses_left > 0) {
            return false;
        }
    }
    return true;
}

const ak_value *ak_chain_grow(ak_plan *plan, ak_chain *chain, const ak_value *value, int operand,
                              bool (*accepts)(const ak_chain *chain)) {
    growth grown = {*chain};
    add_member(plan, &grown, value, operand);
    int kept = 1;
    for (const ak_node *node = earliest_user(&grown); node != NULL; node = earliest_user(&grown)) {
        if (node->result_count != 1 ||
            !ak_same_shape(&node->results[0]->array.type, &value->array.type) ||
            !take_node(plan, &grown, node) || (accepts != NULL && !accepts(&grown.chain))) {
            break;
        }
        if (is_closed(&grown)) {
            *chain = grown.chain;
            kept = grown.member_count;
        }
    }
    for (int i = 1; i < kept; i++) {
        plan->values[grown.members[i].value->id].is_fused = true;
    }
    return grown.members[kept - 1].value;
}

ak_view ak_chain_conform(ak_plan *plan, const ak_view *leaf, const ak_view *out, int inner_axis) {
    ak_view view = ak_view_broadcast(leaf, &out->type);
    int64_t stride = out->type.rank > 0 ? view.strides[inner_axis] : 0;
    anekit_dtype dtype = leaf->type.dtype;
    if ((dtype == ANEKIT_FP32 && stride == 0) ||
        ((dtype == ANEKIT_FP32 || dtype == ANEKIT_FP16) && stride == 1)) {
        return view;
    }
    /* The copy holds each element once, and is broadcast again. */
    view = ak_view_distinct(&view);
    ak_order order = ak_order_of(out);
    view = ak_arrange_in_order(plan, &view, &order);
    return ak_view_broadcast(&view, &out->type);
}

static ak_map_source source_at(ak_map_source source, int64_t row, int64_t column) {
    int64_t offset = row * source.stride + (source.is_repeated ? 0 : column);
    source.data = (const char *)source.data + offset * (source.is_half ? 2 : 4);
    return source;
}

void ak_chain_run(const ak_chain *chain, const ak_kernels *kernels, const ak_map_source *sources,
                  int64_t rows, int64_t columns, float *out, int64_t out_stride) {
    _Alignas(64) float blocks[AK_MAX_LINKS][BLOCK_SIZE];
    ak_map_source operands[AK_LINK_RESULT(AK_MAX_LINKS)];
    /* A single link keeps nothing between steps, and needs no blocks. */
    int64_t width = chain->link_count > 1 ? ak_min(columns, BLOCK_SIZE) : columns;
    int64_t height = chain->link_count > 1 ? BLOCK_SIZE / width : rows;
    for (int64_t row = 0; row < rows; row += height) {
        for (int64_t column = 0; column < columns; column += width) {
            for (int i = 0; i < chain->leaf_count; i++) {
                operands[i] = source_at(sources[i], row, column);
            }
            for (int i = 0; i < chain->link_count; i++) {
                const ak_link *link = &chain->links[i];
                bool is_last = i == chain->link_count - 1;
                ak_map map = {.op = link->op,
                              .alpha = link->alpha,
                              .beta = link->beta,
                              .rows = ak_min(height, rows - row),
                              .columns = ak_min(width, columns - column),
                              .x = operands[link->x],
                              .y = operands[link->y],
                              .out = is_last ? out + row * out_stride + column : blocks[i],
                              .out_stride = is_last ? out_stride : width};
                kernels->map(&map);
                operands[AK_LINK_RESULT(i)] = (ak_map_source){blocks[i], width};
            }
        }
    }
}

/* Operand 0 of the loops is the output, and the leaves follow. */
typedef struct chain_job {
    ak_chain chain;
    ak_view out;
    ak_loops loops;
} chain_job;

static void run_box(const chain_job *job, const ak_kernels *kernels, int64_t line, int64_t rows,
                    ak_range columns) {
    const ak_loops *loops = &job->loops;
    int inner = loops->rank - 1;
    int64_t offsets[AK_MAX_LOOP_OPERANDS];
    ak_loops_offsets(loops, inner, line, offsets);
    ak_map_source sources[AK_MAX_LEAVES];
    for (int i = 0; i < job->chain.leaf_count; i++) {
        const ak_view *leaf = &job->chain.leaves[i];
        const int64_t *strides = loops->strides[i + 1];
        sources[i] = (ak_map_source){
            ak_view_at(leaf, offsets[i + 1] + columns.begin * strides[inner]), strides[inner - 1],
            leaf->type.dtype == ANEKIT_FP16, strides[inner] == 0};
    }
    ak_chain_run(&job->chain, kernels, sources, rows, columns.end - columns.begin,
                 ak_view_floats(&job->out, offsets[0] + columns.begin),
                 loops->strides[0][inner - 1]);
}

static void run_chain_task(const void *context, const ak_task_context *task) {
    const chain_job *job = context;
    int inner = job->loops.rank - 1;
    int64_t height = job->loops.dims[inner - 1];
    ak_range lines = {0, ak_loops_count(&job->loops, inner)};
    ak_range columns = {0, job->loops.dims[inner]};
    if (lines.end >= 4 * task->count) {
        lines = ak_share(lines.end, 1, task->index, task->count);
    } else {
        columns = ak_share(columns.end, 16, task->index, task->count);
    }
    for (int64_t line = lines.begin; line < lines.end && columns.begin < columns.end;) {
        int64_t rows = ak_min(height - line % height, lines.end - line);
        run_box(job, task->kernels, line, rows, columns);
        line += rows;
    }
}

/* The result lies in memory as the largest leaf does, and a computed leaf wins over a constant. */
static ak_order choose_order(const ak_view *leaves, int count, const anekit_type *shape) {
    ak_order order = ak_natural_order();
    int64_t best = 0;
    for (int i = 0; i < count; i++) {
        const ak_view *leaf = &leaves[i];
        ak_view view = ak_view_broadcast(leaf, shape);
        bool is_whole = true;
        for (int axis = 0; axis < shape->rank; axis++) {
            is_whole = is_whole && (shape->dims[axis] == 1 || view.strides[axis] != 0);
        }
        int64_t merit = is_whole ? 1 + (leaf->storage->home == AK_HOME_ARENA) : 0;
        if (merit > best) {
            best = merit;
            order = ak_order_of(&view);
        }
    }
    return order;
}

ak_view ak_plan_distinct_result(ak_plan *plan, ak_view *leaves, int count,
                                const anekit_type *shape) {
    anekit_type type = {0};
    for (int i = 0; i < count; i++) {
        ak_view repeated = ak_view_broadcast(&leaves[i], shape);
        leaves[i] = ak_view_distinct(&repeated);
        anekit_type so_far = type;
        ak_broadcast(&so_far, &leaves[i].type, &type);
    }
    type.dtype = shape->dtype;
    ak_order order = choose_order(leaves, count, &type);
    return ak_plan_tensor(plan, &type, &order);
}

void ak_plan_chain(ak_plan *plan, ak_chain *chain, const ak_value *value) {
    value = ak_chain_grow(plan, chain, value, AK_LINK_RESULT(chain->link_count - 1), NULL);
    anekit_type shape = ak_stored_type(value);
    ak_view out = ak_plan_distinct_result(plan, chain->leaves, chain->leaf_count, &shape);
    anekit_type type = out.type;
    ak_order order = ak_order_of(&out);
    chain_job job = {*chain, out, {.rank = type.rank}};
    int inner_axis = 0;
    for (int place = 0; place < type.rank; place++) {
        job.loops.dims[place] = type.dims[place];
        inner_axis = type.dims[order.axes[place]] > 1 ? order.axes[place] : inner_axis;
    }
    ak_loops_add(&job.loops, job.out.strides);
    for (int i = 0; i < chain->leaf_count; i++) {
        job.chain.leaves[i] = ak_chain_conform(plan, &chain->leaves[i], &job.out, inner_axis);
        ak_loops_add(&job.loops, job.chain.leaves[i].strides);
    }
    ak_loops_simplify(&job.loops, 2);
    for (int i = 0; i < chain->leaf_count; i++) {
        ak_plan_use(plan, &job.chain.leaves[i]);
    }
    int64_t count = anekit_type_count(&type);
    ak_plan_add(plan, &job.out,
                &(ak_step){run_chain_task, ak_plan_task_count(plan, count, count), .job = &job,
                           .job_size = sizeof job});
    ak_view result = ak_view_broadcast(&job.out, &shape);
    ak_plan_bind(plan, value, &result);
}

/* A product widens its operands block by block, whatever their type. */
static bool feeds_only_products(const ak_plan *plan, const ak_value *value) {
    const ak_value_plan *planned = &plan->values[value->id];
    size_t products = 0;
    for (const ak_use *use = planned->users; use != NULL; use = use->next) {
        products += use->node->op->id == AK_OP_matmul;
    }
    return products == planned->use_count;
}

/* Widening changes no value, and nor does narrowing what is stored as fp16. An input is narrowed
 * into fp16 storage, which halves the traffic of the change of layout that usually follows. */
static bool lower_plain_cast(ak_plan *plan, const ak_node *node) {
    ak_view x = ak_plan_input(plan, node, "x");
    anekit_dtype dtype = node->results[0]->array.type.dtype;
    if (x.type.dtype == ANEKIT_FP32 && x.storage->home == AK_HOME_PORT && dtype == ANEKIT_FP16) {
        ak_view narrow = ak_plan_storage(plan, &node->results[0]->array.type, AK_HOME_ARENA);
        ak_plan_copy(plan, &narrow, &x);
        x = narrow;
    }
    bool is_read_as_fp32 =
        x.type.dtype == ANEKIT_FP32 ||
        (x.type.dtype == ANEKIT_BF16 && feeds_only_products(plan, node->results[0]));
    if (x.type.dtype != ANEKIT_FP16 && !(is_read_as_fp32 && dtype == ANEKIT_FP32)) {
        return false;
    }
    ak_plan_bind(plan, node->results[0], &x);
    return true;
}

bool ak_lower_elementwise(ak_plan *plan, const ak_node *node) {
    if (node->op->id == AK_OP_cast && lower_plain_cast(plan, node)) {
        return true;
    }
    growth grown = {0};
    if (!take_node(plan, &grown, node)) {
        return false;
    }
    ak_plan_chain(plan, &grown.chain, node->results[0]);
    return true;
}
