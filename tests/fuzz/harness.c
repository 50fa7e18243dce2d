#include "fuzz/harness.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/memory.h"
#include "base/memory_testing.h"
#include "fuzz/files.h"
#include "ir/type.h"

/* Small, so that an input which asks for much is refused before it costs time. */
#define PRETENDED_MEMORY (16 << 20)

static fuzz_outcome outcome;

void fuzz_expect(bool holds, const char *claim) {
    if (!holds) {
        (void)fprintf(stderr, "finding: it is not true that %s\nlast message: %s\n", claim,
                      anekit_error_message());
        abort();
    }
}

void fuzz_note_bytes(const void *data, size_t size) {
    outcome.digest = ak_digest(outcome.digest, data, size);
}

void fuzz_note_array(const anekit_array *array) {
    if (array->type.dtype != ANEKIT_STRING) {
        fuzz_note_bytes(array->data, (size_t)ak_type_bytes(&array->type));
    }
}

bool fuzz_try(anekit_status status) {
    fuzz_note_bytes(&status, sizeof status);
    outcome.ran_out_of_memory |= status == ANEKIT_OUT_OF_MEMORY;
    fuzz_expect(status == ANEKIT_OK || anekit_error_message()[0] != '\0', "a failure says why");
    return status == ANEKIT_OK;
}

bool fuzz_must(anekit_status status) {
    fuzz_expect(status == ANEKIT_OK || status == ANEKIT_OUT_OF_MEMORY || status == ANEKIT_LIMIT,
                "only a lack of memory stops this call");
    return fuzz_try(status);
}

fuzz_bytes fuzz_next_part(fuzz_bytes *rest) {
    fuzz_bytes part = *rest;
    size_t gap = strlen(FUZZ_SEPARATOR);
    const uint8_t *end = part.size > 0 ? memmem(part.data, part.size, FUZZ_SEPARATOR, gap) : NULL;
    *rest = (fuzz_bytes){0};
    if (end != NULL) {
        size_t size = (size_t)(end - part.data);
        *rest = (fuzz_bytes){end + gap, part.size - size - gap};
        part.size = size;
    }
    return part;
}

/* Jansson drops a character, and says nothing, when it cannot double the buffer for a token. No
 * caller can tell, so those allocations get a second try. */
static void *allocate_json(size_t size) {
    void *memory = ak_alloc(1, size);
    bool may_be_token_buffer = size >= 32 && (size & (size - 1)) == 0;
    return memory == NULL && may_be_token_buffer ? ak_alloc(1, size) : memory;
}

fuzz_outcome fuzz_run(fuzz_bytes input) {
    /* So Jansson's allocations are counted, and fail, with the library's own. */
    json_set_alloc_funcs(allocate_json, ak_free);
    ak_pretend_memory(PRETENDED_MEMORY);
    ak_set_message("%s", "");
    outcome = (fuzz_outcome){.digest = AK_DIGEST_START};
    int64_t live = ak_live_allocations();
    outcome.is_accepted = fuzz_target(input);
    fuzz_clear_folder();
    fuzz_expect(ak_live_allocations() == live, "everything was freed");
    return outcome;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_expect(!fuzz_run((fuzz_bytes){data, size}).ran_out_of_memory,
                "a size is checked before it is allocated");
    return 0;
}
