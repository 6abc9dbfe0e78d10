/* Elementary functions on vectors. All keep NaN, and give at the infinities what C does; the gated
 * ones (x times a function of x) give NaN at -infinity, as their formulas do.
 *
 * Bounds on the relative error, which tests/cpu/test_vector_math.py checks on every instruction
 * set:
 *   exp, sigmoid, softplus, expm1   4e-7   a result below 2e-38 may come out as 0
 *   log, tanh, erf                  5e-7
 *   mish                            6e-7
 *   swish                           1e-5   and the absolute error is below 4e-7 * |x|
 *   gelu, gelu_tanh                 2e-3 above -5.5, and the absolute error is below 4e-7 * |x|
 *   sin, cos                        3e-7   or an absolute error below 2e-10
 *
 * The coefficients, highest power first, are minimax fits by Lawson's algorithm. */
#ifndef GRAFT_CPU_VEC_VEC_MATH_H
#define GRAFT_CPU_VEC_VEC_MATH_H

#include "cpu/vec/vec.h"
#include <math.h>

/* Adding this rounds a float below 2^22 to an integer, and leaves that in the sum's low bits. */
#define VEC_ROUNDER 0x1.8p23f
/* ln 2 in two parts. The first is short, so its product with an exponent is exact. */
#define VEC_LN2_HIGH 0x1.62e4p-1f
#define VEC_LN2_LOW 0x1.7f7d1cp-20f

VEC_INLINE vf32 vf32_horner(vf32 x, const float *c, int count) {
    vf32 sum = vf32_splat(c[0]);
    UNROLL for (int i = 1; i < count; i++) sum = vf32_fma(sum, x, vf32_splat(c[i]));
    return sum;
}
#define VF32_POLY(x, ...) \
    vf32_horner(x, (const float[]){__VA_ARGS__}, GRAFT_LEN(((const float[]){__VA_ARGS__})))

/* The r in x = n ln 2 + r. `scale` is the float whose exponent field is n + bias. */
VEC_INLINE vf32 vf32_reduce_ln2(vf32 x, float bias, vf32 *scale) {
    vf32 t = vf32_fma(x, vf32_splat((float)M_LOG2E), vf32_splat(VEC_ROUNDER + bias));
    vf32 n = t - (VEC_ROUNDER + bias);
    *scale = (vf32)((vu32)t << 23);
    return vf32_fnma(n, vf32_splat(VEC_LN2_LOW), vf32_fnma(n, vf32_splat(VEC_LN2_HIGH), x));
}

/* exp for x up to 89, such as softmax's differences. As 2 exp(r) times 2^(n-1), the scale is finite
 * at the top of the range and 0 at the bottom, so no slow subnormal ever arises. */
VEC_INLINE vf32 vf32_exp_bounded(vf32 x) {
    vf32 scale, r = vf32_reduce_ln2(vf32_max(vf32_splat(-87.5f), x), 126, &scale);
    return scale *
           VF32_POLY(r, 0.0165805668f, 0.0837961957f, 0.333352745f, 0.999982953f, 1.9999994f, 2);
}

VEC_INLINE vf32 vf32_exp(vf32 x) { return vf32_exp_bounded(vf32_min(vf32_splat(89), x)); }

/* exp(x) - 1 for x up to 0. */
VEC_INLINE vf32 vf32_expm1_negative(vf32 x) {
    vf32 scale, r = vf32_reduce_ln2(vf32_max(vf32_splat(-20), x), 127, &scale);
    vf32 p = VF32_POLY(r, 0.00138825178f, 0.00836653821f, 0.0416672006f, 0.166665435f, 0.49999997f);
    return vf32_fma(scale, vf32_fma(p, r * r, r), scale - 1);
}

/* 2^x + addend for x from -127.5 to 128. The power is 0 below -126.5 and infinite above 127.5. */
VEC_INLINE vf32 vf32_exp2_plus(vf32 x, float addend) {
    vf32 t = x + (VEC_ROUNDER + 127), r = x - (t - (VEC_ROUNDER + 127));
    vf32 p =
        VF32_POLY(r, 0.00132647261f, 0.00967151299f, 0.0555073358f, 0.240222424f, 0.693147004f, 1);
    return vf32_fma((vf32)((vu32)t << 23), p, vf32_splat(addend));
}

/* x / (1 + 2^t), which is x times a sigmoid. */
VEC_INLINE vf32 vf32_gated(vf32 x, vf32 t) {
    return x / vf32_exp2_plus(vf32_clamp(t, vf32_splat(-127), vf32_splat(128)), 1);
}

VEC_INLINE vf32 vf32_swish(vf32 x, vf32 alpha) {
    return vf32_gated(x, alpha * (float)-M_LOG2E * x);
}

/* log(x * 2^shift) for a positive normal x, from x = 2^n (1 + f) with 1 + f near 1. */
VEC_INLINE vf32 vf32_log_normal(vf32 x, vf32 shift) {
    const uint32_t root_of_half = 0x3f3504f3;
    vu32 bits = (vu32)x - root_of_half;
    vf32 n = vf32_from_i32((vi32)bits >> 23) + shift;
    vf32 f = (vf32)((bits & 0x7fffff) + root_of_half) - 1;
    vf32 p = VF32_POLY(f, 0.0873482972f, -0.143075168f, 0.149179757f, -0.165705085f, 0.199620724f,
                       -0.250017554f, 0.333339512f, -0.499999911f);
    return vf32_fma(n, vf32_splat((float)M_LN2), vf32_fma(p, f * f, f));
}

VEC_INLINE vf32 vf32_log(vf32 x) {
    vmask tiny = vf32_lt(x, vf32_splat(0x1p-126f));
    vf32 y = vf32_log_normal(vf32_select(tiny, x * 0x1p23f, x),
                             vf32_select(tiny, vf32_splat(-23), vf32_zero()));
    y = vf32_select(vf32_lt(x, vf32_splat(INFINITY)), y, x);
    y = vf32_select(vf32_eq(x, vf32_zero()), vf32_splat(-INFINITY), y);
    return vf32_select(vf32_lt(x, vf32_zero()), vf32_splat(NAN), y);
}

VEC_INLINE vf32 vf32_sigmoid(vf32 x) { return 1 / (1 + vf32_exp(-x)); }

VEC_INLINE vf32 vf32_softplus(vf32 x) {
    vf32 e = vf32_exp_bounded(-vf32_abs(x)), sum = 1 + e;
    vf32 lost = e - (sum - 1); /* by rounding the sum; all of a small e */
    return vf32_max(vf32_zero(), x) + (vf32_log_normal(sum, vf32_zero()) + lost);
}

/* tanh(log(1 + e)) is n / (n + 2), where n = e (e + 2). */
VEC_INLINE vf32 vf32_mish(vf32 x) {
    vf32 e = vf32_exp_bounded(vf32_min(vf32_splat(20), x)), n = e * (e + 2);
    return x * (n / (n + 2));
}

/* Each of these two fits passes 1 just before the bound on its argument. */
VEC_INLINE vf32 vf32_tanh(vf32 x) {
    x = vf32_clamp(x, vf32_splat(-11), vf32_splat(11));
    vf32 z = x * x;
    vf32 p = VF32_POLY(z, 1.31775852e-8f, 2.04812368e-5f, 0.00348781422f, 0.133744776f, 1);
    vf32 q = VF32_POLY(z, 7.70407325e-7f, 0.000327292539f, 0.0258474015f, 0.467077911f, 1);
    return vf32_clamp(x * p / q, vf32_splat(-1), vf32_splat(1));
}

VEC_INLINE vf32 vf32_erf(vf32 x) {
    x = vf32_clamp(x, vf32_splat(-4.5f), vf32_splat(4.5f));
    vf32 z = x * x;
    vf32 p = VF32_POLY(z, 1.98678549e-6f, 0.00028456634f, 0.00388334971f, 0.0531017631f,
                       0.193545148f, 1.12837911f);
    vf32 q =
        VF32_POLY(z, 3.74202318e-5f, 0.00118557317f, 0.0152072618f, 0.115350045f, 0.504857481f, 1);
    return vf32_clamp(x * p / q, vf32_splat(-1), vf32_splat(1));
}

/* Fits the logarithm of the normal distribution's tail, which 1 + erf would lose by cancelling. */
VEC_INLINE vf32 vf32_gelu(vf32 x) {
    vf32 a = vf32_min(vf32_splat(13), vf32_abs(x));
    vf32 tail =
        vf32_exp2_plus(VF32_POLY(a, -8.4437039e-7f, 4.05799947e-5f, -0.000775312656f,
                                 0.00800257549f, -0.0531932302f, -0.458977878f, -1.15112925f, -1),
                       0);
    return x * vf32_select(vf32_lt(x, vf32_zero()), tail, 1 - tail);
}

/* (1 + tanh u) / 2 is sigmoid(2u), and u is sqrt(2 / pi) (x + 0.044715 x^3). */
VEC_INLINE vf32 vf32_gelu_tanh(vf32 x) {
    return vf32_gated(
        x, x * VF32_POLY(x * x, (float)(-0.0713548163 * M_LOG2E), (float)(-1.59576912 * M_LOG2E)));
}

/* sin(x + turn * pi) for a turn of 0 or 1/2, from x = (n - turn) pi + r worked out in double. The C
 * library's `exact` takes over the rare lanes that are too large for that. */
VEC_INLINE vf32 vf32_sin_turned(vf32 x, float turn, float (*exact)(float)) {
    vf32 t = vf32_fma(x, vf32_splat((float)M_1_PI), vf32_splat(turn)) + VEC_ROUNDER;
    VEC_OF(double) whole = __builtin_convertvector(t - VEC_ROUNDER - turn, VEC_OF(double)) * M_PI;
    vf32 r = __builtin_convertvector(__builtin_convertvector(x, VEC_OF(double)) - whole, vf32);
    vf32 z = r * r,
         p = VF32_POLY(z, 2.58427553e-6f, -0.000197997259f, 0.00833293051f, -0.166666538f);
    vf32 y = vf32_clamp(vf32_fma(p * z, r, r), vf32_splat(-1), vf32_splat(1));
    y = (vf32)((vu32)y ^ (vu32)t << 31);
    for (unsigned far = vmask_bits(vf32_gt(vf32_abs(x), vf32_splat(0x1p19f))); far; far &= far - 1)
        y[__builtin_ctz(far)] = exact(x[__builtin_ctz(far)]);
    return y;
}

VEC_INLINE vf32 vf32_sin(vf32 x) { return vf32_sin_turned(x, 0, sinf); }
VEC_INLINE vf32 vf32_cos(vf32 x) { return vf32_sin_turned(x, 0.5f, cosf); }

#endif
