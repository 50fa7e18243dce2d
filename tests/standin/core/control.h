/* The libraries' side of standin.h: settings, faults, counters and the machine's folders. */
#ifndef TESTS_STANDIN_CORE_CONTROL_H
#define TESTS_STANDIN_CORE_CONTROL_H

#include <stddef.h>

#include "standin/standin.h"

#define STANDIN_PRINTF __attribute__((format(printf, 1, 2)))

/* Reports what would have gone wrong on a Mac, and aborts. */
_Noreturn void standin_violation(const char *format, ...) STANDIN_PRINTF;
void standin_trace(int level, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Zeroed, and never null. */
void *standin_alloc(size_t count, size_t size);
void *standin_realloc(void *memory, size_t count, size_t size);

const char *standin_text(standin_setting setting);
long standin_number(standin_setting setting);
bool standin_lists(standin_setting setting, const char *word);
bool standin_is_macos_27(void);

/* The calls that a fault can strike. */
enum {
    STANDIN_AT_FACTORY = 1 << 0,
    STANDIN_AT_LOCK = 1 << 1,
    STANDIN_AT_PATH = 1 << 2,
    STANDIN_AT_LOOKUP = 1 << 3,
    STANDIN_AT_COMPILE = 1 << 4,
    STANDIN_AT_LOAD = 1 << 5,
    STANDIN_AT_ATTRIBUTES = 1 << 6,
    STANDIN_AT_EVALUATE = 1 << 7,
    STANDIN_AT_UNLOAD = 1 << 8,
};

/* Announces a call, and returns the fault that strikes it, if any. */
standin_fault standin_strike(unsigned call);

typedef struct standin_error {
    const char *domain; /* null when the call leaves no error object */
    int code;
    const char *text; /* what follows a '|' belongs to the underlying error */
} standin_error;

standin_error standin_error_of(standin_fault fault);

/* Adds to one member of standin_counts, and gives its new value. */
#define STANDIN_ADD(member, amount) standin_add_at(offsetof(standin_counts, member), amount)
int64_t standin_add_at(size_t offset, int64_t amount);

/* Takes a place in the pool of loaded programs, if one is free. */
bool standin_claim_program(void);

void standin_wait_while_held(void);
double standin_clock(void);

/* Three hashes of 64 digits, joined by '_'. */
#define STANDIN_IDENTIFIER_LENGTH 194

typedef struct standin_path {
    char text[1024];
} standin_path;

standin_path standin_join(const char *folder, const char *name);
standin_path standin_temporary_folder(void);
standin_path standin_cache_folder(void);

typedef struct standin_census {
    int64_t staging_folders;
    int64_t file_locks;
    int64_t links;
} standin_census;

/* Both look at everything below `path`, follow no link, and accept a path that does not exist. */
standin_census standin_survey(const char *path);
void standin_remove(const char *path);

/* False until the first use of either folder. */
bool standin_has_home(void);
void standin_leave_home(void);

#endif
