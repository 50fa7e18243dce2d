/* The images and optional inputs in a Core ML model's description. */
#ifndef AK_FORMATS_PROTO_FEATURES_H
#define AK_FORMATS_PROTO_FEATURES_H

#include "anekit/model.h"
#include "formats/protobuf.h"

/* Reads the FeatureDescriptions in one field of `description`, as those of `function`, a name
 * that must last as long as the model. */
anekit_status ak_proto_read_features(ak_proto description, int field, const char *function,
                                     anekit_model *model);

#endif
