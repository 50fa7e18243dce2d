/* Lets tests starve the allocator and count what it has handed out. */
#ifndef AK_BASE_MEMORY_TESTING_H
#define AK_BASE_MEMORY_TESTING_H

#include <stdint.h>

/* The allocation that comes after `successes` more will fail, once. -1 calls that off. */
void ak_fail_allocation_after(int64_t successes);

/* How many allocations have not been freed. */
int64_t ak_live_allocations(void);

/* Makes ak_check_memory act as if the machine had this much. 0 restores the truth. */
void ak_pretend_memory(uint64_t bytes);

#endif
