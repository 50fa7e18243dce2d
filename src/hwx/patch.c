/* Sets a field by its name. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arguments.h"
#include "base/fp16.h"
#include "formats/number.h"
#include "hwx/program.h"

static bool is_hex(const char *text) {
    return text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
}

static bool parse_whole(const char *text, uint64_t *out_value) {
    char *end = NULL;
    errno = 0;
    *out_value = strtoull(text, &end, is_hex(text) ? 16 : 10);
    return isdigit((unsigned char)text[0]) && *end == '\0' && errno == 0;
}

static anekit_status parse_real(const ak_hwx_task *task, ak_hwx_field_id id, const char *text,
                                uint64_t *out_value) {
    double value = 0;
    AK_TRY(ak_parse_element(text, strlen(text), &(anekit_array){{ANEKIT_FP64}, &value}, 0));
    double largest = ak_hwx_place_of(task->generation, id).bits == 16 ? AK_FP16_MAX : 3e38;
    if (!(fabs(value) <= largest)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "%s is beyond %g", text, largest);
    }
    *out_value = ak_hwx_real_bits(task->generation, id, value);
    return ANEKIT_OK;
}

static anekit_status parse_value(const ak_hwx_task *task, ak_hwx_field_id id, const char *text,
                                 uint64_t *out_value) {
    const ak_hwx_field *field = ak_hwx_field_get(id);
    if (field->form == AK_HWX_FORM_REAL && !is_hex(text)) {
        return parse_real(task, id, text, out_value);
    }
    if (ak_hwx_place_of(task->generation, id).space == AK_HWX_IN_PACKET &&
        strcmp(text, "none") == 0) {
        *out_value = AK_HWX_NO_SLOT;
        return ANEKIT_OK;
    }
    for (const ak_hwx_choice *choice = field->choices; choice && choice->name; choice++) {
        if (strcmp(choice->name, text) == 0) {
            *out_value = choice->value;
            return ANEKIT_OK;
        }
    }
    if (parse_whole(text, out_value)) {
        return ANEKIT_OK;
    }
    ak_set_message("'%s' is not a whole number", text);
    for (const ak_hwx_choice *choice = field->choices; choice && choice->name; choice++) {
        ak_set_message("%s%s %s", anekit_error_message(),
                       choice == field->choices ? " or one of" : ",", choice->name);
    }
    return ANEKIT_INVALID_ARGUMENT;
}

static anekit_status set_named(ak_hwx_task *task, ak_hwx_field_id id, const char *text) {
    const ak_hwx_field *field = ak_hwx_field_get(id);
    if (field->role == AK_HWX_ROLE_FRAMING) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "%s follows from the layout of the tasks, and "
                       "cannot be set",
                       field->name);
    }
    uint64_t value = 0;
    AK_TRY(ak_with_context(parse_value(task, id, text, &value), "%s", field->name));
    ak_hwx_update(task, id, value);
    return task->status == ANEKIT_LIMIT ? ANEKIT_INVALID_ARGUMENT : task->status;
}

/* The bits of a header word that say how long the task is. */
static uint32_t framing_bits(const ak_hwx_generation *generation, uint64_t word) {
    if (generation->column >= 0) {
        return 0; /* they have fields, and so are not unknown */
    }
    ak_hwx_place length = ak_hwx_place_of(&ak_hwx_h16, AK_HWX_TASK_WORDS);
    ak_hwx_place flag = ak_hwx_place_of(&ak_hwx_h16, AK_HWX_TASK_HAS_PRODUCER);
    if (word == 0) {
        return ((1U << length.bits) - 1) << length.low;
    }
    return word == (uint64_t)generation->header_words - 1 ? 1U << flag.low : 0;
}

static anekit_status set_header_bits(ak_hwx_task *task, uint64_t word, uint32_t value) {
    if (word >= (uint64_t)ak_hwx_header_words(task)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the header has only %d words",
                       ak_hwx_header_words(task));
    }
    uint32_t known = ak_hwx_word_facts_of(task->generation, AK_HWX_IN_HEADER, (uint32_t)word).known;
    if ((value & known) != 0 ||
        ((value ^ task->header[word]) & framing_bits(task->generation, word))) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "0x%" PRIx32 " changes bits of header word %d that have a meaning", value,
                       (int)word);
    }
    task->header[word] = (task->header[word] & known) | value;
    return ANEKIT_OK;
}

static anekit_status set_register_bits(ak_hwx_task *task, uint64_t address, bool is_whole,
                                       uint32_t value) {
    if (address % 4 != 0 || address > UINT32_MAX ||
        ak_hwx_block_of(task->generation, (uint32_t)address) < 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "%s has no register at 0x%" PRIx64,
                       task->generation->name, address);
    }
    uint32_t at = (uint32_t)address;
    uint32_t kept =
        is_whole ? 0 : ak_hwx_word_facts_of(task->generation, AK_HWX_IN_REGISTER, at).known;
    if ((value & kept) != 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "bits 0x%" PRIx32 " of register 0x%04" PRIx32 " belong to named fields",
                       value & kept, at);
    }
    ak_hwx_set_register(task, at, (ak_hwx_get_register(task, at) & kept) | value);
    return task->status;
}

static const char *after_prefix(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static anekit_status set_unnamed(ak_hwx_task *task, const char *name, const char *text) {
    const char *unknown = after_prefix(name, AK_HWX_UNKNOWN_PREFIX);
    const char *place = unknown != NULL ? unknown : name;
    const char *word = unknown != NULL ? after_prefix(unknown, "header") : NULL;
    uint64_t address = 0;
    uint64_t value = 0;
    if (word != NULL ? !parse_whole(word, &address)
                     : !is_hex(place) || !parse_whole(place, &address)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "%s has no field '%s'; `anekit hwx dump --all` lists its fields",
                       task->generation->name, name);
    }
    if (!parse_whole(text, &value) || value > UINT32_MAX) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "%s: '%s' is not a number of 32 bits", name, text);
    }
    return word != NULL ? set_header_bits(task, address, (uint32_t)value)
                        : set_register_bits(task, address, unknown == NULL, (uint32_t)value);
}

anekit_status anekit_hwx_set_field(anekit_hwx *hwx, size_t task, const char *name,
                                   const char *value) {
    AK_REQUIRE(hwx);
    AK_REQUIRE(name);
    AK_REQUIRE(value);
    AK_TRY(ak_hwx_check_index(hwx, task));
    ak_hwx_task *changed = &hwx->tasks[task];
    ak_hwx_field_id id = 0;
    while (id < AK_HWX_FIELD_COUNT &&
           (strcmp(ak_hwx_field_get(id)->name, name) != 0 ||
            ak_hwx_place_of(hwx->generation, id).space == AK_HWX_NOWHERE)) {
        id++;
    }
    int header_words = ak_hwx_header_words(changed);
    anekit_status status =
        id < AK_HWX_FIELD_COUNT ? set_named(changed, id, value) : set_unnamed(changed, name, value);
    changed->status = ANEKIT_OK; /* a refused value has changed nothing */
    hwx->has_new_events |= id == AK_HWX_TASK_DEBUG_EVENTS;
    hwx->is_outgrown |= !changed->is_grouped || header_words != ak_hwx_header_words(changed);
    return ak_with_context(status, "task %zu", task);
}
