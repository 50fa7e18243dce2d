#include "ir/names.h"

#include <string.h>

#include "base/checked.h"

bool ak_name_is_reserved(const char *name) {
    static const char *const words[] = {
        "any",    "bf16",   "bool",  "dict",  "false",  "fp16",   "fp32",    "fp64",
        "func",   "int16",  "int32", "int64", "int8",   "list",   "program", "state",
        "string", "tensor", "true",  "tuple", "uint16", "uint32", "uint64",  "uint8",
    };
    for (size_t i = 0; i < AK_COUNT_OF(words); i++) {
        if (strcmp(name, words[i]) == 0) {
            return true;
        }
    }
    return false;
}
