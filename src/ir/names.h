/* The names that Apple's parser keeps for itself. */
#ifndef AK_IR_NAMES_H
#define AK_IR_NAMES_H

#include <stdbool.h>

/* True for a keyword or the name of a type, which no variable may have. */
bool ak_name_is_reserved(const char *name);

#endif
