/* Loading merges each declared type into the inferred one, which could hide a rule that knows too
 * little, or a declaration that knows less than the rule. Here neither may happen in the corpus. */
#include <glob.h>
#include <string.h>

#include "base/bytes.h"
#include "base/memory.h"
#include "ir/call.h"
#include "ir/model.h"
#include "support/corpus.h"
#include "support/testing.h"

typedef struct survey {
    const char *path;
    const ak_bytes *text; /* null for a package */
    size_t offset;        /* where `line` starts in the text */
    int line;
    int nodes;
    int mismatches;
} survey;

/* The question marks before the `=` of the op at `location`. Ops come in the order of the text. */
static int count_declared_unknowns(survey *state, ak_location location) {
    const char *text = state->text->data;
    for (; state->line < location.line && state->offset < state->text->size; state->offset++) {
        state->line += text[state->offset] == '\n';
    }
    int count = 0;
    for (size_t i = state->offset; i < state->text->size && text[i] != '='; i++) {
        count += text[i] == '?';
    }
    return count;
}

static void report(survey *state, const ak_node *node, const char *problem, const char *type) {
    print_error("%s:%d: %s %s %s\n", state->path, node->location.line, node->op->name, problem,
                type);
    state->mismatches++;
}

static void check_node(survey *state, const ak_node *node) {
    anekit_type *inferred = ak_alloc(node->result_count, sizeof *inferred);
    assert_non_null(inferred);
    assert_ok(ak_infer_types(&(ak_call){node}, inferred));
    int unknowns = 0;
    for (size_t i = 0; i < node->result_count; i++) {
        if (!ak_type_equal(&inferred[i], &node->results[i]->array.type)) {
            report(state, node, "infers only", AK_TYPE_TEXT(&inferred[i]));
        }
        for (int axis = 0; axis < inferred[i].rank; axis++) {
            unknowns += inferred[i].dims[axis] == ANEKIT_UNKNOWN_DIM;
        }
    }
    if (state->text != NULL && count_declared_unknowns(state, node->location) > unknowns) {
        report(state, node, "is declared with less than", AK_TYPE_TEXT(&inferred[0]));
    }
    ak_free(inferred);
    state->nodes++;
}

static void check_block(survey *state, const ak_block *block) {
    AK_EACH_NODE (node, block) {
        check_node(state, node);
        for (size_t i = 0; i < node->block_count; i++) {
            check_block(state, node->blocks[i]);
        }
    }
}

static void check_program(survey *state, const char *path) {
    anekit_model *model = NULL;
    ak_bytes *text = NULL;
    assert_ok(anekit_model_load(path, &(anekit_load_options){ANEKIT_WEIGHTS_OPTIONAL}, &model));
    if (strcmp(strrchr(path, '.'), ".mil") == 0) {
        assert_ok(ak_bytes_map(path, &text));
    }
    *state =
        (survey){path, text, .line = 1, .nodes = state->nodes, .mismatches = state->mismatches};
    for (size_t i = 0; i < model->function_count; i++) {
        check_block(state, &model->functions[i]->body);
    }
    ak_bytes_release(text);
    anekit_model_free(model);
}

static void inferred_types_equal_declared_ones(void **unused) {
    (void)unused;
    corpus_file pattern = corpus_path("corpus/mil/*/model.m[il][lp]*");
    glob_t programs;
    assert_int_equal(glob(pattern.path, 0, NULL, &programs), 0);
    survey state = {0};
    for (size_t i = 0; i < programs.gl_pathc; i++) {
        check_program(&state, programs.gl_pathv[i]);
    }
    print_message("%zu programs, %d ops\n", programs.gl_pathc, state.nodes);
    assert_true(programs.gl_pathc >= 60);
    globfree(&programs);
    assert_int_equal(state.mismatches, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inferred_types_equal_declared_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
