/* _ANEInMemoryModel: a thin wrapper that works through a staging directory. */
#include <string.h>

#include "base/file.h"
#include "standin/framework/descriptor.h"
#include "standin/framework/program.h"

#define QUEUE_DEPTH 127
#define STATE_CREATED 1
#define STATE_LOADED 3

typedef struct memory_model {
    standin_object object;
    model_descriptor *descriptor; /* until its files have been written */
    char identifier[STANDIN_IDENTIFIER_LENGTH + 1];
    standin_path folder;
    bool was_moved;
    device_program *program;
    atomic_int in_flight;
} memory_model;

static standin_path own_folder(const memory_model *self) {
    return standin_join(standin_temporary_folder().text, self->identifier);
}

static standin_word model_with_descriptor(void *class, const standin_word *arguments) {
    if (standin_strike(STANDIN_AT_FACTORY) != STANDIN_FAULT_NONE) {
        return standin_pointer(NULL);
    }
    memory_model *self = standin_new(class, sizeof *self);
    self->descriptor = standin_retain(arguments[0].pointer);
    memcpy(self->identifier, self->descriptor->identifier, sizeof self->identifier);
    self->folder = own_folder(self);
    return standin_autoreleased(self);
}

static void free_model(void *object) {
    memory_model *self = object;
    if (self->program != NULL) {
        standin_violation("a model was freed while loaded");
    }
    standin_release(self->descriptor);
}

static standin_word identifier(void *self, const standin_word *arguments) {
    (void)arguments;
    return standin_autoreleased(ns_string_new("%s", ((memory_model *)self)->identifier));
}

static standin_word local_path(void *self, const standin_word *arguments) {
    (void)arguments;
    bool is_struck = standin_strike(STANDIN_AT_PATH) != STANDIN_FAULT_NONE;
    return standin_autoreleased(is_struck ? NULL : ns_string_new("%s", own_folder(self).text));
}

static standin_word set_url(void *object, const standin_word *arguments) {
    memory_model *self = object;
    self->folder = standin_join(((const ns_bytes *)arguments[0].pointer)->bytes, ".");
    self->was_moved = true;
    return standin_value(0);
}

/* Announces a call. Faults that only change the machine's state are carried out here. */
static standin_fault begin(const memory_model *self, unsigned call) {
    standin_require_pool("_ANEInMemoryModel");
    standin_fault fault = standin_strike(call);
    if (fault == STANDIN_FAULT_CACHE_EVICTED) {
        daemon_purge(self->identifier);
    } else if (fault == STANDIN_FAULT_STAGING_REMOVED) {
        standin_remove(self->folder.text);
    } else {
        return fault;
    }
    return STANDIN_FAULT_NONE;
}

/* The same, for a call that reaches the daemon or the driver with a quality of service. */
static standin_fault begin_action(const memory_model *self, unsigned call, standin_word quality) {
    standin_fault fault = begin(self, call);
    if (call == STANDIN_AT_EVALUATE && standin_number(STANDIN_VIRTUAL_MACHINE) != 0) {
        return STANDIN_FAULT_NO_ENGINE;
    }
    return quality.number == 0 ? STANDIN_FAULT_REAL_TIME_REFUSED : fault;
}

/* A failure without an error leaves the caller's variable alone, so that must start as nil. */
standin_word framework_conclude(standin_fault fault, standin_word error_argument) {
    standin_id *out_error = error_argument.pointer;
    if (out_error != NULL && *out_error != 0) {
        standin_violation("the NSError variable was not nil before the call");
    }
    standin_error error = standin_error_of(fault);
    if (out_error != NULL && error.domain != NULL) {
        *out_error = standin_borrowed(standin_autoreleased(ns_error_new(error)).pointer);
    }
    return standin_value(fault == STANDIN_FAULT_NONE);
}

static standin_word compiled_exists(void *object, const standin_word *arguments) {
    (void)arguments;
    const memory_model *self = object;
    begin(self, STANDIN_AT_LOOKUP);
    return standin_value(daemon_has(self->identifier));
}

static standin_word purge(void *self, const standin_word *arguments) {
    (void)arguments;
    standin_require_pool("purgeCompiledModel");
    daemon_purge(((memory_model *)self)->identifier);
    return standin_value(0);
}

/* Happens once, at the first compile, or at a load that misses the cache. */
static standin_fault save_files(memory_model *self) {
    if (self->descriptor != NULL && !descriptor_save(self->descriptor, self->folder.text)) {
        return STANDIN_FAULT_SILENT;
    }
    standin_release(self->descriptor);
    self->descriptor = NULL;
    return STANDIN_FAULT_NONE;
}

static standin_fault compile_files(const memory_model *self) {
    if (standin_is_macos_27() &&
        (self->was_moved || !descriptor_matches_files(self->identifier, self->folder.text))) {
        standin_trace(1, "refused: the staging directory was moved, or fails the hash check");
        return STANDIN_FAULT_INVALID_BUNDLE;
    }
    return daemon_compile(self->folder.text, self->identifier);
}

static standin_word compile(void *object, const standin_word *arguments) {
    memory_model *self = object;
    standin_fault fault = save_files(self);
    if (fault == STANDIN_FAULT_NONE) {
        fault = begin_action(self, STANDIN_AT_COMPILE, arguments[0]);
    }
    return framework_conclude(fault == STANDIN_FAULT_NONE ? compile_files(self) : fault,
                              arguments[2]);
}

/* On a miss the daemon compiles on demand, if the files are there. */
static standin_fault load_program(memory_model *self) {
    anekit_model *compiled = daemon_fetch(self->identifier);
    if (compiled == NULL && ak_path_exists(standin_join(self->folder.text, "model.mil").text)) {
        standin_fault fault = compile_files(self);
        if (fault != STANDIN_FAULT_NONE) {
            return fault;
        }
        compiled = daemon_fetch(self->identifier);
    }
    return compiled == NULL ? STANDIN_FAULT_FILE_NOT_FOUND : program_load(compiled, &self->program);
}

static standin_word load(void *object, const standin_word *arguments) {
    memory_model *self = object;
    standin_fault fault = begin_action(self, STANDIN_AT_LOAD, arguments[0]);
    if (fault == STANDIN_FAULT_NONE && !daemon_has(self->identifier)) {
        fault = save_files(self);
    }
    if (fault == STANDIN_FAULT_NONE && self->program == NULL) {
        fault = load_program(self);
    }
    return framework_conclude(fault, arguments[2]);
}

static void drop_program(memory_model *self) {
    if (self->in_flight > 0) {
        standin_violation("a model was unloaded with a request in flight");
    }
    if (self->program != NULL) {
        program_unload(self->program);
        self->program = NULL;
    }
}

/* After a failure the caller can do no more, so the model may be released. Its folder stays. */
static standin_word unload(void *object, const standin_word *arguments) {
    memory_model *self = object;
    standin_fault fault = begin_action(self, STANDIN_AT_UNLOAD, arguments[0]);
    drop_program(self);
    if (fault == STANDIN_FAULT_NONE) {
        standin_remove(self->folder.text);
    }
    return framework_conclude(fault, arguments[1]);
}

static standin_fault submit(memory_model *self, device_request *request) {
    if (!request_is_valid(request)) {
        return STANDIN_FAULT_SILENT;
    }
    if (self->program == NULL) {
        return STANDIN_FAULT_PROGRAM_LOST;
    }
    self->in_flight++;
    request->in_flight++;
    standin_fault fault = program_evaluate(self->program, request);
    request->in_flight--;
    self->in_flight--;
    return fault;
}

static standin_word evaluate(void *object, const standin_word *arguments) {
    memory_model *self = object;
    standin_fault fault = begin_action(self, STANDIN_AT_EVALUATE, arguments[0]);
    if (fault == STANDIN_FAULT_PROGRAM_LOST) {
        drop_program(self);
    }
    if (fault == STANDIN_FAULT_NONE) {
        fault = submit(self, arguments[2].pointer);
    }
    return framework_conclude(fault, arguments[3]);
}

static standin_word attributes(void *object, const standin_word *arguments) {
    (void)arguments;
    const memory_model *self = object;
    standin_fault fault = begin(self, STANDIN_AT_ATTRIBUTES);
    bool is_empty = self->program == NULL || fault == STANDIN_FAULT_NO_ATTRIBUTES;
    return standin_autoreleased(is_empty ? ns_dictionary_new()
                                         : program_attributes(self->program, fault));
}

static standin_word state(void *self, const standin_word *arguments) {
    (void)arguments;
    return standin_value(((memory_model *)self)->program != NULL ? STATE_LOADED : STATE_CREATED);
}

static standin_word queue_depth(void *self, const standin_word *arguments) {
    (void)arguments;
    return standin_value(((memory_model *)self)->program != NULL ? QUEUE_DEPTH : 0);
}

static standin_method methods[] = {
    {"+inMemoryModelWithDescriptor:", model_with_descriptor, "@", {"_ANEInMemoryModelDescriptor"}},
    {"-hexStringIdentifier", identifier, "@"},
    {"-localModelPath", local_path, "@"},
    {"-setModelURL:", set_url, "v", {"NSURL"}},
    {"-compiledModelExists", compiled_exists, "B"},
    {"-purgeCompiledModel", purge, "v"},
    {"-compileWithQoS:options:error:", compile, "B", {"I", "NSDictionary", "^@"}},
    {"-loadWithQoS:options:error:", load, "B", {"I", "NSDictionary", "^@"}},
    {"-unloadWithQoS:error:", unload, "B", {"I", "^@"}},
    {"-evaluateWithQoS:options:request:error:",
     evaluate,
     "B",
     {"I", "NSDictionary", "_ANERequest", "^@"}},
    {"-modelAttributes", attributes, "@"},
    {"-state", state, "Q"},
    {"-queueDepth", queue_depth, "c"},
    {0},
};

static standin_class model_class = {
    {0}, "_ANEInMemoryModel", &ns_object_class, methods, free_model};

__attribute__((constructor)) static void publish(void) {
    standin_publish(&model_class);
}
