/* Keeps the paths that a model names inside its own bundle. */
#ifndef AK_FORMATS_BUNDLE_H
#define AK_FORMATS_BUNDLE_H

#include "base/arena.h"

/* Turns a path written in a model into a plain relative one, without "@model_path/", "." or inner
 * "..". It may climb `levels_up` folders at most. The text alone decides, so links are followed
 * but cannot be climbed out of. */
anekit_status ak_confine_path(ak_arena *arena, const char *written, int levels_up,
                              const char **out_path);

#endif
