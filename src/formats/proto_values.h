/* The types and values of an ML Program's protobuf. Failures give the cause, and not the place. */
#ifndef AK_FORMATS_PROTO_VALUES_H
#define AK_FORMATS_PROTO_VALUES_H

#include "formats/assembler.h"
#include "formats/protobuf.h"

anekit_status ak_proto_read_type(ak_proto value_type, anekit_type *out_type);
anekit_status ak_proto_read_value(ak_proto value, ak_assembler *assembler, ak_value **out_constant);

/* The bytes of a value that is one string. */
ak_proto ak_proto_string_value(ak_proto value);

/* Copies a value that is a dict of strings into the model's buildInfo. */
anekit_status ak_proto_read_build_info(ak_proto value, anekit_model *model);

#endif
