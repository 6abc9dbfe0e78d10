/* Elementary functions on vectors of doubles. The relative error of each is below 1e-15, which
 * tests/cpu/test_vector_math.py checks on every instruction set. The polynomials are Taylor's,
 * highest power first. */
#ifndef GRAFT_CPU_VEC_VEC_DOUBLE_MATH_H
#define GRAFT_CPU_VEC_VEC_DOUBLE_MATH_H

#include "cpu/vec/vec_double.h"

/* Adding this rounds a double below 2^51 to an integer, and leaves that in the sum's low bits. */
#define VF64_ROUNDER 0x1.8p52
/* ln 2 in two parts. The first is short, so its product with an exponent is exact. */
#define VF64_LN2_HIGH 0x1.62e42feep-1
#define VF64_LN2_LOW 0x1.a39ef35793c76p-33

/* The even and the odd powers are two chains, which halves the latency. */
VEC_INLINE vf64 vf64_horner(vf64 x, const double *c, int count) {
    vf64 square = x * x, sums[2] = {vf64_splat(c[0]), vf64_splat(c[1])};
    UNROLL for (int i = 2; i < count; i++) sums[i % 2] =
        vf64_fma(sums[i % 2], square, vf64_splat(c[i]));
    return vf64_fma(sums[count % 2], x, sums[1 - count % 2]);
}
#define VF64_POLY(x, ...) \
    vf64_horner(x, (const double[]){__VA_ARGS__}, GRAFT_LEN(((const double[]){__VA_ARGS__})))

/* 2^n, for a whole n from -1022 to 1023. */
VEC_INLINE vf64 vf64_two_to(vf64 n) { return (vf64)((vu64)(n + (VF64_ROUNDER + 1023)) << 52); }

/* exp(r) - 1, where x = n ln 2 + r. */
VEC_INLINE vf64 vf64_reduce_exp(vf64 x, vf64 *n) {
    *n = vf64_fma(x, vf64_splat(M_LOG2E), vf64_splat(VF64_ROUNDER)) - VF64_ROUNDER;
    vf64 r = vf64_fma(*n, vf64_splat(-VF64_LN2_LOW), vf64_fma(*n, vf64_splat(-VF64_LN2_HIGH), x));
    vf64 p = VF64_POLY(r, 1. / 6227020800, 1. / 479001600, 1. / 39916800, 1. / 3628800, 1. / 362880,
                       1. / 40320, 1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, 1. / 2);
    return vf64_fma(p, r * r, r);
}

/* For any x. The scale comes in two factors, each of them finite and normal. */
VEC_INLINE vf64 vf64_exp(vf64 x) {
    vf64 n, rest = vf64_reduce_exp(vf64_at_most(vf64_at_least(x, -746), 710), &n);
    vf64 half = (n * 0.5 + VF64_ROUNDER) - VF64_ROUNDER;
    vf64 vanishing = vf64_select((vi64)(x < -746), vf64_splat(0), vf64_two_to(half));
    return (1 + rest) * vanishing * vf64_two_to(n - half);
}

/* For x up to 709. Either zero gives +0. */
VEC_INLINE vf64 vf64_expm1(vf64 x) {
    vf64 n, rest = vf64_reduce_exp(vf64_at_least(x, -40), &n), scale = vf64_two_to(n);
    return vf64_fma(scale, rest, scale - 1);
}

/* For a positive normal x = 2^n (1 + f). log(1 + f) is 2 atanh(s), where s = f / (2 + f). */
VEC_INLINE vf64 vf64_log(vf64 x) {
    const uint64_t root_of_half = 0x3fe6a09e667f3bcd, fraction = (UINT64_C(1) << 52) - 1;
    vu64 bits = (vu64)x - root_of_half, exponent = (bits + (UINT64_C(1023) << 52)) >> 52;
    vf64 n = (vf64)(exponent | (vu64)vf64_splat(0x1p52)) - (0x1p52 + 1023);
    vf64 f = (vf64)((bits & fraction) + root_of_half) - 1, s = f / (2 + f), z = s * s;
    vf64 series = VF64_POLY(z, 2. / 21, 2. / 19, 2. / 17, 2. / 15, 2. / 13, 2. / 11, 2. / 9, 2. / 7,
                            2. / 5, 2. / 3);
    vf64 near_one = vf64_fma(s, vf64_fma(series, z, -f), f);
    return vf64_fma(n, vf64_splat(VF64_LN2_HIGH), vf64_fma(n, vf64_splat(VF64_LN2_LOW), near_one));
}

/* For a finite x above -1. The second term is what rounding the sum lost. */
VEC_INLINE vf64 vf64_log1p(vf64 x) {
    vf64 sum = 1 + x;
    return vf64_log(sum) + (x - (sum - 1)) / sum;
}

#define VF64_LARGEST_ANGLE 0x1p19

/* From x = n pi/2 + r, with pi/2 in parts whose products with n are exact. */
VEC_INLINE void vf64_sincos(vf64 x, vf64 *sine, vf64 *cosine) {
    vf64 t = vf64_fma(x, vf64_splat(M_2_PI), vf64_splat(VF64_ROUNDER)), n = t - VF64_ROUNDER;
    vf64 r = x - n * 0x1.921fb544p0 - n * 0x1.0b4611a6p-34 - n * 0x1.3198a2e037073p-69, z = r * r;
    vf64 s = VF64_POLY(z, 1. / 355687428096000, -1. / 1307674368000, 1. / 6227020800,
                       -1. / 39916800, 1. / 362880, -1. / 5040, 1. / 120, -1. / 6);
    vf64 c = VF64_POLY(z, 1. / 20922789888000, -1. / 87178291200, 1. / 479001600, -1. / 3628800,
                       1. / 40320, -1. / 720, 1. / 24, -1. / 2);
    s = r * vf64_fma(s, z, vf64_splat(1));
    c = vf64_fma(c, z, vf64_splat(1));
    vi64 odd = -((vi64)t & 1);
    *sine = vf64_signed_like(vf64_select(odd, c, s), (vf64)((vu64)t << 62));
    *cosine = vf64_signed_like(vf64_select(odd, s, c), (vf64)(((vu64)t + 1) << 62));
}

#endif
