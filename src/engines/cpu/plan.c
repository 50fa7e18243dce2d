#include "engines/cpu/plan.h"

#include "base/memory.h"
#include "engines/cpu/lower.h"
#include "engines/cpu/row_ends.h"
#include "passes/memory_plan.h"

#define LEAST_TASK_WORK 8192
#define TASKS_PER_THREAD 4

bool ak_plan_note(ak_plan *plan, anekit_status status) {
    if (plan->status == ANEKIT_OK) {
        plan->status = status;
    }
    return plan->status == ANEKIT_OK;
}

void *ak_plan_alloc(ak_plan *plan, size_t count, size_t size) {
    void *memory = ak_arena_alloc(&plan->arena, count, size);
    if (memory == NULL) {
        ak_plan_note(plan, ANEKIT_OUT_OF_MEMORY);
    }
    return memory;
}

ak_view ak_plan_storage(ak_plan *plan, const anekit_type *type, ak_home home) {
    ak_view view = {.storage = &plan->dummy, .type = *type};
    view.type.kind = type->kind == ANEKIT_STATE ? ANEKIT_TENSOR : type->kind;
    ak_dense_strides(type, view.strides);
    ak_cpu_storage *storage = ak_plan_alloc(plan, 1, sizeof *storage);
    if (storage != NULL && ak_plan_note(plan, ak_type_validate(type))) {
        *storage = (ak_cpu_storage){.home = home, .size = ak_type_bytes(type)};
        storage->next = plan->storages;
        plan->storages = storage;
        view.storage = storage;
    }
    return view;
}

ak_view ak_plan_tensor(ak_plan *plan, const anekit_type *type, const ak_order *order) {
    ak_view ordered = ak_view_permute(&(ak_view){.type = *type}, order);
    ordered = ak_plan_storage(plan, &ordered.type, AK_HOME_ARENA);
    ak_order inverse = ak_inverse_order(order, type->rank);
    return ak_view_permute(&ordered, &inverse);
}

ak_view ak_plan_constant(ak_plan *plan, const anekit_array *array) {
    ak_view view = ak_plan_storage(plan, &array->type, AK_HOME_CONSTANT);
    view.storage->data = array->data;
    return view;
}

anekit_type ak_stored_type(const ak_value *value) {
    anekit_type type = value->array.type;
    if (type.dtype == ANEKIT_FP16 || type.dtype == ANEKIT_BF16) {
        type.dtype = ANEKIT_FP32;
    }
    return type;
}

bool ak_plan_has(const ak_plan *plan, const ak_value *value) {
    return ak_value_is_fixed(value) || plan->values[value->id].view.storage != NULL;
}

ak_view ak_plan_view(ak_plan *plan, const ak_value *value) {
    ak_view *view = &plan->values[value->id].view;
    if (view->storage == NULL && value->is_constant) {
        if (value->array.data == NULL) {
            ak_plan_note(plan, ak_fail_absent_weights(value));
        }
        *view = ak_plan_constant(plan, &value->array);
        view->storage->owner = value->owner;
    } else if (view->storage == NULL && ak_value_is_fixed(value)) {
        ak_lower_reference(plan, value->producer);
    }
    if (view->storage == NULL && plan->status != ANEKIT_OK) {
        return ak_plan_storage(plan, &value->array.type, AK_HOME_ARENA);
    }
    return *view;
}

ak_view ak_plan_input(ak_plan *plan, const ak_node *node, const char *param) {
    const ak_value *value = ak_node_input(node, param);
    return value != NULL ? ak_plan_view(plan, value) : (ak_view){0};
}

void ak_plan_bind(ak_plan *plan, const ak_value *value, const ak_view *view) {
    plan->values[value->id].view = *view;
}

static void use_storage(const ak_plan *plan, ak_cpu_storage *storage) {
    if (!storage->is_used) {
        storage->is_used = true;
        storage->first_step = plan->steps.count;
    }
    storage->last_step = plan->steps.count;
}

void ak_plan_use(ak_plan *plan, const ak_view *view) {
    if (view->storage == NULL) {
        return;
    }
    use_storage(plan, view->storage);
    if (view->storage->row_ends != NULL) {
        use_storage(plan, view->storage->row_ends->ends.storage);
    }
}

void ak_plan_add(ak_plan *plan, const ak_view *written, const ak_step *step) {
    ak_steps *steps = &plan->steps;
    if (written != NULL) {
        ak_plan_use(plan, written);
        steps = written->storage->home == AK_HOME_PREPARED ? &plan->preparation : steps;
    }
    void *job = ak_arena_copy(&plan->arena, step->job, step->job_size);
    if (!ak_plan_note(plan, job != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY) ||
        !ak_plan_note(
            plan, ak_reserve(&steps->items, &steps->capacity, steps->count + 1, sizeof *step))) {
        return;
    }
    steps->items[steps->count] = *step;
    steps->items[steps->count++].job = job;
    int64_t scratch_size = ak_round_up((int64_t)step->scratch_size, AK_ALIGNMENT);
    plan->machine.scratch_size = (size_t)ak_max((int64_t)plan->machine.scratch_size, scratch_size);
}

int64_t ak_plan_task_count(const ak_plan *plan, int64_t work, int64_t most) {
    int64_t threads = ak_pool_threads(plan->machine.pool);
    int64_t count = ak_min(work / LEAST_TASK_WORK, threads > 1 ? threads * TASKS_PER_THREAD : 1);
    count = ak_clamp(count, 1, ak_max(most, 1));
    return count > threads ? count / threads * threads : count;
}

ak_range ak_share(int64_t size, int64_t unit, int64_t index, int64_t count) {
    int64_t units = ak_ceil_div(size, unit);
    int64_t begin = units / count * index + units % count * index / count;
    int64_t end = units / count * (index + 1) + units % count * (index + 1) / count;
    return (ak_range){begin * unit, ak_min(end * unit, size)};
}

/* Prepared storages all live for ever, so the same planner lays them end to end. */
static anekit_status place_storages(ak_plan *plan, ak_home home, int64_t extra,
                                    ak_bytes **out_memory) {
    size_t count = 0;
    for (const ak_cpu_storage *storage = plan->storages; storage; storage = storage->next) {
        count += storage->home == home;
    }
    ak_lifetime *lifetimes = ak_alloc(count, sizeof *lifetimes);
    if (lifetimes == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    size_t index = count;
    for (const ak_cpu_storage *storage = plan->storages; storage; storage = storage->next) {
        if (storage->home == home && home == AK_HOME_ARENA) {
            lifetimes[--index] = (ak_lifetime){storage->is_used ? storage->size : 0,
                                               storage->first_step, storage->last_step};
        } else if (storage->home == home) {
            lifetimes[--index] = (ak_lifetime){storage->size};
        }
    }
    int64_t size = 0;
    anekit_status status = ak_plan_memory(lifetimes, count, &size);
    if (status == ANEKIT_OK) {
        status = ak_check_memory(extra + size, "the program");
    }
    if (status == ANEKIT_OK) {
        status = ak_bytes_create((size_t)(extra + size), out_memory);
    }
    index = count;
    for (ak_cpu_storage *storage = plan->storages; storage; storage = storage->next) {
        if (status == ANEKIT_OK && storage->home == home) {
            storage->data = (char *)(*out_memory)->data + extra + lifetimes[--index].offset;
        }
    }
    ak_free(lifetimes);
    return status;
}

typedef struct running_step {
    const ak_step *step;
    const ak_machine *machine;
} running_step;

static void run_task(void *context, int64_t index, int worker) {
    const running_step *running = context;
    const ak_machine *machine = running->machine;
    ak_task_context task = {machine->kernels, index, running->step->task_count,
                            machine->scratch + (size_t)worker * machine->scratch_size};
    running->step->task(running->step->job, &task);
}

static anekit_status run_steps(const ak_steps *steps, const ak_machine *machine) {
    for (size_t i = 0; i < steps->count; i++) {
        const ak_step *step = &steps->items[i];
        if (step->run != NULL) {
            AK_TRY(step->run(step->job, machine));
        } else {
            ak_pool_run(machine->pool, step->task_count, run_task, &(running_step){step, machine});
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_plan_finish(ak_plan *plan) {
    AK_TRY(plan->status);
    int64_t scratch = (int64_t)plan->machine.scratch_size * ak_pool_threads(plan->machine.pool);
    AK_TRY(place_storages(plan, AK_HOME_ARENA, scratch, &plan->arena_memory));
    AK_TRY(place_storages(plan, AK_HOME_PREPARED, 0, &plan->prepared_memory));
    plan->machine.scratch = plan->arena_memory->data;
    return run_steps(&plan->preparation, &plan->machine);
}

anekit_status ak_plan_run(const ak_plan *plan) {
    return run_steps(&plan->steps, &plan->machine);
}

void ak_plan_release(ak_plan *plan) {
    ak_interpreter_free(plan->machine.interpreter);
    ak_bytes_release(plan->prepared_memory);
    ak_bytes_release(plan->arena_memory);
    ak_free(plan->preparation.items);
    ak_free(plan->steps.items);
    ak_arena_free(&plan->arena);
    ak_graph_release(plan->graph);
}
