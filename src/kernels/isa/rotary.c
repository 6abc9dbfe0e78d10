#include "kernels/rotary.h"
#include "kernels/vec.h"

static void halves(float *y, const float *x, const float *cos, const float *sin, size_t pairs) {
    for (size_t i = 0; i < pairs; i += LANES) {
        size_t n = pairs - i;
        vf32 re = vf32_load_upto(x + i, n), im = vf32_load_upto(x + pairs + i, n);
        vf32 c = vf32_load_upto(cos + i, n), s = vf32_load_upto(sin + i, n);
        vf32_store_upto(y + i, vf32_fnma(s, im, c * re), n);
        vf32_store_upto(y + pairs + i, vf32_fma(s, re, c * im), n);
    }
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

const graft_rotary_kernels ISA(rotary) = {{halves, neighbours}};
