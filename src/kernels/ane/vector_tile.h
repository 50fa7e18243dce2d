/* The multiply-accumulate part of vector_kernels.h. tile.h explains the method. */

#define WORD 64
#define WINDOW_CENTRE 192.0F

/* The window is the faster way while it takes several steps at a time. The gap between these two
 * bounds keeps the kernel from changing its way at every step. */
#define TOO_WIDE (AK_BOUND_WINDOW / 2)
#define BACK_TO_WINDOW (AK_BOUND_WINDOW / 8)

static void pack_row(const uint16_t *halves, int depth, int row, ak_row_panel *panel) {
    ints least_normal = (ints)vec_splat(0x1p-14F);
    for (int step = 0; step < depth; step += LANES) {
        vec weight = read_vector(halves + step);
        ints size = (ints)vec_abs(weight);
        ints power = larger(size, least_normal) & FLOAT_EXPONENT;
        ints floor = FLOAT_BITS_OF_POWER(AK_ANE_LEAST_EXPONENT) + (FLOAT_BITS_OF_POWER(0) - power);
        /* Subnormal inputs count as the least normal exponent, so that floor admits them all. */
        floor &= (floor > least_normal) & (size != 0);
        store((vec)((ints)weight | ((size != 0) & 1)), &panel->weights[row * AK_TILE_DEPTH + step]);
        store((vec)floor, &panel->floors[row * AK_TILE_DEPTH + step]);
        if (row > 0) {
            size = larger(size, (ints)load(&panel->peaks[step]));
            floor = larger(floor, (ints)load(&panel->highest_floors[step]));
        }
        store((vec)size, &panel->peaks[step]);
        store((vec)floor, &panel->highest_floors[step]);
    }
}

static void pack_step(const uint16_t *halves, int step, ak_column_panel *panel) {
    ints peak = {0};
    ints smallness = {0}; /* falls as the magnitude grows, and is 0 for a zero */
    AK_UNROLL
    for (int column = 0; column < AK_TILE_COLUMNS; column += LANES) {
        vec input = read_vector(halves + column);
        ints size = (ints)vec_abs(input);
        store(input, &panel->inputs[step][column]);
        peak = larger(peak, size);
        smallness = larger(smallness, (FLOAT_EXPONENT - size) & (size != 0));
    }
    int32_t bits[] = {largest(peak), FLOAT_EXPONENT - largest(smallness)};
    memcpy(&panel->peaks[step], &bits[0], sizeof *bits);
    memcpy(&panel->least[step], &bits[1], sizeof *bits);
}

/* What the extremes of the two panels say about each step of a tile. */
typedef struct survey {
    int32_t bounds[AK_TILE_DEPTH];           /* more than any of the step's rounded products */
    int64_t total;                           /* at least the sum of the bounds */
    uint64_t may_drop[AK_TILE_DEPTH / WORD]; /* a bit is set if an input may be below its floor */
} survey;

/* Lanes past the depth hold stale values, which can only raise the total. */
static void make_survey(const ak_tile *tile, survey *found) {
    vec scale = vec_splat((float)AK_ANE_UNITS / (1 << AK_BOUND_SHIFT));
    vec limit = vec_splat((float)AK_BOUND_RANGE);
    ints total = {0};
    memset(found->may_drop, 0, sizeof found->may_drop);
    for (int step = 0; step < tile->depth; step += LANES) {
        vec peak = load(&tile->rows->peaks[step]) * load(&tile->columns->peaks[step]);
        peak = vec_abs(peak * scale);
        ints bound = to_ints(vec_if_less(peak, limit, peak, limit)) + 2;
        store_ints(bound, found->bounds + step);
        total = -larger(-(total + bound), (ints){0} - AK_BOUND_RANGE);
        uint64_t is_below =
            lanes_below(load(&tile->columns->least[step]), load(&tile->rows->highest_floors[step]));
        found->may_drop[step / WORD] |= is_below << step % WORD;
    }
    found->total = 0;
    for (int lane = 0; lane < LANES; lane++) {
        found->total += total[lane];
    }
}

/* Bounds that add up to less than this cannot make any sum of the tile overflow. */
static int32_t find_headroom(const ak_tile *tile) {
    ints peak = {0};
    for (int row = 0; row < tile->row_count; row++) {
        AK_UNROLL
        for (int column = 0; column < AK_TILE_COLUMNS; column += LANES) {
            ints units = load_ints(&tile->sums->units[row][column]);
            peak = larger(peak, larger(units, -units));
        }
    }
    return AK_BOUND_RANGE - 1 - (largest(peak) >> AK_BOUND_SHIFT);
}

/* Without its lowest bit, and in units. */
AK_INLINE vec plain_weight(float weight) {
    return (vec)((ints)vec_splat(weight) & ~1) * vec_splat((float)AK_ANE_UNITS);
}

/* Adding this and truncating rounds a number that has the given sign, with ties away from zero. */
AK_INLINE vec almost_half(ints sign) {
    return (vec)(sign | (ints)vec_splat(0x1.fffffep-2F));
}

/* From the fastest to the most general. */
typedef enum method {
    KEEP_ALL,    /* in the window, where no product is dropped */
    DROP_SOME,   /* in the window */
    AS_INTEGERS, /* the sums hold the bits of integers */
} method;

AK_INLINE vec add_term(vec sum, vec input, float weight, float floor, const method how) {
    if (how == KEEP_ALL) {
        return vec_fma(input, vec_splat(weight), sum);
    }
    if (how == DROP_SOME) {
        return add_product(sum, input, vec_abs(input), vec_splat(weight), vec_splat(floor));
    }
    vec factor = plain_weight(weight);
    vec half = almost_half(sign_of(input) ^ sign_of(factor));
    vec product = add_product(half, input, vec_abs(input), factor, vec_splat(floor));
    return (vec)((ints)sum + to_ints(product));
}

/* The operands of some rows of two vectors, from the first step of a word. */
typedef struct operands {
    const float *inputs;
    const float *weights;
    const float *floors;
} operands;

/* Adds the steps whose bits are set. */
AK_INLINE void add_steps(vec sums[][2], operands from, uint64_t steps, const int rows,
                         const method how) {
    for (; steps != 0; steps &= steps - 1) {
        size_t step = (unsigned)__builtin_ctzll(steps);
        vec left = load(from.inputs + step * AK_TILE_COLUMNS);
        vec right = load(from.inputs + step * AK_TILE_COLUMNS + LANES);
        AK_UNROLL
        for (int64_t row = 0; row < rows; row++) {
            float weight = (from.weights + step)[row * AK_TILE_DEPTH];
            float floor = (from.floors + step)[row * AK_TILE_DEPTH];
            sums[row][0] = add_term(sums[row][0], left, weight, floor, how);
            sums[row][1] = add_term(sums[row][1], right, weight, floor, how);
        }
    }
}

/* Neighbouring steps that cannot overflow a sum, and so may be added in any order. */
typedef struct stretch {
    int first;
    int end;
    const uint64_t *may_drop;
} stretch;

AK_INLINE void add_to_rows(const ak_tile *tile, stretch steps, int first_row, int first_column,
                           const int rows, const bool is_wide) {
    vec start = vec_splat(is_wide ? 0 : WINDOW_CENTRE);
    vec sums[REGISTER_ROWS][2];
    AK_UNROLL
    for (int row = 0; row < rows; row++) {
        sums[row][0] = start;
        sums[row][1] = start;
    }
    for (int base = steps.first / WORD * WORD; base < steps.end; base += WORD) {
        operands from = {&tile->columns->inputs[base][first_column],
                         &tile->rows->weights[first_row * AK_TILE_DEPTH + base],
                         &tile->rows->floors[first_row * AK_TILE_DEPTH + base]};
        uint64_t chosen = (UINT64_MAX << ak_max(steps.first - base, 0)) &
                          (UINT64_MAX >> ak_max(base + WORD - steps.end, 0));
        if (is_wide) {
            add_steps(sums, from, chosen, rows, AS_INTEGERS);
        } else {
            add_steps(sums, from, chosen & ~steps.may_drop[base / WORD], rows, KEEP_ALL);
            add_steps(sums, from, chosen & steps.may_drop[base / WORD], rows, DROP_SOME);
        }
    }
    int32_t(*units)[AK_TILE_COLUMNS] = &tile->sums->units[first_row];
    AK_UNROLL
    for (int row = 0; row < rows; row++) {
        int32_t *left = &units[row][first_column];
        store_ints(load_ints(left) + ((ints)sums[row][0] - (ints)start), left);
        store_ints(load_ints(left + LANES) + ((ints)sums[row][1] - (ints)start), left + LANES);
    }
}

AK_INLINE void add_stretch(const ak_tile *tile, stretch steps, const bool is_wide) {
    for (int column = 0; column < AK_TILE_COLUMNS; column += 2 * LANES) {
        int row = 0;
        for (; row + REGISTER_ROWS <= tile->row_count; row += REGISTER_ROWS) {
            add_to_rows(tile, steps, row, column, REGISTER_ROWS, is_wide);
        }
        for (; row < tile->row_count; row++) {
            add_to_rows(tile, steps, row, column, 1, is_wide);
        }
    }
}

/* Apart, so that each has the registers to itself. */
static __attribute__((noinline)) void add_in_window(const ak_tile *tile, stretch steps) {
    add_stretch(tile, steps, false);
}

static __attribute__((noinline)) void add_as_integers(const ak_tile *tile, stretch steps) {
    add_stretch(tile, steps, true);
}

/* Adds exact products of any size, in units, to one vector of sums. */
AK_INLINE void add_checked(vec product, int32_t *units, int32_t *overflows) {
    /* Up to 2^32 a product may leave a sum in range, so it goes in as two parts that fit int32. */
    ints is_huge = vec_abs(product) >= vec_splat(0x1p32F);
    vec addend = (vec)((ints)product & ~is_huge);
    ints first_part = to_ints(addend * vec_splat(0.5F));
    vec rest = addend - to_floats(first_part);
    ints second_part = to_ints(rest + almost_half(sign_of(rest)));

    ints before = load_ints(units);
    ints after =
        (ints)((wrapping_ints)before + (wrapping_ints)first_part + (wrapping_ints)second_part);
    vec estimate = to_floats(before) + product;
    ints has_wrapped = vec_abs(estimate - to_floats(after)) > vec_splat(0x1p30F);
    ints has_overflowed = is_huge | has_wrapped | (after == INT32_MIN);

    ints infinity = ((product < vec_splat(0)) & (int32_t)AK_HALF_SIGN) | (int32_t)AK_HALF_INFINITY;
    ints earlier = load_ints(overflows);
    ints overflow = earlier | (infinity & has_overflowed & (earlier == 0));
    store_ints(overflow, overflows);
    /* The count no longer matters there, and zero leaves the other sums their headroom. */
    store_ints(after & (overflow == 0), units);
}

static void add_checked_step(const ak_tile *tile, int step) {
    for (int row = 0; row < tile->row_count; row++) {
        vec weight = plain_weight(tile->rows->weights[row * AK_TILE_DEPTH + step]);
        vec floor = vec_splat(tile->rows->floors[row * AK_TILE_DEPTH + step]);
        for (int column = 0; column < AK_TILE_COLUMNS; column += LANES) {
            vec input = load(&tile->columns->inputs[step][column]);
            vec product = (vec)((ints)(input * weight) & (vec_abs(input) >= floor));
            add_checked(product, &tile->sums->units[row][column],
                        &tile->sums->overflows[row][column]);
        }
    }
}

/* Takes steps from `first` while their bounds are at least `least` and fit the budget. Returns the
 * step at which it stopped, and lowers the headroom by what was taken. */
static int take_steps(const survey *found, int first, int end, int32_t least, int32_t budget,
                      int32_t *headroom) {
    int32_t left = budget;
    int step = first;
    for (; step < end && found->bounds[step] < left && found->bounds[step] >= least; step++) {
        left -= found->bounds[step];
    }
    *headroom -= budget - left;
    return step;
}

static void accumulate(const ak_tile *tile) {
    survey found;
    make_survey(tile, &found);
    int32_t headroom = find_headroom(tile);
    if (found.total < ak_min(headroom, AK_BOUND_WINDOW)) {
        add_in_window(tile, (stretch){0, tile->depth, found.may_drop});
        return;
    }
    for (int step = 0; step < tile->depth;) {
        stretch steps = {step, step + 1, found.may_drop};
        if (found.bounds[step] >= headroom) {
            headroom = find_headroom(tile);
        }
        if (found.bounds[step] >= headroom) {
            add_checked_step(tile, step);
            headroom = 0;
        } else if (found.bounds[step] >= TOO_WIDE) {
            steps.end = take_steps(&found, step, tile->depth, BACK_TO_WINDOW, headroom, &headroom);
            add_as_integers(tile, steps);
        } else {
            int32_t budget = (int32_t)ak_min(headroom, AK_BOUND_WINDOW);
            steps.end = take_steps(&found, step, tile->depth, 0, budget, &headroom);
            add_in_window(tile, steps);
        }
        step = steps.end;
    }
}

static void count_losses(const ak_tile *tile, ak_ane_losses *losses) {
    ints products = {0};
    ints lost = {0};
    vec half_unit = vec_splat(0.5F);
    for (int row = 0; row < tile->row_count; row++) {
        for (int step = 0; step < tile->depth; step++) {
            vec weight = vec_abs(plain_weight(tile->rows->weights[row * AK_TILE_DEPTH + step]));
            vec floor = vec_splat(tile->rows->floors[row * AK_TILE_DEPTH + step]);
            AK_UNROLL
            for (int column = 0; column < AK_TILE_COLUMNS; column += LANES) {
                vec input = vec_abs(load(&tile->columns->inputs[step][column]));
                vec product = input * weight;
                ints counts = product > vec_splat(0);
                products -= counts;
                lost -= counts & ((input < floor) | (product < half_unit));
            }
        }
    }
    for (int lane = 0; lane < LANES; lane++) {
        losses->products += products[lane];
        losses->lost += lost[lane];
    }
}

static void finish_row(const ak_tile_sums *sums, int row, uint16_t *halves) {
    for (int column = 0; column < AK_TILE_COLUMNS; column += LANES) {
        ints units = load_ints(&sums->units[row][column]);
        ints overflow = load_ints(&sums->overflows[row][column]);
        /* Cutting off what fp32 cannot hold keeps a sum on its side of every tie. */
        ints size = larger(units, -units);
        size &= ~((size >= 1 << 24) & 0xff);
        ints value = (ints)(to_floats(size) * vec_splat((float)(1 / AK_ANE_UNITS)));
        ints infinity = ((overflow > (int32_t)AK_HALF_INFINITY) & FLOAT_SIGN) | FLOAT_EXPONENT;
        value = choose(overflow == 0, value | (units & FLOAT_SIGN), infinity);
        round_vector((vec)value, halves + column);
    }
}
