#include "kernels/softmax.h"
#include "kernels/vec_math.h"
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

/* The sum of exp(x - top), whose terms go to `y` unless that is NULL. */
VEC_INLINE float exponentiate(float *y, const float *x, size_t n, float top) {
    vf32 total = vf32_zero();
    size_t i = 0;
    while (i + LANES <= n) {
        vf32 sum = vf32_zero();
        for (size_t end = GRAFT_MIN(n, i + RUN * LANES); i + LANES <= end; i += LANES) {
            vf32 e = vf32_exp_bounded(vf32_load(x + i) - top);
            if (y) vf32_store(y + i, e);
            sum += e;
        }
        total += sum;
    }
    if (i < n) {
        vf32 e = vf32_exp_bounded(vf32_load_upto_or(x + i, n - i, vf32_splat(-INFINITY)) - top);
        if (y) vf32_store_upto(y + i, e, n - i);
        total += e;
    }
    return vf32_sum(total);
}

static float weigh(float *y, const float *x, size_t n) { return exponentiate(y, x, n, peak(x, n)); }

/* y = (x - shift) * factor + offset */
static void rescale(float *y, const float *x, size_t n, float shift, float factor, float offset) {
    size_t i = 0;
    for (; i + LANES <= n; i += LANES)
        vf32_store(y + i, (vf32_load(x + i) - shift) * factor + offset);
    if (i < n)
        vf32_store_upto(y + i, (vf32_load_upto(x + i, n - i) - shift) * factor + offset, n - i);
}

static void rows(float *y, const float *x, size_t count, size_t n, bool logarithm) {
    for (size_t r = 0; r < count; r++, x += n, y += n) {
        if (logarithm) {
            float top = peak(x, n);
            rescale(y, x, n, top, 1, -logf(exponentiate(NULL, x, n, top)));
        } else {
            rescale(y, y, n, 0, 1 / weigh(y, x, n), 0);
        }
    }
}

/* One vector of columns, of which `count` are real. */
VEC_INLINE void column_vector(float *y, const float *x, size_t count, size_t length, size_t stride,
                              bool logarithm) {
    size_t end = length * stride;
    vf32 top = vf32_splat(-FLT_MAX), total = vf32_zero();
    for (size_t i = 0; i < end; i += stride) top = vf32_max(top, vf32_load_upto(x + i, count));
    for (size_t i = 0; i < end;) {
        vf32 sum = vf32_zero();
        for (size_t stop = GRAFT_MIN(end, i + RUN * stride); i < stop; i += stride) {
            vf32 shifted = vf32_load_upto(x + i, count) - top, e = vf32_exp_bounded(shifted);
            vf32_store_upto(y + i, logarithm ? shifted : e, count);
            sum += e;
        }
        total += sum;
    }
    vf32 norm = logarithm ? vf32_log(total) : 1 / total;
    for (size_t i = 0; i < end; i += stride) {
        vf32 v = vf32_load_upto(y + i, count);
        vf32_store_upto(y + i, logarithm ? v - norm : v * norm, count);
    }
}

static void columns(float *y, const float *x, size_t count, size_t length, size_t stride,
                    bool logarithm) {
    size_t j = 0;
    for (; j + LANES <= count; j += LANES)
        column_vector(y + j, x + j, LANES, length, stride, logarithm);
    if (j < count) column_vector(y + j, x + j, count - j, length, stride, logarithm);
}

const graft_softmax_kernels ISA(softmax) = {rows, columns, weigh};
