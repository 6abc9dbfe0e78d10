#include "cpu/kernels/elementwise/ascend.h"
#include "cpu/vec/vec.h"
#include <math.h>

VEC_INLINE vf32 smoothed(const float *x, const float *smooth, size_t i, size_t count) {
    return vf32_load_upto(x + i, count - i) * vf32_load_upto(smooth + i, count - i);
}

static float quantize_row(int8_t *y, const float *x, const float *smooth, size_t count) {
    vf32 most = vf32_zero();
    for (size_t i = 0; i < count; i += LANES)
        most = vf32_max_nan(most, vf32_abs(smoothed(x, smooth, i, count)));
    float scale = vmask_bits(vf32_is_nan(most)) ? NAN : vf32_greatest(most) * (1.0f / 127);
    if (scale == 0 || !isfinite(scale)) return scale;
    for (size_t i = 0; i < count; i += LANES) {
        vf32 level = vf32_round(smoothed(x, smooth, i, count) / scale);
        vi32 quants = vi32_from_f32(vf32_clamp(level, vf32_splat(-128), vf32_splat(127)));
        if (count - i >= LANES) {
            vi32_store_8(y + i, quants);
            continue;
        }
        for (size_t k = 0; k < count - i; k++) y[i + k] = (int8_t)quants[k];
    }
    return scale;
}

const graft_ascend_kernels ISA(ascend) = {quantize_row};
