#include "cpu/kernels/reduce/softmax.h"
#include "cpu/vec/vec_double_math.h"
#include "cpu/vec/vec_math.h"
#include <float.h>

/* Sums restart this often, so that a row as long as a vocabulary loses no accuracy. */
#define RUN ((size_t)256)

/* The greatest element, but finite even if all are -infinity. */
static float peak(const float *x, size_t n) {
    vf32 lowest = vf32_splat(-FLT_MAX), even = lowest, odd = lowest;
    size_t i = 0;
    for (; i + 2 * LANES <= n; i += 2 * LANES) {
        even = vf32_max(even, vf32_load(x + i));
        odd = vf32_max(odd, vf32_load(x + i + LANES));
    }
    for (; i < n; i += LANES) even = vf32_max(even, vf32_load_upto_or(x + i, n - i, lowest));
    return vf32_greatest(vf32_max(even, odd));
}

/* For a logarithm, the terms of exactly 1 are counted apart, so that they round no small one away.
 */
VEC_INLINE vf32 without_ones(vf32 e, vf32 *ones) {
    vf32 one = vf32_select(vf32_eq(e, vf32_splat(1)), e, vf32_zero());
    *ones += one;
    return e - one;
}

/* The sum of exp(x - top), whose terms go to `y`. With `less_one`: only that sum, less 1. */
VEC_INLINE float exponentiate(float *y, const float *x, size_t n, float top, bool less_one) {
    vf32 total = vf32_zero(), ones = total;
    size_t i = 0;
    while (i + LANES <= n) {
        vf32 sum = vf32_zero();
        for (size_t end = GRAFT_MIN(n, i + RUN * LANES); i + LANES <= end; i += LANES) {
            vf32 e = vf32_exp_bounded(vf32_load(x + i) - top);
            if (!less_one) vf32_store(y + i, e);
            sum += less_one ? without_ones(e, &ones) : e;
        }
        total += sum;
    }
    if (i < n) {
        vf32 e = vf32_exp_bounded(vf32_load_upto_or(x + i, n - i, vf32_splat(-INFINITY)) - top);
        if (!less_one) vf32_store_upto(y + i, e, n - i);
        total += less_one ? without_ones(e, &ones) : e;
    }
    return less_one ? vf32_sum(total) + (vf32_sum(ones) - 1) : vf32_sum(total);
}

static float weigh(float *y, const float *x, size_t n) {
    return exponentiate(y, x, n, peak(x, n), false);
}

/* y = (x - shift) * factor + offset */
static void rescale(float *y, const float *x, size_t n, float shift, float factor, float offset) {
    size_t i = 0;
    for (; i + LANES <= n; i += LANES)
        vf32_store(y + i, (vf32_load(x + i) - shift) * factor + offset);
    if (i < n)
        vf32_store_upto(y + i, (vf32_load_upto(x + i, n - i) - shift) * factor + offset, n - i);
}

static void rows(void *results, const void *data, size_t count, size_t n, bool logarithm) {
    const float *x = data;
    float *y = results;
    for (size_t r = 0; r < count; r++, x += n, y += n) {
        if (logarithm) {
            float top = peak(x, n);
            rescale(y, x, n, top, 1, -log1pf(exponentiate(NULL, x, n, top, true)));
        } else {
            rescale(y, y, n, 0, 1 / weigh(y, x, n), 0);
        }
    }
}

VEC_INLINE vf32 log_one_plus(vf32 x) {
    vf32 rounded = 1 + x;
    return vf32_log(rounded) + (x - (rounded - 1)) / rounded;
}

/* One vector of columns, of which `count` are real. */
VEC_INLINE void column_vector(float *y, const float *x, size_t count, size_t length, size_t stride,
                              bool logarithm) {
    size_t end = length * stride;
    vf32 top = vf32_splat(-FLT_MAX), total = vf32_zero(), ones = total;
    for (size_t i = 0; i < end; i += stride) top = vf32_max(top, vf32_load_upto(x + i, count));
    for (size_t i = 0; i < end;) {
        vf32 sum = vf32_zero();
        for (size_t stop = GRAFT_MIN(end, i + RUN * stride); i < stop; i += stride) {
            vf32 shifted = vf32_load_upto(x + i, count) - top, e = vf32_exp_bounded(shifted);
            vf32_store_upto(y + i, logarithm ? shifted : e, count);
            sum += logarithm ? without_ones(e, &ones) : e;
        }
        total += sum;
    }
    vf32 norm = logarithm ? log_one_plus(total + (ones - 1)) : 1 / total;
    for (size_t i = 0; i < end; i += stride) {
        vf32 v = vf32_load_upto(y + i, count);
        vf32_store_upto(y + i, logarithm ? v - norm : v * norm, count);
    }
}

static void columns(void *results, const void *data, size_t count, size_t length, size_t stride,
                    bool logarithm) {
    const float *x = data;
    float *y = results;
    size_t j = 0;
    for (; j + LANES <= count; j += LANES)
        column_vector(y + j, x + j, LANES, length, stride, logarithm);
    if (j < count) column_vector(y + j, x + j, count - j, length, stride, logarithm);
}

/* ---- float64 ---- */

/* Vectors that lie `stride` apart, with `width` real lanes and nothing from `end` on. The lanes are
 * lines of their own, unless they are `joined` into one. */
typedef struct lines {
    size_t stride, width, end;
    bool joined, logarithm;
} lines;

VEC_INLINE size_t lanes_at(lines l, size_t i) { return l.joined ? l.end - i : l.width; }

VEC_INLINE vf64 load_f64(const double *x, lines l, size_t i) {
    vf64 places = vf64_load((const double[]){0, 1, 2, 3, 4, 5, 6, 7});
    size_t n = lanes_at(l, i);
    if (n >= DOUBLES) return vf64_load(x + i);
    return vf64_select((vi64)(places < (double)n), vf64_load_upto(x + i, n),
                       vf64_splat(l.joined ? -INFINITY : 0));
}

static void normalize_f64(double *y, const double *x, lines l) {
    vf64 top = vf64_splat(-DBL_MAX), total = {0}, ones = {0};
    for (size_t i = 0; i < l.end; i += l.stride) {
        vf64 v = load_f64(x, l, i);
        top = vf64_select((vi64)(v > top), v, top);
    }
    for (int k = 1; l.joined && k < DOUBLES; k++) top[0] = GRAFT_MAX(top[0], top[k]);
    if (l.joined) top = vf64_splat(top[0]);
    for (size_t i = 0; i < l.end; i += l.stride) {
        vf64 shifted = load_f64(x, l, i) - top, e = vf64_exp(shifted);
        vf64 one = vf64_select((vi64)(e == 1), e, vf64_splat(0));
        vf64_store_upto(y + i, l.logarithm ? shifted : e, lanes_at(l, i));
        ones += one;
        total += e - one;
    }
    for (int k = 1; l.joined && k < DOUBLES; k++) total[0] += total[k], ones[0] += ones[k];
    if (l.joined) total = vf64_splat(total[0]), ones = vf64_splat(ones[0]);
    vf64 rest = total + (ones - 1), norm = l.logarithm ? vf64_log1p(rest) : 1 / (1 + rest);
    norm = vf64_select((vi64)(rest >= 0), norm, vf64_splat(NAN));
    for (size_t i = 0; i < l.end; i += l.stride) {
        vf64 v = vf64_load_upto(y + i, lanes_at(l, i));
        vf64_store_upto(y + i, l.logarithm ? v - norm : v * norm, lanes_at(l, i));
    }
}

static void rows_f64(void *y, const void *x, size_t count, size_t n, bool logarithm) {
    for (size_t r = 0; r < count; r++)
        normalize_f64((double *)y + r * n, (const double *)x + r * n,
                      (lines){DOUBLES, DOUBLES, n, true, logarithm});
}

static void columns_f64(void *y, const void *x, size_t count, size_t length, size_t stride,
                        bool logarithm) {
    for (size_t j = 0; j < count; j += DOUBLES)
        normalize_f64((double *)y + j, (const double *)x + j,
                      (lines){stride, count - j, length * stride, false, logarithm});
}

const graft_softmax_kernels ISA(softmax) = {{rows, columns}, {rows_f64, columns_f64}};
