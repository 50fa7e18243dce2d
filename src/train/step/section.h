/* A section of the model, as a forward and a backward program whose weights are inputs. The same
 * two therefore serve every layer, at every step. */
#ifndef AK_TRAIN_STEP_SECTION_H
#define AK_TRAIN_STEP_SECTION_H

#include "anekit/runtime.h"
#include "ir/graph.h"
#include "train/parameters.h"

/* Every section reads this, as [tokens, width]. */
#define AK_STREAM_PORT "stream"

/* In fp16 the head's backward program is that of the logits times this input, as [1, 1]. The
 * logits' gradient can then be larger than the loss scale has it, and unlikely tokens still count.
 */
#define AK_HEAD_FACTOR_PORT "head_factor"

typedef enum ak_direction {
    AK_FORWARD,
    AK_BACKWARD,
    AK_DIRECTIONS,
} ak_direction;

typedef enum ak_section_kind {
    AK_SECTION_LAYER,
    AK_SECTION_ATTENTION,
    AK_SECTION_FEED_FORWARD,
    AK_SECTION_HEAD, /* the final norm, and the logits in tiles of the vocabulary */
} ak_section_kind;

typedef struct ak_section_options {
    const ak_parameters *parameters;
    int64_t sequence;
    int64_t batch;
    anekit_dtype dtype;
    double stream_scale;
    bool recomputes;
} ak_section_options;

/* An input that takes a parameter, or a run of its rows. */
typedef struct ak_weight_port {
    const char *name;
    ak_llm_part part;
    ak_parameter_role role;
    int64_t first_row;
    anekit_type type;
    bool is_trained;
} ak_weight_port;

/* A zeroed ak_section is empty, and may be released. */
typedef struct ak_section {
    ak_section_kind kind;
    ak_weight_port *weights;
    size_t weight_count;
    const char **results; /* the names of the next stream, or of the tiles of logits */
    size_t result_count;
    anekit_model *models[AK_DIRECTIONS];
    anekit_program *programs[AK_DIRECTIONS]; /* null until the chain compiles them */
    ak_arena arena;
} ak_section;

/* Makes the two models. */
anekit_status ak_section_build(ak_section *section, ak_section_kind kind,
                               const ak_section_options *options);
void ak_section_release(ak_section *section);

/* Such as "layer_forward". */
const char *ak_section_name(const ak_section *section, ak_direction direction);

/* In fp16, the output that train/step/watch.h describes. */
const char *ak_peak_port(ak_direction direction);

/* The forward computation alone, once the section's weights and results are listed. */
anekit_status ak_section_graph(const ak_section *section, const ak_section_options *options,
                               bool has_head_factor, ak_graph **out_graph);

#endif
