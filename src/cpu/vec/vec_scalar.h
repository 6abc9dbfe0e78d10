/* Portable C, as cpu/vec/vec.h describes it. */
#ifndef GRAFT_CPU_VEC_VEC_SCALAR_H
#define GRAFT_CPU_VEC_VEC_SCALAR_H

#include "base/dtype.h"
#include "cpu/vec/vec_four.h"
#include <math.h>

#define REGISTERS 16
#define VEC_EACH(f, v) ((vf32){f((v)[0]), f((v)[1]), f((v)[2]), f((v)[3])})

VEC_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return c + a * b; }
VEC_INLINE vf32 vf32_fnma(vf32 a, vf32 b, vf32 c) { return c - a * b; }
VEC_INLINE vf32 vf32_min(vf32 a, vf32 b) { return vf32_select(a < b, a, b); }
VEC_INLINE vf32 vf32_max(vf32 a, vf32 b) { return vf32_select(a > b, a, b); }
VEC_INLINE vf32 vf32_sqrt(vf32 v) { return VEC_EACH(sqrtf, v); }
VEC_INLINE vf32 vf32_permute(vf32 v, vi32 i) { return (vf32){v[i[0]], v[i[1]], v[i[2]], v[i[3]]}; }
VEC_INLINE vf32 vf32_round(vf32 v) { return VEC_EACH(rintf, v); }
VEC_INLINE vf32 vf32_floor(vf32 v) { return VEC_EACH(floorf, v); }
VEC_INLINE vf32 vf32_ceil(vf32 v) { return VEC_EACH(ceilf, v); }

VEC_INLINE float vf32_sum(vf32 v) { return (v[0] + v[2]) + (v[1] + v[3]); }
VEC_INLINE float vf32_greatest(vf32 v) {
    return GRAFT_MAX(GRAFT_MAX(v[0], v[2]), GRAFT_MAX(v[1], v[3]));
}
VEC_INLINE float vf32_least(vf32 v) {
    return GRAFT_MIN(GRAFT_MIN(v[0], v[2]), GRAFT_MIN(v[1], v[3]));
}

/* In a float's place, the bits read 2^112 too small, subnormals included. */
VEC_INLINE vf32 vf32_load_f16(const void *p) {
    vu32 half = (vu32)vi32_load_u16(p), magnitude = (half & 0x7fff) << 13;
    vf32 v = (vf32)magnitude * 0x1p112f;
    v = vf32_select(v >= 0x1p16f, (vf32)(magnitude | 0x7f800000), v);
    return (vf32)((vu32)v | (half & 0x8000) << 16);
}

VEC_INLINE void vf32_store_f16(void *p, vf32 v) {
    graft_convert(GRAFT_F16, p, GRAFT_F32, &v, LANES);
}

#endif
