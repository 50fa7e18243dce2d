/* What happens to text before its pairs are merged: rewrites, and splits into words. */
#ifndef AK_LLM_TOKENIZER_STEPS_H
#define AK_LLM_TOKENIZER_STEPS_H

#include "llm/tokenizer/pattern.h"

#define AK_MAX_TEXT_STEPS 16
#define AK_MAX_TEXT_SIZE ((size_t)1 << 30)

/* SentencePiece's sign for a space, U+2581. */
#define AK_SPACE_SIGN "\xE2\x96\x81"

/* GPT-2's words, which are also what a ByteLevel step splits into. */
#define AK_GPT2_WORDS                                                                              \
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
#define AK_ONE_DIGIT "\\p{N}"

typedef enum ak_text_step_kind {
    AK_TEXT_NORMALIZE,     /* into `form` */
    AK_TEXT_REPLACE,       /* each match of `pattern` with `text` */
    AK_TEXT_PREFIX,        /* puts `text` first */
    AK_TEXT_ENSURE_PREFIX, /* likewise, unless it is there */
    AK_TEXT_SPLIT,         /* at the matches of `pattern` */
} ak_text_step_kind;

/* What a split does with a match. */
typedef enum ak_split_rule {
    AK_SPLIT_ISOLATE,
    AK_SPLIT_REMOVE,
    AK_SPLIT_JOIN_PREVIOUS,
    AK_SPLIT_JOIN_NEXT,
    AK_SPLIT_JOIN_MATCHES,
} ak_split_rule;

typedef struct ak_text_step {
    ak_text_step_kind kind;
    ak_span text;
    ak_pattern *pattern;
    ak_normal_form form;
    ak_split_rule rule;
    bool is_inverted;   /* a split takes what lies between the matches for the matches */
    bool is_first_only; /* applies only where the whole text starts */
} ak_text_step;

/* A zeroed list is empty and ready. */
typedef struct ak_text_steps {
    ak_text_step items[AK_MAX_TEXT_STEPS];
    size_t count;
} ak_text_steps;

/* The step's text is borrowed. The second form gives the step a pattern. */
anekit_status ak_text_steps_add(ak_text_steps *steps, ak_text_step step);
anekit_status ak_text_steps_add_matching(ak_text_steps *steps, ak_text_step step, ak_span pattern,
                                         bool is_literal);

/* Adds a split that makes each match of a regular expression a word. */
anekit_status ak_text_steps_isolate(ak_text_steps *steps, const char *expression);

void ak_text_steps_free(ak_text_steps *steps);

/* Receives a part that is not empty, and whether the whole text starts with it. */
typedef anekit_status ak_text_sink(void *context, ak_span part, bool is_first);

/* One thread's use of a list of steps. Set the first four fields and zero the rest. */
typedef struct ak_text_run {
    const ak_text_steps *steps;
    ak_searcher *searcher;
    ak_text_sink *sink;
    void *context;
    ak_text rewritten[AK_MAX_TEXT_STEPS];
} ak_text_run;

/* Passes valid text through the steps, and each part that results to the sink. */
anekit_status ak_text_run_feed(ak_text_run *run, ak_span text, bool is_first);
void ak_text_run_free(ak_text_run *run);

#endif
