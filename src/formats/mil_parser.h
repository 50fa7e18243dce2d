/* Reads MIL text. */
#ifndef AK_FORMATS_MIL_PARSER_H
#define AK_FORMATS_MIL_PARSER_H

#include "formats/weight_store.h"

/* Adds the program's functions to the store's model, whose source_name words the errors. */
anekit_status ak_mil_parse(const char *text, size_t size, ak_weight_store *weights);

#endif
