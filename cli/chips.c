#include "chips.h"

#include <ctype.h>
#include <stdio.h>

cli_chips_text cli_format_chips(anekit_chip_set chips) {
    cli_chips_text list = {""};
    size_t length = 0;
    bool has_all = true;
    for (size_t i = 0; anekit_chip_name(i) != NULL && length < sizeof list.text; i++) {
        const char *name = anekit_chip_name(i);
        if ((chips >> i & 1) == 0) {
            has_all = false;
            continue;
        }
        length += (size_t)snprintf(list.text + length, sizeof list.text - length, "%s%c%s",
                                   length == 0 ? "" : ", ", toupper(name[0]), name + 1);
    }
    return has_all ? (cli_chips_text){"all chips"} : list;
}

json_t *cli_json_chips(anekit_chip_set chips) {
    json_t *names = json_array();
    for (size_t i = 0; anekit_chip_name(i) != NULL; i++) {
        if ((chips >> i & 1) != 0) {
            json_array_append_new(names, json_string(anekit_chip_name(i)));
        }
    }
    return names;
}
