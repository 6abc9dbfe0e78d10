#include "cpu/kernels/attention/rotary.h"
#include "cpu/vec/vec.h"

/* The second half finds its angles `apart` from those of the first. */
VEC_INLINE void turn(float *y, const float *x, const float *cos, const float *sin, size_t pairs,
                     size_t apart, bool fused) {
    for (size_t i = 0; i < pairs; i += LANES) {
        size_t n = pairs - i;
        vf32 re = vf32_load_upto(x + i, n), im = vf32_load_upto(x + pairs + i, n);
        vf32 first = vf32_load_upto(cos + i, n) * re, first_sin = vf32_load_upto(sin + i, n);
        vf32 second = vf32_load_upto(cos + apart + i, n) * im;
        vf32 second_sin = vf32_load_upto(sin + apart + i, n);
        first = fused ? vf32_fnma(first_sin, im, first) : first - first_sin * im;
        second = fused ? vf32_fma(second_sin, re, second) : second + second_sin * re;
        vf32_store_upto(y + i, first, n);
        vf32_store_upto(y + pairs + i, second, n);
    }
}

static void halves(float *y, const float *x, const float *cos, const float *sin, size_t pairs) {
    turn(y, x, cos, sin, pairs, 0, true);
}

static void halves_apart(float *y, const float *x, const float *cos, const float *sin,
                         size_t pairs) {
    turn(y, x, cos, sin, pairs, pairs, true);
}

static void unfused_apart(float *y, const float *x, const float *cos, const float *sin,
                          size_t pairs) {
    turn(y, x, cos, sin, pairs, pairs, false);
}

static void neighbours(float *y, const float *x, const float *cos, const float *sin, size_t pairs) {
    vi32 lane = vi32_iota();
    vf32 sign = vf32_from_i32(2 * (lane & 1) - 1);
    for (size_t i = 0; i < pairs; i += LANES / 2) {
        size_t n = pairs - i;
        vf32 v = vf32_load_upto(x + 2 * i, 2 * n);
        vf32 c = vf32_permute(vf32_load_upto(cos + i, n), lane >> 1);
        vf32 s = vf32_permute(vf32_load_upto(sin + i, n), lane >> 1) * sign;
        vf32_store_upto(y + 2 * i, vf32_fma(s, vf32_permute(v, lane ^ 1), c * v), 2 * n);
    }
}

const graft_rotary_kernels ISA(rotary) = {{halves, neighbours}, {unfused_apart, halves_apart}};
