#include "base/spill.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

static const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder != NULL && folder[0] != 0 ? folder : "/tmp";
}

static anekit_status write_failure(void) {
    return ak_fail(ANEKIT_IO_ERROR,
                   "cannot write a temporary file in %s: %s; set TMPDIR to a folder with room",
                   temporary_folder(), strerror(errno));
}

static anekit_status open_stream(ak_spill *spill) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/anekit-XXXXXX", temporary_folder());
    int descriptor = mkstemp(path);
    if (descriptor < 0) {
        return write_failure();
    }
    (void)unlink(path);
    spill->stream = fdopen(descriptor, "w+b");
    if (spill->stream == NULL) {
        anekit_status status = write_failure();
        (void)close(descriptor);
        return status;
    }
    return ANEKIT_OK;
}

void ak_spill_append(ak_spill *spill, const void *data, size_t size) {
    if (size == 0 || spill->status != ANEKIT_OK) {
        return;
    }
    if (spill->stream == NULL) {
        spill->status = open_stream(spill);
    }
    if (spill->stream != NULL && fwrite(data, 1, size, spill->stream) != size) {
        spill->status = write_failure();
    }
    spill->size += size;
}

uint64_t ak_spill_align(ak_spill *spill) {
    static const char zeros[AK_ALIGNMENT];
    ak_spill_append(spill, zeros, (AK_ALIGNMENT - spill->size % AK_ALIGNMENT) % AK_ALIGNMENT);
    return spill->size;
}

anekit_status ak_spill_map(ak_spill *spill, ak_bytes **out_bytes) {
    *out_bytes = NULL;
    if (spill->status != ANEKIT_OK || spill->stream == NULL) {
        return spill->status;
    }
    if (fflush(spill->stream) != 0) {
        return write_failure();
    }
    return ak_bytes_map_descriptor(fileno(spill->stream), out_bytes);
}

void ak_spill_close(ak_spill *spill) {
    if (spill->stream != NULL) {
        (void)fclose(spill->stream);
    }
    *spill = (ak_spill){0};
}
