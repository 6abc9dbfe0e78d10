/* Attention's masks. Their elements become floats here: a bool is 0 if true, so 0 changes nothing.
 */
#ifndef GRAFT_CPU_KERNELS_ATTENTION_VEC_MASK_H
#define GRAFT_CPU_KERNELS_ATTENTION_VEC_MASK_H

#include "cpu/kernels/attention/attention.h"
#include "cpu/vec/vec.h"

VEC_INLINE float mask_element(const graft_heads *mask, bool selects, int64_t at) {
    return selects ? (float)!((const uint8_t *)mask->data)[at] : ((const float *)mask->data)[at];
}

VEC_INLINE vf32 mask_vector(const graft_heads *mask, bool selects, int64_t at, size_t keys) {
    int64_t step = mask->stride[GRAFT_FEATURE];
    if (step == 1 && !selects) return vf32_load_upto((const float *)mask->data + at, keys);
    if (step == 1 && keys == LANES)
        return vf32_select(vmask_load((const uint8_t *)mask->data + at), vf32_zero(),
                           vf32_splat(1));
    float lanes[LANES] = {0};
    for (size_t j = 0; j < keys; j++)
        lanes[j] = mask_element(mask, selects, at + (int64_t)j * step);
    return vf32_load(lanes);
}

VEC_INLINE void apply_mask(float *scores, vf32 mask, bool selects, vf32 fill) {
    vf32 s = vf32_load(scores);
    vf32_store(scores, selects ? vf32_select(vf32_eq(mask, vf32_zero()), s, fill) : s + mask);
}

#endif
