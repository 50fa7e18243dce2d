/* Reads the protobuf of a Core ML model: the model.mlmodel inside an .mlpackage. */
#ifndef AK_FORMATS_PROTO_MODEL_H
#define AK_FORMATS_PROTO_MODEL_H

#include "formats/weight_store.h"

#define AK_NEURAL_NETWORK_MESSAGE                                                                  \
    "this is a model of the old neural-network kind, not an ML Program; convert its source again " \
    "with coremltools, using convert_to=\"mlprogram\""

/* Adds the ML Program's functions to the store's model, whose source_name words the errors. Any
 * other kind of Core ML model is refused by name. */
anekit_status ak_proto_parse_model(const void *data, size_t size, ak_weight_store *weights);

#endif
