/* NEON on AArch64, as cpu/vec/vec.h describes it. */
#ifndef GRAFT_CPU_VEC_VEC_NEON_H
#define GRAFT_CPU_VEC_VEC_NEON_H

#include "cpu/vec/vec_four.h"
#include <arm_neon.h>

#define REGISTERS 32

/* clang-format off */
VEC_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return vfmaq_f32(c, a, b); }
VEC_INLINE vf32 vf32_fnma(vf32 a, vf32 b, vf32 c) { return vfmsq_f32(c, a, b); }
/* sum + a * x. Being volatile, it keeps GCC from starting all the loads first, which spills. */
VEC_INLINE vf32 vf32_accumulate_by(vf32 sum, vf32 a, float x) { __asm__ volatile("fmla %0.4s, %1.4s, %2.s[0]" : "+w"(sum) : "w"(a), "w"(x)); return sum; }
VEC_INLINE vf32 vf32_min(vf32 a, vf32 b) { return vminq_f32(a, b); }
VEC_INLINE vf32 vf32_max(vf32 a, vf32 b) { return vmaxq_f32(a, b); }
VEC_INLINE vf32 vf32_sqrt(vf32 v) { return vsqrtq_f32(v); }
VEC_INLINE vf32 vf32_permute(vf32 v, vi32 i) { return (vf32){v[i[0]], v[i[1]], v[i[2]], v[i[3]]}; }
VEC_INLINE vf32 vf32_round(vf32 v) { return vrndnq_f32(v); }
VEC_INLINE vf32 vf32_floor(vf32 v) { return vrndmq_f32(v); }
VEC_INLINE vf32 vf32_ceil(vf32 v) { return vrndpq_f32(v); }

VEC_INLINE float vf32_sum(vf32 v) { return vaddvq_f32(v); }
VEC_INLINE float vf32_greatest(vf32 v) { return vmaxvq_f32(v); }
VEC_INLINE float vf32_least(vf32 v) { return vminvq_f32(v); }

VEC_INLINE vf32 vf32_load_f16(const void *p) { return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(p))); }
VEC_INLINE void vf32_store_f16(void *p, vf32 v) { vst1_u8(p, vreinterpret_u8_f16(vcvt_f16_f32(v))); }
/* clang-format on */

#endif
