/* Keeps a slip of the hand from replacing what a command reads. */
#ifndef CLI_SPARE_H
#define CLI_SPARE_H

#include "command.h"

/* Refuses an output that is an input, or a file of one, unless it is named as outputs of its kind
 * are: refitted costs may replace the old ones, but a page may not replace a model. */
cli_exit cli_spare_inputs(const cli_args *args);

/* Refuses to save a model into the folder that `model` is read from. */
cli_exit cli_spare_model(const char *model, const char *folder);

#endif
