/* Each lane is a column, so nothing is summed across lanes. */
#include "cpu/kernels/quant/weights.h"
#include "cpu/vec/vec.h"
#include <float.h>
#include <math.h>

#define TILE GRAFT_WEIGHTS_TILE

static float largest(const void *weights, size_t count) {
    vf32 top = vf32_zero(), poison = vf32_zero();
    for (size_t i = 0; i < count; i += LANES) {
        const char *at = (const char *)weights + i * sizeof(float);
        vf32 x = vf32_zero();
        if (count - i >= LANES)
            x = vf32_load(at);
        else
            memcpy(&x, at, (count - i) * sizeof(float));
        top = vf32_max(top, vf32_abs(x));
        poison += x * 0;
    }
    return vmask_bits(vf32_is_nan(poison)) ? NAN : vf32_greatest(top);
}

/* The weight of the greatest size, with its sign. */
VEC_INLINE vf32 extreme_of(const float *column, size_t rows) {
    vf32 extreme = vf32_zero();
    for (size_t r = 0; r < rows; r++) {
        vf32 x = vf32_load(column + r * TILE);
        extreme = vf32_select(vf32_lt(vf32_abs(extreme), vf32_abs(x)), x, extreme);
    }
    return extreme;
}

VEC_INLINE vf32 inverse_of(vf32 scale) {
    return vf32_select(vf32_lt(vf32_abs(scale), vf32_splat(FLT_MIN)), vf32_zero(), 1 / scale);
}

VEC_INLINE vf32 encode(vf32 x, vf32 inverse, float least) {
    return vf32_clamp(vf32_round(x * inverse), vf32_splat(least), vf32_splat(-least - 1));
}

/* Tries the extreme weight at several places near -8. Given the integers q that result, the best
 * scale is w.q / q.q, and it takes (w.q)^2 / q.q off the squared error. Each term of these
 * sums is weighted by w^2: trimming a large weight harms a network more than its error shows. */
VEC_INLINE vf32 search_scale(const float *column, size_t rows, vf32 extreme) {
    static const float places[] = {-8, -8.4F, -8.8F, -7.6F, -7.2F, 7};
    vf32 best = vf32_splat(1 / places[0]), best_gain = vf32_zero(), unit = inverse_of(extreme);
    for (size_t i = 0; i < GRAFT_LEN(places); i++) {
        vf32 wq = vf32_zero(), qq = vf32_zero();
        for (size_t r = 0; r < rows; r++) {
            vf32 w = vf32_load(column + r * TILE) * unit, q = encode(w, vf32_splat(places[i]), -8);
            vf32 weighted = w * w * q;
            wq += weighted * w;
            qq += weighted * q;
        }
        vf32 scale = wq / vf32_max(vf32_splat(1), qq), gain = scale * wq;
        vmask better = vf32_lt(best_gain, gain);
        best = vf32_select(better, scale, best);
        best_gain = vf32_select(better, gain, best_gain);
    }
    return best * extreme;
}

static void quantize(float *tile, size_t rows, size_t bits, float *scales) {
    for (float *column = tile; column < tile + TILE; column += LANES, scales += LANES) {
        vf32 extreme = extreme_of(column, rows);
        vf32 scale = bits == 8 ? vf32_abs(extreme) / 127 : search_scale(column, rows, extreme);
        vf32 inverse = inverse_of(scale);
        vf32_store(scales, scale);
        for (float *w = column; w < column + rows * TILE; w += TILE)
            vf32_store(w, encode(vf32_load(w), inverse, bits == 8 ? -128 : -8));
    }
}

const graft_weights_kernels ISA(weights) = {largest, quantize};
