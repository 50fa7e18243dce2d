/* Loading and saving a program. */
#include <stddef.h>
#include <string.h>
#include <strings.h>

#include "base/arguments.h"
#include "base/checked.h"
#include "base/file.h"
#include "formats/input_file.h"
#include "hwx/container.h"
#include "hwx/program.h"
#include "hwx/words.h"

static bool has_magic(const void *data, size_t size) {
    return size >= sizeof(uint32_t) && ak_hwx_load32(data) == AK_HWX_MAGIC;
}

/* On H13 the constants follow the tasks. */
static anekit_status read_bare(anekit_hwx *hwx) {
    uint8_t *data = hwx->image->data;
    size_t size = hwx->image->size;
    size_t end = 0;
    hwx->is_bare = true;
    hwx->procedure = "";
    AK_TRY(ak_hwx_decode_tasks(hwx, data, size, &end));
    hwx->slots[AK_HWX_TEXT_SLOT] = (ak_hwx_slot){ANEKIT_HWX_TASKS, (int64_t)end, data};
    size_t constants = (size_t)ak_round_up((int64_t)end, 16);
    if (hwx->generation->is_linked && constants < size) {
        hwx->slots[AK_HWX_CONSTANTS_SLOT] =
            (ak_hwx_slot){ANEKIT_HWX_CONSTANTS, (int64_t)(size - constants), data + constants};
    }
    return ANEKIT_OK;
}

/* Without a generation, the image is a container. */
static anekit_status read_as(ak_bytes *image, const ak_hwx_generation *generation,
                             anekit_hwx **out_hwx) {
    anekit_hwx *hwx = NULL;
    AK_TRY(ak_hwx_create(generation, &hwx));
    hwx->image = ak_bytes_retain(image);
    hwx->identification = "";
    anekit_status status = generation == NULL ? ak_hwx_read_container(hwx) : read_bare(hwx);
    if (status != ANEKIT_OK) {
        anekit_hwx_free(hwx);
        return status;
    }
    *out_hwx = hwx;
    return ANEKIT_OK;
}

/* Under the wrong framing, header words turn into packets for registers that do not exist. */
static bool is_plausible(const anekit_hwx *hwx) {
    for (size_t index = 0; index < hwx->task_count; index++) {
        const ak_hwx_task *task = &hwx->tasks[index];
        int previous = 0;
        for (size_t at = 0; at < task->write_count; at++) {
            int block = ak_hwx_block_of(hwx->generation, task->writes[at].address);
            if (block < 0 || (task->writes[at].slot == AK_HWX_NO_SLOT && block < previous)) {
                return false;
            }
            previous = block;
        }
        /* From H14 on, bit 0 of the last header word is always set. */
        bool has_flags =
            hwx->generation->is_linked || task->header[hwx->generation->header_words - 1] & 1;
        if (task->write_count == 0 || !has_flags) {
            return false;
        }
    }
    return true;
}

static anekit_status guess_and_read(ak_bytes *image, anekit_hwx **out_hwx) {
    const ak_hwx_generation *generation = NULL;
    for (size_t index = 0; (generation = ak_hwx_generation_at(index)) != NULL; index++) {
        anekit_hwx *hwx = NULL;
        anekit_status status = read_as(image, generation, &hwx);
        if (status == ANEKIT_OUT_OF_MEMORY || (status == ANEKIT_OK && is_plausible(hwx))) {
            *out_hwx = hwx;
            return status;
        }
        anekit_hwx_free(hwx);
    }
    return ak_fail(ANEKIT_INVALID_DATA,
                   "this is not an HWX file: it neither starts with 0xBEEFFACE nor is a whole "
                   "stream of tasks. If it is a stream, name its generation to see what is wrong");
}

static anekit_status read_image(ak_bytes *image, const char *name, anekit_hwx **out_hwx) {
    const ak_hwx_generation *generation = NULL;
    for (size_t index = 0; name != NULL; index++) {
        generation = ak_hwx_generation_at(index);
        if (generation == NULL) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT,
                           "'%s' is not a generation; use h13, h14, h15, h16g or h17", name);
        }
        if (strcasecmp(name, generation->name) == 0 ||
            (strlen(name) == 3 && strncasecmp(name, generation->name, 3) == 0)) {
            break;
        }
    }
    if (has_magic(image->data, image->size)) {
        return read_as(image, NULL, out_hwx);
    }
    return generation == NULL ? guess_and_read(image, out_hwx)
                              : read_as(image, generation, out_hwx);
}

anekit_status anekit_hwx_parse(const void *data, size_t size, const char *generation,
                               anekit_hwx **out_hwx) {
    AK_REQUIRE(out_hwx);
    *out_hwx = NULL;
    if (size == 0) {
        return ak_fail(ANEKIT_INVALID_DATA, "the file is empty");
    }
    AK_REQUIRE(data);
    /* A copy, since tables are patched in place. */
    ak_bytes *image = NULL;
    AK_TRY(ak_bytes_create(size, &image));
    memcpy(image->data, data, size);
    anekit_status status = read_image(image, generation, out_hwx);
    ak_bytes_release(image);
    return status;
}

anekit_status anekit_hwx_load(const char *path, const char *generation, anekit_hwx **out_hwx) {
    AK_REQUIRE(out_hwx);
    *out_hwx = NULL;
    AK_REQUIRE(path);
    ak_bytes *file = NULL;
    AK_TRY(ak_map_real_file(path, &file));
    anekit_status status = anekit_hwx_parse(file->data, file->size, generation, out_hwx);
    ak_bytes_release(file);
    return ak_with_context(status, "%s", path);
}

bool anekit_hwx_is_program(const char *path) {
    if (path == NULL || ak_path_is_folder(path)) {
        return false;
    }
    ak_bytes *file = NULL;
    bool is_program = ak_path_has_suffix(path, ".hwx") ||
                      (ak_bytes_map(path, &file) == ANEKIT_OK && has_magic(file->data, file->size));
    ak_bytes_release(file);
    return is_program;
}

/* The relocations of a file hold as long as every task keeps its packets. */
static bool keeps_packets(const anekit_hwx *hwx, const ak_text *text) {
    const ak_hwx_slot *before = &hwx->slots[AK_HWX_TEXT_SLOT];
    if (hwx->is_outgrown || (int64_t)text->size > before->size) {
        return false;
    }
    for (size_t index = 0; index < hwx->task_count; index++) {
        const ak_hwx_task *task = &hwx->tasks[index];
        size_t offset = task->offset + 4 * (size_t)ak_hwx_header_words(task);
        for (size_t at = 0; at < task->write_count; at += task->writes[at].packet_length) {
            if (memcmp(text->data + offset, before->data + offset, 4) != 0) {
                return false;
            }
            offset += 4 + 4 * (size_t)task->writes[at].packet_length;
        }
    }
    return true;
}

/* Whatever lies between the tasks stays as well. */
static void update_image(anekit_hwx *hwx, const ak_text *text) {
    for (size_t index = 0; index < hwx->task_count; index++) {
        const ak_hwx_task *task = &hwx->tasks[index];
        memcpy(hwx->slots[AK_HWX_TEXT_SLOT].data + task->offset, text->data + task->offset,
               4 * ak_hwx_task_words(task));
    }
    if (!hwx->is_bare && hwx->generation == &ak_hwx_h16 && hwx->has_new_events) {
        uint8_t *descriptor = (uint8_t *)hwx->image->data + hwx->descriptor_offset;
        ak_hwx_store32(descriptor + offsetof(ak_hwx_program_state, event_count),
                       ak_hwx_event_count(hwx));
    }
}

static anekit_status reencode(anekit_hwx *hwx, ak_text *text, ak_bytes **out_bytes) {
    AK_TRY(ak_hwx_encode_tasks(hwx, text));
    if (keeps_packets(hwx, text)) {
        update_image(hwx, text);
        *out_bytes = ak_bytes_retain(hwx->image);
        return ANEKIT_OK;
    }
    hwx->is_outgrown = true;
    if (!hwx->is_bare || hwx->generation->is_linked) {
        return ak_with_context(ak_hwx_write_container(hwx, out_bytes),
                               "the change alters a task's packets, so the file must be rebuilt");
    }
    AK_TRY(ak_bytes_create(text->size, out_bytes));
    memcpy((*out_bytes)->data, text->data, text->size);
    return ANEKIT_OK;
}

anekit_status ak_hwx_serialize(anekit_hwx *hwx, ak_bytes **out_bytes) {
    *out_bytes = NULL;
    if (hwx->image == NULL) {
        return ak_hwx_write_container(hwx, out_bytes);
    }
    ak_text text = {0};
    anekit_status status = reencode(hwx, &text, out_bytes);
    ak_text_free(&text);
    return status;
}

anekit_status anekit_hwx_save(anekit_hwx *hwx, const char *path) {
    AK_REQUIRE(hwx);
    AK_REQUIRE(path);
    ak_bytes *bytes = NULL;
    AK_TRY(ak_hwx_serialize(hwx, &bytes));
    anekit_status status = ak_file_write_named(path, bytes->data, bytes->size);
    ak_bytes_release(bytes);
    return status;
}
