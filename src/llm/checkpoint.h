/* A language model as its files hold it: sizes, and where each tensor lies. */
#ifndef AK_LLM_CHECKPOINT_H
#define AK_LLM_CHECKPOINT_H

#include "formats/gguf.h"

typedef struct ak_llm_family {
    const char *name;
    const char *class_name; /* in transformers */
    bool is_gpt2; /* layer norms, learnt positions, gelu with no gate, and biases everywhere */
    bool has_head_norms;
    bool needs_qkv_biases;
} ak_llm_family;

/* Fails by name. */
anekit_status ak_llm_family_find(const char *name, const ak_llm_family **out_family);

typedef enum ak_rope_kind {
    AK_ROPE_PLAIN,
    AK_ROPE_LINEAR,
    AK_ROPE_LLAMA3,
    AK_ROPE_YARN
} ak_rope_kind;

typedef struct ak_rope {
    ak_rope_kind kind;
    bool pairs_neighbours; /* or else element i with i + head_size / 2 */
    double base;
    double factor;
    double original_context;
    double low_turns;  /* over the original context: frequencies with fewer are scaled in full */
    double high_turns; /* and those with more not at all */
    double gain;       /* of cosines and sines; 0 for the kind's own */
    const ak_stored_tensor *divisors; /* GGUF's form of llama3, or null */
} ak_rope;

#define AK_MAX_STOP_TOKENS 8

typedef struct ak_llm_config {
    const ak_llm_family *family;
    int64_t vocabulary;
    int64_t width;
    int64_t hidden;
    int64_t layers;
    int64_t heads;
    int64_t kv_heads;
    int64_t head_size;
    int64_t context;
    double epsilon;
    ak_rope rope;
    int32_t stop_tokens[AK_MAX_STOP_TOKENS];
    size_t stop_token_count;
} ak_llm_config;

/* The parts before AK_ATTENTION_NORM exist once, as those of layer 0. */
typedef enum ak_llm_part {
    AK_EMBEDDING,
    AK_POSITIONS,
    AK_FINAL_NORM,
    AK_HEAD,
    AK_ATTENTION_NORM,
    AK_QUERY,
    AK_KEY,
    AK_VALUE,
    AK_QUERY_NORM,
    AK_KEY_NORM,
    AK_ATTENTION_OUT,
    AK_FFN_NORM,
    AK_GATE,
    AK_UP,
    AK_DOWN,
    AK_PART_COUNT,
} ak_llm_part;

/* A matrix is [outputs, inputs], and a norm's gain is [size]. */
anekit_type ak_part_shape(const ak_llm_config *config, ak_llm_part part);
bool ak_has_part(const ak_llm_config *config, int64_t layer, ak_llm_part part);

/* Either may be a run of the outputs of a larger stored tensor, from `first` on. */
typedef struct ak_llm_tensors {
    ak_stored_tensor weight;
    ak_stored_tensor bias; /* its data is null if there is none */
    bool is_transposed;    /* the weight is stored as [inputs, outputs] */
    int64_t first;
} ak_llm_tensors;

/* A zeroed ak_checkpoint is empty, and may be closed. */
typedef struct ak_checkpoint {
    ak_llm_config config;
    ak_llm_tensors *parts; /* [layers, AK_PART_COUNT] */
    ak_gguf files;         /* the other formats use only its tensor set */
} ak_checkpoint;

anekit_status ak_checkpoint_open(const char *path, ak_checkpoint *checkpoint);
void ak_checkpoint_close(ak_checkpoint *checkpoint);

static inline ak_llm_tensors *ak_checkpoint_part(const ak_checkpoint *checkpoint, int64_t layer,
                                                 ak_llm_part part) {
    return &checkpoint->parts[layer * AK_PART_COUNT + part];
}

/* For the readers of each format. */

/* Fails, naming the key, for anything but a plausible size. */
anekit_status ak_size_from(const char *key, double number, int64_t *out_size);

/* Checks the configuration, and makes room for the parts. */
anekit_status ak_checkpoint_start(ak_checkpoint *checkpoint);

void ak_add_stop_token(ak_llm_config *config, double token);

/* Names without ".weight" or ".bias". Those of a layer follow `layer_prefix`, its number and a dot.
 */
typedef struct ak_tensor_names {
    const char *prefix; /* of all but the head */
    const char *layer_prefix;
    const char *parts[AK_PART_COUNT];
    bool joins_qkv;
    bool transposes_layers;
} ak_tensor_names;

const ak_tensor_names *ak_hugging_face_names(const ak_llm_family *family);

/* Finds every part by name and checks its shape. An absent head is the embedding, if it may be. */
anekit_status ak_checkpoint_find_parts(ak_checkpoint *checkpoint, const ak_tensor_names *names,
                                       bool may_tie_head);

anekit_status ak_read_hugging_face(const char *folder, ak_checkpoint *checkpoint);
anekit_status ak_read_gguf_model(const char *path, ak_checkpoint *checkpoint);
anekit_status ak_read_llama2c(ak_bytes *file, ak_checkpoint *checkpoint);

#endif
