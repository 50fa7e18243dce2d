/* MIL text. The weights that it names are drawn at random. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/random.h"
#include "fuzz/exercise.h"

bool fuzz_target(fuzz_bytes input) {
    anekit_load_options options = {.weights = ANEKIT_WEIGHTS_RANDOM};
    anekit_model *model = NULL;
    const char *text = (const char *)input.data;
    if (!fuzz_try(anekit_model_parse(text, input.size, NULL, 0, &options, &model))) {
        return false;
    }
    exercise_model(model);
    anekit_model_free(model);
    return true;
}

#ifdef WITH_LIBFUZZER

#define MOST_REPAIRS 6

typedef struct text {
    char *data;
    size_t size;
    size_t capacity;
} text;

static void splice(text *source, size_t start, size_t end, const char *insert) {
    size_t length = strlen(insert);
    if (source->size - (end - start) + length <= source->capacity) {
        memmove(source->data + start + length, source->data + end, source->size - end);
        memmove(source->data + start, insert, length);
        source->size += length - (end - start);
    }
}

static bool is_in_word(const text *source, size_t at) {
    return at < source->size && (isalnum((uint8_t)source->data[at]) || source->data[at] == '_');
}

static size_t word_end(const text *source, size_t at) {
    while (is_in_word(source, at)) {
        at++;
    }
    return at;
}

static bool starts_number(const text *source, size_t at) {
    return isdigit((uint8_t)source->data[at]) && (at == 0 || !is_in_word(source, at - 1));
}

/* Changes a number, and sometimes those like it, as a size is often written in several places. */
static void change_number(text *source, ak_random *random) {
    static const char *const numbers[] = {
        "0",  "1",  "2",  "3",  "4",  "5", "7",   "8",    "16",    "17",         "33",
        "64", "65", "-1", "-2", "-3", "?", "257", "4096", "65537", "2147483647", "-2147483648"};
    size_t first = (size_t)ak_random_below(random, (int64_t)source->size);
    while (first < source->size && !starts_number(source, first)) {
        first++;
    }
    char old[8] = {0};
    size_t length = word_end(source, first) - first;
    if (length == 0 || length >= sizeof old) {
        return;
    }
    memcpy(old, source->data + first, length);
    const char *number = numbers[ak_random_below(random, AK_COUNT_OF(numbers))];
    bool changes_all = ak_random_below(random, 3) == 0;
    for (size_t at = source->size; at-- > 0;) {
        if ((changes_all || at == first) && starts_number(source, at) &&
            word_end(source, at) == at + length && memcmp(source->data + at, old, length) == 0) {
            splice(source, at, at + length, number);
        }
    }
}

/* Makes a result's declared type the one that the parser says it should be. False if the text is
 * valid, or is wrong in another way. */
static bool repair_type(text *source) {
    anekit_load_options options = {.weights = ANEKIT_WEIGHTS_OPTIONAL};
    anekit_model *model = NULL;
    anekit_status status =
        anekit_model_parse(source->data, source->size, NULL, 0, &options, &model);
    anekit_model_free(model);
    const char *message = status != ANEKIT_OK ? anekit_error_message() : "";
    const char *remark = strstr(message, "declared as ");
    anekit_type_text declared;
    anekit_type_text given;
    if (remark == NULL || sscanf(remark, "declared as %255[^>]>, but the op gives %255[^>]",
                                 declared.text, given.text) != 2) {
        return false;
    }
    size_t at = 0;
    for (long line = strtol(strchr(message, ':') + 1, NULL, 10); line > 1 && at < source->size;) {
        line -= source->data[at++] == '\n';
    }
    size_t length = strlen(declared.text);
    const char *found = memmem(source->data + at, source->size - at, declared.text, length);
    if (found != NULL) {
        at = (size_t)(found - source->data);
        splice(source, at, at + length, given.text);
    }
    return found != NULL;
}

/* Few plain mutations get past the check of types, so they are repaired. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    ak_random random = {seed};
    text source = {(char *)data, size, capacity};
    if (size == 0 || ak_random_below(&random, 2) == 0) {
        source.size = LLVMFuzzerMutate(data, size, capacity);
    } else {
        change_number(&source, &random);
    }
    for (int repairs = 0; repairs < MOST_REPAIRS && repair_type(&source);) {
        repairs++;
    }
    return source.size;
}

#endif
