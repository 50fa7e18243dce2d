/* What `check` shares with the page that `plan` writes. */
#ifndef CLI_CHECK_H
#define CLI_CHECK_H

#include "json.h"

json_t *cli_json_finding(const anekit_finding *finding);

#endif
