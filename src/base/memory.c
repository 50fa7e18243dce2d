#include "base/memory.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory_testing.h"

#define HUGE_PAGE ((size_t)2 << 20)

static atomic_uint_fast64_t allocation_count;
static atomic_int_fast64_t live_count;
static atomic_uint_fast64_t doomed_allocation; /* its number, counting from 1 */
static atomic_uint_fast64_t pretended_memory;

/* False for the allocation that a test has doomed. */
static bool begin_allocation(void) {
    uint64_t number = atomic_fetch_add_explicit(&allocation_count, 1, memory_order_relaxed) + 1;
    return number != atomic_load_explicit(&doomed_allocation, memory_order_relaxed);
}

static void *end_allocation(void *memory, bool is_new) {
    if (memory == NULL) {
        ak_set_message("out of memory");
        errno = ENOMEM;
    } else if (is_new) {
        atomic_fetch_add_explicit(&live_count, 1, memory_order_relaxed);
    }
    return memory;
}

void *ak_alloc(size_t count, size_t size) {
    size_t bytes = 0;
    bool may_try = begin_allocation() && !__builtin_mul_overflow(count, size, &bytes);
    return end_allocation(may_try ? calloc(bytes > 0 ? bytes : 1, 1) : NULL, true);
}

void *ak_alloc_aligned(size_t size) {
    void *memory = NULL;
    size_t alignment = size >= HUGE_PAGE ? HUGE_PAGE : AK_ALIGNMENT;
    if (!begin_allocation() || posix_memalign(&memory, alignment, size > 0 ? size : 1) != 0) {
        return end_allocation(NULL, true);
    }
#ifdef MADV_HUGEPAGE
    /* Huge pages spare most of the page faults of a first run and the TLB misses of later ones. */
    if (size >= HUGE_PAGE) {
        (void)madvise(memory, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    }
#endif
    return end_allocation(memory, true);
}

void ak_free(void *memory) {
    if (memory != NULL) {
        atomic_fetch_sub_explicit(&live_count, 1, memory_order_relaxed);
        free(memory);
    }
}

size_t ak_grown_capacity(size_t capacity, size_t needed) {
    size_t doubled = capacity < SIZE_MAX / 2 ? 2 * capacity : SIZE_MAX;
    size_t grown = doubled > needed ? doubled : needed;
    return grown > 4 ? grown : 4;
}

anekit_status ak_reserve(void *items_address, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity) {
        return ANEKIT_OK;
    }
    size_t grown = ak_grown_capacity(*capacity, needed);
    size_t bytes = 0;
    if (__builtin_mul_overflow(grown, item_size, &bytes) || bytes == 0) {
        return ak_out_of_memory();
    }
    char *items = NULL;
    memcpy(&items, items_address, sizeof items);
    bool is_new = items == NULL;
    items = end_allocation(begin_allocation() ? realloc(items, bytes) : NULL, is_new);
    if (items == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    memset(items + *capacity * item_size, 0, bytes - *capacity * item_size);
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
    return ANEKIT_OK;
}

static uint64_t memory_limit(void) {
    uint64_t pretended = atomic_load(&pretended_memory);
    if (pretended > 0) {
        return pretended;
    }
    uint64_t limit = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    struct rlimit address_space;
    if (getrlimit(RLIMIT_AS, &address_space) == 0 && address_space.rlim_cur < limit) {
        limit = address_space.rlim_cur;
    }
    return limit;
}

anekit_status ak_check_memory(int64_t bytes, const char *what) {
    if (bytes < 0) {
        return ak_fail(ANEKIT_LIMIT, "%s is too large to hold in memory", what);
    }
    /* Asking the system costs more than a small allocation does. */
    if ((uint64_t)bytes < HUGE_PAGE || (uint64_t)bytes <= memory_limit()) {
        return ANEKIT_OK;
    }
    return ak_fail(ANEKIT_LIMIT, "%s needs %.1f GiB of memory, and there is only %.1f GiB", what,
                   (double)bytes * 0x1p-30, (double)memory_limit() * 0x1p-30);
}

uint64_t ak_allocation_count(void) {
    return atomic_load_explicit(&allocation_count, memory_order_relaxed);
}

void ak_fail_allocation_after(int64_t successes) {
    uint64_t number = successes < 0 ? 0 : ak_allocation_count() + (uint64_t)successes + 1;
    atomic_store(&doomed_allocation, number);
}

int64_t ak_live_allocations(void) {
    return atomic_load(&live_count);
}

void ak_pretend_memory(uint64_t bytes) {
    atomic_store(&pretended_memory, bytes);
}
