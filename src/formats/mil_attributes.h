/* The attribute lists of a program and of a function. Unknown attributes are passed over. */
#ifndef AK_FORMATS_MIL_ATTRIBUTES_H
#define AK_FORMATS_MIL_ATTRIBUTES_H

#include "formats/assembler.h"
#include "formats/mil_lexer.h"

/* Both read nothing unless the present token opens a list. */
anekit_status ak_mil_parse_program_attributes(ak_lexer *lexer, anekit_model *model,
                                              ak_location program);
anekit_status ak_mil_parse_function_attributes(ak_lexer *lexer, ak_assembler *assembler);

#endif
