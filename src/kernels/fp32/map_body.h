/* Elementwise ops on blocks. */
#include "kernels/fp32/math_body.h"

AK_INLINE vec round_to_half(vec x) {
    uint16_t halves[LANES];
    vec_store_half(halves, x, LANES);
    return vec_load_half(halves, LANES);
}

AK_INLINE vec map_vector(ak_map_op op, vec x, vec y, vec alpha, vec beta) {
    switch (op) {
    case AK_MAP_ADD:
        return vec_add(x, y);
    case AK_MAP_SUB:
        return vec_sub(x, y);
    case AK_MAP_MUL:
        return vec_mul(x, y);
    case AK_MAP_DIV:
        return vec_div(x, y);
    case AK_MAP_MAX:
        return vec_maximum(x, y);
    case AK_MAP_MIN:
        return vec_minimum(x, y);
    case AK_MAP_PRELU:
        return vec_if_less(x, vec_splat(0), vec_mul(x, y), x);
    case AK_MAP_AFFINE:
        return vec_fma(x, alpha, beta);
    case AK_MAP_CLAMP:
        return vec_clamp(x, alpha, beta);
    case AK_MAP_ROUND_HALF:
        return round_to_half(x);
    case AK_MAP_ABS:
        return vec_abs(x);
    case AK_MAP_SIGN:
        return vec_if_less(x, vec_splat(0), vec_splat(-1),
                           vec_if_less(vec_splat(0), x, vec_splat(1), x));
    case AK_MAP_SQUARE:
        return vec_mul(x, x);
    case AK_MAP_SQRT:
        return vec_sqrt(x);
    case AK_MAP_RSQRT:
        return vec_div(vec_splat(1), vec_sqrt(vec_add(x, alpha)));
    case AK_MAP_INVERSE:
        return vec_div(vec_splat(1), vec_add(x, alpha));
    case AK_MAP_EXP:
        return vec_exp(x);
    case AK_MAP_SIGMOID:
        return vec_gate(vec_splat(1), x);
    case AK_MAP_SWISH:
        return vec_gate(x, vec_mul(alpha, x));
    case AK_MAP_TANH:
        return vec_tanh(x);
    case AK_MAP_ELU:
        return vec_if_less(x, vec_splat(0),
                           vec_mul(alpha, vec_expm1_negative(vec_min(vec_splat(0), x))), x);
    case AK_MAP_GELU:
        return vec_gelu(x);
    default:
        return vec_gelu_tanh(x);
    }
}

AK_INLINE vec map_load(ak_map_source source, int64_t row, int64_t column, int count) {
    int64_t offset = row * source.stride;
    if (source.is_repeated) {
        return vec_splat(((const float *)source.data)[offset]);
    }
    if (source.is_half) {
        return vec_load_half((const uint16_t *)source.data + offset + column, count);
    }
    return vec_load((const float *)source.data + offset + column, count);
}

AK_INLINE void map_lanes(ak_map_op op, const ak_map *map, int64_t row, int64_t column, int count) {
    vec x = map_load(map->x, row, column, count);
    vec y = op < AK_MAP_AFFINE ? map_load(map->y, row, column, count) : x;
    vec result = map_vector(op, x, y, vec_splat(map->alpha), vec_splat(map->beta));
    vec_store(map->out + row * map->out_stride + column, result, count);
}

AK_INLINE void map_rows(ak_map_op op, ak_map map) {
    int64_t whole = map.columns / LANES * LANES;
    for (int64_t row = 0; row < map.rows; row++) {
        for (int64_t column = 0; column < whole; column += LANES) {
            map_lanes(op, &map, row, column, LANES);
        }
        if (whole < map.columns) {
            map_lanes(op, &map, row, whole, (int)(map.columns - whole));
        }
    }
}

/* Where the op itself is one instruction, asking what each source is would take longer. */
AK_INLINE void map_as(ak_map_op op, ak_map map) {
    bool is_cheap = op <= AK_MAP_MUL || op == AK_MAP_AFFINE;
    bool is_plain = !(map.x.is_half || map.x.is_repeated || map.y.is_half || map.y.is_repeated);
    if (is_cheap && is_plain) {
        map.x = (ak_map_source){map.x.data, map.x.stride};
        map.y = (ak_map_source){map.y.data, map.y.stride};
        map_rows(op, map);
        return;
    }
    map_rows(op, map);
}

#define MAP_CASE(op)                                                                               \
    case op:                                                                                       \
        map_as(op, *map);                                                                          \
        break

static void map_block(const ak_map *map) {
    switch (map->op) {
        MAP_CASE(AK_MAP_ADD);
        MAP_CASE(AK_MAP_SUB);
        MAP_CASE(AK_MAP_MUL);
        MAP_CASE(AK_MAP_DIV);
        MAP_CASE(AK_MAP_MAX);
        MAP_CASE(AK_MAP_MIN);
        MAP_CASE(AK_MAP_PRELU);
        MAP_CASE(AK_MAP_AFFINE);
        MAP_CASE(AK_MAP_CLAMP);
        MAP_CASE(AK_MAP_ROUND_HALF);
        MAP_CASE(AK_MAP_ABS);
        MAP_CASE(AK_MAP_SIGN);
        MAP_CASE(AK_MAP_SQUARE);
        MAP_CASE(AK_MAP_SQRT);
        MAP_CASE(AK_MAP_RSQRT);
        MAP_CASE(AK_MAP_INVERSE);
        MAP_CASE(AK_MAP_EXP);
        MAP_CASE(AK_MAP_SIGMOID);
        MAP_CASE(AK_MAP_SWISH);
        MAP_CASE(AK_MAP_TANH);
        MAP_CASE(AK_MAP_ELU);
        MAP_CASE(AK_MAP_GELU);
        MAP_CASE(AK_MAP_GELU_TANH);
    case AK_MAP_COUNT:
        break;
    }
}
