/* Values as JSON, and printing a document. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include <jansson.h>

#include "print.h"

json_t *cli_json_text(const char *text);         /* null for null; mends bad UTF-8 */
json_t *cli_json_number(double value);           /* null unless it is finite */
json_t *cli_json_shape(const anekit_type *type); /* null for an unknown dimension */
json_t *cli_json_port(const anekit_port *port);  /* name, type, kind, dtype, shape */
json_t *cli_json_difference(const char *name, const anekit_difference *difference);

void cli_json_set_count(json_t *object, const char *key, int64_t count);
void cli_json_set_number(json_t *object, const char *key, double value);
void cli_json_set_flag(json_t *object, const char *key, bool value);
void cli_json_set_text(json_t *object, const char *key, const char *text);

/* Prints a document to standard output, and releases it. */
cli_exit cli_print_json(json_t *document);

#endif
