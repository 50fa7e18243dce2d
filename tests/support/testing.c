#include "support/testing.h"

#include <string.h>

void check_status(anekit_status status, anekit_status expected, const char *text, const char *file,
                  int line) {
    const char *message = status == ANEKIT_OK ? "" : anekit_error_message();
    if (status != expected || strstr(message, text) == NULL) {
        print_error("expected %s \"%s\", got %s \"%s\"\n", anekit_status_name(expected), text,
                    anekit_status_name(status), message);
        _fail(file, line);
    }
}
