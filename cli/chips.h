/* Sets of chips, as text and as JSON. */
#ifndef CLI_CHIPS_H
#define CLI_CHIPS_H

#include "json.h"

typedef struct cli_chips_text {
    char text[128];
} cli_chips_text;

/* "M1, M2", or "all chips". */
cli_chips_text cli_format_chips(anekit_chip_set chips);

json_t *cli_json_chips(anekit_chip_set chips);

#endif
