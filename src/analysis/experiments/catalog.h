/* The experiments, as data. */
#ifndef AK_ANALYSIS_EXPERIMENTS_CATALOG_H
#define AK_ANALYSIS_EXPERIMENTS_CATALOG_H

#include "anekit/experiments.h"
#include "base/text.h"

#define AK_MOST_POINTS 8
#define AK_MOST_CALLS 3
#define AK_MOST_QUEUES 2

typedef enum ak_bench_size {
    AK_SIZE_FULL,
    AK_SIZE_SMALL,
    AK_SIZE_TINY,
    AK_SIZE_COUNT,
} ak_bench_size;

/* In the label and the params, "512/256/32" is a number for each size. */
typedef struct ak_point {
    const char *label;
    const char *family; /* null for the idle engine */
    /* One for each call. A later call's only input is the output of the one before. */
    const char *params[AK_MOST_CALLS];
    int queues; /* each with a program of its own; 0 for blocking calls */
    int queue_depth;
    bool is_on_cpu; /* whichever engine the bench is for */
    bool reads_power;
} ak_point;

/* A point's figures, either as measured or as predicted. */
typedef struct ak_figures {
    const char *label;
    double us;
    double flops;
    double watts;
} ak_figures;

typedef struct ak_experiment {
    const char *name;
    const char *title;
    const char *published;
    void (*conclude)(const ak_figures *points, ak_text *text); /* every workload has a time */
    ak_point points[AK_MOST_POINTS];
} ak_experiment;

/* Null past the last. */
const ak_experiment *ak_experiment_get(size_t index);
size_t ak_experiment_count(void);

#endif
