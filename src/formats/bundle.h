/* What the files of a model have in common: where their paths may lead, and what may stand in for
 * them in a checkout. */
#ifndef AK_FORMATS_BUNDLE_H
#define AK_FORMATS_BUNDLE_H

#include <stdbool.h>

#include "base/arena.h"
#include "base/bytes.h"

/* Turns a path written in a model into a plain relative one, without "@model_path/", "." or inner
 * "..". It may climb `levels_up` folders at most. The text alone decides, so links are followed
 * but cannot be climbed out of. */
anekit_status ak_confine_path(ak_arena *arena, const char *written, int levels_up,
                              const char **out_path);

/* How many bytes a UTF-8 byte-order mark takes at the start of the text: 3 or 0. */
size_t ak_byte_order_mark_size(const char *text, size_t size);

/* Refuses text of more than 1 GiB, which every reader of a whole text does before it starts. */
anekit_status ak_check_text_size(size_t size);

/* Fails with ANEKIT_NOT_FOUND if the bytes are a Git LFS pointer and not the file itself. */
anekit_status ak_refuse_lfs_pointer(const ak_bytes *bytes, const char *path);

/* Maps a file that is not a Git LFS pointer. */
anekit_status ak_map_real_file(const char *path, ak_bytes **out_bytes);

#endif
