/* The options of `train`. */
#ifndef CLI_TRAIN_OPTIONS_H
#define CLI_TRAIN_OPTIONS_H

#include "anekit/train.h"
#include "command.h"

extern const cli_option *const cli_train_options[];

cli_exit cli_train_read_options(const cli_args *args, anekit_training_options *out_options);

#endif
