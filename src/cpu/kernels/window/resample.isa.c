#include "cpu/kernels/window/resample.h"
#include "cpu/vec/vec.h"

/* The first tap is a plain product, so a single tap of weight 1 keeps the sign of a zero. */
VEC_INLINE void blend_taps(float *y, const float *x, const size_t *index, const float *weight,
                           size_t taps, size_t n) {
    for (size_t i = 0; i < n; i += LANES) {
        vf32 sum = vf32_splat(weight[0]) * vf32_load_upto(x + index[0] * n + i, n - i);
        for (size_t t = 1; t < taps; t++)
            sum = vf32_fma(vf32_splat(weight[t]), vf32_load_upto(x + index[t] * n + i, n - i), sum);
        vf32_store_upto(y + i, sum, n - i);
    }
}

VEC_INLINE void blend_two(float *y, const float *a, const float *b, const float *weight, size_t n) {
    vf32 u = vf32_splat(weight[0]), v = vf32_splat(weight[1]);
    size_t i = 0;
    for (; i + LANES <= n; i += LANES)
        vf32_store(y + i, vf32_fma(v, vf32_load(b + i), u * vf32_load(a + i)));
    if (i == n) return;
    vf32 sum = vf32_fma(v, vf32_load_upto(b + i, n - i), u * vf32_load_upto(a + i, n - i));
    vf32_store_upto(y + i, sum, n - i);
}

static void blend(float *y, const float *x, const size_t *index, const float *weight, size_t taps,
                  size_t n) {
    if (taps == 2)
        blend_two(y, x + index[0] * n, x + index[1] * n, weight, n);
    else
        blend_taps(y, x, index, weight, taps, n);
}

VEC_INLINE void single_floats(float *y, const float *x, const graft_resample_axis *axis,
                              size_t taps) {
    const size_t *index = axis->index;
    const float *weight = axis->weight;
    for (size_t i = 0; i < axis->out; i++, index += taps, weight += taps) {
        float sum = weight[0] * x[index[0]];
        for (size_t t = 1; t < taps; t++) sum += weight[t] * x[index[t]];
        y[i] = sum;
    }
}

/* For pixels of a few channels. */
VEC_INLINE void single_vectors(float *y, const float *x, graft_resample_axis axis, size_t taps,
                               size_t inner) {
    for (size_t i = 0; i < axis.out; i++, axis.index += taps, axis.weight += taps) {
        vf32 sum = axis.weight[0] * vf32_load_upto(x + axis.index[0] * inner, inner);
        for (size_t t = 1; t < taps; t++)
            sum = vf32_fma(vf32_splat(axis.weight[t]),
                           vf32_load_upto(x + axis.index[t] * inner, inner), sum);
        vf32_store_upto(y + i * inner, sum, inner);
    }
}

static void positions(float *y, const float *x, const graft_resample_axis *axis, size_t inner) {
    size_t taps = axis->taps;
    if (inner == 1 && taps == 2)
        single_floats(y, x, axis, 2);
    else if (inner == 1)
        single_floats(y, x, axis, taps);
    else if (inner <= LANES && taps == 2)
        single_vectors(y, x, *axis, 2, inner);
    else if (inner <= LANES)
        single_vectors(y, x, *axis, taps, inner);
    else
        for (size_t i = 0; i < axis->out; i++)
            blend(y + i * inner, x, axis->index + i * taps, axis->weight + i * taps, taps, inner);
}

VEC_INLINE vf32 pick(const float *x, size_t length, const graft_resample_lanes *tap) {
    return vf32_permute(vf32_load_upto(x + tap->first, length - tap->first), vi32_load(tap->lane));
}

static void permute(float *y, const float *x, const graft_resample_axis *axis,
                    const graft_resample_lanes *lanes) {
    size_t in = axis->in, out = axis->out, taps = axis->taps;
    size_t i = 0;
    for (; taps == 1 && i + LANES <= out; i += LANES) vf32_store(y + i, pick(x, in, lanes++));
    for (; i < out; i += LANES, lanes += taps) {
        vf32 sum = vf32_load(lanes->weight) * pick(x, in, lanes);
        for (size_t t = 1; t < taps; t++)
            sum = vf32_fma(vf32_load(lanes[t].weight), pick(x, in, lanes + t), sum);
        vf32_store_upto(y + i, sum, out - i);
    }
}

const graft_resample_kernels ISA(resample) = {LANES, blend, positions, permute};
