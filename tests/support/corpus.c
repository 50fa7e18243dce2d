#include "support/corpus.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/testing.h"

static const char *corpus_root(void) {
    const char *root = getenv("ANEKIT_CORPUS");
    return root != NULL && root[0] != '\0' ? root : "../shared";
}

static corpus_file under_root(const char *relative) {
    corpus_file file;
    int length = snprintf(file.path, sizeof file.path, "%s/%s", corpus_root(), relative);
    assert_in_range(length, 1, sizeof file.path - 1);
    return file;
}

corpus_file corpus_path(const char *format, ...) {
    corpus_file file = under_root("corpus");
    if (access(file.path, R_OK) != 0) {
        print_message("no corpus in %s; set ANEKIT_CORPUS\n", corpus_root());
        skip();
    }

    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(file.path, sizeof file.path, format, arguments);
    va_end(arguments);
    assert_in_range(length, 0, sizeof file.path - 1);
    return under_root(file.path);
}
