/* Writes the tables of docs/ops.md from the op table, and keeps the text above the marker.
 * Usage: op_docs [--check] docs/ops.md */
#include <stdio.h>
#include <string.h>

#include "base/bytes.h"
#include "base/file.h"
#include "base/text.h"
#include "ir/op.h"

static const char marker[] = "<!-- Generated from here on by `build/op_docs docs/ops.md`. -->\n";

static const char *const titles[AK_CATEGORY_COUNT] = {
    [AK_CATEGORY_UNARY] = "Elementwise, one operand",
    [AK_CATEGORY_BINARY] = "Elementwise, two operands",
    [AK_CATEGORY_ACTIVATION] = "Activations",
    [AK_CATEGORY_CONVOLUTION] = "Convolution",
    [AK_CATEGORY_POOLING] = "Pooling",
    [AK_CATEGORY_LINEAR] = "Matrix products",
    [AK_CATEGORY_NORMALIZATION] = "Normalization",
    [AK_CATEGORY_REDUCTION] = "Reductions",
    [AK_CATEGORY_RECURRENT] = "Recurrent layers",
    [AK_CATEGORY_RESIZE] = "Resizing and sampling",
    [AK_CATEGORY_REARRANGE] = "Shapes and rearrangement",
    [AK_CATEGORY_INDEXING] = "Slices, gathers and scatters",
    [AK_CATEGORY_TENSOR] = "Other tensor ops",
    [AK_CATEGORY_QUANTIZATION] = "Quantization",
    [AK_CATEGORY_CONSTEXPR] = "Compressed constants",
    [AK_CATEGORY_CONTROL] = "Control flow",
    [AK_CATEGORY_LIST] = "Lists",
    [AK_CATEGORY_STATE] = "State",
};

static void write_choices(ak_text *page, const char *choices) {
    ak_text_format(page, "`");
    for (const char *next = choices; *next != '\0'; next++) {
        if (*next == ' ') {
            ak_text_format(page, "`, `");
        } else {
            ak_text_append(page, next, 1);
        }
    }
    ak_text_format(page, "`");
}

static void write_accepted(ak_text *page, const ak_param *param) {
    if (param->choices != NULL) {
        write_choices(page, param->choices);
        return;
    }
    ak_text_format(page, "%s%s", (param->flags & AK_CONSTANT) != 0 ? "constant " : "",
                   ak_param_classes(param).text);
    if ((param->flags & (AK_SCALAR | AK_VECTOR)) != 0) {
        ak_text_format(page, (param->flags & AK_SCALAR) != 0 ? " scalar" : " vector");
    }
}

static void write_default(ak_text *page, const ak_param *param) {
    bool is_flag = (param->flags & (AK_BOOLEANS | AK_FLOATS)) == AK_BOOLEANS;
    if (param->default_string != NULL) {
        ak_text_format(page, "; default `%s`", param->default_string);
    } else if (param->has_default && is_flag) {
        ak_text_format(page, "; default %s", param->default_number != 0 ? "true" : "false");
    } else if (param->has_default) {
        ak_text_format(page, "; default %g", param->default_number);
    } else if ((param->flags & AK_OPTIONAL) != 0) {
        ak_text_format(page, "; optional");
    }
}

static void write_params(ak_text *page, const ak_op *op) {
    for (int i = 0; i < op->param_count; i++) {
        const ak_param *param = &op->params[i];
        ak_text_format(page, "%s`%s`%s: ", i > 0 ? "<br>" : "", param->name,
                       (param->flags & AK_VARIADIC) != 0 ? " (one or more)" : "");
        write_accepted(page, param);
        write_default(page, param);
        if (param->since != 0) {
            ak_text_format(page, "; from %s", ak_opset_name(param->since));
        }
    }
}

/* Whether two ops would have the same row but for their names. */
static bool share_row(const ak_op *a, const ak_op *b) {
    if (a->category != b->category || a->since != b->since) {
        return false;
    }
    ak_text first = {0};
    ak_text second = {0};
    write_params(&first, a);
    write_params(&second, b);
    bool same = first.data != NULL && second.data != NULL && strcmp(first.data, second.data) == 0;
    ak_text_free(&first);
    ak_text_free(&second);
    return same;
}

static void write_row(ak_text *page, const ak_op *op, bool *is_written) {
    ak_text_format(page, "| `%s`", op->name);
    for (int id = (int)op->id + 1; id < AK_OP_COUNT; id++) {
        if (share_row(op, ak_op_get((ak_op_id)id))) {
            ak_text_format(page, ", `%s`", ak_op_get((ak_op_id)id)->name);
            is_written[id] = true;
        }
    }
    ak_text_format(page, " | %s | ", ak_opset_name(op->since));
    write_params(page, op);
    ak_text_format(page, " |\n");
}

static void write_tables(ak_text *page) {
    ak_text_format(
        page, "\n## Coverage\n\nanekit runs the %d ops below. It refuses by name:", AK_OP_COUNT);
    for (size_t i = 0; ak_op_refused(i) != NULL; i++) {
        ak_text_format(page, "%s `%s`", i > 0 ? "," : "", ak_op_refused(i));
    }
    ak_text_format(page, ".\n");
    bool is_written[AK_OP_COUNT] = {0};
    for (int category = 0; category < AK_CATEGORY_COUNT; category++) {
        ak_text_format(page, "\n## %s\n\n| Ops | From | Parameters |\n|---|---|---|\n",
                       titles[category]);
        for (int id = 0; id < AK_OP_COUNT; id++) {
            const ak_op *op = ak_op_get((ak_op_id)id);
            if ((int)op->category == category && !is_written[id]) {
                write_row(page, op, is_written);
            }
        }
    }
}

static anekit_status update(const char *path, const ak_bytes *old, bool only_check, ak_text *page) {
    const char *found = memmem(old->data, old->size, marker, strlen(marker));
    if (found == NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s lacks the line %s", path, marker);
    }
    ak_text_append(page, old->data, (size_t)(found - (const char *)old->data) + strlen(marker));
    write_tables(page);
    AK_TRY(page->status);
    if (page->size == old->size && memcmp(page->data, old->data, old->size) == 0) {
        return ANEKIT_OK;
    }
    return only_check ? ak_fail(ANEKIT_FAILED, "%s is out of date; run op_docs on it", path)
                      : ak_file_write(path, page->data, page->size);
}

int main(int argc, char **argv) {
    bool only_check = argc == 3 && strcmp(argv[1], "--check") == 0;
    if (argc != 2 && !only_check) {
        fprintf(stderr, "usage: op_docs [--check] docs/ops.md\n");
        return 2;
    }
    const char *path = argv[argc - 1];
    ak_bytes *old = NULL;
    ak_text page = {0};
    anekit_status status = ak_bytes_map(path, &old);
    if (status == ANEKIT_OK) {
        status = update(path, old, only_check, &page);
    }
    if (status != ANEKIT_OK) {
        fprintf(stderr, "op_docs: %s\n", anekit_error_message());
    }
    ak_text_free(&page);
    ak_bytes_release(old);
    return status == ANEKIT_OK ? 0 : 1;
}
