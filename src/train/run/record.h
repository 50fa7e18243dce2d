/* What a checkpoint says about its run: whose it is, with which settings, and how far it came. */
#ifndef AK_TRAIN_RUN_RECORD_H
#define AK_TRAIN_RUN_RECORD_H

#include "train/run/training.h"

/* The model and the data, for training->identity. Null when memory runs out. */
json_t *ak_record_identity(const anekit_training *training);

/* The step must be compiled. */
anekit_status ak_record_write(const anekit_training *training, ak_text *text);
anekit_status ak_record_parse(const ak_text *text, json_t **out_record);

/* Gives the options that are left at zero the record's values. */
anekit_status ak_record_lend_settings(const json_t *record, anekit_training_options *options);

/* Fails if the record is of another model or other data, or has another value for a setting that is
 * fixed. Makes a note of any other change. */
anekit_status ak_record_compare(const json_t *record, anekit_training *training);

/* Takes over the progress and the step's state. */
anekit_status ak_record_resume(const json_t *record, anekit_training *training);

/* Fails unless every process of the group has the same model, data and settings. */
anekit_status ak_record_check_group(const anekit_training *training);

#endif
