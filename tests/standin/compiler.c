/* ANECCompile. It checks a program as the compiler service does, and then writes an HWX file that
 * has the program's tensors, the target in its identification, and one task that does nothing. */
#include <stdio.h>
#include <string.h>

#include "hwx/program.h"
#include "standin/foundation.h"
#include "standin/framework/daemon.h"

int ANECCompile(standin_id options, standin_id flags, void *callback);

static const char *text_for(const ns_dictionary *dictionary, const char *key) {
    const ns_bytes *text = ns_dictionary_get(dictionary, key, "NSString");
    if (text == NULL) {
        standin_violation("ANECCompile was not given %s", key);
    }
    return text->bytes;
}

/* The real one puts no slash between the two either. */
static standin_path path_for(const ns_dictionary *dictionary, const char *folder,
                             const char *name) {
    standin_path path;
    snprintf(path.text, sizeof path.text, "%s%s", text_for(dictionary, folder),
             text_for(dictionary, name));
    return path;
}

static anekit_status add_port(anekit_hwx *hwx, anekit_port port, bool is_output) {
    int64_t dims[4] = {1, 1, 1, 1};
    for (int back = 1; back <= port.type.rank; back++) {
        dims[back < 4 ? 4 - back : 0] *= port.type.dims[port.type.rank - back];
    }
    int slot = hwx->generation->first_tensor_slot + (int)hwx->tensor_count;
    anekit_hwx_tensor tensor =
        ak_hwx_padded_tensor(port.name, is_output, port.type.dtype, dims, slot);
    return ak_hwx_add_tensor(hwx, &tensor);
}

static anekit_status write_program(const anekit_model *model, anekit_hwx *hwx, const char *target,
                                   const char *path) {
    const anekit_function *function = anekit_model_function(model, 0);
    for (size_t i = 0; i < anekit_function_input_count(function); i++) {
        AK_TRY(add_port(hwx, anekit_function_input(function, i), false));
    }
    for (size_t i = 0; i < anekit_function_output_count(function); i++) {
        AK_TRY(add_port(hwx, anekit_function_output(function, i), true));
    }
    ak_hwx_task *task = NULL;
    AK_TRY(ak_hwx_add_task(hwx, &task));
    hwx->identification = ak_arena_format(&hwx->arena, "ANEC v1\nstand-in for %s\n", target);
    return anekit_hwx_save(hwx, path);
}

int ANECCompile(standin_id options, standin_id flags, void *callback) {
    standin_require_pool("ANECCompile");
    const ns_dictionary *files = standin_resolve(options, "NSDictionary", "ANECCompile");
    const char *target =
        text_for(standin_resolve(flags, "NSDictionary", "ANECCompile"), "TargetArchitecture");
    const ns_array *networks = ns_dictionary_get(files, "InputNetworks", "NSArray");
    if (networks == NULL || networks->count != 1 || callback != NULL) {
        standin_violation("ANECCompile takes one network, and here no block");
    }
    const ns_dictionary *network =
        standin_resolve(standin_borrowed(networks->items[0]), "NSDictionary", "InputNetworks");
    standin_path source = path_for(network, "NetworkSourcePath", "NetworkSourceFileName");
    anekit_model *model = NULL;
    anekit_hwx *hwx = NULL;
    bool is_done =
        daemon_compile(text_for(network, "NetworkSourcePath"), "direct") == STANDIN_FAULT_NONE &&
        anekit_model_load(source.text, NULL, &model) == ANEKIT_OK &&
        ak_hwx_create(&ak_hwx_h16, &hwx) == ANEKIT_OK &&
        write_program(model, hwx, target,
                      path_for(files, "OutputFilePath", "OutputFileName").text) == ANEKIT_OK;
    daemon_purge("direct");
    anekit_hwx_free(hwx);
    anekit_model_free(model);
    return is_done ? 0 : 1;
}
