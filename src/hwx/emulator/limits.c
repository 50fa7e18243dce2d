/* What the emulator does not model, it refuses: a wrong answer would be worse than none. */
#include <inttypes.h>

#include "hwx/emulator/step.h"

static anekit_status check_word(const ak_hwx_task *task, ak_hwx_space space, uint32_t address,
                                uint32_t value) {
    uint32_t known = ak_hwx_word_facts_of(task->generation, space, address).known;
    /* H13 writes whole blocks. Later compilers write a register only to leave its default. */
    bool is_stray = known == 0 && space == AK_HWX_IN_REGISTER && !task->generation->is_linked;
    if ((value & ~known) == 0 && !is_stray) {
        return ANEKIT_OK;
    }
    return ak_fail(
        ANEKIT_UNSUPPORTED,
        space == AK_HWX_IN_HEADER
            ? "header word %" PRIu32 " has unknown bits (0x%" PRIx32 "), which are not modelled"
            : "register 0x%04" PRIx32 " has unknown bits (0x%" PRIx32 "), which are not modelled",
        address, value & ~known);
}

static anekit_status check_packet(const ak_hwx_task *task, const ak_hwx_write *write) {
    const ak_hwx_generation *generation = task->generation;
    bool takes_slot =
        write->slot == AK_HWX_NO_SLOT ||
        ak_hwx_word_facts_of(generation, AK_HWX_IN_PACKET, write->address).known != 0 ||
        (write->packet_length == 0 &&
         ak_hwx_word_facts_of(generation, AK_HWX_IN_PACKET, write->address - 4).known != 0);
    if (write->spare != 0 || !takes_slot) {
        return ak_fail(ANEKIT_UNSUPPORTED,
                       "the packet of register 0x%04" PRIx32 " has %s, which is not modelled",
                       write->address, takes_slot ? "an unknown bit" : "a slot");
    }
    return ANEKIT_OK;
}

static anekit_status require(const ak_hwx_task *task, ak_hwx_field_id id, uint64_t value,
                             const char *when) {
    if (ak_hwx_get(task, id) == value) {
        return ANEKIT_OK;
    }
    const ak_hwx_field *field = ak_hwx_field_get(id);
    return ak_fail(ANEKIT_UNSUPPORTED,
                   "%s is %" PRIu64 ", which is not modelled%s; only %" PRIu64 " is. It means: %s",
                   field->name, ak_hwx_get(task, id), when, value, field->meaning);
}

static anekit_status require_defaults(const ak_hwx_task *task, ak_hwx_field_id first,
                                      ak_hwx_field_id last, const char *when) {
    for (ak_hwx_field_id id = first; id <= last; id++) {
        AK_TRY(require(task, id, ak_hwx_field_get(id)->fallback, when));
    }
    return ANEKIT_OK;
}

anekit_status ak_hwx_check_bits(const ak_hwx_task *task) {
    for (int word = 0; word < ak_hwx_header_words(task); word++) {
        AK_TRY(check_word(task, AK_HWX_IN_HEADER, (uint32_t)word, task->header[word]));
    }
    for (size_t index = 0; index < task->write_count; index++) {
        const ak_hwx_write *write = &task->writes[index];
        AK_TRY(check_word(task, AK_HWX_IN_REGISTER, write->address, write->value));
        AK_TRY(check_packet(task, write));
    }
    for (ak_hwx_field_id id = 0; id < AK_HWX_FIELD_COUNT; id++) {
        if (ak_hwx_field_get(id)->role == AK_HWX_ROLE_REFUSED) {
            AK_TRY(require_defaults(task, id, id, ""));
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_hwx_check_choice(const ak_hwx_task *task, ak_hwx_field_id id) {
    uint64_t value = ak_hwx_get(task, id);
    if (ak_hwx_choice_name(id, value) != NULL) {
        return ANEKIT_OK;
    }
    const ak_hwx_field *field = ak_hwx_field_get(id);
    return ak_fail(ANEKIT_UNSUPPORTED, "%s is %" PRIu64 ", which is not modelled. It means: %s",
                   field->name, value, field->meaning);
}

static anekit_status check_same(const ak_hwx_step *step, int first_axis, int last_axis) {
    static const char *const names[] = {"groups", "channels", "height", "width"};
    for (int axis = first_axis; axis <= last_axis; axis++) {
        if (step->in[axis] != step->out[axis]) {
            return ak_fail(ANEKIT_INVALID_DATA,
                           "in.%s is %" PRId64 " and out.%s is %" PRId64
                           ", but this kind of task keeps them equal",
                           names[axis], step->in[axis], names[axis], step->out[axis]);
        }
    }
    return ANEKIT_OK;
}

static anekit_status check_unicast(const ak_hwx_step *step) {
    int64_t each = (int64_t)ak_hwx_get(step->task, AK_HWX_UNICAST_CHANNELS);
    if (ak_hwx_get(step->task, AK_HWX_UNICAST) &&
        each * step->out[AK_HWX_C] != step->in[AK_HWX_C]) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "%" PRId64 " output channels that read %" PRId64
                       " inputs each do not make up in.channels, %" PRId64,
                       step->out[AK_HWX_C], each, step->in[AK_HWX_C]);
    }
    return ANEKIT_OK;
}

static anekit_status check_ne(const ak_hwx_step *step) {
    const ak_hwx_task *task = step->task;
    AK_TRY(ak_hwx_check_choice(task, AK_HWX_NE_MODE));
    AK_TRY(ak_hwx_check_choice(task, AK_HWX_NE_ACTIVATION));
    AK_TRY(require_defaults(task, AK_HWX_PE_TRANSPOSE, AK_HWX_SRC2_TRANSPOSE,
                            " on the convolution engine"));
    uint64_t mode = ak_hwx_get(task, AK_HWX_NE_MODE);
    if (mode == AK_HWX_MODE_CONVOLVE && !ak_hwx_get(task, AK_HWX_NE_UNITY)) {
        AK_TRY(ak_hwx_check_choice(task, AK_HWX_WEIGHT_TYPE));
        AK_TRY(require(task, AK_HWX_L2_PADDING, 0, " in a convolution"));
        for (ak_hwx_field_id id = AK_HWX_KERNEL_WIDTH; id <= AK_HWX_STRIDE_Y; id++) {
            if (ak_hwx_get(task, id) == 0) {
                return ak_fail(ANEKIT_INVALID_DATA, "%s is 0", ak_hwx_field_get(id)->name);
            }
        }
        return check_unicast(step);
    }
    AK_TRY(require_defaults(task, AK_HWX_KERNEL_WIDTH, AK_HWX_PAD_TOP, " without weights"));
    if (mode != AK_HWX_MODE_MAX) {
        return check_same(step, AK_HWX_C, AK_HWX_W);
    }
    AK_TRY(require(task, AK_HWX_UNICAST, 1, " in a maximum"));
    AK_TRY(check_unicast(step));
    return check_same(step, AK_HWX_H, AK_HWX_W);
}

static anekit_status check_pe(const ak_hwx_step *step) {
    const ak_hwx_task *task = step->task;
    const char *here = " on the planar engine";
    for (ak_hwx_field_id id = AK_HWX_PE_REDUCTION; id <= AK_HWX_PE_SECOND; id++) {
        AK_TRY(ak_hwx_check_choice(task, id));
    }
    AK_TRY(require_defaults(task, AK_HWX_KERNEL_WIDTH, AK_HWX_PAD_TOP, here));
    AK_TRY(require(task, AK_HWX_NE_TRANSPOSE, 0, here));
    AK_TRY(check_same(step, AK_HWX_C, AK_HWX_W));
    if (step->type == AK_HWX_TASK_GAIN_OFFSET) {
        const char *when = " with a gain and an offset";
        AK_TRY(require(task, AK_HWX_PE_SECOND, AK_HWX_SECOND_SOURCE, when));
        AK_TRY(require(task, AK_HWX_PE_OPERATION, AK_HWX_PE_ADD, when));
    } else if (ak_hwx_get(task, AK_HWX_PE_SECOND) == AK_HWX_SECOND_NONE) {
        AK_TRY(require(task, AK_HWX_PE_OPERATION, AK_HWX_PE_ADD, " without a second operand"));
    }
    uint64_t reduction = ak_hwx_get(task, AK_HWX_PE_REDUCTION);
    if (step->type == AK_HWX_TASK_REDUCE) {
        /* The padding of a patch takes part in the reduction. */
        return reduction == AK_HWX_REDUCE_MIN
                   ? ANEKIT_OK
                   : require(task, AK_HWX_L2_PADDING, reduction == AK_HWX_REDUCE_MAX,
                             " in this reduction");
    }
    const char *when = " outside a reduction";
    AK_TRY(require(task, AK_HWX_PE_FINISH, AK_HWX_FINISH_NONE, when));
    return require_defaults(task, AK_HWX_PE_FINAL_SCALE, AK_HWX_PE_FINAL_SCALE, when);
}

anekit_status ak_hwx_check_engine(const ak_hwx_step *step) {
    AK_TRY(ak_hwx_check_choice(step->task, AK_HWX_TASK_TYPE));
    return step->type == AK_HWX_TASK_NE ? check_ne(step) : check_pe(step);
}
