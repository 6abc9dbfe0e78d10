/* The dot products of x86 that the tiles with a rounded A use. AVX-512's are extensions that the
 * build does not assume, hence the assembly. */
#ifndef GRAFT_CPU_VEC_VEC_ROUNDED_H
#define GRAFT_CPU_VEC_VEC_ROUNDED_H

#include "cpu/vec/vec.h"

/* Adds to each lane the products of its four bytes. Without VNNI it is exact only while the
 * unsigned ones are below 128. */
VEC_INLINE vi32 vi32_dot_quants(vi32 sum, vu32 unsigned_bytes, vi32 signed_bytes) {
#ifdef GRAFT_ISA_AVX512
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(unsigned_bytes), "v"(signed_bytes));
#else
    __m256i pairs = _mm256_maddubs_epi16((__m256i)unsigned_bytes, (__m256i)signed_bytes);
    sum += (vi32)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
    __asm__("" : "+x"(sum)); /* or the additions are put off, and their operands spilled */
#endif
    return sum;
}

/* Stores 16 bytes, of which byte i is from[order[i]]. */
VEC_INLINE void vec_reorder_16(void *to, const void *from, const uint8_t *order) {
    _mm_storeu_si128(to,
                     _mm_shuffle_epi8(_mm_loadu_si128(from), _mm_loadu_si128((const void *)order)));
}

#ifdef GRAFT_ISA_AVX512
/* Adds to each lane the products of its two bfloat16 values. */
VEC_INLINE vf32 vf32_dot_bf16(vf32 sum, vu32 a, vi32 b) {
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

/* As vf32_store_bf16, but subnormals become 0, as they do in the dot product. */
VEC_INLINE void vf32_store_bf16_flushed(void *p, vf32 v) {
    __m256i rounded;
    __asm__("vcvtneps2bf16 %1, %0" : "=v"(rounded) : "v"(v));
    _mm256_storeu_si256(p, rounded);
}
#endif

#endif
