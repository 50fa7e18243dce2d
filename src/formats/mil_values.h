/* The types and values of MIL text. Each call starts at the lexer's present token. */
#ifndef AK_FORMATS_MIL_VALUES_H
#define AK_FORMATS_MIL_VALUES_H

#include "formats/assembler.h"
#include "formats/mil_lexer.h"

bool ak_mil_starts_type(const ak_token *token);
anekit_status ak_mil_parse_type(ak_lexer *lexer, anekit_type *out_type);

/* `[1, 2]`. Dimensions may be `?`, or negative: the caller decides. */
anekit_status ak_mil_parse_shape(ak_lexer *lexer, ak_shape *out_shape);

/* A typed literal or BLOBFILE, as a constant. */
anekit_status ak_mil_parse_value(ak_lexer *lexer, ak_assembler *assembler, ak_value **out_constant);

/* `string("a")`, or the same in the long spelling. */
anekit_status ak_mil_parse_string_value(ak_lexer *lexer, ak_arena *arena, const char **out_text);

/* These pass over any type or value, for attributes whose form is fixed or of no interest. */
anekit_status ak_mil_skip_type(ak_lexer *lexer);
anekit_status ak_mil_skip_value(ak_lexer *lexer);

#endif
