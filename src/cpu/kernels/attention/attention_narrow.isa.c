/* Attention's two products in 16-bit integers, which take half the instructions of float32.
 *
 * Keys and values have a unit for each feature. Those of the keys move into the queries, which then
 * get a unit each. A weight is relative to the greatest of its own tile, so that one key that draws
 * most of the attention does not flush the weights of the others to zero. */
#include "cpu/kernels/attention/vec_panel.h"
#include "cpu/kernels/gemm/vec_tile.h"
#include "cpu/vec/vec_dot.h"
#include <float.h>

/* C = A B * factor + C * keep, where B and C are panels, and A and B hold pairs. */
typedef struct product {
    const int32_t *a;
    size_t lda, a_step, depth;
    const float *b;
    float *c;
    const vf32 *factor, *keep; /* without `keep`, C is not read */
} product;

VEC_INLINE vi32 add_pairs(vi32 sum, vi32 a, vi32 b) {
#ifdef VEC_VNNI
    return vi32_dot_pairs(sum, a, b);
#elif LANES > 4
    return vi32_add_product(sum, a, b);
#else
    return sum + (vi32_shift_left(a, 16) >> 16) * (vi32_shift_left(b, 16) >> 16) +
           (a >> 16) * (b >> 16);
#endif
}

VEC_INLINE void multiply_tile(product *t, size_t rows) {
    const size_t vectors = VECTORS, lda = t->lda;
    const int32_t *a = t->a;
    vi32 sum[ROWS][VECTORS] = {0};
    for (const float *b = t->b, *end = b + t->depth * PANEL; b < end; b += PANEL, a += t->a_step) {
        vi32 pairs[VECTORS];
        EACH_VECTOR(v) pairs[v] = vi32_load(b + v * LANES);
        EACH_ROW(r) {
            vi32 pair = vi32_splat(a[r * lda]);
            EACH_VECTOR(v) sum[r][v] = add_pairs(sum[r][v], pair, pairs[v]);
        }
    }
    float *c = t->c;
    const vf32 *keep = t->keep;
    EACH_VECTOR(v) {
        vf32 factor = t->factor[v];
        EACH_ROW(r) {
            float *at = c + r * PANEL + v * LANES;
            vf32 y = vf32_from_i32(sum[r][v]) * factor;
            vf32_store(at, keep ? vf32_fma(vf32_load(at), keep[v], y) : y);
        }
    }
    t->a += rows * lda;
    t->c += rows * PANEL;
}

/* Tiles of 6 and 4 rows make up any even number from 4 on. */
static void multiply(product t, size_t rows) {
    for (; rows >= 6 && rows != 8; rows -= 6) multiply_tile(&t, 6);
    for (; rows; rows -= 4) multiply_tile(&t, 4);
}

void ISA(attention_round_queries)(panel *w) {
    const float *sizes = w->shared->key_sizes, limit = graft_key_limit(w->p);
    size_t size = (size_t)w->p->size;
    for (size_t v = 0; v < VECTORS; v++) {
        float *q = w->queries + v * LANES;
        vf32 largest = vf32_splat(1e-30F);
        for (size_t d = 0; d < size; d++)
            largest = vf32_max(largest, vf32_abs(vf32_load(q + d * PANEL) * sizes[d]));
        vf32 factor = limit / largest;
        for (size_t d = 0; d < size; d += 2)
            vi32_store(q + d / 2 * PANEL,
                       round_pair(vf32_load(q + d * PANEL) * sizes[d] * factor,
                                  vf32_load(q + (d + 1) * PANEL) * sizes[d + 1] * factor));
        w->unit[v] = largest / (limit * limit);
    }
}

void ISA(attention_score_narrow)(const panel *w, int64_t key, size_t keys) {
    size_t depth = (size_t)w->p->size / 2;
    multiply((product){w->shared->key_pairs + (size_t)key * depth, depth, 1, depth, w->queries,
                       w->scores, w->unit, NULL},
             GRAFT_MAX(graft_round_up(keys, 2), 4));
}

/* 2^GRAFT_WEIGHT_BITS times exp(x), for x up to 0, within 1e-4 of itself. It is 0 for a hidden key.
 * The coefficients are a minimax fit of 2^r for r within a half of 0. */
VEC_INLINE vf32 rough_weight(vf32 x) {
    const float bias = VEC_ROUNDER + 127 + GRAFT_WEIGHT_BITS;
    x = vf32_max(vf32_splat(-127 - GRAFT_WEIGHT_BITS), x * (float)M_LOG2E);
    vf32 t = x + bias, r = x - (t - bias);
    return (vf32)((vu32)t << 23) * VF32_POLY(r, 0.0551717F, 0.2426111F, 0.693261F, 0.9999281F);
}

/* Overwrites one vector of the scores with pairs of weights, and gives their sum. */
VEC_INLINE vf32 weigh(float *s, size_t keys, vf32 top) {
    vf32 sum = vf32_zero();
    for (size_t j = 0; j < keys; j += 2) {
        vf32 even = rough_weight(vf32_load(s + j * PANEL) - top),
             odd = j + 1 < keys ? rough_weight(vf32_load(s + (j + 1) * PANEL) - top) : vf32_zero();
        sum += even + odd;
        vi32_store(s + j / 2 * PANEL, round_pair(even, odd));
    }
    return sum;
}

void ISA(attention_mix_narrow)(panel *w, int64_t key, size_t keys) {
    vf32 factor[VECTORS], keep[VECTORS];
    for (size_t v = 0; v < VECTORS; v++) {
        float *s = w->scores + v * LANES;
        vf32 own = greatest_score(s, keys, PANEL, vf32_splat(-FLT_MAX)),
             top = vf32_max(w->top[v], own);
        factor[v] = vf32_exp_bounded(own - top);
        keep[v] = vf32_exp_bounded(w->top[v] - top);
        w->top[v] = top;
        w->sum[v] =
            w->sum[v] * keep[v] + weigh(s, keys, own) * factor[v] / (1 << GRAFT_WEIGHT_BITS);
    }
    size_t size = (size_t)w->p->value_size;
    multiply((product){w->shared->value_pairs + (size_t)key / 2 * size, 1, size,
                       graft_ceil_div(keys, 2), w->scores, w->results, factor,
                       w->has_results ? keep : NULL},
             size);
}
