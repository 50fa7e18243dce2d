/* What every reader checks of a file before it parses it. */
#ifndef AK_FORMATS_INPUT_FILE_H
#define AK_FORMATS_INPUT_FILE_H

#include <stdbool.h>

#include "base/bytes.h"

/* How many bytes a UTF-8 byte-order mark takes at the start of the text: 3 or 0. */
size_t ak_byte_order_mark_size(const char *text, size_t size);

/* Whether the text starts with the byte-order mark of UTF-16, in either order. */
bool ak_is_utf16(const char *text, size_t size);

/* Refuses text of more than 1 GiB, which every reader of a whole text does before it starts. */
anekit_status ak_check_text_size(size_t size);

/* Fails with ANEKIT_NOT_FOUND if the bytes are a Git LFS pointer and not the file itself. */
anekit_status ak_refuse_lfs_pointer(const ak_bytes *bytes, const char *path);

/* Maps a file that is not a Git LFS pointer. */
anekit_status ak_map_real_file(const char *path, ak_bytes **out_bytes);

#endif
