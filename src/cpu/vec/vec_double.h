/* Vectors of DOUBLES doubles, as wide as those of cpu/vec/vec.h. A comparison gives a vi64 mask. */
#ifndef GRAFT_CPU_VEC_VEC_DOUBLE_H
#define GRAFT_CPU_VEC_VEC_DOUBLE_H

#include "cpu/vec/vec.h"
#include <math.h>

#define DOUBLES (LANES / 2)
typedef double vf64 __attribute__((vector_size(sizeof(vf32))));
typedef int64_t vi64 __attribute__((vector_size(sizeof(vf32))));
typedef uint64_t vu64 __attribute__((vector_size(sizeof(vf32))));

/* vf64_fma(a, b, c) = c + a*b. vu64_mul_halves multiplies the low halves of each lane. */
/* clang-format off */
#if defined(GRAFT_ISA_AVX512)
VEC_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) { return _mm512_fmadd_pd(a, b, c); }
VEC_INLINE vf64 vf64_sqrt(vf64 v) { return _mm512_sqrt_pd(v); }
VEC_INLINE vf64 vf64_round(vf64 v) { return _mm512_roundscale_pd(v, _MM_FROUND_TO_NEAREST_INT); }
VEC_INLINE vf64 vf64_floor(vf64 v) { return _mm512_roundscale_pd(v, _MM_FROUND_TO_NEG_INF); }
VEC_INLINE bool vi64_any(vi64 mask) { return _mm512_movepi64_mask((__m512i)mask); }
VEC_INLINE vu64 vu64_mul_halves(vu64 a, vu64 b) { return (vu64)_mm512_mul_epu32((__m512i)a, (__m512i)b); }
#elif defined(GRAFT_ISA_AVX2)
VEC_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) { return _mm256_fmadd_pd(a, b, c); }
VEC_INLINE vf64 vf64_sqrt(vf64 v) { return _mm256_sqrt_pd(v); }
VEC_INLINE vf64 vf64_round(vf64 v) { return _mm256_round_pd(v, _MM_FROUND_TO_NEAREST_INT); }
VEC_INLINE vf64 vf64_floor(vf64 v) { return _mm256_floor_pd(v); }
VEC_INLINE bool vi64_any(vi64 mask) { return _mm256_movemask_pd((vf64)mask); }
VEC_INLINE vu64 vu64_mul_halves(vu64 a, vu64 b) { return (vu64)_mm256_mul_epu32((__m256i)a, (__m256i)b); }
#else
#if defined(GRAFT_ISA_NEON)
VEC_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) { return vfmaq_f64(c, a, b); }
#else
VEC_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) { return c + a * b; }
#endif
VEC_INLINE vf64 vf64_sqrt(vf64 v) { return (vf64){sqrt(v[0]), sqrt(v[1])}; }
VEC_INLINE vf64 vf64_round(vf64 v) { return (vf64){rint(v[0]), rint(v[1])}; }
VEC_INLINE vf64 vf64_floor(vf64 v) { return (vf64){floor(v[0]), floor(v[1])}; }
VEC_INLINE bool vi64_any(vi64 mask) { return mask[0] | mask[1]; }
VEC_INLINE vu64 vu64_mul_halves(vu64 a, vu64 b) { return (a & UINT32_MAX) * (b & UINT32_MAX); }
#endif
/* clang-format on */

VEC_INLINE vf64 vf64_splat(double x) { return x - (vf64){0}; }
VEC_INLINE vf64 vf64_load(const void *p) { return (vf64)vf32_load(p); }
VEC_INLINE void vf64_store(void *p, vf64 v) { vf32_store(p, (vf32)v); }

/* These touch min(n, DOUBLES) doubles, at least one. The other lanes are 0. */
#if DOUBLES > 2
VEC_INLINE vf64 vf64_load_upto(const double *p, size_t n) {
    return (vf64)vf32_load_upto((const float *)p, 2 * n);
}
VEC_INLINE void vf64_store_upto(double *p, vf64 v, size_t n) {
    vf32_store_upto((float *)p, (vf32)v, 2 * n);
}
#else
VEC_INLINE vf64 vf64_load_upto(const double *p, size_t n) {
    return n > 1 ? vf64_load(p) : (vf64){*p};
}
VEC_INLINE void vf64_store_upto(double *p, vf64 v, size_t n) {
    if (n > 1) p[1] = v[1];
    p[0] = v[0];
}
#endif

VEC_INLINE vf64 vf64_select(vi64 mask, vf64 a, vf64 b) {
    return (vf64)((mask & (vi64)a) | (~mask & (vi64)b));
}
VEC_INLINE vf64 vf64_abs(vf64 v) { return (vf64)((vi64)v & INT64_MAX); }
/* Negates `v` where `x` has its sign bit set. */
VEC_INLINE vf64 vf64_signed_like(vf64 v, vf64 x) { return (vf64)((vi64)v ^ ((vi64)x & INT64_MIN)); }

/* These keep a NaN in `v`. */
VEC_INLINE vf64 vf64_at_least(vf64 v, double low) {
    return vf64_select((vi64)(v < low), vf64_splat(low), v);
}
VEC_INLINE vf64 vf64_at_most(vf64 v, double high) {
    return vf64_select((vi64)(v > high), vf64_splat(high), v);
}

#endif
