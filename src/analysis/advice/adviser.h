/* The search for advice. Every step plans the whole graph a fixed number of times. */
#ifndef AK_ANALYSIS_ADVICE_ADVISER_H
#define AK_ANALYSIS_ADVICE_ADVISER_H

#include "anekit/advice.h"
#include "target/advice/edit.h"

typedef struct ak_advice_list {
    anekit_advice_report report; /* first, so that the caller's pointer is to the whole */
    anekit_plan *plan;
    anekit_advice *items;
    size_t capacity;
    ak_arena arena;
} ak_advice_list;

typedef struct ak_adviser {
    anekit_plan_options options; /* with no function and no shapes */
    ak_numbered numbered;
    anekit_plan *plan; /* of the numbered graph */
    ak_advice_list *list;
} ak_adviser;

/* `graph` is specialized. Close the adviser whatever the outcome. */
anekit_status ak_adviser_open(const ak_graph *graph, const anekit_plan_options *options,
                              ak_advice_list *list, ak_adviser *out_adviser);
/* The first plan to be closed goes to the list, with its ops' true lines. */
void ak_adviser_close(ak_adviser *adviser);

anekit_status ak_adviser_plan(const ak_adviser *adviser, const ak_graph *graph,
                              anekit_plan **out_plan);

/* What a changed graph is predicted to do. */
typedef struct ak_outcome {
    double latency_us;
    size_t calls; /* to the Neural Engine */
} ak_outcome;

anekit_status ak_adviser_try(const ak_adviser *adviser, const ak_graph *graph,
                             ak_outcome *out_outcome);

/* Adds advice whose kind, texts, latency and batch are filled in. The texts must be static or in
 * the list's arena; null ones count as a failed allocation. `changed` is optional, by op number. */
anekit_status ak_adviser_add(ak_adviser *adviser, anekit_advice advice, const bool *changed);

/* Whether the time of a changed graph is far enough below the original's to be worth advising. */
bool ak_adviser_gains(const ak_adviser *adviser, double latency_us);

/* An edit, with the best variant at each site where one saves time. If there is no such site, or
 * if it is forced, every site has its best variant. */
typedef struct ak_edited {
    ak_graph *graph; /* still numbered; null if the edit fits nowhere */
    ak_outcome outcome;
    bool *changed; /* by op number */
} ak_edited;

/* Free the result whatever the outcome. */
anekit_status ak_search_edit(const ak_adviser *adviser, const ak_edit *edit, bool is_forced,
                             ak_edited *out_edited);
void ak_edited_free(ak_edited *edited);

/* The changes that are not automatic. Each adds its advice, if it has any. */
anekit_status ak_advise_legalizing(ak_adviser *adviser);
anekit_status ak_advise_quantizing(ak_adviser *adviser);

/* `written` is the function before its shapes were fixed. */
anekit_status ak_advise_batching(ak_adviser *adviser, const ak_graph *written);

#endif
