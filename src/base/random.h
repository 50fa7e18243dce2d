/* A small seeded generator (SplitMix64) that gives the same numbers on every machine. */
#ifndef AK_BASE_RANDOM_H
#define AK_BASE_RANDOM_H

#include <stdint.h>

typedef struct ak_random {
    uint64_t state; /* start it at the seed */
} ak_random;

static inline uint64_t ak_random_next(ak_random *random) {
    random->state += 0x9e3779b97f4a7c15U;
    uint64_t mixed = random->state;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31);
}

/* A stream of its own for each name, which does not depend on the order of the names. */
static inline ak_random ak_random_for_name(uint64_t seed, const char *name) {
    ak_random random = {seed};
    for (const char *letter = name; *letter != '\0'; letter++) {
        random.state = ak_random_next(&random) ^ (unsigned char)*letter;
    }
    return random;
}

/* In [low, high). */
static inline double ak_random_uniform(ak_random *random, double low, double high) {
    return low + (high - low) * (double)(ak_random_next(random) >> 11) * 0x1p-53;
}

/* In [0, bound), for bound > 0. */
static inline int64_t ak_random_below(ak_random *random, int64_t bound) {
    return (int64_t)(ak_random_next(random) % (uint64_t)bound);
}

#endif
