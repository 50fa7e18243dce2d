#include "engines/ane/device.h"

#include <stdio.h>

#include "engines/ane/foundation.h"
#include "engines/ane/surface.h"

static anekit_status open_frameworks(void) {
    AK_TRY(ak_surface_open_library());
    return ak_library_open(AK_LIBRARY_NEURAL_ENGINE, NULL, 0);
}

static ak_ane_device read_presence(void) {
    ak_id info = AK_CLASS_OF(_ANEDeviceInfo);
    void *pool = ak_objc.push_pool();
    ak_ane_device device = {0};
    device.lacks_engine = AK_HAS_METHOD(has_engine) && !AK_GET(has_engine, info);
    device.is_virtual = AK_HAS_METHOD(is_virtual) && AK_GET(is_virtual, info);
    ak_objc.pop_pool(pool);
    return device;
}

ak_ane_device ak_ane_describe_device(void) {
    if (open_frameworks() != ANEKIT_OK) {
        return (ak_ane_device){0};
    }
    ak_ane_device device = read_presence();
    if (device.lacks_engine) {
        return device;
    }
    ak_id info = AK_CLASS_OF(_ANEDeviceInfo);
    void *pool = ak_objc.push_pool();
    const char *name = AK_HAS_METHOD(architecture) ? ak_ns_text(AK_GET(architecture, info)) : NULL;
    (void)snprintf(device.architecture, sizeof device.architecture, "%s", name == NULL ? "" : name);
    device.engines = AK_HAS_METHOD(engine_count) ? (int)AK_GET(engine_count, info) : 0;
    device.cores = AK_HAS_METHOD(core_count) ? (int)AK_GET(core_count, info) : 0;
    ak_objc.pop_pool(pool);
    return device;
}

static anekit_status probe(void) {
    AK_TRY(open_frameworks());
    ak_ane_device device = read_presence();
    if (device.lacks_engine) {
        return ak_fail(ANEKIT_UNAVAILABLE, "macOS reports no Neural Engine in this %s",
                       device.is_virtual ? "virtual machine" : "Mac");
    }
    return ANEKIT_OK;
}

anekit_status ak_ane_probe(void) {
    anekit_status status = probe();
    if (status == ANEKIT_OK) {
        return status;
    }
    return ak_fail(status,
                   "the ane engine is unavailable: %s. Use the sim engine for the Neural Engine's "
                   "arithmetic, or cpu",
                   anekit_error_message());
}
