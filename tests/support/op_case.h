/* One op and its arguments, written on a line as tests/data/op_types.txt describes. */
#ifndef TESTS_SUPPORT_OP_CASE_H
#define TESTS_SUPPORT_OP_CASE_H

#include "ir/builder.h"

#define OP_CASE_MAX 16
#define OP_CASE_WORD 64

typedef struct op_case_arg {
    char name[OP_CASE_WORD];
    anekit_type type;
    bool is_constant;
    double elements[OP_CASE_MAX]; /* later ones are zero */
    char word[OP_CASE_WORD];      /* of a string */
} op_case_arg;

typedef struct op_case {
    const char *line;
    ak_opset opset;
    char op[OP_CASE_WORD];
    op_case_arg args[OP_CASE_MAX];
    size_t arg_count;
    anekit_type results[OP_CASE_MAX];
    size_t result_count;
    const char *refusal; /* part of the message, or null if the op is valid */
} op_case;

/* The arrow and what follows it may be left out. The case borrows the line. */
op_case op_case_parse(const char *line);

/* Calls `visit` for each case of tests/data/op_types.txt. */
void op_case_each(void (*visit)(const op_case *item, void *context), void *context);

/* Null, with the message set, if the op is refused. Free the builder either way. */
const ak_node *op_case_build(const op_case *item, anekit_builder **out_builder);

/* Parses and builds an op that must be valid. */
const ak_node *op_case_node(const char *line, anekit_builder **out_builder);

#endif
