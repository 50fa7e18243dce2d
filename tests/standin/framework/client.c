/* _ANEClient and _ANEModel, as far as loading an HWX file from the daemon's cache needs them. The
 * emulator takes the hardware's place. */
#include <string.h>
#include <sys/stat.h>

#include "hwx/emulator/emulator.h"
#include "standin/framework/program.h"

typedef struct cached_model {
    standin_object object;
    ns_bytes *url;
    anekit_hwx *hwx;
    anekit_emulator *emulator;
} cached_model;

static standin_path cached_file(const char *key) {
    standin_path cache = standin_join(standin_text(STANDIN_HOME), "installed");
    return standin_join(standin_join(cache.text, key).text, "model.hwx");
}

/* The daemon is another user, so the file must be readable by all. */
static bool is_cached(const char *key) {
    struct stat facts;
    return strlen(key) == STANDIN_IDENTIFIER_LENGTH &&
           strspn(key, "0123456789ABCDEF_") == STANDIN_IDENTIFIER_LENGTH &&
           stat(cached_file(key).text, &facts) == 0 && (facts.st_mode & S_IROTH) != 0;
}

static standin_word model_at(void *class, const standin_word *arguments) {
    cached_model *self = standin_new(class, sizeof *self);
    self->url = standin_retain(arguments[0].pointer);
    return standin_autoreleased(self);
}

static void free_model(void *object) {
    cached_model *self = object;
    if (self->hwx != NULL) {
        standin_violation("an _ANEModel was freed while loaded");
    }
    standin_release(self->url);
}

static standin_word handle(void *self, const standin_word *arguments) {
    (void)arguments;
    return standin_value(((cached_model *)self)->hwx != NULL);
}

static standin_word shared_client(void *class, const standin_word *arguments) {
    (void)arguments;
    return standin_autoreleased(standin_new(class, sizeof(standin_object)));
}

static standin_word has_hash(void *self, const standin_word *arguments) {
    (void)self;
    return standin_value(is_cached(((const ns_bytes *)arguments[0].pointer)->bytes));
}

static void drop(cached_model *model) {
    anekit_emulator_free(model->emulator);
    anekit_hwx_free(model->hwx);
    model->emulator = NULL;
    model->hwx = NULL;
}

static standin_fault load_file(cached_model *model, const ns_dictionary *options) {
    const ns_number *is_compiled =
        ns_dictionary_get(options, "kANEFInMemoryModelIsCachedKey", "NSNumber");
    const ns_bytes *key = ns_dictionary_get(options, "kANEFIsInMemoryModelTypeKey", "NSString");
    const ns_bytes *type = ns_dictionary_get(options, "kANEFModelType", "NSString");
    if (is_compiled == NULL || is_compiled->value != 1 || key == NULL || type == NULL ||
        strcmp(type->bytes, "kANEFModelMIL") != 0 || strcmp(key->bytes, model->url->bytes) != 0 ||
        !is_cached(key->bytes)) {
        return STANDIN_FAULT_FILE_NOT_FOUND;
    }
    if (anekit_hwx_load(cached_file(key->bytes).text, NULL, &model->hwx) != ANEKIT_OK ||
        anekit_emulator_create(model->hwx, NULL, &model->emulator) != ANEKIT_OK) {
        standin_violation("the hardware was given a bad program: %s", anekit_error_message());
    }
    STANDIN_ADD(loads, 1);
    return STANDIN_FAULT_NONE;
}

static standin_word load(void *self, const standin_word *arguments) {
    (void)self;
    standin_require_pool("_ANEClient");
    standin_fault fault = standin_strike(STANDIN_AT_LOAD);
    if (fault == STANDIN_FAULT_NONE) {
        fault = load_file(arguments[0].pointer, arguments[1].pointer);
    }
    return framework_conclude(fault, arguments[3]);
}

static standin_word unload(void *self, const standin_word *arguments) {
    (void)self;
    drop(arguments[0].pointer);
    return framework_conclude(STANDIN_FAULT_NONE, arguments[3]);
}

static standin_fault copy_side(const cached_model *model, const device_request *request,
                               ak_port_side side) {
    anekit_hwx_info info = anekit_hwx_describe(model->hwx);
    bool is_output = side == AK_OUTPUT;
    size_t position = 0;
    for (const anekit_hwx_tensor *tensor = info.tensors; tensor < info.tensors + info.tensor_count;
         tensor++) {
        if (tensor->is_output != is_output) {
            continue;
        }
        if (position == request->indices[side]->count ||
            request_symbol(request, side, position) != (int64_t)position) {
            return STANDIN_FAULT_WRONG_SYMBOL;
        }
        io_surface *surface = request_surface(request, side, position++);
        if (surface->size < (size_t)tensor->size) {
            return STANDIN_FAULT_SHORT_SURFACE;
        }
        uint8_t *slot = ak_emulator_tensor_bytes(model->emulator, tensor);
        surface_begin_use(surface, is_output);
        memcpy(is_output ? surface->bytes : slot, is_output ? slot : surface->bytes,
               (size_t)tensor->size);
        surface_end_use(surface, is_output);
    }
    return STANDIN_FAULT_NONE;
}

static standin_fault run_request(const cached_model *model, const device_request *request) {
    if (model->hwx == NULL || !request_is_valid(request)) {
        return model->hwx == NULL ? STANDIN_FAULT_PROGRAM_LOST : STANDIN_FAULT_SILENT;
    }
    standin_fault fault = copy_side(model, request, AK_INPUT);
    if (fault != STANDIN_FAULT_NONE) {
        return fault;
    }
    if (anekit_emulator_run(model->emulator) != ANEKIT_OK) {
        standin_violation("the emulator cannot run the program: %s", anekit_error_message());
    }
    STANDIN_ADD(evaluations, 1);
    return copy_side(model, request, AK_OUTPUT);
}

static standin_word evaluate(void *self, const standin_word *arguments) {
    (void)self;
    standin_require_pool("_ANEClient");
    standin_fault fault = standin_strike(STANDIN_AT_EVALUATE);
    if (fault == STANDIN_FAULT_NONE) {
        fault = run_request(arguments[0].pointer, arguments[2].pointer);
    }
    return framework_conclude(fault, arguments[4]);
}

static standin_method model_methods[] = {
    {"+modelAtURL:key:", model_at, "@", {"NSURL", "NSString"}},
    {"-programHandle", handle, "Q"},
    {0},
};

static standin_method client_methods[] = {
    {"+sharedConnection", shared_client, "@"},
    {"-compiledModelExistsMatchingHash:", has_hash, "B", {"NSString"}},
    {"-loadModel:options:qos:error:", load, "B", {"_ANEModel", "NSDictionary", "I", "^@"}},
    {"-unloadModel:options:qos:error:", unload, "B", {"_ANEModel", "NSDictionary", "I", "^@"}},
    {"-evaluateWithModel:options:request:qos:error:",
     evaluate,
     "B",
     {"_ANEModel", "NSDictionary", "_ANERequest", "I", "^@"}},
    {0},
};

static standin_class model_class = {{0}, "_ANEModel", &ns_object_class, model_methods, free_model};
static standin_class client_class = {{0}, "_ANEClient", &ns_object_class, client_methods};

__attribute__((constructor)) static void publish(void) {
    standin_publish(&model_class);
    standin_publish(&client_class);
}
