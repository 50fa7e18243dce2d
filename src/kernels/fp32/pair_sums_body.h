/* Exact int8 sums from x86's byte product, which multiplies unsigned by signed bytes and saturates
 * each sum of two at 16 bits. A survey of the codes proves where that cannot happen.
 *
 * - With no negative code, two products always fit. Eight do too if their codes add up to 255 at
 *   most, and can then share one widening. Codes after a relu nearly always pass.
 * - Otherwise the weights are made unsigned by adding 128, which is taken off again at the end. Two
 *   products fit if their codes add up to 128 at most; if not, the codes are split in halves. */

#define RUN_DEPTH 4 /* quads that are surveyed together */
#define LOW_BYTES 0x00ff00ff00ff00ffU
#define SIGN_BITS 0x8080808080808080U
#define EACH_WORD 0x0001000100010001U

/* It lies in `widened`, and serves every panel that the same codes meet. */
typedef struct code_survey {
    bool has_negatives;
    int32_t row_sums[AK_MOST_CODE_ROWS]; /* with negatives only */
    bool passes[];                       /* for each run of each whole tile */
} code_survey;

AK_INLINE uint64_t eight_codes(const float *quads) {
    uint64_t codes = 0;
    memcpy(&codes, quads, sizeof codes);
    return codes;
}

AK_INLINE uint64_t pair_totals(uint64_t bytes) {
    return (bytes & LOW_BYTES) + (bytes >> 8 & LOW_BYTES);
}

/* These two give bits that are set if the run fails. */
AK_INLINE uint64_t test_unsigned_run(const float *run) {
    uint64_t pairs = pair_totals(eight_codes(run) + eight_codes(run + 2));
    return (pairs + (pairs >> 32)) & 0xff00ff00U;
}

AK_INLINE uint64_t test_signed_run(const float *run) {
    /* Each total is now 384 too high, so bit 8 is set if it was from -128 to 127. */
    uint64_t first = pair_totals(eight_codes(run) ^ SIGN_BITS) + 128 * EACH_WORD;
    uint64_t second = pair_totals(eight_codes(run + 2) ^ SIGN_BITS) + 128 * EACH_WORD;
    return ~(first & second) & 256 * EACH_WORD;
}

static bool has_negative_code(const ak_panel_product *product) {
    uint64_t bits = 0;
    for (int64_t row = 0; row < product->rows && (bits & SIGN_BITS) == 0; row++) {
        const float *a = product->a + row * product->a_stride;
        for (int64_t k = 0; k + 2 <= product->depth; k += 2) {
            bits |= eight_codes(a + k);
        }
        bits |= quad_at(a + product->depth - 1);
    }
    return (bits & SIGN_BITS) != 0;
}

static int32_t sum_codes(const float *quads, int64_t depth) {
    uint64_t total = 0;
    for (int64_t k = 0; k < depth; k += 2) {
        uint64_t codes = k + 1 < depth ? eight_codes(quads + k) : quad_at(quads + k);
        total += pair_totals(codes ^ SIGN_BITS) * EACH_WORD >> 48;
    }
    return (int32_t)((int64_t)total - ak_round_up(depth, 2) * 4 * 128);
}

static void survey_codes(const ak_panel_product product) {
    code_survey *survey = (code_survey *)product.widened;
    bool has_negatives = has_negative_code(&product);
    bool *passes = survey->passes;
    survey->has_negatives = has_negatives;
    for (int64_t row = 0; has_negatives && row < product.rows; row++) {
        survey->row_sums[row] = sum_codes(product.a + row * product.a_stride, product.depth);
    }
    for (int64_t row = 0; row + CODE_TILE_ROWS <= product.rows; row += CODE_TILE_ROWS) {
        for (int64_t k = 0; k + RUN_DEPTH <= product.depth; k += RUN_DEPTH) {
            uint64_t failures = 0;
            AK_UNROLL
            for (int r = 0; r < CODE_TILE_ROWS; r++) {
                const float *run = product.a + (row + r) * product.a_stride + k;
                failures |= has_negatives ? test_signed_run(run) : test_unsigned_run(run);
            }
            *passes++ = failures == 0;
        }
    }
}

AK_INLINE void add_small_run(ivec totals[TILE_ROWS][TILE_VECTORS], tile_work work, int64_t k,
                             int vectors) {
    work.b = (const int32_t *)work.b + k * PANEL_WIDTH;
    AK_UNROLL
    for (int r = 0; r < CODE_TILE_ROWS; r++) {
        ivec x[RUN_DEPTH];
        __asm__("" : "+r"(work.b)); /* weights are read again for each row: no registers are left */
        AK_UNROLL
        for (int i = 0; i < RUN_DEPTH; i++) {
            x[i] = splat_quad(&work, r, k + i);
        }
        AK_UNROLL
        for (int v = 0; v < vectors; v++) {
            ivec pairs = ivec_pair_sums(x[0], load_quads(&work, 0, v));
            AK_UNROLL
            for (int i = 1; i < RUN_DEPTH; i++) {
                pairs = ivec_add_pairs(pairs, ivec_pair_sums(x[i], load_quads(&work, i, v)));
            }
            totals[r][v] = ivec_total_pairs(totals[r][v], pairs);
            if (r < RUN_DEPTH) {
                prefetch_soon(work.b,
                              (r * PANEL_WIDTH + v * LANES) * 4 + (int64_t)2 * WEIGHTS_AHEAD);
            }
        }
    }
}

AK_INLINE void add_signed_quads(ivec totals[TILE_ROWS][TILE_VECTORS], const tile_work *work,
                                int64_t k, int rows, int vectors, bool halves) {
    ivec weights[TILE_VECTORS];
    AK_UNROLL
    for (int v = 0; v < vectors; v++) {
        weights[v] = ivec_flip_signs(load_quads(work, k, v));
        if (!halves) {
            prefetch_soon(work->b, (k * PANEL_WIDTH + (int64_t)v * LANES) * 4 + WEIGHTS_AHEAD);
        }
    }
    AK_UNROLL
    for (int r = 0; r < rows; r++) {
        uint32_t quad = quad_at(&work->a[r * work->a_stride + k]);
        /* Each code's half, rounded down and rounded up. */
        uint32_t signs = quad & 0x80808080U;
        uint32_t shifted = quad >> 1 & 0x7f7f7f7fU;
        ivec x = ivec_splat((int32_t)(halves ? shifted | signs : quad));
        ivec rest = ivec_splat((int32_t)((shifted + (quad & 0x01010101U)) ^ signs));
        AK_UNROLL
        for (int v = 0; v < vectors; v++) {
            totals[r][v] = ivec_total_pairs(totals[r][v], ivec_pair_sums(weights[v], x));
            if (halves) {
                totals[r][v] = ivec_total_pairs(totals[r][v], ivec_pair_sums(weights[v], rest));
            }
        }
    }
}

/* Runs that pass and the rest have a loop each, or the compiler moves the totals between them. */
AK_INLINE void add_tile_as(ivec totals[TILE_ROWS][TILE_VECTORS], tile_work work, int rows,
                           int vectors, bool is_signed) {
    const code_survey *survey = (const code_survey *)work.widened;
    int64_t depth = work.product->depth;
    int64_t runs = rows == CODE_TILE_ROWS ? depth / RUN_DEPTH : 0;
    const bool *passes = survey->passes + work.row / CODE_TILE_ROWS * runs;
    int64_t left = depth;
    EACH_SUM (r, v) {
        totals[r][v] = ivec_splat(is_signed ? -128 * survey->row_sums[work.row + r] : 0);
    }
    for (int64_t run = 0; run < runs; run++) {
        prefetch_later(work.upcoming, run * work.upcoming_step);
        if (__builtin_expect(!passes[run], 0)) {
            continue;
        }
        left -= RUN_DEPTH;
        if (!is_signed) {
            add_small_run(totals, work, run * RUN_DEPTH, vectors);
        }
        for (int64_t k = run * RUN_DEPTH; is_signed && k < (run + 1) * RUN_DEPTH; k++) {
            add_signed_quads(totals, &work, k, rows, vectors, false);
        }
    }
    for (int64_t k = 0; left > 0; k++) {
        if (k < runs * RUN_DEPTH && passes[(uint64_t)k / RUN_DEPTH]) {
            k += RUN_DEPTH - 1;
            continue;
        }
        left--;
        if (is_signed) {
            add_signed_quads(totals, &work, k, rows, vectors, true);
        } else {
            add_quads(totals, &work, k, rows, vectors);
        }
    }
}
