/* CoreFoundation. Its types are Foundation's objects under other names. */
#include "standin/core/object.h"

void CFRelease(standin_id id);

/* Unlike objc_release, it crashes on null. */
void CFRelease(standin_id id) {
    standin_release_for_caller(id, __func__);
}
