/* The dot products of narrow numbers. They are extensions that no build assumes, hence the
 * assembly. Those of bytes are for the builds with GRAFT_DOT, which are named after theirs; plain
 * AVX2 has weaker ones.
 *
 *   vi32_dot_bytes(sum, a, b)     adds to each lane the products of its four bytes. Those of b are
 *                                 signed, and those of a only if VEC_DOT_IS_SIGNED.
 *   vi32_dot_pairs(sum, a, b)     likewise of its two int16; only with VEC_VNNI
 *   vi32_dot_lane(sum, a, b, i)   as vi32_dot_bytes, with word i of four for all of b, which is
 *   vi32_load_for_lane(p, i)      given by this: the word in every lane, or on NEON all four
 *   vf32_dot_bf16_lane            as vi32_dot_lane, for two bfloat16 in each word
 *   vf32_store_bf16_flushed       as vf32_store_bf16, but may make subnormals 0, as the product
 * does vec_reorder_16(to, from, order)   stores 16 bytes, of which byte i is from[order[i]] */
#ifndef GRAFT_CPU_VEC_VEC_DOT_H
#define GRAFT_CPU_VEC_VEC_DOT_H

#include "cpu/vec/vec_int8.h"

VEC_INLINE vi32 vi32_splat_word(const void *p) {
    int32_t word;
    memcpy(&word, p, sizeof word);
    return vi32_splat(word);
}

/* clang-format off */
#if defined(GRAFT_ISA_AVX512) || defined(GRAFT_ISA_AVX2)
#define VEC_DOT_IS_SIGNED false

#if defined(GRAFT_DOT_AVX_VNNI)
#define VEC_VNNI "%{vex%} "
#elif defined(GRAFT_ISA_AVX512)
#define VEC_VNNI ""
#endif

#if defined(VEC_VNNI)
VEC_INLINE vi32 vi32_dot_bytes(vi32 sum, vi32 a, vi32 b) { __asm__(VEC_VNNI "vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b)); return sum; }
VEC_INLINE vi32 vi32_dot_pairs(vi32 sum, vi32 a, vi32 b) { __asm__(VEC_VNNI "vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b)); return sum; }
VEC_INLINE vi32 vi32_dot_lane(vi32 sum, vi32 a, vi32 b, size_t i) { (void)i; return vi32_dot_bytes(sum, a, b); }
#else
VEC_INLINE vi32 vi32_add_halves(vi32 v) { return vec_madd(v, vi32_splat(0x10001)); }

/* A tile of AVX2 has no register to spare, and GCC would spill. These add the products of the word
 * at x to one or two vectors of sums. The first saturates unless those of each two neighbours sum
 * to an int16, and the second takes the even or the odd bytes alone. */
#define VEC_8(x) x, x, x, x, x, x, x, x
#define VEC_WORD(x) "m"(*(const uint8_t(*)[4])(x))
#define VEC_ADD(sum, a, b) do { vi32 product; __asm__ volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=x"(product) : "x"(a), "x"(b)); } while (0)
VEC_INLINE void vec_add_word(vi32 *sums, const uint8_t *x, vi32 first, const uint8_t *second, vi32 ones, size_t vectors) {
    vi32 word, pairs;
    __asm__ volatile("vpbroadcastd %2, %0\n\tvpmaddubsw %3, %0, %1" : "=&x"(word), "=x"(pairs) : VEC_WORD(x), "x"(first));
    VEC_ADD(sums[0], pairs, ones);
    if (vectors == 1) return;
    __asm__ volatile("vpmaddubsw %1, %0, %0" : "+x"(word) : "m"(*(const uint8_t(*)[BYTES])second));
    VEC_ADD(sums[1], word, ones);
}
VEC_INLINE void vec_add_half_word(vi32 *sums, const uint8_t *x, bool odd, const vi16 *weights, size_t vectors) {
    static const vu32 halves[2] = {{VEC_8(0x80028000)}, {VEC_8(0x80038001)}};
    vi32 two;
    __asm__ volatile("vpbroadcastd %1, %0\n\tvpshufb %2, %0, %0" : "=&x"(two) : VEC_WORD(x), "m"(halves[odd]));
    UNROLL for (size_t v = 0; v < vectors; v++) VEC_ADD(sums[v], two, weights[v]);
}
/* Likewise for a word of two int16. */
VEC_INLINE void vec_add_pair(vi32 sums[2], const int16_t *x, const vi16 weights[2]) {
    vi32 two;
    __asm__ volatile("vpbroadcastd %1, %0" : "=x"(two) : VEC_WORD(x));
    UNROLL for (size_t v = 0; v < 2; v++) VEC_ADD(sums[v], two, weights[v]);
}
VEC_INLINE vi16 vi16_load_u8(const void *p) { return (vi16)_mm256_cvtepu8_epi16(_mm_loadu_si128(p)); }
/* Ones of 16 bits, made here and not kept from earlier. */
VEC_INLINE vi32 vec_fresh_ones(void) { vi32 v; __asm__ volatile("vpcmpeqw %0, %0, %0\n\tvpabsw %0, %0" : "=x"(v)); return v; }
/* For small numbers: the sums stay in the int16 halves of each lane, until those are added. */
VEC_INLINE vi32 vi32_dot_lane(vi32 sum, vi32 a, vi32 b, size_t i) {
    (void)i;
    sum = (vi32)_mm256_add_epi16((__m256i)sum, _mm256_maddubs_epi16((__m256i)a, (__m256i)b));
    __asm__ volatile("" : "+x"(sum)); /* or the additions are put off, and their operands spilled */
    return sum;
}
#endif

VEC_INLINE vi32 vi32_load_for_lane(const char *p, size_t i) { return vi32_splat_word(p + 4 * i); }
VEC_INLINE void vec_reorder_16(void *to, const void *from, const uint8_t *order) {
    _mm_storeu_si128(to, _mm_shuffle_epi8(_mm_loadu_si128(from), _mm_loadu_si128((const void *)order)));
}

#if defined(GRAFT_ISA_AVX512)
VEC_INLINE vf32 vf32_dot_bf16_lane(vf32 sum, vu32 a, vi32 b, size_t i) { (void)i; __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b)); return sum; }
VEC_INLINE void vf32_store_bf16_flushed(void *p, vf32 v) {
    __m256i rounded;
    __asm__("vcvtneps2bf16 %1, %0" : "=v"(rounded) : "v"(v));
    _mm256_storeu_si256(p, rounded);
}
#endif

#elif defined(GRAFT_ISA_NEON)
#define VEC_DOT_IS_SIGNED true

/* Being volatile, it keeps GCC from starting all the loads first, which spills the sums. */
#define VEC_ADD_TO(sum, extension, instruction, a, b) \
    __asm__ volatile(".arch armv8.2-a+" extension "\n\t" instruction : "+w"(sum) : "w"(a), "w"(b))
#define VEC_BY_LANE(sum, extension, instruction, a, b, i)           \
    switch (i) {                                                    \
    case 0: VEC_ADD_TO(sum, extension, instruction "[0]", a, b); break; \
    case 1: VEC_ADD_TO(sum, extension, instruction "[1]", a, b); break; \
    case 2: VEC_ADD_TO(sum, extension, instruction "[2]", a, b); break; \
    default: VEC_ADD_TO(sum, extension, instruction "[3]", a, b);       \
    }

VEC_INLINE vi32 vi32_dot_bytes(vi32 sum, vi32 a, vi32 b) { VEC_ADD_TO(sum, "dotprod", "sdot %0.4s, %1.16b, %2.16b", a, b); return sum; }
VEC_INLINE vi32 vi32_load_for_lane(const char *p, size_t i) { return vi32_load(p + i / 4 * BYTES); }
VEC_INLINE vi32 vi32_dot_lane(vi32 sum, vi32 a, vi32 b, size_t i) { VEC_BY_LANE(sum, "dotprod", "sdot %0.4s, %1.16b, %2.4b", a, b, i) return sum; }
VEC_INLINE vf32 vf32_dot_bf16_lane(vf32 sum, vu32 a, vi32 b, size_t i) { VEC_BY_LANE(sum, "bf16", "bfdot %0.4s, %1.8h, %2.2h", a, b, i) return sum; }
VEC_INLINE void vf32_store_bf16_flushed(void *p, vf32 v) { vf32_store_bf16(p, v); }
VEC_INLINE void vec_reorder_16(void *to, const void *from, const uint8_t *order) { vst1q_u8(to, vqtbl1q_u8(vld1q_u8(from), vld1q_u8(order))); }

/* i8mm. The halves of a are rows of eight uint8, and those of b columns of eight int8. Their 2 x 2
 * product is added row by row. */
VEC_INLINE vi32 vi32_multiply_2x8x2(vi32 sum, vi32 a, vi32 b) { VEC_ADD_TO(sum, "i8mm", "usmmla %0.4s, %1.16b, %2.16b", a, b); return sum; }
VEC_INLINE vi32 vi32_load_halves(const void *low, const void *high) { return (vi32)vcombine_u8(vld1_u8(low), vld1_u8(high)); }
/* Exchanges the upper half of a with the lower half of b. */
VEC_INLINE void vi32_swap_halves(vi32 *a, vi32 *b) {
    vi32 lower = __builtin_shufflevector(*a, *b, 0, 1, 4, 5);
    *b = __builtin_shufflevector(*a, *b, 2, 3, 6, 7);
    *a = lower;
}
#endif
/* clang-format on */

#endif
