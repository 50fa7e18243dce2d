/* The interface that every engine offers the runtime. */
#ifndef AK_ENGINES_ENGINE_H
#define AK_ENGINES_ENGINE_H

#include "base/pool.h"
#include "engines/buffer.h"
#include "ir/graph.h"
#include "target/chip.h"

typedef struct ak_engine_options {
    ak_pool *pool; /* outlives the executable */
    const ak_chip *chip;
    bool skips_blame; /* if Apple's compiler rejects the graph, do not search for the op */
} ak_engine_options;

typedef enum ak_port_side {
    AK_INPUT,
    AK_OUTPUT,
} ak_port_side;

typedef anekit_status ak_refusal_visitor(void *context, const ak_node *node, const char *cause);

typedef struct ak_engine {
    const char *name;
    bool takes_constexpr; /* gets compressed weights as they are, rather than expanded */

    /* Every input of `graph` has a static shape and its constants are folded. The engine retains
     * whatever it needs of the graph. */
    anekit_status (*compile)(const ak_graph *graph, const ak_engine_options *options,
                             void **out_executable);

    /* One buffer for each input (states included, updated in place) and output, of its type. They
     * may come from any engine, with any row padding; no output is also an input. */
    anekit_status (*run)(void *executable, anekit_buffer *const *inputs,
                         anekit_buffer *const *outputs);

    /* Optional: storage suited to one port. Without it, buffers are dense host memory. */
    anekit_status (*create_buffer)(void *executable, ak_port_side side, size_t index,
                                   anekit_buffer **out_buffer);

    /* Optional: visits the ops that earlier failures of `compile` on this machine were traced to.
     */
    anekit_status (*find_refused)(const ak_graph *graph, ak_refusal_visitor *visit, void *context);

    /* Optional: a static text that the user should see, or null. */
    const char *(*warning)(void *executable);

    void (*free)(void *executable);
} ak_engine;

extern const ak_engine ak_cpu_engine;

#endif
