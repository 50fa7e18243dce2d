/* A program on its way from a graph to registers: a list of jobs, each of which becomes one task,
 * over stores that have no address until the jobs are placed.
 *
 * A failure sticks in the schedule's `status`. After it, calls do nothing and return harmless
 * values, so that a lowering reads as a plain sequence of steps. */
#ifndef AK_HWX_COMPILE_SCHEDULE_H
#define AK_HWX_COMPILE_SCHEDULE_H

#include "hwx/program.h"
#include "hwx/weights.h"
#include "ir/graph.h"
#include "target/tiling.h"

#define AK_L2_WORD 16

typedef enum ak_home {
    AK_HOME_SCRATCH, /* where every intermediate starts out */
    AK_HOME_CHIP,
    AK_HOME_CONSTANTS,
    AK_HOME_INPUT,
    AK_HOME_OUTPUT,
} ak_home;

/* A part of L2, with strides in bytes. */
typedef struct ak_area {
    int64_t base;
    int64_t size;
    int64_t channel;
    int64_t row;
    int64_t group;
} ak_area;

/* Rows of `width` elements. The hardware steps freely from row to row, but not within one. */
typedef struct ak_store {
    ak_home home;
    anekit_dtype dtype;
    int64_t rows;
    int64_t width;
    int64_t channels; /* on chip, row r is row r % height of channel r / height % channels */
    int64_t height;
    const void *data; /* of a constant, with no padding */
    const char *name; /* of an input or an output */
    int64_t dims[4];

    bool is_used;
    bool stays_off_chip;
    bool is_packed; /* on chip, its rows simply follow each other */
    size_t first_job;
    size_t first_reader;
    size_t last_job;
    size_t writer; /* the latest, while the jobs are walked */
    int slot;
    int64_t offset;
    ak_area area;

    struct ak_store *strip; /* what stands for it while its chain is cut into strips */
    struct ak_store *next;
} ak_store;

typedef enum ak_job_axis {
    AK_GROUP,
    AK_CHANNEL,
    AK_ROW,
    AK_COLUMN,
    AK_JOB_AXES,
} ak_job_axis;

typedef struct ak_view {
    ak_store *store; /* null for an operand that the job lacks */
    int64_t first_row;
    int64_t first_column;     /* at a multiple of 64 bytes */
    int64_t steps[AK_COLUMN]; /* in rows */
    int interleave;           /* channels that share a row; 0 stands for 1 */
    unsigned broadcast;       /* AK_HWX_ALONG_* */
} ak_view;

/* Weights that an earlier job computes are a fourth operand. */
enum {
    AK_JOB_WEIGHTS = AK_HWX_OPERANDS,
    AK_JOB_OPERANDS
};

/* Constant weights, or with no terms a table that stands alone. */
typedef struct ak_kernel {
    ak_hwx_weight_layout layout;
    const uint8_t *weights;
    int64_t filter_step; /* in elements */
    int64_t term_step;
    const uint16_t *biases; /* these two are optional */
    const uint16_t *scales;
    const int64_t *filters; /* for each output channel, its index in those three */
    const uint16_t *table;  /* AK_HWX_TABLE_BYTES */
    bool is_placed;
    int64_t offset;
    struct ak_kernel *next;
} ak_kernel;

/* The settings that results do not depend on. */
typedef struct ak_steering {
    int64_t tile_width;
    int64_t tile_height;
    int shape; /* log2 of the height of the convolution engine's patch */
    int shape_hint;
    int stacking;
    bool is_fat;
    int patch_width; /* log2, on the planar engine */
    int patch_height;
    int64_t folded_width;  /* of the short rows as which a long one is reduced, or 0 */
    bool follows_closely;  /* starts on each patch as the job before finishes it */
    int64_t gather_stride; /* of a result that is collected in L2 before it leaves, else 0 */
    ak_area areas[AK_HWX_OPERANDS];
    unsigned conv_hazards[AK_HWX_OPERANDS];
    unsigned planar_hazards[AK_HWX_OPERANDS];
    uint32_t live_l2;
    int64_t time;
} ak_steering;

typedef struct ak_job {
    const ak_node *node;
    ak_hwx_task_type type;
    int64_t in[AK_JOB_AXES];
    int64_t out[AK_JOB_AXES]; /* before a transpose or a reduction */
    ak_view views[AK_JOB_OPERANDS];
    bool transposes;
    bool is_strip;
    double scale;
    double bias;

    /* The convolution engine. Pairs are height, then width. */
    int mode;
    int activation;
    int taps[2];
    int strides[2];
    int pads[2];
    int64_t unicast;
    int cores;
    int lanes;
    bool fills_low_cores;
    bool is_unity;
    int scale_shift;
    ak_kernel *kernel;
    ak_kernel *table; /* unless it leads the kernel's weights */

    /* The planar engine. */
    int operation;
    bool negates_second;
    int reduction;
    int condition;
    int finish;
    double final_scale;
    int zero_point; /* of whichever of source 1 and the result holds integers */

    ak_steering steering;
} ak_job;

typedef struct ak_schedule {
    anekit_status status;
    const ak_chip *chip;
    const ak_node *node; /* that new jobs stand for */
    ak_arena arena;
    ak_job *jobs;
    size_t job_count;
    size_t job_capacity;
    ak_store *stores; /* the newest first */
    ak_kernel *tables;
    ak_store spare; /* handed out after a failure */
    int64_t scratch_bytes;
} ak_schedule;

void ak_schedule_free(ak_schedule *schedule);

/* Keeps the first failure. Returns true if there has been none. */
bool ak_schedule_check(ak_schedule *schedule, anekit_status status);

#define ak_schedule_refuse(schedule, ...)                                                          \
    ((void)((schedule)->status == ANEKIT_OK &&                                                     \
            ak_schedule_check(schedule, ak_fail(ANEKIT_UNSUPPORTED, __VA_ARGS__))))

/* Zeroed, or null after any failure. */
void *ak_schedule_alloc(ak_schedule *schedule, int64_t count, size_t size);

ak_store *ak_schedule_add_store(ak_schedule *schedule, ak_store store);
void ak_schedule_add_job(ak_schedule *schedule, const ak_job *job);

/* The one copy of a stand-alone table. Null after a failure. */
ak_kernel *ak_schedule_table(ak_schedule *schedule, const uint16_t *words, size_t count);

/* A job with the neutral settings. On the convolution engine it is a copy. */
ak_job ak_job_of(ak_hwx_task_type type);

static inline bool ak_job_is_conv(const ak_job *job) {
    return job->type == AK_HWX_TASK_NE && job->mode == AK_HWX_MODE_CONVOLVE && !job->is_unity;
}

/* The extents of an operand as it is stored. */
typedef struct ak_extents {
    int64_t of[AK_JOB_AXES];
} ak_extents;

ak_extents ak_job_extents(const ak_job *job, int operand);

static inline bool ak_view_is_on_chip(const ak_view *view) {
    return view->store != NULL && view->store->home == AK_HOME_CHIP;
}

static inline bool ak_view_uses_dma(const ak_view *view) {
    return view->store != NULL && view->store->home != AK_HOME_CHIP;
}

static inline int64_t ak_store_element_size(const ak_store *store) {
    return (int64_t)ak_dtype_size(store->dtype);
}

/* The bytes from row to row, outside the chip. */
static inline int64_t ak_store_pitch(const ak_store *store) {
    return ak_round_up(store->width * ak_store_element_size(store), AK_HWX_ALIGNMENT);
}

/* The bytes of L2 that a number of rows spans, for a store on chip. */
int64_t ak_store_l2_bytes(const ak_store *store, int64_t rows);

/* Notes in each store which jobs use it, and whether its views let it be on chip. */
void ak_schedule_survey(ak_schedule *schedule);

#endif
