/* The cpu engine compiles a graph into a list of steps over planned memory. */
#ifndef AK_ENGINES_CPU_PLAN_H
#define AK_ENGINES_CPU_PLAN_H

#include "base/checked.h"
#include "base/pool.h"
#include "engines/cpu/view.h"
#include "ir/call.h"
#include "kernels/fp32/kernels.h"
#include "kernels/reference/interpreter.h"

/* What steps run on. */
typedef struct ak_machine {
    const ak_kernels *kernels;
    ak_pool *pool;
    char *scratch; /* `scratch_size` bytes for each worker */
    size_t scratch_size;
    ak_interpreter *interpreter; /* null unless a step needs it */
} ak_machine;

/* One of a step's parallel tasks. */
typedef struct ak_task_context {
    const ak_kernels *kernels;
    int64_t index;
    int64_t count;
    void *scratch;
} ak_task_context;

/* A step is either `task_count` tasks that cannot fail, or one call of `run`. */
typedef struct ak_step {
    void (*task)(const void *job, const ak_task_context *task);
    int64_t task_count;
    anekit_status (*run)(const void *job, const ak_machine *machine);
    const void *job;
    size_t job_size; /* the plan keeps a copy of this many bytes */
    size_t scratch_size;
} ak_step;

typedef struct ak_steps {
    ak_step *items;
    size_t count;
    size_t capacity;
} ak_steps;

typedef struct ak_use {
    const ak_node *node;
    size_t position; /* of the node in the graph */
    struct ak_use *next;
} ak_use;

typedef struct ak_value_plan {
    ak_view view;     /* no storage until it is planned, or if only the interpreter holds it */
    size_t use_count; /* outputs and uses in nested blocks included */
    ak_use *users;    /* in the graph's order */
    bool is_fused;    /* another node's step does the work of the node that makes it */
} ak_value_plan;

/* Failures stick in `status`, and views made afterwards are harmless dummies. */
typedef struct ak_plan {
    ak_graph *graph;
    ak_machine machine;
    ak_arena arena;
    ak_value_plan *values; /* by id; only while compiling */
    ak_cpu_storage *storages;
    ak_cpu_storage dummy;
    ak_steps preparation; /* run once, to fill the prepared storages */
    ak_steps steps;
    ak_bytes *prepared_memory;
    ak_bytes *arena_memory;
    struct ak_packed_weights *packed_weights;
    anekit_status status;
} ak_plan;

void *ak_plan_alloc(ak_plan *plan, size_t count, size_t size);

/* Returns whether all is well so far. */
bool ak_plan_note(ak_plan *plan, anekit_status status);

/* A dense view of a new storage. */
ak_view ak_plan_storage(ak_plan *plan, const anekit_type *type, ak_home home);

/* A new arena storage whose axes lie in memory in `order`. */
ak_view ak_plan_tensor(ak_plan *plan, const anekit_type *type, const ak_order *order);

/* A dense view of memory that lives as long as the plan. */
ak_view ak_plan_constant(ak_plan *plan, const anekit_array *array);

/* The type in which a result is stored: narrow floats become fp32. */
anekit_type ak_stored_type(const ak_value *value);

bool ak_plan_has(const ak_plan *plan, const ak_value *value);
ak_view ak_plan_view(ak_plan *plan, const ak_value *value);

/* An absent view if the parameter was omitted. */
ak_view ak_plan_input(ak_plan *plan, const ak_node *node, const char *param);
void ak_plan_bind(ak_plan *plan, const ak_value *value, const ak_view *view);

/* Says that the next step to be added uses the view, which may be absent. */
void ak_plan_use(ak_plan *plan, const ak_view *view);

/* A step that writes a prepared storage runs once, while compiling. `written` may be null. */
void ak_plan_add(ak_plan *plan, const ak_view *written, const ak_step *step);

/* Enough tasks to share `work` evenly, but none too small to be worth handing over. Its unit is
 * about one element moved. */
int64_t ak_plan_task_count(const ak_plan *plan, int64_t work, int64_t most);

/* Gives every storage its memory, and runs the preparation. */
anekit_status ak_plan_finish(ak_plan *plan);

anekit_status ak_plan_run(const ak_plan *plan);
void ak_plan_release(ak_plan *plan);

typedef struct ak_range {
    int64_t begin;
    int64_t end;
} ak_range;

static inline int64_t ak_range_size(ak_range range) {
    return range.end - range.begin;
}

/* Part `index` of `count` of the numbers below `size`, cut at multiples of `unit`. */
ak_range ak_share(int64_t size, int64_t unit, int64_t index, int64_t count);

#endif
