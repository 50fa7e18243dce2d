/* How an op of any rank is laid onto four axes, following the order that its data already has. */
#ifndef AK_TARGET_LEGALIZE_FRAME_H
#define AK_TARGET_LEGALIZE_FRAME_H

#include "target/legalize/layout.h"

/* Each axis of the op has a role, and only axes of one role may merge. An axis that has size 1
 * in every operand and in the result has no role. */
#define AK_NO_ROLE 0
#define AK_BYSTANDER 1
#define AK_OWN_ROLE(axis) (16 + (axis))

typedef struct ak_frame {
    int rank;
    int order[ANEKIT_MAX_RANK]; /* the op's axes, outermost in memory first */
    int slot[ANEKIT_MAX_RANK];  /* which of the four each axis is in */
} ak_frame;

/* `lead` is the operand that should not have to move, with the shape of `type`. False if there are
 * more than four roles. */
bool ak_frame_choose(const ak_chip *chip, const ak_layout *lead, const anekit_type *type,
                     const int *roles, ak_frame *out_frame);

/* `type` has the op's rank in all of these. */
anekit_type ak_frame_shape(const ak_frame *frame, const anekit_type *type);
ak_value *ak_frame_enter(ak_mover *mover, const ak_frame *frame, const ak_layout *layout,
                         const anekit_type *type);
ak_layout ak_frame_leave(const ak_frame *frame, ak_value *result, const anekit_type *type);

#endif
