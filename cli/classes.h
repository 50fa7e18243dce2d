/* A classifier's dictionary, shown with the names of its classes. */
#ifndef CLI_CLASSES_H
#define CLI_CLASSES_H

#include "common.h"
#include "json.h"

/* An object that gives each dictionary among the outputs the array of its classes. */
json_t *cli_json_classes(const cli_model *model);

/* Adds "classes" and "values" to the JSON of an output. */
void cli_json_add_dictionary(json_t *output, json_t *classes, const anekit_array *values);

/* Prints the likeliest classes, as one line. */
void cli_print_dictionary(const anekit_port *port, const json_t *classes,
                          const anekit_array *values);

#endif
