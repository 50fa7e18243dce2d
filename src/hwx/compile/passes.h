/* The steps from a list of jobs to a program, in the order in which they run. */
#ifndef AK_HWX_COMPILE_PASSES_H
#define AK_HWX_COMPILE_PASSES_H

#include "hwx/compile/schedule.h"

/* Runs each chain whose intermediates are too large for the chip one strip at a time. */
anekit_status ak_hwx_cut_strips(ak_schedule *schedule);

/* Gives every intermediate an address, on chip where it fits, and every job its steering. */
anekit_status ak_hwx_place_jobs(ak_schedule *schedule);

/* Gives the ports their slots, and fills the slots of constants and weights. */
anekit_status ak_hwx_fill_slots(ak_schedule *schedule, anekit_hwx *hwx, int *out_weights_slot);

/* Adds a task for each job. */
anekit_status ak_hwx_write_tasks(ak_schedule *schedule, int weights_slot, anekit_hwx *hwx);

/* What a job does and where its operands live, with no sizes in it. */
typedef struct ak_job_form {
    char text[256];
    bool is_apples; /* some program of Apple's compiler has a task of this form */
} ak_job_form;

ak_job_form ak_job_form_of(const ak_job *job);

#endif
