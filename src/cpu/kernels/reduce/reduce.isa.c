#include "cpu/kernels/reduce/reduce.h"
#include "cpu/kernels/reduce/vec_kinds.h"
#include "cpu/vec/vec.h"
#include <math.h>

#define CHAINS 4 /* independent accumulators, which hide the latency of a step */
#define DEPTH 4  /* rows that are read for each store of the running results */

VEC_INLINE vf32 start(graft_fold_kind kind) {
    if (kind == GRAFT_FOLD_PRODUCT) __builtin_unreachable();
    return vf32_splat(kind == GRAFT_FOLD_MAX ? -INFINITY : kind == GRAFT_FOLD_MIN ? INFINITY : 0);
}

VEC_INLINE vf32 step(graft_fold_kind kind, vf32 acc, vf32 v) {
    switch (kind) {
    case GRAFT_FOLD_SQUARES: return vf32_fma(v, v, acc);
    case GRAFT_FOLD_MAGNITUDES: return acc + vf32_abs(v);
    case GRAFT_FOLD_MAX: return vf32_max_nan(v, acc);
    case GRAFT_FOLD_MIN: return vf32_min_nan(v, acc);
    default: return acc + v;
    }
}

VEC_INLINE vf32 join(graft_fold_kind kind, vf32 a, vf32 b) {
    return kind < GRAFT_FOLD_MAX ? a + b : step(kind, a, b);
}

VEC_INLINE float across(graft_fold_kind kind, vf32 v) {
    if (kind < GRAFT_FOLD_MAX) return vf32_sum(v);
    if (vmask_bits(vf32_is_nan(v))) return NAN;
    return kind == GRAFT_FOLD_MAX ? vf32_greatest(v) : vf32_least(v);
}

VEC_INLINE float fold_row(graft_fold_kind kind, const float *x, size_t n) {
    vf32 total = start(kind);
    if (n >= CHAINS * LANES) {
        vf32 acc[CHAINS] = {total, total, total, total};
        for (; n >= CHAINS * LANES; n -= CHAINS * LANES, x += CHAINS * LANES)
            UNROLL for (size_t k = 0; k < CHAINS; k++) acc[k] =
                step(kind, acc[k], vf32_load(x + k * LANES));
        total = join(kind, join(kind, acc[0], acc[1]), join(kind, acc[2], acc[3]));
    }
    for (; n >= LANES; n -= LANES, x += LANES) total = step(kind, total, vf32_load(x));
    if (n) total = step(kind, total, vf32_load_upto_or(x, n, start(kind)));
    return across(kind, total);
}

/* Whole vectors go row by row, the order that prefetchers follow; the rest stay in a register. */
VEC_INLINE void fold_columns(graft_fold_kind kind, float *y, const float *x, size_t stride,
                             size_t rows, size_t columns) {
    size_t whole = columns / LANES * LANES, r = 0;
    for (size_t c = 0; c < whole; c += LANES) vf32_store(y + c, start(kind));
    for (; whole && r + DEPTH <= rows; r += DEPTH)
        for (size_t c = 0; c < whole; c += LANES) {
            vf32 acc = vf32_load(y + c);
            UNROLL for (size_t k = 0; k < DEPTH; k++) acc =
                step(kind, acc, vf32_load(x + (r + k) * stride + c));
            vf32_store(y + c, acc);
        }
    for (; whole && r < rows; r++)
        for (size_t c = 0; c < whole; c += LANES)
            vf32_store(y + c, step(kind, vf32_load(y + c), vf32_load(x + r * stride + c)));
    if (whole == columns) return;
    vf32 acc = start(kind);
    for (r = 0; r < rows; r++)
        acc = step(kind, acc, vf32_load_upto(x + r * stride + whole, columns - whole));
    vf32_store_upto(y + whole, acc, columns - whole);
}

static void reduce_rows(graft_fold_kind kind, void *results, const void *data, size_t rows,
                        size_t length) {
    const float *x = data;
    float *y = results;
    SPECIALISE(kind,
               for (size_t r = 0; r < rows; r++) y[r] = fold_row(fixed, x + r * length, length))
}

static void reduce_columns(graft_fold_kind kind, void *y, const void *x, size_t stride, size_t rows,
                           size_t columns) {
    SPECIALISE(kind, fold_columns(fixed, y, x, stride, rows, columns))
}

/* The first or last place of the extreme, which is there. */
static int64_t find(const float *x, size_t length, float extreme, bool last) {
    size_t vectors = graft_ceil_div(length, LANES);
    for (size_t k = 0; k < vectors; k++) {
        size_t i = (last ? vectors - 1 - k : k) * LANES;
        vf32 v = vf32_load_upto(x + i, length - i);
        unsigned found =
            vmask_bits(isnan(extreme) ? vf32_is_nan(v) : vf32_eq(v, vf32_splat(extreme)));
        found &= (1U << GRAFT_MIN(length - i, LANES)) - 1;
        if (found) return (int64_t)i + (last ? 31 - __builtin_clz(found) : __builtin_ctz(found));
    }
    return 0;
}

/* Finds the block that holds the extreme, and then looks for it there. */
static int64_t arg_row(const void *data, size_t length, float sign, bool last) {
    const size_t block = 1024;
    const float *x = data;
    float best = 0;
    size_t at = 0;
    for (size_t i = 0; i < length; i += block) {
        float next;
        reduce_rows(sign > 0 ? GRAFT_FOLD_MAX : GRAFT_FOLD_MIN, &next, x + i, 1,
                    GRAFT_MIN(block, length - i));
        bool wins = isnan(best)
                        ? last && isnan(next)
                        : isnan(next) || sign * next > sign * best || (last && next == best);
        if (i == 0 || wins) best = next, at = i;
    }
    return (int64_t)at + find(x + at, GRAFT_MIN(block, length - at), best, last);
}

/* An integer that orders floats, with the zeros equal and every NaN on top. */
VEC_INLINE vi32 rank_of(vf32 v) {
    vi32 negative = (vi32)v >> 31, rank = ((vi32)vf32_abs(v) ^ negative) - negative;
    return (vi32)vf32_select(vf32_is_nan(v), (vf32)vi32_splat(INT32_MAX), (vf32)rank);
}

static void arg_columns(int64_t *y, const void *data, size_t stride, size_t rows, size_t columns,
                        float sign, bool last) {
    const float *x = data;
    for (size_t c = 0; c < columns; c += LANES) {
        vi32 best = vi32_splat(INT32_MIN), index = {0};
        for (size_t k = 0; k < rows; k++) {
            size_t r = last ? rows - 1 - k : k;
            vi32 rank = rank_of(sign * vf32_load_upto(x + r * stride + c, columns - c)),
                 wins = rank > best;
            best = (wins & rank) | (~wins & best);
            index = (wins & (int32_t)r) | (~wins & index);
        }
        for (size_t i = 0; i < GRAFT_MIN(LANES, columns - c); i++) y[c + i] = index[i];
    }
}

const graft_reduce_kernels ISA(reduce) = {reduce_rows, reduce_columns, arg_row, arg_columns};
