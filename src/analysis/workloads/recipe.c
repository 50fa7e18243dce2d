#include "analysis/workloads/recipe.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "formats/number.h"

#define LARGEST_SIZE (1 << 24)
#define MOST_LAYERS 8192
#define SEPARATORS " \t,;"

/* The kinds of input that a key applies to. */
#define IMAGE (1U << AK_INPUT_IMAGE)
#define MATRIX (1U << AK_INPUT_MATRIX)
#define ROWS (1U << AK_INPUT_ROWS)
#define SEQUENCE (1U << AK_INPUT_SEQUENCE)
#define ANY (IMAGE | MATRIX | ROWS | SEQUENCE)

typedef struct word {
    const char *text;
    size_t length;
} word;

#define WORD_ARGS(word) (int)ak_min((int64_t)(word).length, 64), (word).text

typedef struct key {
    const char *name;
    size_t offset;
    unsigned allowed;
    unsigned required;
    const char *choices; /* with spaces between; null for a size */
} key;

#define KEY(name, ...)                                                                             \
    { #name, offsetof(ak_recipe, name), __VA_ARGS__ }

static const key keys[] = {
    KEY(n, IMAGE | MATRIX, MATRIX),
    KEY(c, IMAGE, IMAGE),
    KEY(h, IMAGE, IMAGE),
    KEY(w, IMAGE, IMAGE),
    KEY(k, IMAGE | MATRIX, MATRIX),
    KEY(cout, IMAGE),
    KEY(kh, IMAGE),
    KEY(kw, IMAGE),
    KEY(stride, IMAGE),
    KEY(dilation, IMAGE),
    KEY(groups, IMAGE),
    KEY(block, IMAGE),
    KEY(m, MATRIX, MATRIX),
    KEY(batch, MATRIX),
    KEY(rows, ROWS, ROWS),
    KEY(cols, ROWS, ROWS),
    KEY(seq, SEQUENCE, SEQUENCE),
    KEY(dim, SEQUENCE, SEQUENCE),
    KEY(heads, SEQUENCE),
    KEY(depth, ANY),
    KEY(branches, ANY),
    KEY(inputs, ANY),
    KEY(prec, ANY, 0, "fp16 w8 w8a8"),
    KEY(weights, ANY, 0, "distinct shared"),
    KEY(io, ANY, 0, "fp16 fp32"),
    KEY(rhs, ANY, 0, "const input unknown"),
    KEY(bias, ANY, 0, "0 1"),
};

typedef struct family {
    const char *name;
    unsigned inputs;
    const char *stages;     /* null if a key names them */
    const char *stages_key; /* that key */
    const char *op_prefix;  /* which that key's value may leave out */
    int64_t prec;
    bool needs_block;
} family;

static const family families[] = {
    {"conv", IMAGE, "conv"},
    {"conv_chain", IMAGE, "conv"},
    {"w8a8_chain", IMAGE, "conv", .prec = AK_PREC_W8A8},
    {"s2d_chain", IMAGE, "conv", .needs_block = true},
    {"matmul", MATRIX, "matmul"},
    {"elementwise", ROWS, NULL, "op"},
    {"reduce", ROWS, NULL, "op", "reduce_"},
    {"norm", ROWS, NULL, "op"},
    {"fused", ANY, NULL, "graph"},
};

static const struct {
    const char *name;
    ak_recipe_stage_kind kind;
    const char *op;
} named_stages[] = {
    {"conv", AK_STAGE_CONV},
    {"matmul", AK_STAGE_MATMUL},
    {"linear", AK_STAGE_MATMUL},
    {"bias", AK_STAGE_BIAS},
    {"reshape", AK_STAGE_RESHAPE},
    {"transpose", AK_STAGE_TRANSPOSE},
    {"rms_norm", AK_STAGE_RMS_NORM},
    {"rmsnorm", AK_STAGE_RMS_NORM},
    {"attention", AK_STAGE_ATTENTION},
    {"sdpa", AK_STAGE_ATTENTION},
    {"layernorm", AK_STAGE_OP, "layer_norm"},
    {"div", AK_STAGE_OP, "real_div"},
    {"swish", AK_STAGE_OP, "silu"},
    {"copy", AK_STAGE_OP, "identity"},
};

typedef struct parser {
    const family *family;
    ak_recipe *recipe;
    bool is_given[AK_COUNT_OF(keys)];
    word stages;
    word act;
} parser;

static bool is_word(word given, const char *text) {
    return text != NULL && strlen(text) == given.length &&
           memcmp(given.text, text, given.length) == 0;
}

bool ak_read_decimal(const char *text, size_t length, double *out_value) {
    anekit_array array = {{ANEKIT_FP64}, out_value};
    return ak_parse_element(text, length, &array, 0) == ANEKIT_OK && isfinite(*out_value);
}

static anekit_status read_value(const key *spec, word value, int64_t *out_value) {
    if (spec->choices == NULL) {
        uint64_t size = 0;
        if (!ak_parse_digits(value.text, value.length, &size) || size < 1 || size > LARGEST_SIZE) {
            return ak_fail(ANEKIT_INVALID_DATA,
                           "%s is '%.*s', but must be a whole number from 1 to %d", spec->name,
                           WORD_ARGS(value), LARGEST_SIZE);
        }
        *out_value = (int64_t)size;
        return ANEKIT_OK;
    }
    *out_value = 0;
    for (const char *choice = spec->choices; *choice != '\0'; ++*out_value) {
        size_t length = strcspn(choice, " ");
        if (length == value.length && memcmp(choice, value.text, length) == 0) {
            return ANEKIT_OK;
        }
        choice += length + (choice[length] == ' ');
    }
    return ak_fail(ANEKIT_INVALID_DATA, "%s is '%.*s', but must be one of: %s", spec->name,
                   WORD_ARGS(value), spec->choices);
}

static anekit_status read_pair(parser *self, word name, word value) {
    if (is_word(name, self->family->stages_key) || is_word(name, "act")) {
        *(is_word(name, "act") ? &self->act : &self->stages) = value;
        return ANEKIT_OK;
    }
    if (is_word(name, "zeros")) {
        double *zeros = &self->recipe->zeros;
        bool is_share =
            ak_read_decimal(value.text, value.length, zeros) && *zeros >= 0 && *zeros <= 1;
        return is_share ? ANEKIT_OK
                        : ak_fail(ANEKIT_INVALID_DATA, "zeros is '%.*s', but must be from 0 to 1",
                                  WORD_ARGS(value));
    }
    for (size_t i = 0; i < AK_COUNT_OF(keys); i++) {
        if (is_word(name, keys[i].name) && (keys[i].allowed & self->family->inputs) != 0) {
            if (self->is_given[i]) {
                return ak_fail(ANEKIT_INVALID_DATA, "%s is given twice", keys[i].name);
            }
            self->is_given[i] = true;
            return read_value(&keys[i], value, (int64_t *)((char *)self->recipe + keys[i].offset));
        }
    }
    return ak_fail(ANEKIT_INVALID_DATA, "family %s has no parameter '%.*s'", self->family->name,
                   WORD_ARGS(name));
}

static anekit_status read_pairs(parser *self, const char *text) {
    for (text += strspn(text, SEPARATORS); *text != '\0'; text += strspn(text, SEPARATORS)) {
        word pair = {text, strcspn(text, SEPARATORS)};
        const char *sign = memchr(pair.text, '=', pair.length);
        if (sign == NULL) {
            return ak_fail(ANEKIT_INVALID_DATA, "'%.*s' in params is not NAME=VALUE",
                           WORD_ARGS(pair));
        }
        text += pair.length;
        AK_TRY(read_pair(self, (word){pair.text, (size_t)(sign - pair.text)},
                         (word){sign + 1, (size_t)(text - sign - 1)}));
    }
    return ANEKIT_OK;
}

static bool find_op(const char *prefix, word name, ak_recipe_stage *out_stage) {
    char text[96];
    (void)snprintf(text, sizeof text, "%s%.*s", prefix, WORD_ARGS(name));
    *out_stage = (ak_recipe_stage){AK_STAGE_OP};
    if (ak_op_find(text, AK_IOS18, &out_stage->op) != ANEKIT_OK) {
        return false;
    }
    ak_op_category category = out_stage->op->category;
    return category == AK_CATEGORY_UNARY || category == AK_CATEGORY_BINARY ||
           category == AK_CATEGORY_ACTIVATION || category == AK_CATEGORY_REDUCTION ||
           category == AK_CATEGORY_NORMALIZATION || out_stage->op->id == AK_OP_identity;
}

static bool find_stage(const family *kind, word name, ak_recipe_stage *out_stage) {
    for (size_t i = 0; i < AK_COUNT_OF(named_stages); i++) {
        if (is_word(name, named_stages[i].name)) {
            const char *op = named_stages[i].op;
            *out_stage = (ak_recipe_stage){named_stages[i].kind};
            return op == NULL || find_op("", (word){op, strlen(op)}, out_stage);
        }
    }
    return find_op("", name, out_stage) ||
           (kind->op_prefix != NULL && find_op(kind->op_prefix, name, out_stage));
}

/* Stages are joined by '_', which their own names hold too, so the longest name is taken first. */
static anekit_status add_stages(parser *self, word names) {
    ak_recipe *recipe = self->recipe;
    for (size_t first = 0; first <= names.length; recipe->stage_count++) {
        if (recipe->stage_count == AK_MOST_STAGES) {
            return ak_fail(ANEKIT_INVALID_DATA, "a graph has at most %d stages", AK_MOST_STAGES);
        }
        ak_recipe_stage *stage = &recipe->stages[recipe->stage_count];
        size_t end = names.length;
        while (end > first &&
               ((end < names.length && names.text[end] != '_') ||
                !find_stage(self->family, (word){names.text + first, end - first}, stage))) {
            end--;
        }
        if (end == first) {
            return ak_fail(
                ANEKIT_INVALID_DATA,
                "'%.*s' is not an elementwise op, a reduction, a norm, conv, matmul, bias "
                "or attention, nor several of those joined by '_'",
                WORD_ARGS(names));
        }
        recipe->has_relu |= stage->op != NULL && stage->op->id == AK_OP_relu;
        first = end + 1;
    }
    return ANEKIT_OK;
}

/* The first kind of input whose sizes are all given; else the one that lacks fewest is named. */
static anekit_status choose_input(parser *self) {
    const char *lacking = NULL;
    size_t most_given = 0;
    for (ak_recipe_input input = 0; input <= AK_INPUT_SEQUENCE; input++) {
        unsigned bit = (1U << input) & self->family->inputs;
        const char *absent = NULL;
        size_t given = 1;
        for (size_t i = AK_COUNT_OF(keys); bit != 0 && i-- > 0;) {
            bool is_required = (keys[i].required & bit) != 0;
            absent = is_required && !self->is_given[i] ? keys[i].name : absent;
            given += is_required && self->is_given[i];
        }
        if (bit != 0 && absent == NULL) {
            self->recipe->input = input;
            return ANEKIT_OK;
        }
        if (bit != 0 && given > most_given) {
            most_given = given;
            lacking = absent;
        }
    }
    return ak_fail(ANEKIT_INVALID_DATA, "params lacks %s=", lacking);
}

static anekit_status settle_sizes(const family *kind, ak_recipe *recipe) {
    recipe->cout = recipe->cout > 0 ? recipe->cout : recipe->c;
    recipe->kh = recipe->kh > 0 ? recipe->kh : recipe->k;
    recipe->kw = recipe->kw > 0 ? recipe->kw : recipe->k;
    recipe->depth = recipe->depth > 0 ? recipe->depth : ak_max(recipe->inputs - 1, 1);
    if (kind->needs_block && recipe->block < 2) {
        return ak_fail(ANEKIT_INVALID_DATA, "family %s needs block= of 2 or more", kind->name);
    }
    if (recipe->c % (recipe->block * recipe->block) != 0 || recipe->c % recipe->groups != 0 ||
        recipe->dim % recipe->heads != 0) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "c must be a multiple of groups and of block squared, and dim of heads");
    }
    if (recipe->depth * recipe->branches > MOST_LAYERS || recipe->inputs > MOST_LAYERS) {
        return ak_fail(ANEKIT_INVALID_DATA, "inputs, and depth times branches, must be at most %d",
                       MOST_LAYERS);
    }
    return ANEKIT_OK;
}

static anekit_status find_family(const char *name, const family **out_family) {
    ak_text names = {0};
    for (size_t i = 0; i < AK_COUNT_OF(families); i++) {
        if (strcmp(name, families[i].name) == 0) {
            *out_family = &families[i];
            return ANEKIT_OK;
        }
    }
    for (size_t i = 0; i < AK_COUNT_OF(families); i++) {
        ak_text_format(&names, "%s%s", i > 0 ? ", " : "", families[i].name);
    }
    ak_set_message("unknown family '%s'; choose from %s", name,
                   names.data != NULL ? names.data : "");
    ak_text_free(&names);
    return ANEKIT_INVALID_DATA;
}

anekit_status ak_recipe_parse(const anekit_workload *workload, ak_recipe *out_recipe) {
    if (workload->family == NULL || workload->params == NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "a workload needs a family and params");
    }
    parser self = {.recipe = out_recipe};
    AK_TRY(find_family(workload->family, &self.family));
    *out_recipe = (ak_recipe){.n = 1,
                              .k = 1,
                              .stride = 1,
                              .dilation = 1,
                              .groups = 1,
                              .block = 1,
                              .batch = 1,
                              .heads = 1,
                              .branches = 1,
                              .inputs = 2,
                              .prec = self.family->prec};
    AK_TRY(read_pairs(&self, workload->params));
    AK_TRY(choose_input(&self));
    if (self.family->stages != NULL) {
        self.stages = (word){self.family->stages, strlen(self.family->stages)};
    } else if (self.stages.text == NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "params lacks %s=", self.family->stages_key);
    }
    AK_TRY(add_stages(&self, self.stages));
    if (self.act.text != NULL && !is_word(self.act, "none")) {
        AK_TRY(add_stages(&self, self.act));
    }
    return settle_sizes(self.family, out_recipe);
}

void ak_recipe_identify(const ak_recipe *recipe, ak_text *text) {
    ak_text_format(text, "%d %a", (int)recipe->input, recipe->zeros);
    for (size_t i = 0; i < AK_COUNT_OF(keys); i++) {
        const int64_t *value = (const int64_t *)((const char *)recipe + keys[i].offset);
        ak_text_format(text, " %lld", (long long)*value);
    }
    for (size_t i = 0; i < recipe->stage_count; i++) {
        const ak_recipe_stage *stage = &recipe->stages[i];
        ak_text_format(text, " %d%s", (int)stage->kind, stage->op != NULL ? stage->op->name : "");
    }
}
