/* AVX2 with FMA and F16C, as cpu/vec/vec.h describes it. */
#ifndef GRAFT_CPU_VEC_VEC_AVX2_H
#define GRAFT_CPU_VEC_VEC_AVX2_H

#include <immintrin.h>

#define REGISTERS 16
typedef vi32 vmask;

/* clang-format off */
VEC_INLINE __m256i vec_tail(size_t n) { return (__m256i)((vi32){0, 1, 2, 3, 4, 5, 6, 7} < (int)GRAFT_MIN(n, LANES)); }
VEC_INLINE vf32 vf32_load_upto(const float *p, size_t n) { return _mm256_maskload_ps(p, vec_tail(n)); }
VEC_INLINE vf32 vf32_splat(float x) { return _mm256_set1_ps(x); }

VEC_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return _mm256_fmadd_ps(a, b, c); }
VEC_INLINE vf32 vf32_fnma(vf32 a, vf32 b, vf32 c) { return _mm256_fnmadd_ps(a, b, c); }
VEC_INLINE vf32 vf32_min(vf32 a, vf32 b) { return _mm256_min_ps(a, b); }
VEC_INLINE vf32 vf32_max(vf32 a, vf32 b) { return _mm256_max_ps(a, b); }
VEC_INLINE vf32 vf32_sqrt(vf32 v) { return _mm256_sqrt_ps(v); }
VEC_INLINE vf32 vf32_permute(vf32 v, vi32 i) { return _mm256_permutevar8x32_ps(v, (__m256i)i); }
VEC_INLINE vf32 vf32_round(vf32 v) { return _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT); }
VEC_INLINE vf32 vf32_floor(vf32 v) { return _mm256_floor_ps(v); }
VEC_INLINE vf32 vf32_ceil(vf32 v) { return _mm256_ceil_ps(v); }

VEC_INLINE vmask vf32_lt(vf32 a, vf32 b) { return (vmask)_mm256_cmp_ps(a, b, _CMP_LT_OQ); }
VEC_INLINE vmask vf32_le(vf32 a, vf32 b) { return (vmask)_mm256_cmp_ps(a, b, _CMP_LE_OQ); }
VEC_INLINE vmask vf32_eq(vf32 a, vf32 b) { return (vmask)_mm256_cmp_ps(a, b, _CMP_EQ_OQ); }
VEC_INLINE vmask vf32_is_nan(vf32 v) { return (vmask)_mm256_cmp_ps(v, v, _CMP_UNORD_Q); }
VEC_INLINE vf32 vf32_select(vmask m, vf32 a, vf32 b) { return _mm256_blendv_ps(b, a, (vf32)m); }
VEC_INLINE unsigned vmask_bits(vmask m) { return (unsigned)_mm256_movemask_ps((vf32)m); }

VEC_INLINE vf32 vf32_load_f16(const void *p) { return _mm256_cvtph_ps(_mm_loadu_si128(p)); }
VEC_INLINE void vf32_store_f16(void *p, vf32 v) { _mm_storeu_si128(p, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT)); }
VEC_INLINE vi32 vi32_load_u8(const void *p) { return (vi32)_mm256_cvtepu8_epi32(_mm_loadu_si64(p)); }
VEC_INLINE vi32 vi32_load_i8(const void *p) { return (vi32)_mm256_cvtepi8_epi32(_mm_loadu_si64(p)); }
VEC_INLINE vi32 vi32_load_u16(const void *p) { return (vi32)_mm256_cvtepu16_epi32(_mm_loadu_si128(p)); }
VEC_INLINE vmask vmask_load(const void *p) { return vi32_load_u8(p) > 0; }
/* clang-format on */

VEC_INLINE void vmask_store(void *p, vmask m) {
    __m128i words = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)m),
                                    _mm256_extracti128_si256((__m256i)m, 1));
    _mm_storeu_si64(p, _mm_abs_epi8(_mm_packs_epi16(words, words)));
}

/* Lane i takes lane i + 1, and the last takes the first. */
VEC_INLINE vf32 vf32_next_lanes(vf32 v) { return vf32_permute(v, (vi32){1, 2, 3, 4, 5, 6, 7, 0}); }

/* vf32_fma that stays in the register of `sum`, and in its turn: there are none to spare. */
VEC_INLINE vf32 vf32_accumulate(vf32 sum, vf32 a, vf32 b) {
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
}

/* In pieces, because AMD's processors run a masked store from microcode. */
VEC_INLINE void vf32_store_upto(float *p, vf32 v, size_t n) {
    if (n >= LANES) {
        vf32_store(p, v);
        return;
    }
    __m128 rest = _mm256_castps256_ps128(v);
    if (n & 4) _mm_storeu_ps(p, rest), rest = _mm256_extractf128_ps(v, 1), p += 4;
    if (n & 2) _mm_storeu_si64(p, (__m128i)rest), rest = _mm_movehl_ps(rest, rest), p += 2;
    if (n & 1) _mm_storeu_si32(p, (__m128i)rest);
}

#define VEC_ACROSS(name, combine)                                                   \
    VEC_INLINE float name(vf32 v) {                                                 \
        __m128 x = combine(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1)); \
        x = combine(x, _mm_movehl_ps(x, x));                                        \
        return combine(x, _mm_movehdup_ps(x))[0];                                   \
    }
VEC_ACROSS(vf32_sum, _mm_add_ps)
VEC_ACROSS(vf32_greatest, _mm_max_ps)
VEC_ACROSS(vf32_least, _mm_min_ps)

/* Transposes within each 4x4 block, and then the blocks. */
VEC_INLINE void vf32_transpose(vf32 rows[LANES]) {
    vf32 t[LANES];
    UNROLL for (int i = 0; i < LANES; i += 4) {
        vf32 a = _mm256_unpacklo_ps(rows[i], rows[i + 1]),
             b = _mm256_unpacklo_ps(rows[i + 2], rows[i + 3]);
        vf32 c = _mm256_unpackhi_ps(rows[i], rows[i + 1]),
             d = _mm256_unpackhi_ps(rows[i + 2], rows[i + 3]);
        t[i] = _mm256_shuffle_ps(a, b, 0x44), t[i + 1] = _mm256_shuffle_ps(a, b, 0xee);
        t[i + 2] = _mm256_shuffle_ps(c, d, 0x44), t[i + 3] = _mm256_shuffle_ps(c, d, 0xee);
    }
    UNROLL for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(t[i], t[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(t[i], t[i + 4], 0x31);
    }
}

#endif
