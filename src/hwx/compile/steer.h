/* The rules for the settings that results do not depend on: patches, tiles, the padding of rows in
 * L2, and the estimate of time. They are fitted to what Apple's compiler writes for H16G. */
#ifndef AK_HWX_COMPILE_STEER_H
#define AK_HWX_COMPILE_STEER_H

#include "hwx/compile/schedule.h"

/* Whether `next` can start on each patch of `job`'s result as soon as it is done, given that the
 * result stays on chip. `next` may be null. */
bool ak_steer_feeds_patches(const ak_job *job, const ak_job *next);

/* The strides and size of a store on chip, which suit the job that first reads it. */
ak_area ak_steer_resident_area(const ak_store *store, const ak_job *writer, const ak_job *reader);

/* Chooses the job's patch and the tile that it would like. Its operands have their homes.
 * Either neighbour may be null. */
void ak_steer_choose(const ak_chip *chip, const ak_job *previous, ak_job *job, const ak_job *next);

/* Lays out the staging areas of the operands that use DMA, from `base`. Returns their end. */
int64_t ak_steer_stage(ak_job *job, int64_t base);

/* Makes the tile smaller. False if it cannot be. */
bool ak_steer_shrink(ak_job *job);

/* The L2 bytes in which the planar engine collects a result that it takes patch by patch. */
int64_t ak_steer_patch_gather_bytes(const ak_job *job);

int64_t ak_steer_time(const ak_job *job);

#endif
