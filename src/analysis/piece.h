/* Runs one node as a program of its own, so that any engine can be watched op by op. */
#ifndef AK_ANALYSIS_PIECE_H
#define AK_ANALYSIS_PIECE_H

#include "anekit/runtime.h"
#include "ir/graph.h"

typedef struct ak_piece_options {
    anekit_compile_options compile;
    bool widen; /* fp16 operands and results are fp32 instead */

    /* The data of an operand. Unless `widen` is set, an operand that a constexpr op or `dequantize`
     * makes is made again inside the piece, and this is asked for the operands of that op. */
    const anekit_array *(*fetch)(const void *context, const ak_value *value);
    const void *context;
} ak_piece_options;

typedef struct ak_piece_facts {
    const char *engine; /* "cpu" only if no part of the node ran elsewhere */
    /* What `sim` saw, in all the ops that the node was legalized to. */
    bool starts_overflow;
    int64_t products;
    int64_t lost_products;
} ak_piece_facts;

/* False for a node that needs an interpreter: blocks, lists, state, text or unknown sizes. */
bool ak_can_be_piece(const ak_node *node);

/* Fills one array for each result. The caller releases them, whatever the outcome. */
anekit_status ak_run_piece(const ak_node *node, const ak_piece_options *options,
                           anekit_array *out_results, ak_piece_facts *out_facts);

#endif
