/* A failure is a status plus a message held for the calling thread. Failing never allocates. */
#ifndef AK_BASE_ERROR_H
#define AK_BASE_ERROR_H

#include "anekit/status.h"

#define AK_MESSAGE_SIZE 2048
#define AK_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define AK_TRY(expression)                                                                         \
    do {                                                                                           \
        anekit_status ak_try_status = (expression);                                                \
        if (ak_try_status != ANEKIT_OK) {                                                          \
            return ak_try_status;                                                                  \
        }                                                                                          \
    } while (0)

/* Arguments may point into the present message. Control characters but '\n' become '?'. */
void ak_set_message(const char *format, ...) AK_PRINTF(1);

/* A macro, so that static analysis sees which status comes back. */
#define ak_fail(status, ...) (ak_set_message(__VA_ARGS__), (status))
#define ak_out_of_memory() ak_fail(ANEKIT_OUT_OF_MEMORY, "out of memory")

/* If `status` is a failure, puts "context: " before its message. Returns `status`. */
anekit_status ak_with_context(anekit_status status, const char *format, ...) AK_PRINTF(2);

/* For work that may fail between a failure and its report. */
typedef struct ak_saved_message {
    char text[AK_MESSAGE_SIZE];
} ak_saved_message;

ak_saved_message ak_save_message(void);
void ak_restore_message(const ak_saved_message *saved);

#endif
