/* AVX-512 (F, BW, DQ and VL), as cpu/vec/vec.h describes it. */
#ifndef GRAFT_CPU_VEC_VEC_AVX512_H
#define GRAFT_CPU_VEC_VEC_AVX512_H

#include <immintrin.h>

#define REGISTERS 32
typedef __mmask16 vmask;

/* clang-format off */
VEC_INLINE vmask vec_tail(size_t n) { return (vmask)((1U << GRAFT_MIN(n, LANES)) - 1); }
VEC_INLINE vf32 vf32_load_upto(const float *p, size_t n) { return _mm512_maskz_loadu_ps(vec_tail(n), p); }
VEC_INLINE void vf32_store_upto(float *p, vf32 v, size_t n) { _mm512_mask_storeu_ps(p, vec_tail(n), v); }
VEC_INLINE vf32 vf32_splat(float x) { return _mm512_set1_ps(x); }

VEC_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return _mm512_fmadd_ps(a, b, c); }
VEC_INLINE vf32 vf32_fnma(vf32 a, vf32 b, vf32 c) { return _mm512_fnmadd_ps(a, b, c); }
VEC_INLINE vf32 vf32_min(vf32 a, vf32 b) { return _mm512_min_ps(a, b); }
VEC_INLINE vf32 vf32_max(vf32 a, vf32 b) { return _mm512_max_ps(a, b); }
VEC_INLINE vf32 vf32_sqrt(vf32 v) { return _mm512_sqrt_ps(v); }
VEC_INLINE vf32 vf32_permute(vf32 v, vi32 i) { return _mm512_permutexvar_ps((__m512i)i, v); }
VEC_INLINE vf32 vf32_round(vf32 v) { return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEAREST_INT); }
VEC_INLINE vf32 vf32_floor(vf32 v) { return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEG_INF); }
VEC_INLINE vf32 vf32_ceil(vf32 v) { return _mm512_roundscale_ps(v, _MM_FROUND_TO_POS_INF); }

VEC_INLINE vmask vf32_lt(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
VEC_INLINE vmask vf32_le(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
VEC_INLINE vmask vf32_eq(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
VEC_INLINE vmask vf32_is_nan(vf32 v) { return _mm512_cmp_ps_mask(v, v, _CMP_UNORD_Q); }
VEC_INLINE vf32 vf32_select(vmask m, vf32 a, vf32 b) { return _mm512_mask_blend_ps(m, b, a); }
VEC_INLINE unsigned vmask_bits(vmask m) { return m; }
VEC_INLINE vmask vmask_load(const void *p) { return _mm_cmpneq_epi8_mask(_mm_loadu_si128(p), _mm_setzero_si128()); }
VEC_INLINE void vmask_store(void *p, vmask m) { _mm_storeu_si128(p, _mm_maskz_set1_epi8(m, 1)); }

VEC_INLINE float vf32_sum(vf32 v) { return _mm512_reduce_add_ps(v); }
VEC_INLINE float vf32_greatest(vf32 v) { return _mm512_reduce_max_ps(v); }
VEC_INLINE float vf32_least(vf32 v) { return _mm512_reduce_min_ps(v); }

VEC_INLINE vf32 vf32_load_f16(const void *p) { return _mm512_cvtph_ps(_mm256_loadu_si256(p)); }
VEC_INLINE void vf32_store_f16(void *p, vf32 v) { _mm256_storeu_si256(p, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT)); }
VEC_INLINE vi32 vi32_load_u8(const void *p) { return (vi32)_mm512_cvtepu8_epi32(_mm_loadu_si128(p)); }
VEC_INLINE vi32 vi32_load_i8(const void *p) { return (vi32)_mm512_cvtepi8_epi32(_mm_loadu_si128(p)); }
VEC_INLINE vi32 vi32_load_u16(const void *p) { return (vi32)_mm512_cvtepu16_epi32(_mm256_loadu_si256(p)); }
/* clang-format on */

/* Lane i takes lane i + 1, and the last takes 0. */
VEC_INLINE vf32 vf32_next_lanes(vf32 v) {
    return (vf32)_mm512_alignr_epi32(_mm512_setzero_si512(), (__m512i)v, 1);
}

/* vf32_fma that stays in the register of `sum`. Where `a` dies, GCC would use its register and move
 * the result back. */
VEC_INLINE vf32 vf32_accumulate(vf32 sum, vf32 a, vf32 b) {
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

/* Transposes within each 4x4 block, and then the blocks. */
VEC_INLINE void vf32_transpose(vf32 rows[LANES]) {
    vf32 t[LANES];
    UNROLL for (int i = 0; i < LANES; i += 4) {
        vf32 a = _mm512_unpacklo_ps(rows[i], rows[i + 1]),
             b = _mm512_unpacklo_ps(rows[i + 2], rows[i + 3]);
        vf32 c = _mm512_unpackhi_ps(rows[i], rows[i + 1]),
             d = _mm512_unpackhi_ps(rows[i + 2], rows[i + 3]);
        t[i] = _mm512_shuffle_ps(a, b, 0x44), t[i + 1] = _mm512_shuffle_ps(a, b, 0xee);
        t[i + 2] = _mm512_shuffle_ps(c, d, 0x44), t[i + 3] = _mm512_shuffle_ps(c, d, 0xee);
    }
    UNROLL for (int i = 0; i < 4; i++) {
        vf32 a = _mm512_shuffle_f32x4(t[i], t[i + 4], 0x88),
             b = _mm512_shuffle_f32x4(t[i + 8], t[i + 12], 0x88);
        vf32 c = _mm512_shuffle_f32x4(t[i], t[i + 4], 0xdd),
             d = _mm512_shuffle_f32x4(t[i + 8], t[i + 12], 0xdd);
        rows[i] = _mm512_shuffle_f32x4(a, b, 0x88), rows[i + 8] = _mm512_shuffle_f32x4(a, b, 0xdd);
        rows[i + 4] = _mm512_shuffle_f32x4(c, d, 0x88),
                 rows[i + 12] = _mm512_shuffle_f32x4(c, d, 0xdd);
    }
}

#endif
