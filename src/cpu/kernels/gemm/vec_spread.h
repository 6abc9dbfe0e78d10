/* Tells a row of A with outliers from an even one. Some methods err in proportion to a row's
 * largest elements, even where those meet zero weights; they leave rows with outliers to the plain
 * one. */
#ifndef GRAFT_CPU_KERNELS_GEMM_VEC_SPREAD_H
#define GRAFT_CPU_KERNELS_GEMM_VEC_SPREAD_H

#include "cpu/vec/vec.h"
#include <math.h>

VEC_INLINE float sum_of_squares(const float *a, size_t length) {
    vf32 even = vf32_zero(), odd = even;
    size_t k = 0;
    for (; k + 2 * LANES <= length; k += 2 * LANES) {
        even = vf32_fma(vf32_load(a + k), vf32_load(a + k), even);
        odd = vf32_fma(vf32_load(a + k + LANES), vf32_load(a + k + LANES), odd);
    }
    for (; k < length; k += LANES) {
        vf32 x = vf32_load_upto(a + k, length - k);
        even = vf32_fma(x, x, even);
    }
    return vf32_sum(even + odd);
}

/* False for NaN, and where the squares may have overflowed or vanished. */
VEC_INLINE bool is_moderate(float squares) { return squares > 1e-30F && squares < 1e30F; }

/* Counts up to `enough`. */
VEC_INLINE size_t count_above(const float *a, size_t length, float least, size_t enough) {
    size_t count = 0;
    for (size_t k = 0; k < length && count < enough; k += LANES) {
        vf32 size = vf32_abs(vf32_load_upto(a + k, length - k));
        count += LANES - (size_t)__builtin_popcount(vmask_bits(vf32_le(size, vf32_splat(least))));
    }
    return count;
}

/* Whether the row is all zeros, or else at least 8 of its elements, and an eighth of those that are
 * not zero, pass 1/32 of its root mean square. One outlier among 1,024 normal values ends that at
 * about 1,500 standard deviations. A dense row is settled within its first few vectors. */
VEC_INLINE bool is_even(const float *a, size_t length, float squares) {
    if (!is_moderate(squares)) return !count_above(a, length, 0, 1);
    size_t enough = GRAFT_MAX(length / 8, 8);
    size_t large = count_above(a, length, sqrtf(squares / (float)length) / 32, enough);
    return large >= enough || (large >= 8 && large >= count_above(a, length, 0, length) / 8);
}

#endif
