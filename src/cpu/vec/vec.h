/* Vectors of LANES floats, for the files named *.isa.c. Pointers need no alignment.
 *
 * Each vec_<isa>.h gives these, and is the only file to name its intrinsics:
 *   LANES, REGISTERS, vf32, vmask
 *   vf32_splat, vf32_sqrt, vf32_round (to even), vf32_floor, vf32_ceil
 *   vf32_load_upto(p, n), vf32_store_upto(p, v, n)  touch min(n, LANES) floats; other lanes are 0
 *   vf32_fma(a, b, c) = c + a*b, vf32_fnma(a, b, c) = c - a*b   portable C rounds twice
 *   vf32_min(a, b), vf32_max(a, b)   NaN if b is; if only a is, either one. So data goes second.
 *   vf32_lt, vf32_le, vf32_eq (false for NaN), vf32_is_nan; vf32_select(mask, if_true, if_false)
 *   vmask_bits (bit i: lane i), vmask_load, vmask_store (LANES bools)
 *   vf32_sum, vf32_greatest, vf32_least   across the lanes; the last two may lose a NaN
 *   vf32_load_f16, vf32_store_f16
 *   vi32_load_u8, vi32_load_i8, vi32_load_u16   widen LANES elements
 *   vf32_transpose(vf32 rows[LANES])
 *   vf32_permute(v, i)   lane k is v[i[k]], for i[k] below LANES
 * C's operators work on all the vector types too, and a cast between two keeps the bits. */
#ifndef GRAFT_CPU_VEC_VEC_H
#define GRAFT_CPU_VEC_VEC_H

#include "cpu/vec/dispatch.h"
#include <string.h>

#define VEC_INLINE static inline __attribute__((always_inline))
#define VEC_OF(type) type __attribute__((vector_size(LANES * sizeof(type))))
#if defined(GRAFT_SANITIZED) /* unrolled checks take minutes to compile */
#define UNROLL
#elif defined(__clang__)
#define UNROLL _Pragma("unroll")
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif

#if defined(GRAFT_ISA_AVX512)
#define LANES 16
#elif defined(GRAFT_ISA_AVX2)
#define LANES 8
#else
#define LANES 4
#endif

typedef VEC_OF(float) vf32;
typedef VEC_OF(int32_t) vi32;
typedef VEC_OF(uint32_t) vu32;

typedef vf32 vf32_unaligned __attribute__((aligned(1), may_alias));
typedef vi32 vi32_unaligned __attribute__((aligned(1), may_alias));
VEC_INLINE vf32 vf32_load(const void *p) { return *(const vf32_unaligned *)p; }
VEC_INLINE void vf32_store(void *p, vf32 v) { *(vf32_unaligned *)p = v; }
VEC_INLINE vi32 vi32_load(const void *p) { return *(const vi32_unaligned *)p; }
VEC_INLINE void vi32_store(void *p, vi32 v) { *(vi32_unaligned *)p = v; }

#if defined(GRAFT_ISA_AVX512)
#include "cpu/vec/vec_avx512.h"
#elif defined(GRAFT_ISA_AVX2)
#include "cpu/vec/vec_avx2.h"
#elif defined(GRAFT_ISA_NEON)
#include "cpu/vec/vec_neon.h"
#else
#include "cpu/vec/vec_scalar.h"
#endif

VEC_INLINE vf32 vf32_zero(void) { return (vf32){0}; }
VEC_INLINE vf32 vf32_add(vf32 a, vf32 b) { return a + b; }
VEC_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return a - b; }
VEC_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return a * b; }
VEC_INLINE vf32 vf32_div(vf32 a, vf32 b) { return a / b; }
VEC_INLINE vf32 vf32_neg(vf32 v) { return -v; }
VEC_INLINE vf32 vf32_abs(vf32 v) { return (vf32)((vi32)v & INT32_MAX); }
VEC_INLINE vmask vf32_gt(vf32 a, vf32 b) { return vf32_lt(b, a); }
VEC_INLINE vmask vf32_ge(vf32 a, vf32 b) { return vf32_le(b, a); }

/* NaN if either is. */
VEC_INLINE vf32 vf32_min_nan(vf32 a, vf32 b) {
    return vf32_select(vf32_is_nan(a), a, vf32_min(a, b));
}
VEC_INLINE vf32 vf32_max_nan(vf32 a, vf32 b) {
    return vf32_select(vf32_is_nan(a), a, vf32_max(a, b));
}
/* Keeps a NaN in `v`. */
VEC_INLINE vf32 vf32_clamp(vf32 v, vf32 low, vf32 high) { return vf32_min(high, vf32_max(low, v)); }

VEC_INLINE vi32 vi32_splat(int32_t x) { return (vi32){0} + x; }
VEC_INLINE vi32 vi32_add(vi32 a, vi32 b) { return (vi32)((vu32)a + (vu32)b); } /* wraps */
VEC_INLINE vi32 vi32_shift_left(vi32 v, int n) { return (vi32)((vu32)v << n); }
VEC_INLINE vi32 vi32_shift_right(vi32 v, int n) { return v >> n; } /* keeps the sign */
VEC_INLINE vf32 vf32_from_i32(vi32 v) { return __builtin_convertvector(v, vf32); }
/* Truncates. Clamp first: out of range, instruction sets differ. */
VEC_INLINE vi32 vi32_from_f32(vf32 v) { return __builtin_convertvector(v, vi32); }

/* 0, 1, 2, ... */
VEC_INLINE vi32 vi32_iota(void) {
    static const int32_t iota[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return vi32_load(iota);
}

/* The first min(n, LANES) lanes. */
VEC_INLINE vmask vmask_first(size_t n) {
    return vf32_lt(vf32_from_i32(vi32_iota()), vf32_splat((float)(int)GRAFT_MIN(n, LANES)));
}

/* As vf32_load_upto, with the other lanes from `rest`. */
VEC_INLINE vf32 vf32_load_upto_or(const float *p, size_t n, vf32 rest) {
    return vf32_select(vmask_first(n), vf32_load_upto(p, n), rest);
}

/* These store the low bits of each lane. */
VEC_INLINE void vi32_store_8(void *p, vi32 v) {
#if defined(GRAFT_ISA_AVX512)
    VEC_OF(uint8_t) low = __builtin_convertvector(v, VEC_OF(uint8_t));
#else /* GCC would take the lanes one by one */
    VEC_OF(uint16_t) halves = __builtin_convertvector(v, VEC_OF(uint16_t));
    VEC_OF(uint8_t) low = __builtin_convertvector(halves, VEC_OF(uint8_t));
#endif
    memcpy(p, &low, sizeof low);
}
VEC_INLINE void vi32_store_16(void *p, vi32 v) {
    VEC_OF(uint16_t) low = __builtin_convertvector(v, VEC_OF(uint16_t));
    memcpy(p, &low, sizeof low);
}

VEC_INLINE vf32 vf32_load_bf16(const void *p) {
    return (vf32)vi32_shift_left(vi32_load_u16(p), 16);
}
/* Rounds to nearest even. The carry could turn a NaN into a number, so that is made quiet. */
VEC_INLINE void vf32_store_bf16(void *p, vf32 v) {
    vu32 bits = (vu32)v, rounded = bits + 0x7fff + (bits >> 16 & 1);
    vi32_store_16(p,
                  (vi32)vf32_select(vf32_is_nan(v), (vf32)(bits | 0x400000), (vf32)rounded) >> 16);
}

/* Into the first, or the second, level of cache. Any address will do. */
VEC_INLINE void vec_prefetch(const void *p) { __builtin_prefetch(p, 0, 3); }
VEC_INLINE void vec_prefetch_l2(const void *p) { __builtin_prefetch(p, 0, 2); }

#endif
