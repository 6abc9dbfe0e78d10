/* Multiplying narrow weights as they are, with the processor's dot products of bytes or of
 * bfloat16.
 *
 * Each group of a row of A is quantised to int8, with the scale that makes its largest element 127.
 * This is the scheme that accuracy_level=4 of ONNX Runtime's MatMulNBits allows. A group's products
 * are summed exactly in int32, and then scaled and added in float32.
 *
 * Where A may not be rounded so far, it is written in three int8 digits,
 *     a = scale * (d0 + d1 / 254 + d2 / 254^2),
 * each of which is multiplied as a row of its own. That is fixed point: each element is off by up
 * to 2^-24 of the largest in its group, so gemm_narrow.c keeps rows with outliers away.
 *
 *     A, laid out    [chunk of 16 k][row][digit][16 bytes]     terms: [group][row][digit]
 *     a word of Q4   k0 k1 k2 k3 k4 k5 k6 k7   -> bytes k0 k2 k4 k6, and shifted, k1 k3 k5 k7 */
#include "cpu/kernels/gemm/vec_narrow.h"

#if defined(GRAFT_ISA_AVX512) || defined(GRAFT_ISA_AVX2)
#include "cpu/vec/vec_rounded.h"
#include <float.h>

#if REGISTERS >= 32
#define QUANT_ROWS 6
#else
#define QUANT_ROWS 2
#endif

VEC_INLINE vi32 splat_word(const char *p) {
    int32_t word;
    memcpy(&word, p, sizeof word);
    return vi32_splat(word);
}

/* ---- 8 bits ---- */

#define DIGITS ((size_t)3)
#define RADIX 254.0F /* what is left of a rounding, times this, fits a digit */

/* Makes the largest element of a group 127. A NaN or an infinity makes it NaN. */
VEC_INLINE float group_scale(const graft_narrow_matrix *w, const float *a, size_t first) {
    vf32 largest = vf32_zero(), poison = vf32_zero();
    for (size_t k = first; k < first + w->group; k += LANES) {
        vf32 x = load_padded(a, k, w->k);
        largest = vf32_max(largest, vf32_abs(x));
        poison = vf32_fma(x, vf32_zero(), poison);
    }
    return vmask_bits(vf32_is_nan(poison)) ? NAN : vf32_greatest(largest) * (1.0F / 127);
}

/* Each digit of a row is laid out as a row of its own. Masking a word of weights leaves every
 * second or fourth k in its bytes, so A goes in that order too. */
VEC_INLINE void round_row(const graft_narrow_matrix *matrix, const float *a,
                          const graft_narrow_rows *rows, size_t row, size_t digits) {
    static const uint8_t orders[][GRAFT_CHUNK] = {
        {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15},
        {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15},
        {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}};
    const graft_narrow_matrix w = *matrix;
    const graft_narrow_rows to = {rows->values, rows->terms, rows->count * digits};
    const float middle = middle_of(graft_weight_bits(w.format));
    graft_group_terms *terms = to.terms + row * digits;
    for (size_t first = 0; first < w.k; first += w.group, terms += to.count) {
        float scale = group_scale(&w, a, first);
        bool usable = scale >= FLT_MIN;
        vf32 inverse = vf32_splat(usable ? 1 / scale : 0), sums[DIGITS] = {0};
        for (size_t k = first; k < first + w.group; k += GRAFT_CHUNK) {
            int8_t quants[DIGITS][GRAFT_CHUNK];
            UNROLL for (size_t i = 0; i < GRAFT_CHUNK; i += LANES) {
                vf32 rest = usable ? load_padded(a, k + i, w.k) * inverse : vf32_zero();
                UNROLL for (size_t d = 0; d < digits; d++) {
                    vf32 digit = vf32_round(rest);
                    sums[d] += digit;
                    vi32_store_8(quants[d] + i, vi32_from_f32(digit));
                    rest = (rest - digit) * RADIX;
                }
            }
            UNROLL for (size_t d = 0; d < digits; d++)
                vec_reorder_16(place_of(&to, row * digits + d, k, 1), quants[d],
                               orders[w.format - GRAFT_WEIGHTS_Q2]);
        }
        UNROLL for (size_t d = 0; d < digits; d++, scale *= 1 / RADIX) {
            float total = vf32_sum(sums[d]);
            terms[d] = (graft_group_terms){total * scale, scale, (int32_t)(-total * middle)};
        }
    }
}

static void lay_out_quants(const graft_narrow_matrix *w, const float *a,
                           const graft_narrow_rows *to, size_t row) {
    round_row(w, a, to, row, 1);
}

/* A lone row takes two sums by turns, or each would wait. */
VEC_INLINE void take_quants(vi32 dot[][2], size_t rows, size_t bits, const char *a,
                            const char *chunk) {
    const size_t planes = 8 / bits;
    UNROLL for (size_t i = 0; i < GRAFT_CHUNK / 4; i++) {
        vu32 quants[2];
        EACH_HALF(v) {
            quants[v] = load_words(chunk, i / planes, v) >> (i % planes * bits) &
                        ((1U << bits) - 1) * 0x01010101U;
        }
        EACH_ROW(r) {
            vi32 x = splat_word(a + r * GRAFT_CHUNK + i * 4), *to = dot[rows == 1 ? i % 2 : r];
            EACH_HALF(v) to[v] = vi32_dot_quants(to[v], quants[v], x);
        }
    }
}

VEC_INLINE void multiply_quants(const graft_narrow_tile *t, size_t bits, size_t rows) {
    const graft_narrow_matrix *w = t->w;
    const char *a = t->a.values, *b = t->strip;
    const graft_group_terms *terms = t->a.terms;
    uintptr_t ahead = t->prefetch;
    vf32 sum[QUANT_ROWS][2] = {0};
    for (size_t k = 0; k < w->k; k += w->group, terms += rows) {
        const char *group = b, *end = a + w->group * rows;
        vi32 dot[QUANT_ROWS][2] = {0};
        EACH_ROW(r) EACH_HALF(v) dot[r][v] = vi32_splat(terms[r].offset);
        b = first_chunk(w, group);
        do {
            ahead = prefetch_chunk(ahead, t->prefetch_step, bits);
            take_quants(dot, rows, bits, a, b);
            b += chunk_bytes(bits);
        } while ((a += rows * GRAFT_CHUNK) < end);
        vf32 scale[2];
        EACH_HALF(v) {
            scale[v] = load_scales(w, group, v);
            if (rows == 1) dot[0][v] += dot[1][v];
        }
        EACH_ROW(r) EACH_HALF(v) {
            sum[r][v] = vf32_fma(vf32_from_i32(dot[r][v]), scale[v] * terms[r].scale, sum[r][v]);
        }
        if (w->zero_size) EACH_HALF(v) {
                vf32 shift = (load_zeros(w, group, v, bits) - middle_of(bits)) * scale[v];
                EACH_ROW(r) sum[r][v] = vf32_fnma(shift, vf32_splat(terms[r].sum), sum[r][v]);
            }
    }
    store_sums(t, sum, rows);
}

/* clang-format off */
#define UP_TO_2(X, n) X(n, 1) X(n, 2)
#define UP_TO_6(X, n) UP_TO_2(X, n) X(n, 3) X(n, 4) X(n, 5) X(n, 6)
#define UP_TO_12(X, n) UP_TO_6(X, n) X(n, 7) X(n, 8) X(n, 9) X(n, 10) X(n, 11) X(n, 12)
#if QUANT_ROWS == 6
#define QUANT_TILES UP_TO_6
#else
#define QUANT_TILES UP_TO_2
#endif
#define DEFINE_QUANT_TILE(bits, r) static void ISA(gemm_i8_q##bits##_##r)(const graft_narrow_tile *t) { multiply_quants(t, bits, r); }
#define LIST_QUANT_TILE(bits, r) ISA(gemm_i8_q##bits##_##r),
#define QUANT_METHOD(bits) [GRAFT_WEIGHTS_Q##bits] = {"gemm_i8_q" #bits, QUANT_ROWS, 1, 1, lay_out_quants, {QUANT_TILES(LIST_QUANT_TILE, bits)}}
QUANT_TILES(DEFINE_QUANT_TILE, 2)
QUANT_TILES(DEFINE_QUANT_TILE, 4)
/* clang-format on */
#endif

#if defined(GRAFT_ISA_AVX512)

/* ---- Three digits ---- */

static void lay_out_digits(const graft_narrow_matrix *w, const float *a,
                           const graft_narrow_rows *to, size_t row) {
    round_row(w, a, to, row, DIGITS);
}

static void add_digits(float *sums, size_t rows) {
    for (size_t r = 0; r < rows; r++) EACH_HALF(v) {
            const float *first = sums + r * DIGITS * STRIP + v * LANES;
            vf32_store(sums + r * STRIP + v * LANES,
                       vf32_load(first) +
                           (vf32_load(first + STRIP) + vf32_load(first + 2 * STRIP)));
        }
}

/* ---- bfloat16 ---- */

static void lay_out_bf16(const graft_narrow_matrix *w, const float *a, const graft_narrow_rows *to,
                         size_t row) {
    for (size_t k = 0; k < w->k; k += LANES)
        vf32_store_bf16_flushed(place_of(to, row, k, 2), load_padded(a, k, w->k));
}

VEC_INLINE void multiply_bf16(const graft_narrow_tile *t, size_t rows) {
    const char *a = t->a.values, *b = t->strip;
    uintptr_t ahead = t->prefetch;
    vf32 sum[GRAFT_NARROW_ROWS][2] = {0};
    for (size_t k = 0; k < t->w->k; k += GRAFT_CHUNK) {
        ahead = prefetch_chunk(ahead, t->prefetch_step, 16);
        UNROLL for (size_t i = 0; i < GRAFT_CHUNK / 2; i++) {
            vu32 pairs[2] = {load_words(b, i, 0), load_words(b, i, 1)};
            EACH_ROW(r) {
                vi32 x = splat_word(a + r * GRAFT_CHUNK * 2 + i * 4);
                vf32 *to = sum[rows == 1 ? i % 2 : r];
                EACH_HALF(v) to[v] = vf32_dot_bf16(to[v], pairs[v], x);
            }
        }
        a += rows * GRAFT_CHUNK * 2;
        b += chunk_bytes(16);
    }
    if (rows == 1) EACH_HALF(v) sum[0][v] += sum[1][v];
    store_sums(t, sum, rows);
}

/* clang-format off */
#define DEFINE_BF16_TILE(name, r) static void ISA(name##_##r)(const graft_narrow_tile *t) { multiply_bf16(t, r); }
#define LIST_BF16_TILE(name, r) ISA(name##_##r),
UP_TO_12(DEFINE_BF16_TILE, gemm_bf16)
QUANT_TILES(DEFINE_QUANT_TILE, 8)
#define DEFINE_DIGIT_TILES(bits) \
    static void digits_q##bits##_1(const graft_narrow_tile *t) { ISA(gemm_i8_q##bits##_3)(t); add_digits(t->sums, 1); } \
    static void digits_q##bits##_2(const graft_narrow_tile *t) { ISA(gemm_i8_q##bits##_6)(t); add_digits(t->sums, 2); }
#define DIGIT_METHOD(bits) [GRAFT_WEIGHTS_Q##bits] = {"gemv_i24_q" #bits, 2, DIGITS, DIGITS, lay_out_digits, {digits_q##bits##_1, digits_q##bits##_2}}
DEFINE_DIGIT_TILES(2)
DEFINE_DIGIT_TILES(4)
DEFINE_DIGIT_TILES(8)

const graft_gemm_rounded_kernels ISA(gemm_rounded) = {{
    [GRAFT_WEIGHTS_BF16] = {"gemm_bf16", GRAFT_NARROW_ROWS, 2, 0, lay_out_bf16, {UP_TO_12(LIST_BF16_TILE, gemm_bf16)}},
    QUANT_METHOD(2), QUANT_METHOD(4), QUANT_METHOD(8)},
    {DIGIT_METHOD(2), DIGIT_METHOD(4), DIGIT_METHOD(8)}};
/* clang-format on */

#elif defined(GRAFT_ISA_AVX2)
const graft_gemm_rounded_kernels ISA(gemm_rounded) = {
    .rounded = {QUANT_METHOD(2), QUANT_METHOD(4)}};
#else
const graft_gemm_rounded_kernels ISA(gemm_rounded) = {0};
#endif
