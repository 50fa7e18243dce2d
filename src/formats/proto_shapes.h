/* The flexible shapes that a Core ML model's description gives its inputs. */
#ifndef AK_FORMATS_PROTO_SHAPES_H
#define AK_FORMATS_PROTO_SHAPES_H

#include "formats/assembler.h"
#include "formats/protobuf.h"

/* Reads one FeatureDescription, an array or an image. An input of fixed shape is left as it is. */
anekit_status ak_proto_read_input_shapes(ak_proto feature, ak_assembler *assembler);

#endif
