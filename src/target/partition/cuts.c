/* Cuts each ANE stage into segments that Apple's compiler can take (rules S8, T12 and B8). */
#include "target/partition/plan.h"
#include "target/rules.h"

/* A cut may come this many ops early, if less data crosses it there. */
#define SLACK 64

typedef struct cutter {
    ak_partition_plan *plan;
    size_t *position;  /* of each unit in the order */
    size_t *last_read; /* by value id: the position of the last unit to read it, or AK_NONE */
    size_t *counted;   /* by value id: the attempt that last counted it as a weight or an input */
    size_t *released;  /* by value id: the attempt in which it stopped being an output */
    size_t attempt;
} cutter;

/* What a segment would hold if it ended here. */
typedef struct load {
    size_t ops;
    size_t convolutions;
    int64_t weight_bytes;
    size_t inputs;
    size_t outputs;
    double output_bytes;
} load;

static anekit_status sort_by_stage(cutter *self) {
    ak_partition_plan *plan = self->plan;
    /* Each unit raises the stage by one at most. */
    size_t *starts = ak_arena_alloc(&plan->arena, plan->unit_count + 3, sizeof *starts);
    if (starts == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < plan->unit_count; i++) {
        starts[plan->units[i].stage + 1]++;
    }
    for (size_t stage = 0; stage <= plan->unit_count; stage++) {
        starts[stage + 1] += starts[stage];
    }
    for (size_t i = 0; i < plan->unit_count; i++) {
        self->position[i] = starts[plan->units[i].stage]++;
        plan->order[self->position[i]] = i;
    }
    return ANEKIT_OK;
}

static void find_last_reads(cutter *self) {
    const ak_partition_plan *plan = self->plan;
    for (size_t position = 0; position < plan->unit_count; position++) {
        AK_EACH_NEED (need, plan, &plan->units[plan->order[position]]) {
            if (need->value != NULL) {
                const ak_value *root = plan->values[need->value->id].root;
                self->last_read[root->id] = position;
            }
        }
    }
    for (size_t id = 0; id < plan->graph->value_count; id++) {
        if (plan->values[id].tensor != AK_NONE) {
            self->last_read[id] = AK_NONE;
        }
    }
}

static void add_operands(cutter *self, load *sum, size_t first, size_t position) {
    const ak_partition_plan *plan = self->plan;
    AK_EACH_NEED (need, plan, &plan->units[plan->order[position]]) {
        const ak_value *root = plan->values[need->value->id].root;
        if (need->unit == AK_NONE || self->position[need->unit] < first) {
            sum->inputs += self->counted[need->value->id] != self->attempt;
            self->counted[need->value->id] = self->attempt;
        } else if (self->last_read[root->id] == position &&
                   self->released[root->id] != self->attempt) {
            self->released[root->id] = self->attempt;
            sum->outputs--;
            sum->output_bytes -= (double)ak_type_bytes(&root->array.type);
        }
    }
}

static void add_unit(cutter *self, load *sum, size_t first, size_t position) {
    const ak_node *node = self->plan->units[self->plan->order[position]].node;
    sum->ops++;
    sum->convolutions +=
        node->op->category == AK_CATEGORY_CONVOLUTION || node->op->id == AK_OP_linear;
    sum->weight_bytes += ak_weight_bytes(node, self->counted, self->attempt);
    add_operands(self, sum, first, position);
    for (size_t i = 0; i < node->result_count; i++) {
        if (self->last_read[node->results[i]->id] > position) {
            sum->outputs++;
            sum->output_bytes += (double)ak_type_bytes(&node->results[i]->array.type);
        }
    }
}

static bool is_too_large(const load *sum) {
    return sum->ops >= AK_ANE_SAFE_CHAIN_OPS || sum->convolutions > AK_ANE_SAFE_CHAIN_CONVS ||
           sum->weight_bytes > AK_ANE_SAFE_WEIGHT_BYTES || sum->inputs > AK_ANE_MAX_PORTS;
}

/* Where the segment that begins at `first` ends, in a stage that ends at `end`. */
static size_t find_cut(cutter *self, size_t first, size_t end) {
    double crossing[AK_ANE_SAFE_CHAIN_OPS]; /* in bytes; negative where there can be no cut */
    load sum = {0};
    size_t longest = 1;
    self->attempt++;
    for (size_t position = first; position < end; position++) {
        add_unit(self, &sum, first, position);
        if (position > first && is_too_large(&sum)) {
            break;
        }
        bool can_cut = position == first || sum.outputs <= AK_ANE_MAX_PORTS;
        crossing[sum.ops] = can_cut ? sum.output_bytes : -1;
        longest = can_cut ? sum.ops : longest;
    }
    size_t best = longest;
    size_t slack = first + longest == end ? 0 : longest / 8;
    for (size_t back = 1; back <= slack && back <= SLACK; back++) {
        if (crossing[longest - back] >= 0 && crossing[longest - back] < crossing[best]) {
            best = longest - back;
        }
    }
    return first + best;
}

static void cut_stage(cutter *self, size_t first, size_t end) {
    ak_partition_plan *plan = self->plan;
    bool is_on_ane = plan->units[plan->order[first]].placement == AK_PLACE_ANE;
    while (first < end) {
        size_t cut = is_on_ane && !plan->options->is_uncut ? find_cut(self, first, end) : end;
        for (; first < cut; first++) {
            plan->units[plan->order[first]].segment = plan->segment_count;
        }
        plan->segment_count++;
    }
}

anekit_status ak_partition_cuts(ak_partition_plan *plan) {
    size_t value_count = plan->graph->value_count;
    cutter self = {.plan = plan};
    plan->order = ak_arena_alloc(&plan->arena, plan->unit_count, sizeof(size_t));
    self.position = ak_arena_alloc(&plan->arena, plan->unit_count, sizeof(size_t));
    self.last_read = ak_arena_alloc(&plan->arena, value_count, sizeof(size_t));
    self.counted = ak_arena_alloc(&plan->arena, value_count, sizeof(size_t));
    self.released = ak_arena_alloc(&plan->arena, value_count, sizeof(size_t));
    if (plan->order == NULL || self.position == NULL || self.last_read == NULL ||
        self.counted == NULL || self.released == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    AK_TRY(sort_by_stage(&self));
    find_last_reads(&self);
    for (size_t first = 0; first < plan->unit_count;) {
        ak_placement placement = plan->units[plan->order[first]].placement;
        size_t end = first + 1;
        while (end < plan->unit_count && plan->units[plan->order[end]].placement == placement) {
            end++;
        }
        cut_stage(&self, first, end);
        first = end;
    }
    return ANEKIT_OK;
}
