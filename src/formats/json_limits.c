#include "formats/json_limits.h"

#include <jansson.h>
#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "formats/input_file.h"

/* About what Jansson allocates, in bytes. */
#define VALUE_COST 32
#define MEMBER_COST 64
#define ARRAY_COST 128
#define OBJECT_COST 224
/* The buffer for a token grows by doubling, and is copied as it does. */
#define BUFFER_COST_PER_BYTE 3

#define COST_BETWEEN_CHECKS (16 << 20)

typedef struct survey {
    int64_t cost;
    int64_t longest_token;
    int depth;
    int32_t members[JSON_PARSER_MAX_DEPTH + 2]; /* of what is open at each depth */
} survey;

/* The quote that closes the string whose contents begin at `start`, or else the last byte. */
static const char *closing_quote(const char *start, const char *end) {
    for (const char *at = start; at < end; at++) {
        at = memchr(at, '"', (size_t)(end - at));
        if (at == NULL) {
            break;
        }
        const char *escapes = at;
        while (escapes > start && escapes[-1] == '\\') {
            escapes--;
        }
        if ((at - escapes) % 2 == 0) {
            return at;
        }
    }
    return end - 1;
}

static bool is_bare(char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '.';
}

/* Takes the token at `at` into account, and returns where the next one starts. */
static const char *count_token(survey *seen, const char *at, const char *end) {
    const char *last = at;
    switch (*at) {
    case '"':
        last = closing_quote(at + 1, end);
        seen->cost += last - at;
        break;
    case '{':
    case '[':
        seen->members[++seen->depth] = 0;
        seen->cost += *at == '{' ? OBJECT_COST : ARRAY_COST;
        break;
    case '}':
    case ']':
        seen->depth -= seen->depth > 0;
        break;
    case ':':
        seen->members[seen->depth]++;
        seen->cost += MEMBER_COST;
        break;
    case ',':
        seen->cost += VALUE_COST;
        break;
    default:
        while (last + 1 < end && is_bare(last[1])) {
            last++;
        }
    }
    seen->longest_token = ak_max(seen->longest_token, last - at);
    return last + 1;
}

/* Jansson does not stop when it cannot grow its buffer for a token, so that room counts too. */
static anekit_status check_room(const survey *seen, size_t size) {
    int64_t buffer = BUFFER_COST_PER_BYTE * seen->longest_token;
    return ak_check_memory((int64_t)size + seen->cost + buffer, "parsing this JSON");
}

anekit_status ak_json_check_limits(const char *text, size_t size) {
    AK_TRY(ak_check_text_size(size));
    if (size == 0) {
        return ANEKIT_OK;
    }
    survey seen = {0};
    int64_t next_check = COST_BETWEEN_CHECKS;
    const char *end = text + size;
    /* The parser stops, too, where the nesting is too deep. */
    for (const char *at = text; at < end && seen.depth <= JSON_PARSER_MAX_DEPTH;) {
        at = count_token(&seen, at, end);
        if (seen.members[seen.depth] > AK_MAX_JSON_MEMBERS) {
            return ak_fail(ANEKIT_LIMIT, "at byte %zu, an object has more than %d members",
                           (size_t)(at - text), AK_MAX_JSON_MEMBERS);
        }
        if (seen.cost >= next_check) {
            AK_TRY(check_room(&seen, size));
            next_check = seen.cost + COST_BETWEEN_CHECKS;
        }
    }
    return check_room(&seen, size);
}
