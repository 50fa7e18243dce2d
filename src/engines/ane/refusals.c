#include "engines/ane/refusals.h"

#include <inttypes.h>

#include "base/checked.h"
#include "base/digest.h"
#include "base/memory.h"
#include "engines/ane/excerpt.h"
#include "engines/ane/learnt.h"
#include "engines/ane/model.h"

/* Longer constants are weights or tables, which do not decide whether an op compiles. */
#define MAX_SETTING_COUNT 64

#define KEY_PREFIX "refused "

/* An accepted program costs a fraction of a second and a rejected one a pause of 15 s, so the
 * search tries a quarter of what is left, not a half: of 1,000 ops, about 3 rejections in place
 * of 5. */
#define SEARCH_DIVISOR 4

static uint64_t digest_value(uint64_t digest, const ak_value *value) {
    const anekit_array *array = &value->array;
    digest = ak_digest_text(digest, AK_TYPE_TEXT(&array->type));
    if (!value->is_constant) {
        return ak_digest_text(digest, ak_value_is_fixed(value) ? value->producer->op->name : "");
    }
    digest = ak_digest_text(digest, "const");
    int64_t count = anekit_type_count(&array->type);
    if (array->data == NULL || count > MAX_SETTING_COUNT || ak_dtype_is_float(array->type.dtype)) {
        return digest;
    }
    if (array->type.dtype != ANEKIT_STRING) {
        return ak_digest(digest, array->data, (size_t)ak_type_bytes(&array->type));
    }
    for (int64_t i = 0; i < count; i++) {
        digest = ak_digest_text(digest, ((const char *const *)array->data)[i]);
    }
    return digest;
}

/* Equal for two ops that differ only in their names and weights. */
static uint64_t digest_node(uint64_t digest, const ak_node *node) {
    digest = ak_digest_text(ak_digest_text(digest, node->op->name), ak_opset_name(node->opset));
    for (size_t i = 0; i < node->input_count; i++) {
        const ak_value *value = node->inputs[i].value;
        digest = ak_digest_text(digest, node->op->params[node->inputs[i].param].name);
        digest = digest_value(digest, value);
        const ak_node *decoder = ak_value_is_fixed(value) ? value->producer : NULL;
        for (size_t part = 0; decoder != NULL && part < decoder->input_count; part++) {
            digest = ak_digest_text(digest, AK_TYPE_TEXT(&decoder->inputs[part].value->array.type));
        }
    }
    return digest;
}

static uint64_t digest_graph(const ak_graph *graph) {
    uint64_t digest = AK_DIGEST_START;
    AK_EACH_NODE (node, &graph->body) {
        digest = digest_node(digest, node);
        for (size_t i = 0; i < node->input_count; i++) {
            digest = ak_digest(digest, &node->inputs[i].value->id, sizeof(size_t));
        }
    }
    return digest;
}

typedef struct learnt_key {
    char text[128];
} learnt_key;

/* For an op that is refused wherever it stands. */
static learnt_key key_anywhere(const ak_node *node) {
    learnt_key key;
    (void)snprintf(key.text, sizeof key.text, KEY_PREFIX "%s %016" PRIx64, node->op->name,
                   digest_node(AK_DIGEST_START, node));
    return key;
}

/* For one that is refused only after the ops before it in this segment. */
static learnt_key key_in_segment(const ak_node *node, uint64_t segment) {
    learnt_key key;
    (void)snprintf(key.text, sizeof key.text, KEY_PREFIX "%s at %zu of %016" PRIx64, node->op->name,
                   node->result_count > 0 ? node->results[0]->id : 0, segment);
    return key;
}

static anekit_status visit_refused(const ak_graph *graph, const json_t *table,
                                   ak_refusal_visitor *visit, void *context) {
    uint64_t segment = digest_graph(graph);
    AK_EACH_NODE (node, &graph->body) {
        const json_t *entry = json_object_get(table, key_anywhere(node).text);
        if (entry == NULL) {
            entry = json_object_get(table, key_in_segment(node, segment).text);
        }
        if (json_is_string(entry)) {
            AK_TRY(visit(context, node, json_string_value(entry)));
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_ane_find_refused(const ak_graph *graph, ak_refusal_visitor *visit, void *context) {
    json_t *table = ak_learnt_read();
    anekit_status status = visit_refused(graph, table, visit, context);
    json_decref(table);
    return status;
}

size_t ak_ane_refusal_count(void) {
    json_t *table = ak_learnt_read();
    size_t count = 0;
    const char *key = NULL;
    json_t *entry = NULL;
    json_object_foreach(table, key, entry) {
        count += strncmp(key, KEY_PREFIX, strlen(KEY_PREFIX)) == 0;
    }
    json_decref(table);
    return count;
}

typedef struct search {
    const ak_graph *graph;
    const ak_node **nodes; /* without the constexpr ops, which go with those that read them */
    size_t count;
    const ak_node *culprit;
    bool needs_context;
} search;

/* Fails only if the compiler could not be asked. */
static anekit_status ask(const search *self, size_t first, size_t end, bool *out_is_rejected) {
    ak_graph *excerpt = NULL;
    ak_mil_program program;
    ak_ane_fault fault = AK_FAULT_FINAL;
    AK_TRY(ak_excerpt(self->graph, self->nodes + first, end - first, &excerpt));
    anekit_status status = ak_ane_print(excerpt, &program);
    if (status == ANEKIT_OK) {
        status = ak_ane_try_compile(&program, &fault);
        ak_mil_program_free(&program);
    }
    ak_graph_release(excerpt);
    *out_is_rejected = status != ANEKIT_OK && ak_fault_is_rejection(fault);
    return *out_is_rejected ? ANEKIT_OK : status;
}

/* The culprit ends the shortest beginning of the segment that is rejected. */
static anekit_status bisect(search *self) {
    size_t accepted = 0;
    size_t rejected = self->count;
    while (rejected - accepted > 1) {
        size_t length =
            accepted + (size_t)ak_ceil_div((int64_t)(rejected - accepted), SEARCH_DIVISOR);
        bool is_rejected = false;
        AK_TRY(ask(self, 0, length, &is_rejected));
        *(is_rejected ? &rejected : &accepted) = length;
    }
    bool fails_alone = true;
    if (accepted > 0) {
        AK_TRY(ask(self, accepted, rejected, &fails_alone));
    }
    self->culprit = self->nodes[accepted];
    self->needs_context = !fails_alone;
    return ANEKIT_OK;
}

static anekit_status find_culprit(search *self) {
    self->nodes = (const ak_node **)ak_alloc(self->graph->value_count, sizeof(ak_node *));
    if (self->nodes == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    AK_EACH_NODE (node, &self->graph->body) {
        if (!ak_op_is_constexpr(node->op) && node->result_count > 0) {
            self->nodes[self->count++] = node;
        }
    }
    anekit_status status = self->count > 0 ? bisect(self) : ANEKIT_OK;
    ak_free((void *)self->nodes);
    return status;
}

static void remember(const search *self, const char *message) {
    char cause[AK_MESSAGE_SIZE];
    (void)snprintf(cause, sizeof cause, "%.*s%s", (int)strcspn(message, "\n"), message,
                   self->needs_context ? " (only after the ops before it; alone it compiles)" : "");
    learnt_key key = self->needs_context ? key_in_segment(self->culprit, digest_graph(self->graph))
                                         : key_anywhere(self->culprit);
    ak_learnt_store(key.text, cause, true);
}

static anekit_status note_first(void *context, const ak_node *node, const char *cause) {
    (void)cause;
    search *self = context;
    self->culprit = self->culprit == NULL ? node : self->culprit;
    return ANEKIT_OK;
}

anekit_status ak_ane_blame(const ak_graph *graph) {
    ak_saved_message message = ak_save_message();
    search self = {graph};
    (void)ak_ane_find_refused(graph, note_first, &self);
    if (self.culprit == NULL && find_culprit(&self) == ANEKIT_OK && self.culprit != NULL) {
        remember(&self, message.text);
    }
    ak_restore_message(&message);
    if (self.culprit == NULL) {
        return ANEKIT_FAILED;
    }
    ak_set_message("%s\nThe auto engine runs such an op on cpu.", message.text);
    return ak_with_node(ANEKIT_FAILED, self.culprit);
}
