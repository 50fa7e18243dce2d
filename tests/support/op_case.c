#include "support/op_case.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/testing.h"

static bool skip_over(const char **cursor, const char *prefix) {
    size_t length = strlen(prefix);
    bool found = strncmp(*cursor, prefix, length) == 0;
    *cursor += found ? length : 0;
    return found;
}

static void read_word(const char **cursor, const char *stops, char word[OP_CASE_WORD]) {
    size_t length = strcspn(*cursor, stops);
    assert_true(length < OP_CASE_WORD);
    memcpy(word, *cursor, length);
    word[length] = '\0';
    *cursor += length;
}

static double read_number(const char **cursor) {
    if (skip_over(cursor, "?")) {
        return ANEKIT_UNKNOWN_DIM;
    }
    char *end = NULL;
    double number = strtod(*cursor, &end);
    assert_ptr_not_equal(end, *cursor);
    *cursor = end;
    return number;
}

static int read_numbers(const char **cursor, const char *closer, double numbers[OP_CASE_MAX]) {
    int count = 0;
    while (!skip_over(cursor, closer)) {
        assert_true(count < OP_CASE_MAX);
        numbers[count++] = read_number(cursor);
        skip_over(cursor, ",");
    }
    return count;
}

static anekit_type read_type(const char **cursor) {
    anekit_type type = {0};
    if (skip_over(cursor, "list:")) {
        type = (anekit_type){.kind = ANEKIT_LIST, .length = 2};
    } else if (skip_over(cursor, "state:")) {
        type.kind = ANEKIT_STATE;
    } else if (skip_over(cursor, "dict:")) {
        type = (anekit_type){.kind = ANEKIT_DICT, .key_dtype = ANEKIT_INT64};
    }
    char name[OP_CASE_WORD];
    double dims[OP_CASE_MAX];
    read_word(cursor, "[", name);
    assert_true(anekit_dtype_from_name(name, &type.dtype) && skip_over(cursor, "["));
    type.rank = read_numbers(cursor, "]", dims);
    for (int axis = 0; axis < type.rank && axis < ANEKIT_MAX_RANK; axis++) {
        type.dims[axis] = (int64_t)dims[axis];
    }
    return type;
}

static void read_value(const char **cursor, op_case_arg *arg) {
    arg->is_constant = true;
    if (skip_over(cursor, "'")) {
        arg->type.dtype = ANEKIT_STRING;
        read_word(cursor, "'", arg->word);
        skip_over(cursor, "'");
    } else if (skip_over(cursor, "[")) {
        int64_t length = read_numbers(cursor, "]", arg->elements);
        arg->type = ak_tensor_type(ANEKIT_INT32, 1, &length);
    } else if (skip_over(cursor, "true")) {
        arg->type.dtype = ANEKIT_BOOL;
        arg->elements[0] = 1;
    } else if (skip_over(cursor, "false")) {
        arg->type.dtype = ANEKIT_BOOL;
    } else if (strchr("-0123456789", **cursor) != NULL) {
        arg->type.dtype = (*cursor)[strcspn(*cursor, ". ")] == '.' ? ANEKIT_FP32 : ANEKIT_INT32;
        arg->elements[0] = read_number(cursor);
    } else {
        arg->type = read_type(cursor);
        arg->is_constant = skip_over(cursor, "{");
        if (arg->is_constant) {
            read_numbers(cursor, "}", arg->elements);
        }
    }
}

op_case op_case_parse(const char *line) {
    op_case item = {.line = line};
    char opset[OP_CASE_WORD];
    read_word(&line, " ", opset);
    assert_true(ak_opset_from_name(opset, &item.opset) && skip_over(&line, " "));
    read_word(&line, " ", item.op);
    while (skip_over(&line, " ") && strchr("=~!", *line) == NULL) {
        assert_true(item.arg_count < OP_CASE_MAX);
        op_case_arg *arg = &item.args[item.arg_count++];
        read_word(&line, "=", arg->name);
        assert_true(skip_over(&line, "="));
        read_value(&line, arg);
    }
    if (skip_over(&line, "!> ")) {
        item.refusal = line;
    } else if (skip_over(&line, "=>") || skip_over(&line, "~>")) {
        while (skip_over(&line, " ") && item.result_count < OP_CASE_MAX) {
            item.results[item.result_count++] = read_type(&line);
        }
    }
    return item;
}

void op_case_each(void (*visit)(const op_case *item, void *context), void *context) {
    FILE *file = fopen("tests/data/op_types.txt", "r");
    assert_non_null(file);
    char line[512];
    while (fgets(line, sizeof line, file) != NULL) {
        line[strcspn(line, "\r\n")] = '\0';
        if (line[0] != '\0' && line[0] != '#') {
            op_case item = op_case_parse(line);
            visit(&item, context);
        }
    }
    fclose(file);
}

static ak_value *build_value(anekit_builder *builder, const op_case_arg *arg, size_t index) {
    if (!arg->is_constant) {
        char name[OP_CASE_WORD];
        snprintf(name, sizeof name, "input_%zu", index);
        return anekit_builder_input(builder, name, &arg->type);
    }
    if (arg->type.dtype == ANEKIT_STRING) {
        return anekit_builder_string(builder, arg->word);
    }
    ak_value *value = ak_builder_blank(builder, &arg->type);
    for (int64_t i = 0; value != NULL && i < anekit_type_count(&arg->type) && i < OP_CASE_MAX;
         i++) {
        anekit_array_set(&value->array, i, arg->elements[i]);
    }
    return value;
}

const ak_node *op_case_build(const op_case *item, anekit_builder **out_builder) {
    assert_ok(ak_builder_create("main", item->opset, out_builder));
    anekit_arg args[OP_CASE_MAX];
    for (size_t i = 0; i < item->arg_count; i++) {
        args[i] = (anekit_arg){item->args[i].name, build_value(*out_builder, &item->args[i], i)};
    }
    anekit_builder_op(*out_builder, item->op, args, item->arg_count);
    if (anekit_builder_status(*out_builder) != ANEKIT_OK) {
        return NULL;
    }
    return ak_builder_graph(*out_builder)->body.last;
}

const ak_node *op_case_node(const char *line, anekit_builder **out_builder) {
    op_case item = op_case_parse(line);
    const ak_node *node = op_case_build(&item, out_builder);
    assert_ok(anekit_builder_status(*out_builder));
    return node;
}
