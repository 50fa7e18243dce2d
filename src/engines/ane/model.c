#include "engines/ane/model.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "engines/ane/foundation.h"
#include "engines/ane/host.h"

#define MAX_WEIGHT_BYTES ((uint64_t)4 << 30)

/* Waits of 0.1, 0.2, ... 3.2 s: a program stays loaded for some seconds after its process ends. */
#define FIRST_LOAD_WAIT 0.1
#define LOAD_RETRIES 6

/* A burst of failed compiles stalls the compiler service, which the whole machine shares. */
#define PAUSE_AFTER_REJECTION 15.0
#define CRASH_RETRIES 1

static atomic_size_t compile_count;
static _Atomic double next_compile_time;

typedef struct attempt {
    const ak_mil_program *program;
    ak_ane_model *model;
    bool only_compiles;
    bool has_compiled; /* in an earlier attempt, so the daemon's copy is not to be blamed */
    ak_ane_fault fault;
} attempt;

size_t ak_ane_compile_count(void) {
    return atomic_load(&compile_count);
}

anekit_status ak_ane_print(const ak_graph *graph, ak_mil_program *out_program) {
    const ak_graph renamed = {.name = AK_ANE_FUNCTION,
                              .opset = graph->opset,
                              .body = graph->body,
                              .values = graph->values,
                              .value_count = graph->value_count};
    /* Each dialect has been run with its own opsets only. */
    ak_mil_options options = {graph->opset >= AK_IOS18 ? AK_DIALECT_1_3 : AK_DIALECT_1_0,
                              .rename_reserved_ports = true};
    AK_TRY(ak_mil_print_graph(&renamed, options, out_program));
    uint64_t size = ak_blob_layout_size(&out_program->weights);
    if (size >= MAX_WEIGHT_BYTES) {
        ak_mil_program_free(out_program);
        return ak_fail(ANEKIT_LIMIT,
                       "a segment has %.1f GiB of weights, and macOS takes less than 4 GiB",
                       (double)size * 0x1p-30);
    }
    return ANEKIT_OK;
}

/* The framework ignores these keys and hashes whichever entry comes first. Were that the offset,
 * programs that differ only in their weights would share one entry of the daemon's cache. */
static ak_id describe_weight_file(ak_id data) {
    const ak_ns_entry entries[] = {{"offset", ak_ns_number(0)}, {"data", data}};
    ak_id usual = ak_ns_dictionary(entries, 2);
    if (usual == NULL || ak_ns_text_equals(ak_ns_item(AK_GET(all_keys, usual), 0), "data")) {
        return usual;
    }
    return ak_ns_dictionary(&entries[1], 1);
}

static anekit_status describe_weights(const ak_blob_layout *layout, ak_id *out_weights) {
    if (layout->first == NULL) {
        *out_weights = ak_ns_dictionary(NULL, 0);
        return ANEKIT_OK;
    }
    size_t size = ak_blob_layout_size(layout);
    void *bytes = ak_alloc(size, 1);
    anekit_status status =
        bytes == NULL ? ANEKIT_OUT_OF_MEMORY : ak_blob_layout_copy(layout, bytes);
    if (status != ANEKIT_OK) {
        ak_free(bytes);
        return status;
    }
    const ak_ns_entry file = {"@model_path/" AK_WEIGHT_FILE,
                              describe_weight_file(ak_ns_data_in_place(bytes, size))};
    *out_weights = ak_ns_dictionary(&file, 1);
    return ANEKIT_OK;
}

static anekit_status create_object(const ak_mil_program *program, ak_ane_model *model) {
    ak_id weights = NULL;
    AK_TRY(describe_weights(&program->weights, &weights));
    ak_id text = ak_ns_data(program->text.data, program->text.size);
    if (text == NULL || weights == NULL) {
        return ak_ns_fail("the objects that hold the program's text and weights");
    }
    ak_id descriptor =
        AK_SEND(new_descriptor, AK_CLASS_OF(_ANEInMemoryModelDescriptor), text, weights, NULL);
    if (descriptor == NULL) {
        return ak_ns_fail("an _ANEInMemoryModelDescriptor");
    }
    ak_ns_release(&model->object);
    model->object = ak_ns_retain(AK_SEND(new_model, AK_CLASS_OF(_ANEInMemoryModel), descriptor));
    return model->object == NULL ? ak_ns_fail("an _ANEInMemoryModel") : ANEKIT_OK;
}

static void wait_for_compiler(void) {
    double wait = atomic_load(&next_compile_time) - ak_host_now();
    if (wait > 0) {
        ak_host_wait(wait);
    }
}

static anekit_status compile(attempt *self) {
    ak_ane_model *model = self->model;
    self->fault = AK_FAULT_FINAL;
    wait_for_compiler();
    AK_TRY(ak_with_context(ak_staging_write(&model->staging, self->program),
                           "staging the program for Apple's compiler"));
    atomic_fetch_add(&compile_count, 1);
    ak_id error = NULL;
    if (AK_SEND(compile, model->object, AK_DEFAULT_QOS, model->options, &error)) {
        self->has_compiled = true;
        return ANEKIT_OK;
    }
    anekit_status status = ak_ane_explain(AK_ANE_COMPILE, error, &self->fault);
    if (ak_fault_is_rejection(self->fault)) {
        atomic_store(&next_compile_time, ak_host_now() + PAUSE_AFTER_REJECTION);
    }
    return status;
}

static anekit_status load(attempt *self) {
    ak_ane_model *model = self->model;
    ak_id error = NULL;
    model->is_loaded = AK_SEND(load, model->object, AK_DEFAULT_QOS, model->options, &error);
    return model->is_loaded ? ANEKIT_OK : ak_ane_explain(AK_ANE_LOAD, error, &self->fault);
}

static void purge(const ak_ane_model *model) {
    if (AK_HAS_METHOD(purge)) {
        AK_GET(purge, model->object);
    }
}

static anekit_status compile_and_forget(attempt *self, bool is_cached) {
    if (!is_cached) {
        AK_TRY(compile(self));
        purge(self->model);
    }
    return ANEKIT_OK;
}

/* Compiling costs as much with a cached copy as without, so it asks first. */
static anekit_status compile_and_load(attempt *self) {
    ak_ane_model *model = self->model;
    bool is_cached = AK_HAS_METHOD(is_compiled) && AK_GET(is_compiled, model->object);
    if (self->only_compiles) {
        return compile_and_forget(self, is_cached);
    }
    if (is_cached) {
        anekit_status status = load(self);
        bool lacks_room = self->fault == AK_FAULT_NO_RESOURCES ||
                          (self->fault == AK_FAULT_LOAD && self->has_compiled);
        if (status == ANEKIT_OK || lacks_room) {
            return status;
        }
        self->fault = AK_FAULT_FINAL;
        purge(model);
        AK_TRY(create_object(self->program, model));
    }
    AK_TRY(compile(self));
    return load(self);
}

static anekit_status attempt_in_pool(attempt *self) {
    ak_ane_model *model = self->model;
    model->options = ak_ns_retain(ak_ns_dictionary(NULL, 0));
    if (model->options == NULL) {
        return ak_ns_fail("a dictionary of options");
    }
    AK_TRY(create_object(self->program, model));
    AK_TRY(ak_staging_locate(model->object, &model->staging));
    AK_TRY(ak_staging_acquire(&model->staging));
    anekit_status status = compile_and_load(self);
    ak_staging_release(&model->staging);
    return status;
}

/* A failed attempt keeps nothing: a model's connection to the device closes only when it is freed,
 * and making room takes other programs' locks. */
static anekit_status attempt_once(attempt *self) {
    self->fault = AK_FAULT_FINAL;
    void *pool = ak_objc.push_pool();
    anekit_status status = attempt_in_pool(self);
    if (!self->model->is_loaded) {
        ak_ane_model_close(self->model);
    }
    ak_objc.pop_pool(pool);
    return status;
}

static anekit_status attempt_with_retries(attempt *self, bool (*make_room)(void)) {
    int crashes = 0;
    int failed_loads = 0;
    for (;;) {
        anekit_status status = attempt_once(self);
        bool may_lack_room = make_room != NULL &&
                             (self->fault == AK_FAULT_NO_RESOURCES || self->fault == AK_FAULT_LOAD);
        if (status != ANEKIT_OK && may_lack_room && failed_loads < LOAD_RETRIES) {
            make_room();
            ak_host_wait(FIRST_LOAD_WAIT * (1 << failed_loads));
            failed_loads++;
        } else if (status != ANEKIT_OK && self->fault == AK_FAULT_SERVICE_LOST &&
                   crashes < CRASH_RETRIES) {
            crashes++;
        } else {
            return status;
        }
    }
}

anekit_status ak_ane_model_open(const ak_mil_program *program, bool (*make_room)(void),
                                ak_ane_model *out_model, ak_ane_fault *out_fault) {
    *out_model = (ak_ane_model){0};
    attempt self = {program, out_model};
    anekit_status status = attempt_with_retries(&self, make_room);
    *out_fault = self.fault;
    return status;
}

anekit_status ak_ane_try_compile(const ak_mil_program *program, ak_ane_fault *out_fault) {
    ak_ane_model model = {0};
    attempt self = {program, &model, .only_compiles = true};
    anekit_status status = attempt_with_retries(&self, NULL);
    *out_fault = self.fault;
    return status;
}

ak_id ak_ane_model_attributes(const ak_ane_model *model) {
    ak_id attributes = AK_GET(attributes, model->object);
    if (ak_ns_get(attributes, "NetworkStatusList") != NULL || !AK_HAS_METHOD(inner_model) ||
        !AK_HAS_METHOD(inner_attributes)) {
        return attributes;
    }
    /* Some implementations read them from the model within. */
    ak_id inner = AK_GET(inner_model, model->object);
    return ak_ns_is(inner, AK_CLASS__ANEModel) ? AK_GET(inner_attributes, inner) : attributes;
}

anekit_status ak_ane_model_evaluate(const ak_ane_model *model, ak_id request,
                                    ak_ane_fault *out_fault) {
    ak_id error = NULL;
    if (AK_SEND(evaluate, model->object, AK_DEFAULT_QOS, model->options, request, &error)) {
        return ANEKIT_OK;
    }
    return ak_ane_explain(AK_ANE_EVALUATE, error, out_fault);
}

static bool try_unload(const ak_ane_model *model) {
    ak_id error = NULL;
    return AK_SEND(unload, model->object, AK_DEFAULT_QOS, &error);
}

/* It deletes the staging folder, which another process may be compiling from. Without the lock it
 * goes ahead all the same, since freeing the object would not unload it. */
static void unload(ak_ane_model *model) {
    ak_saved_message message = ak_save_message();
    if (ak_staging_acquire(&model->staging) != ANEKIT_OK) {
        ak_restore_message(&message);
    }
    if (!try_unload(model)) {
        ak_host_wait(FIRST_LOAD_WAIT);
        (void)try_unload(model);
    }
    ak_staging_release(&model->staging);
}

void ak_ane_model_close(ak_ane_model *model) {
    if ((model->object != NULL || model->options != NULL) && !ak_objc_is_forked()) {
        void *pool = ak_objc.push_pool();
        if (model->is_loaded) {
            unload(model);
        }
        ak_ns_release(&model->object);
        ak_ns_release(&model->options);
        ak_objc.pop_pool(pool);
    }
    ak_staging_free(&model->staging);
    *model = (ak_ane_model){0};
}
