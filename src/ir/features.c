#include "ir/features.h"

#include <string.h>

#include "ir/model.h"
#include "ir/port_index.h"
#include "ir/type.h"

typedef struct ak_described_port {
    const char *function;
    anekit_feature feature;
    const struct ak_described_port *next; /* of the same name, in another function */
} ak_described_port;

static const ak_described_port *ports_named(const anekit_model *model, const char *name) {
    return ak_name_map_get(&model->described_ports, name, strlen(name));
}

anekit_status ak_model_add_feature(anekit_model *model, const char *function, const char *name,
                                   const anekit_feature *feature) {
    ak_described_port port = {function, *feature, ports_named(model, name)};
    ak_described_port *copy = ak_arena_copy(&model->arena, &port, sizeof port);
    if (copy == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    return ak_name_map_put(&model->described_ports, name, strlen(name), copy);
}

static anekit_array classes_of(const ak_value *output) {
    const ak_node *node = output->producer;
    if (node == NULL || node->op->id != AK_OP_classify) {
        return (anekit_array){0};
    }
    const anekit_array *classes = &ak_node_input(node, "classes")->array;
    int64_t count = anekit_type_count(&node->results[1]->array.type);
    return (anekit_array){ak_tensor_type(classes->type.dtype, 1, &count), classes->data};
}

anekit_feature anekit_model_feature(const anekit_model *model, const anekit_function *function,
                                    const char *name) {
    anekit_feature feature = {0};
    if (model == NULL || function == NULL || name == NULL) {
        return feature;
    }
    for (const ak_described_port *port = ports_named(model, name); port != NULL;
         port = port->next) {
        if (strcmp(port->function, function->name) == 0) {
            feature = port->feature;
            break;
        }
    }
    const ak_value *output = ak_find_port(function, name).output;
    if (output != NULL) {
        feature.classes = classes_of(output);
    }
    return feature;
}
