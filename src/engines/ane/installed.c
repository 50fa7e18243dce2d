/* Runs an HWX file on the hardware, by posing as a program that the daemon compiled earlier. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "anekit/hwx_mac.h"
#include "base/arguments.h"
#include "base/checked.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/random.h"
#include "engines/ane/device.h"
#include "engines/ane/failure.h"
#include "engines/ane/foundation.h"
#include "engines/ane/host.h"
#include "engines/ane/requests.h"
#include "hwx/emulator/emulator.h"
#include "hwx/program.h"

#define KEY_PARTS 3
#define PART_DIGITS 64

struct anekit_installed {
    ak_arena arena;
    const anekit_hwx *hwx;
    anekit_emulator *emulator;
    char key[KEY_PARTS * (PART_DIGITS + 1)];
    const char *folder;
    const char *path;
    ak_id client;
    ak_id model;
    ak_id options;
    bool is_loaded;
    anekit_buffer *buffers[AK_HWX_SLOTS];
    ak_surface *surfaces[AK_HWX_SLOTS];
    ak_ane_port ports[AK_HWX_SLOTS];
    ak_ane_layout layout;
    ak_ane_requests requests;
};

static anekit_status check_program(const anekit_hwx *hwx, const anekit_emulator *emulator) {
    size_t hazards = 0;
    anekit_emulator_hazards(emulator, &hazards);
    if (ak_emulator_program(emulator) != hwx) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the emulator belongs to another program");
    }
    if (hazards > 0) {
        return ak_fail(ANEKIT_FAILED, "a program with memory hazards is not put on the hardware");
    }
    return ANEKIT_OK;
}

static anekit_status check_machine(const anekit_hwx *hwx) {
    AK_TRY(ak_with_context(ak_ane_probe(), "the Neural Engine is not available"));
    static const ak_method_id needed[] = {
        AK_METHOD_new_bool,    AK_METHOD_file_url,        AK_METHOD_model_at,
        AK_METHOD_handle,      AK_METHOD_shared_client,   AK_METHOD_client_has,
        AK_METHOD_client_load, AK_METHOD_client_evaluate, AK_METHOD_client_unload,
    };
    for (size_t i = 0; i < AK_COUNT_OF(needed); i++) {
        ak_method_info method = ak_objc_describe(needed[i]);
        if (method.encoding == NULL) {
            return ak_fail(ANEKIT_UNAVAILABLE,
                           "this system has no method %c[%s %s], which loading an HWX file needs",
                           method.kind, method.class_name, method.selector);
        }
    }
    ak_ane_device device = ak_ane_describe_device();
    if (strncmp(device.architecture, hwx->generation->name, strlen("h16")) != 0) {
        return ak_fail(ANEKIT_UNAVAILABLE,
                       "the program is for %s (%s), but this Neural Engine is %s",
                       hwx->generation->name, hwx->generation->chips,
                       device.architecture[0] == '\0' ? "of an unknown kind" : device.architecture);
    }
    return ANEKIT_OK;
}

/* The key has the look of three SHA-256 hashes, but nothing checks it. It differs between programs
 * and between processes, so that none gets or removes another's file. */
static void make_key(anekit_installed *installed, const ak_bytes *file) {
    ak_random random = {(uint64_t)getpid() << 32 ^ (uintptr_t)installed};
    for (size_t index = 0; index < file->size; index++) {
        random.state = ak_random_next(&random) ^ ((const uint8_t *)file->data)[index];
    }
    for (size_t index = 0; index + 1 < sizeof installed->key; index++) {
        bool is_between = index % (PART_DIGITS + 1) == PART_DIGITS;
        installed->key[index] = is_between ? '_' : "0123456789ABCDEF"[ak_random_below(&random, 16)];
    }
}

static anekit_status write_to_cache(anekit_installed *installed, const ak_bytes *file) {
    make_key(installed, file);
    const char *cache = ak_host_daemon_cache(&installed->arena);
    if (cache == NULL) {
        return ak_fail(ANEKIT_UNAVAILABLE, "the place of the daemon's cache is not known");
    }
    const char *folder = ak_path_join(&installed->arena, cache, installed->key);
    const char *path = folder == NULL ? NULL : ak_path_join(&installed->arena, folder, "model.hwx");
    if (path == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    installed->folder = folder;
    installed->path = path;
    if (ak_make_folders(folder) != ANEKIT_OK ||
        ak_file_write(path, file->data, file->size) != ANEKIT_OK) {
        return ak_fail(ANEKIT_UNAVAILABLE,
                       "macOS loads a program only from its daemon's cache, which only root may "
                       "write; run this with sudo. That has worked on macOS 26.3, and has been "
                       "refused even to root on 26.6. The failure was: %s",
                       anekit_error_message());
    }
    /* The daemon is another user. Should this fail, it will say that it has no such program. */
    (void)chmod(folder, S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH);
    (void)chmod(path, S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);
    return ANEKIT_OK;
}

static anekit_status load(anekit_installed *installed) {
    ak_id key = ak_ns_string(installed->key);
    ak_id empty = ak_ns_string("");
    ak_id url = key == NULL ? NULL : AK_SEND(file_url, AK_CLASS_OF(NSURL), key);
    ak_ns_entry options[] = {
        {"kANEFInMemoryModelIsCachedKey", AK_SEND(new_bool, AK_CLASS_OF(NSNumber), true)},
        {"kANEFIsInMemoryModelTypeKey", key},
        {"kANEFModelType", ak_ns_string("kANEFModelMIL")},
    };
    installed->options = ak_ns_retain(ak_ns_dictionary(options, AK_COUNT_OF(options)));
    installed->client = ak_ns_retain(AK_GET(shared_client, AK_CLASS_OF(_ANEClient)));
    if (url != NULL && empty != NULL) {
        installed->model = ak_ns_retain(AK_SEND(model_at, AK_CLASS_OF(_ANEModel), url, empty));
    }
    if (installed->options == NULL || installed->client == NULL || installed->model == NULL) {
        return ak_ns_fail("an _ANEModel and its client");
    }
    if (!AK_SEND(client_has, installed->client, key)) {
        return ak_fail(
            ANEKIT_UNAVAILABLE,
            "the daemon does not see %s; this version of macOS may keep its cache elsewhere",
            installed->path);
    }
    ak_id error = NULL;
    installed->is_loaded = AK_SEND(client_load, installed->client, installed->model,
                                   installed->options, AK_DEFAULT_QOS, &error);
    if (!installed->is_loaded) {
        return ak_ane_explain(AK_ANE_LOAD, error, &(ak_ane_fault){0});
    }
    return AK_GET(handle, installed->model) != 0
               ? ANEKIT_OK
               : ak_fail(ANEKIT_FAILED, "macOS loaded the program but gave it no handle");
}

/* A request counts inputs and outputs from 0, in the order of the file. */
static anekit_status create_surfaces(anekit_installed *installed) {
    const anekit_hwx *hwx = installed->hwx;
    installed->layout = (ak_ane_layout){.ports = installed->ports, .port_count = hwx->tensor_count};
    for (size_t index = 0; index < hwx->tensor_count; index++) {
        const anekit_hwx_tensor *tensor = &hwx->tensors[index];
        installed->ports[index].symbol =
            (int64_t)(index - (tensor->is_output ? installed->layout.input_count : 0));
        installed->layout.input_count += !tensor->is_output;
        anekit_type bytes = {ANEKIT_UINT8, 1, {tensor->size}};
        const int64_t strides[ANEKIT_MAX_RANK] = {1};
        AK_TRY(ak_surface_create_buffer(&bytes, strides,
                                        ak_round_up(tensor->size, AK_SURFACE_GRANULE),
                                        &installed->buffers[index]));
        installed->surfaces[index] = ak_surface_of(installed->buffers[index]);
    }
    return ANEKIT_OK;
}

static anekit_status install(anekit_installed *installed, anekit_hwx *hwx) {
    ak_bytes *file = NULL;
    AK_TRY(ak_hwx_serialize(hwx, &file));
    anekit_status status = write_to_cache(installed, file);
    ak_bytes_release(file);
    AK_TRY(status);
    void *pool = ak_objc.push_pool();
    status = load(installed);
    ak_objc.pop_pool(pool);
    AK_TRY(status);
    return create_surfaces(installed);
}

anekit_status anekit_hwx_install(anekit_hwx *hwx, anekit_emulator *emulator,
                                 anekit_installed **out_installed) {
    AK_REQUIRE(out_installed);
    *out_installed = NULL;
    AK_REQUIRE(hwx);
    AK_REQUIRE(emulator);
    AK_TRY(check_program(hwx, emulator));
    AK_TRY(check_machine(hwx));
    anekit_installed *installed = ak_alloc(1, sizeof *installed);
    if (installed == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    installed->hwx = hwx;
    installed->emulator = emulator;
    anekit_status status = install(installed, hwx);
    if (status != ANEKIT_OK) {
        anekit_installed_free(installed);
        return status;
    }
    *out_installed = installed;
    return ANEKIT_OK;
}

static void unload(anekit_installed *installed) {
    void *pool = ak_objc.push_pool();
    if (installed->is_loaded) {
        ak_id error = NULL;
        (void)AK_SEND(client_unload, installed->client, installed->model, installed->options,
                      AK_DEFAULT_QOS, &error);
    }
    ak_ns_release(&installed->model);
    ak_ns_release(&installed->options);
    ak_ns_release(&installed->client);
    ak_objc.pop_pool(pool);
}

void anekit_installed_free(anekit_installed *installed) {
    if (installed == NULL) {
        return;
    }
    ak_ane_requests_clear(&installed->requests);
    for (size_t index = 0; index < AK_COUNT_OF(installed->buffers); index++) {
        anekit_buffer_free(installed->buffers[index]);
    }
    if (installed->path != NULL && !ak_objc_is_forked()) {
        unload(installed);
        (void)unlink(installed->path);
        (void)rmdir(installed->folder);
    }
    ak_arena_free(&installed->arena);
    ak_free(installed);
}

static anekit_status copy_tensors(const anekit_installed *installed, bool are_outputs) {
    ak_access access = are_outputs ? AK_READ : AK_WRITE;
    for (size_t index = 0; index < installed->hwx->tensor_count; index++) {
        const anekit_hwx_tensor *tensor = &installed->hwx->tensors[index];
        anekit_buffer *buffer = installed->buffers[index];
        if (tensor->is_output != are_outputs) {
            continue;
        }
        AK_TRY(ak_buffer_lock(buffer, access));
        uint8_t *own = ak_emulator_tensor_bytes(installed->emulator, tensor);
        memcpy(are_outputs ? own : buffer->data, are_outputs ? buffer->data : own,
               (size_t)tensor->size);
        ak_buffer_unlock(buffer, access);
    }
    return ANEKIT_OK;
}

static anekit_status evaluate(anekit_installed *installed) {
    ak_id request = NULL;
    AK_TRY(ak_ane_requests_get(&installed->requests, &installed->layout, installed->surfaces,
                               &request));
    ak_id error = NULL;
    if (AK_SEND(client_evaluate, installed->client, installed->model, installed->options, request,
                AK_DEFAULT_QOS, &error)) {
        return ANEKIT_OK;
    }
    return ak_ane_explain(AK_ANE_EVALUATE, error, &(ak_ane_fault){0});
}

anekit_status anekit_installed_run(anekit_installed *installed) {
    AK_REQUIRE(installed);
    AK_TRY(ak_objc_check_process());
    AK_TRY(copy_tensors(installed, false));
    void *pool = ak_objc.push_pool();
    anekit_status status = evaluate(installed);
    ak_objc.pop_pool(pool);
    AK_TRY(status);
    return copy_tensors(installed, true);
}

const char *anekit_installed_engine(const anekit_installed *installed) {
    (void)installed;
    return ak_host_engine_name;
}
