/* Vectors of bytes and their exact products, beside cpu/vec/vec.h.
 *
 *   vi32_add_pairs(sum, x, w)     adds both products of each lane's int16 halves: a uint8 in x and
 *                                 an int8 in w
 *   vi32_add_product(sum, x, w)   adds x * w, for a uint8 in x and an int16 in w
 *   vi32_load_u8_upto(p, n), vi32_store_u8_upto(p, v, n)   touch min(n, LANES) bytes
 *   vi32_store_u8                 the low byte of each lane
 *   vu8_max, vu8_load_upto, vu8_store_upto   on BYTES bytes, or fewer
 *   vf32_at_least(v, low)         `low` for a NaN
 */
#ifndef GRAFT_CPU_VEC_VEC_INT8_H
#define GRAFT_CPU_VEC_VEC_INT8_H

#include "cpu/vec/vec.h"

#define BYTES ((size_t)4 * LANES)
typedef uint8_t vu8 __attribute__((vector_size(4 * LANES)));
typedef int16_t vi16 __attribute__((vector_size(4 * LANES)));
typedef uint16_t vu16 __attribute__((vector_size(4 * LANES)));

VEC_INLINE vi32 vi32_mul(vi32 a, vi32 b) { return (vi32)((vu32)a * (vu32)b); } /* wraps */
VEC_INLINE vi32 vi32_sub(vi32 a, vi32 b) { return (vi32)((vu32)a - (vu32)b); }

/* clang-format off */
#if defined(GRAFT_ISA_AVX512)
VEC_INLINE vi32 vec_madd(vi32 x, vi32 w) { return (vi32)_mm512_madd_epi16((__m512i)x, (__m512i)w); }
VEC_INLINE __mmask64 vec_byte_tail(size_t n) { return n < BYTES ? (UINT64_C(1) << n) - 1 : UINT64_MAX; }
VEC_INLINE vu8 vu8_load_upto(const void *p, size_t n) { return (vu8)_mm512_maskz_loadu_epi8(vec_byte_tail(n), p); }
VEC_INLINE void vu8_store_upto(void *p, vu8 v, size_t n) { _mm512_mask_storeu_epi8(p, vec_byte_tail(n), (__m512i)v); }
VEC_INLINE vi32 vi32_load_u8_upto(const void *p, size_t n) { return (vi32)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(vec_tail(n), p)); }
VEC_INLINE void vi32_store_u8(void *p, vi32 v) { _mm_storeu_si128(p, _mm512_cvtepi32_epi8((__m512i)v)); }
VEC_INLINE void vi32_store_u8_upto(void *p, vi32 v, size_t n) { _mm_mask_storeu_epi8(p, vec_tail(n), _mm512_cvtepi32_epi8((__m512i)v)); }
VEC_INLINE vu8 vu8_max(vu8 a, vu8 b) { return (vu8)_mm512_max_epu8((__m512i)a, (__m512i)b); }
#elif defined(GRAFT_ISA_AVX2)
VEC_INLINE vi32 vec_madd(vi32 x, vi32 w) { return (vi32)_mm256_madd_epi16((__m256i)x, (__m256i)w); }
VEC_INLINE vu8 vu8_max(vu8 a, vu8 b) { return (vu8)_mm256_max_epu8((__m256i)a, (__m256i)b); }
VEC_INLINE void vi32_store_u8(void *p, vi32 v) {
    __m256i low = _mm256_shuffle_epi8((__m256i)v, _mm256_set1_epi32(0x0c080400));
    _mm_storeu_si64(p, _mm_unpacklo_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
}
/* The low bytes of two vectors of at most 255 in size, rounded to even, plus `offset`. */
VEC_INLINE void vf32_store_two_u8(void *p, const vf32 v[2], int8_t offset) {
    __m256i words = _mm256_packs_epi32(_mm256_cvtps_epi32(v[0]), _mm256_cvtps_epi32(v[1]));
    __m256i bytes = _mm256_shuffle_epi8(words, _mm256_set1_epi64x(0x0e0c0a0806040200));
    __m128i all = _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1));
    _mm_storeu_si128(p, _mm_add_epi8(all, _mm_set1_epi8(offset)));
}
#elif defined(GRAFT_ISA_NEON)
VEC_INLINE vi32 vi32_add_pairs(vi32 sum, vi16 x, vi16 w) { return vpadalq_s16(sum, x * w); }
VEC_INLINE vu8 vu8_max(vu8 a, vu8 b) { return vmaxq_u8(a, b); }
VEC_INLINE vf32 vf32_at_least(vf32 v, vf32 low) { return vf32_select(v > low, v, low); }
#else
VEC_INLINE vi32 vi32_add_pairs(vi32 sum, vi16 x, vi16 w) { vi32 p = (vi32)(x * w); return vi32_add(sum, (vi32_shift_left(p, 16) >> 16) + (p >> 16)); }
VEC_INLINE vu8 vu8_max(vu8 a, vu8 b) { return b ^ ((a ^ b) & (vu8)(a > b)); }
#endif

#if LANES > 4
/* The empty statement keeps GCC from regrouping the additions, which spills the sums. */
VEC_INLINE vi32 vi32_add_product(vi32 sum, vi32 x, vi32 w) { sum = vi32_add(sum, vec_madd(x, w)); __asm__("" : "+v"(sum)); return sum; }
VEC_INLINE vi32 vi32_add_pairs(vi32 sum, vi16 x, vi16 w) { return vi32_add_product(sum, (vi32)x, (vi32)w); }
#else
VEC_INLINE vi32 vi32_add_product(vi32 sum, vi32 x, vi32 w) { return vi32_add(sum, x * w); }
VEC_INLINE void vi32_store_u8(void *p, vi32 v) { vi32_store_8(p, v); }
#endif

#if !defined(GRAFT_ISA_NEON)
VEC_INLINE vf32 vf32_at_least(vf32 v, vf32 low) { return vf32_max(v, low); }
#endif
/* clang-format on */

#if !defined(GRAFT_ISA_AVX512)
VEC_INLINE vu8 vu8_load_upto(const void *p, size_t n) {
    if (n >= BYTES) return (vu8)vi32_load(p);
    vu8 v = {0};
    memcpy(&v, p, n);
    return v;
}

VEC_INLINE void vu8_store_upto(void *p, vu8 v, size_t n) {
    if (n >= BYTES)
        vi32_store(p, (vi32)v);
    else
        memcpy(p, &v, n);
}

VEC_INLINE vi32 vi32_load_u8_upto(const void *p, size_t n) {
    if (n >= LANES) return vi32_load_u8(p);
    uint8_t bytes[LANES] = {0};
    memcpy(bytes, p, n);
    return vi32_load_u8(bytes);
}

VEC_INLINE void vi32_store_u8_upto(void *p, vi32 v, size_t n) {
    uint8_t bytes[LANES];
    vi32_store_u8(n >= LANES ? p : bytes, v);
    if (n < LANES) memcpy(p, bytes, n);
}
#endif

#endif
