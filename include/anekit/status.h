/* How anekit reports failure. The library never prints, exits or aborts. */
#ifndef ANEKIT_STATUS_H
#define ANEKIT_STATUS_H

#define ANEKIT_VERSION "0.1.0"

#ifdef __cplusplus
#define ANEKIT_API extern "C" __attribute__((visibility("default")))
#else
#define ANEKIT_API extern __attribute__((visibility("default")))
#endif

typedef enum anekit_status {
    ANEKIT_OK = 0,
    ANEKIT_INVALID_ARGUMENT, /* a wrong name, shape, type or option from the caller */
    ANEKIT_INVALID_DATA,     /* a malformed model or file */
    ANEKIT_UNSUPPORTED,      /* well formed, but not something anekit does */
    ANEKIT_NOT_FOUND,        /* a file that is needed is absent or unreadable */
    ANEKIT_LIMIT,            /* beyond a documented limit, or beyond the machine's memory */
    ANEKIT_OUT_OF_MEMORY,    /* an allocation failed */
    ANEKIT_IO_ERROR,         /* writing a file failed */
    ANEKIT_UNAVAILABLE,      /* the engine does not exist on this machine */
    ANEKIT_FAILED,           /* the work itself failed */
    ANEKIT_TIMEOUT,          /* the work is over its time limit, and may still end */
} anekit_status;

/* The place and cause of this thread's latest failure. Valid until its next call into anekit. */
ANEKIT_API const char *anekit_error_message(void);

ANEKIT_API const char *anekit_status_name(anekit_status status);

/* The version of the library in use, which may be newer than ANEKIT_VERSION. */
ANEKIT_API const char *anekit_version(void);

#endif
