/* Keeps a slip of the hand from replacing what a command reads. */
#ifndef CLI_SPARE_H
#define CLI_SPARE_H

#include "command.h"

/* Refuses a file to write that is an operand, one of an operand's files, or another option's. */
cli_exit cli_spare_inputs(const cli_args *args);

/* Refuses to save a model in `folder` if that would replace a file of the operand. */
cli_exit cli_spare_model(const cli_args *args, const char *folder);

#endif
