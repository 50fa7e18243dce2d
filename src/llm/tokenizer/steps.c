#include "llm/tokenizer/steps.h"

/* Bounds what a chain of replacements can make of a text. NFKC alone can grow it 11 times. */
#define MAX_GROWTH 64
#define GROWTH_ALLOWANCE 4096

anekit_status ak_text_steps_add(ak_text_steps *steps, ak_text_step step) {
    if (steps->count == AK_MAX_TEXT_STEPS) {
        return ak_fail(ANEKIT_LIMIT, "there are more than %d steps", AK_MAX_TEXT_STEPS);
    }
    steps->items[steps->count++] = step;
    return ANEKIT_OK;
}

anekit_status ak_text_steps_add_matching(ak_text_steps *steps, ak_text_step step, ak_span pattern,
                                         bool is_literal) {
    AK_TRY(ak_text_steps_add(steps, step));
    return ak_pattern_compile(pattern, is_literal, &steps->items[steps->count - 1].pattern);
}

anekit_status ak_text_steps_isolate(ak_text_steps *steps, const char *expression) {
    ak_text_step step = {.kind = AK_TEXT_SPLIT, .rule = AK_SPLIT_ISOLATE};
    return ak_text_steps_add_matching(steps, step, ak_span_of(expression), false);
}

void ak_text_steps_free(ak_text_steps *steps) {
    for (size_t i = 0; i < steps->count; i++) {
        ak_pattern_free(steps->items[i].pattern);
    }
    steps->count = 0;
}

/* Text on its way to the step at `index`. */
typedef struct part {
    ak_span text;
    bool is_first;
    size_t index;
    size_t max_size;
} part;

static anekit_status advance(ak_text_run *run, part current);

static anekit_status replace(ak_text_run *run, const ak_text_step *step, part current,
                             ak_text *out) {
    for (size_t offset = 0; offset < current.text.size;) {
        ak_match match;
        AK_TRY(ak_pattern_find(step->pattern, run->searcher, current.text, offset, &match));
        ak_text_append(out, current.text.data + offset, match.start - offset);
        if (match.end > match.start) {
            ak_text_append(out, step->text.data, step->text.size);
        }
        if (out->size > current.max_size) {
            return ak_fail(ANEKIT_LIMIT,
                           "the tokenizer's replacements make the text over %d times as long",
                           MAX_GROWTH);
        }
        offset = match.end;
    }
    return out->status;
}

static anekit_status rewrite(ak_text_run *run, const ak_text_step *step, part current,
                             ak_text *out) {
    out->size = 0;
    if (step->kind == AK_TEXT_NORMALIZE) {
        return ak_append_normalized(out, current.text, step->form);
    }
    if (step->kind == AK_TEXT_REPLACE) {
        return replace(run, step, current, out);
    }
    ak_text_append(out, step->text.data, step->text.size);
    ak_text_append(out, current.text.data, current.text.size);
    return out->status;
}

/* A split sees its text as stretches, each a match or not, and gathers them into words. */
typedef struct splitter {
    ak_text_run *run;
    const ak_text_step *step;
    part whole;
    ak_match word;
    bool ends_in_match;
} splitter;

static anekit_status finish_word(const splitter *state) {
    if (state->step->rule == AK_SPLIT_REMOVE && state->ends_in_match) {
        return ANEKIT_OK;
    }
    part word = state->whole;
    word.text = ak_span_part(word.text, state->word.start, state->word.end);
    word.is_first = word.is_first && state->word.start == 0;
    word.index++;
    return advance(state->run, word);
}

static bool joins(ak_split_rule rule, bool left_is_match, bool right_is_match) {
    return (rule == AK_SPLIT_JOIN_PREVIOUS && !left_is_match && right_is_match) ||
           (rule == AK_SPLIT_JOIN_NEXT && left_is_match && !right_is_match) ||
           (rule == AK_SPLIT_JOIN_MATCHES && left_is_match == right_is_match);
}

static anekit_status take_stretch(splitter *state, size_t end, bool is_match) {
    if (end == state->word.end) {
        return ANEKIT_OK;
    }
    is_match = is_match != state->step->is_inverted;
    if (!joins(state->step->rule, state->ends_in_match, is_match)) {
        AK_TRY(finish_word(state));
        state->word.start = state->word.end;
    }
    state->word.end = end;
    state->ends_in_match = is_match;
    return ANEKIT_OK;
}

static anekit_status split(ak_text_run *run, const ak_text_step *step, part whole) {
    splitter state = {.run = run, .step = step, .whole = whole};
    while (state.word.end < whole.text.size) {
        ak_match match;
        AK_TRY(ak_pattern_find(step->pattern, run->searcher, whole.text, state.word.end, &match));
        AK_TRY(take_stretch(&state, match.start, false));
        AK_TRY(take_stretch(&state, match.end, true));
    }
    return finish_word(&state);
}

static bool applies(const ak_text_step *step, part current) {
    if (step->is_first_only && !current.is_first) {
        return false;
    }
    return step->kind != AK_TEXT_ENSURE_PREFIX || !ak_span_starts_with(current.text, step->text);
}

static anekit_status advance(ak_text_run *run, part current) {
    for (; current.text.size > 0; current.index++) {
        if (current.index == run->steps->count) {
            return run->sink(run->context, current.text, current.is_first);
        }
        const ak_text_step *step = &run->steps->items[current.index];
        if (step->kind == AK_TEXT_SPLIT) {
            return split(run, step, current);
        }
        if (applies(step, current)) {
            AK_TRY(rewrite(run, step, current, &run->rewritten[current.index]));
            current.text = ak_span_of_text(&run->rewritten[current.index]);
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_text_run_feed(ak_text_run *run, ak_span text, bool is_first) {
    return advance(run, (part){text, is_first, 0, MAX_GROWTH * text.size + GROWTH_ALLOWANCE});
}

void ak_text_run_free(ak_text_run *run) {
    for (size_t i = 0; i < AK_MAX_TEXT_STEPS; i++) {
        ak_text_free(&run->rewritten[i]);
    }
}
