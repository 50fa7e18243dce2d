/* What the Neural Engine refuses or miscomputes. The rules themselves are in rules.def. */
#ifndef AK_TARGET_RULES_H
#define AK_TARGET_RULES_H

#include "ir/model.h"
#include "target/chip.h"

/* The limits that rules enforce and that legalization and partitioning keep within. */
#define AK_ANE_MAX_RANK 5
#define AK_ANE_SUM_LIMIT 32768.0                    /* N1 */
#define AK_ANE_MAX_PORTS 255                        /* B8: inputs, and outputs */
#define AK_ANE_SAFE_CHAIN_OPS 1000                  /* S8 */
#define AK_ANE_SAFE_CHAIN_CONVS 256                 /* S8 */
#define AK_ANE_SAFE_JOIN 11                         /* S9: computed operands of one op */
#define AK_ANE_SAFE_WEIGHT_BYTES ((int64_t)1 << 30) /* T12 */

typedef enum ak_rule_id {
#define AK_RULE(id, ...) AK_RULE_##id,
#include "target/rules.def"
#undef AK_RULE
    AK_RULE_COUNT
} ak_rule_id;

/* How well a rule is established. Only a firm one gives errors. */
typedef enum ak_verdict {
    AK_FIRM,         /* independent reports agree */
    AK_SINGLE,       /* one report, not contradicted */
    AK_DISPUTED,     /* careful reports disagree */
    AK_MISDIAGNOSIS, /* contradicted by programs that work */
} ak_verdict;

typedef enum ak_effect {
    AK_REFUSES,
    AK_MISCOMPUTES,
    AK_SLOWS,
} ak_effect;

typedef enum ak_level {
    AK_CLEAR,
    AK_NOTE,
    AK_WARNING,
    AK_DOUBT, /* shown as a warning, but the node is kept off the ANE */
    AK_ERROR,
} ak_level;

typedef struct ak_check ak_check;

typedef struct ak_rule {
    const char *id;
    ak_verdict verdict;
    ak_effect effect;
    ak_chip_set chips;
    const char *seen_on;
    const char *statement;
    const char *symptom;
    const char *remedy;

    /* Each may be null. A source check is about how a file is written. */
    void (*check_node)(ak_check *check, const ak_node *node);
    void (*check_graph)(ak_check *check, const ak_graph *graph);
    void (*check_source)(ak_check *check, const ak_graph *graph);
    const char *unchecked_because;
} ak_rule;

const ak_rule *ak_rule_get(ak_rule_id id);

/* The queries below on one node neither allocate nor fail. They read the node, its operands and
 * their producers, so they also work on a graph that is being built. */

/* How badly `node` breaks one rule on `chip`. AK_CLEAR for a rule that is not about one node. */
ak_level ak_node_breaks(const ak_node *node, const ak_chip *chip, ak_rule_id rule);

/* The rule that keeps `node`, as written, off this chip's ANE; null if the ANE takes it. A node
 * that would run and be miscomputed (O4, N3, N9) is taken. Omitted arguments (T3) do not count,
 * since whoever emits the node can write them out. */
const ak_rule *ak_node_refusal(const ak_node *node, const ak_chip *chip);

/* The same, but a node that is known to be miscomputed is kept off too. */
const ak_rule *ak_node_error(const ak_node *node, const ak_chip *chip);

/* Fails with ANEKIT_FAILED, naming the first error, unless the graph has none on this chip. It
 * applies every rule but the source rules, which are the printer's to keep. */
anekit_status ak_check_graph(const ak_graph *graph, const ak_chip *chip);

typedef struct ak_finding {
    const ak_rule *rule;
    ak_level level;
    ak_chip_set chips;
    ak_location location;
    const char *op;   /* null when it is not about one op */
    const char *name; /* of the result or the variable, or null */
    const char *message;
} ak_finding;

/* A zeroed ak_findings is empty and ready. Its strings are its own. */
typedef struct ak_findings {
    ak_finding *items;
    size_t count;
    size_t capacity;
    ak_arena arena;
} ak_findings;

typedef struct ak_check_options {
    ak_chip_set chips;         /* a finding is kept if it affects one of these */
    int macos;                 /* the major version, or 0 for any */
    const anekit_port *shapes; /* flexible inputs that the caller will fix */
    size_t shape_count;
} ak_check_options;

/* Adds what the node and graph rules find. */
anekit_status ak_find_in_graph(const ak_graph *graph, const ak_check_options *options,
                               ak_findings *findings);

/* Adds what the source rules find in one function of `model`, as it was loaded. */
anekit_status ak_find_in_source(const anekit_model *model, const ak_graph *graph,
                                const ak_check_options *options, ak_findings *findings);

void ak_findings_free(ak_findings *findings);

#endif
