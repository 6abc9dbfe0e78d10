/* Multiplying narrow weights as they are, with the processor's dot product of bytes.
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

#if defined(GRAFT_DOT) || defined(GRAFT_ISA_AVX2)
#include "cpu/vec/vec_dot.h"
#include <float.h>

#if defined(GRAFT_ISA_AVX512)
#define QUANT_ROWS 6
#else
#define QUANT_ROWS 4
#endif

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
                    vi32_store_u8(quants[d] + i, vi32_from_f32(digit));
                    rest = (rest - digit) * RADIX;
                }
            }
            UNROLL for (size_t d = 0; d < digits; d++)
                vec_reorder_16(place_of(&to, row * digits + d, k, 1), quants[d],
                               orders[w.format - GRAFT_WEIGHTS_Q2]);
        }
        UNROLL for (size_t d = 0; d < digits; d++) {
            float total = vf32_sum(sums[d]);
            terms[d] = (graft_group_terms){total * scale, scale, (int32_t)(-total * middle)};
            scale *= 1 / RADIX;
        }
    }
}

static void lay_out_quants(const graft_narrow_matrix *w, const float *a,
                           const graft_narrow_rows *to, size_t row) {
    round_row(w, a, to, row, 1);
}

/* A signed product takes weights of 8 bits less their middle, and then needs no offset. */
VEC_INLINE bool is_centred(size_t bits) { return VEC_DOT_IS_SIGNED && bits == 8; }

/* A lone row takes two sums by turns, or each would wait for a dot product. */
#if defined(GRAFT_DOT)
#define BY_TURNS (rows == 1)
#else
#define BY_TURNS false
#endif

VEC_INLINE void take_quants(vi32 dot[][2], size_t rows, size_t bits, const char *a,
                            const char *chunk) {
    const size_t planes = 8 / bits;
    UNROLL for (size_t i = 0; i < GRAFT_CHUNK / 4; i++) {
        vu32 quants[2];
        EACH_HALF(v) {
            quants[v] = load_words(chunk, i / planes, v) >> (i % planes * bits) &
                        ((1U << bits) - 1) * 0x01010101U;
            if (is_centred(bits)) quants[v] ^= 0x80808080U;
        }
        EACH_ROW(r) {
            vi32 x = vi32_load_for_lane(a + r * GRAFT_CHUNK, i), *to = dot[BY_TURNS ? i % 2 : r];
            EACH_HALF(v) to[v] = vi32_dot_lane(to[v], (vi32)quants[v], x, i);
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
        EACH_ROW(r) EACH_HALF(v) dot[r][v] = vi32_splat(is_centred(bits) ? 0 : terms[r].offset);
        b = first_chunk(w, group);
        do {
            ahead = prefetch_chunk(ahead, t->prefetch_step, bits);
#if defined(GRAFT_DOT)
            take_quants(dot, rows, bits, a, b);
#else /* two chunks add 16 products of at most 15 * 127 to each int16 */
            vi32 halves[QUANT_ROWS][2] = {0};
            take_quants(halves, rows, bits, a, b);
            if (a + rows * GRAFT_CHUNK < end) {
                ahead = prefetch_chunk(ahead, t->prefetch_step, bits);
                take_quants(halves, rows, bits, a += rows * GRAFT_CHUNK, b += chunk_bytes(bits));
            }
            EACH_ROW(r) EACH_HALF(v) dot[r][v] += vi32_add_halves(halves[r][v]);
#endif
            b += chunk_bytes(bits);
        } while ((a += rows * GRAFT_CHUNK) < end);
        vf32 scale[2];
        EACH_HALF(v) {
            scale[v] = load_scales(w, group, v);
            if (BY_TURNS) dot[0][v] += dot[1][v];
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
#define UP_TO_4(X, n) X(n, 1) X(n, 2) X(n, 3) X(n, 4)
#if QUANT_ROWS == 6
#define QUANT_TILES(X, n) UP_TO_4(X, n) X(n, 5) X(n, 6)
#else
#define QUANT_TILES UP_TO_4
#endif
#define DEFINE_QUANT_TILE(bits, r) static void ISA(gemm_i8_q##bits##_##r)(const graft_narrow_tile *t) { multiply_quants(t, bits, r); }
#define LIST_QUANT_TILE(bits, r) ISA(gemm_i8_q##bits##_##r),
#define QUANT_METHOD(bits) [GRAFT_WEIGHTS_Q##bits] = {"gemm_i8_q" #bits, QUANT_ROWS, 1, 1, lay_out_quants, {QUANT_TILES(LIST_QUANT_TILE, bits)}}
QUANT_TILES(DEFINE_QUANT_TILE, 2)
QUANT_TILES(DEFINE_QUANT_TILE, 4)
/* clang-format on */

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

/* clang-format off */
#if QUANT_ROWS == 6
#define DIGIT_TILES(X, bits) X(bits, 1, 3) X(bits, 2, 6)
#else
#define DIGIT_TILES(X, bits) X(bits, 1, 3)
#endif
#define DEFINE_DIGIT_TILE(bits, r, digits) \
    static void digits_q##bits##_##r(const graft_narrow_tile *t) { ISA(gemm_i8_q##bits##_##digits)(t); add_digits(t->sums, r); }
#define LIST_DIGIT_TILE(bits, r, digits) digits_q##bits##_##r,
#define DIGIT_METHOD(bits) [GRAFT_WEIGHTS_Q##bits] = {"gemv_i24_q" #bits, QUANT_ROWS / DIGITS, DIGITS, DIGITS, lay_out_digits, {DIGIT_TILES(LIST_DIGIT_TILE, bits)}}
DIGIT_TILES(DEFINE_DIGIT_TILE, 2)
DIGIT_TILES(DEFINE_DIGIT_TILE, 4)
#if defined(GRAFT_DOT)
QUANT_TILES(DEFINE_QUANT_TILE, 8)
DIGIT_TILES(DEFINE_DIGIT_TILE, 8)
#define METHODS(X) {X(2), X(4), X(8)}
#else /* AVX2's own product would saturate on weights of 8 bits */
#define METHODS(X) {X(2), X(4)}
#endif
/* clang-format on */

const graft_gemm_rounded_kernels ISA(gemm_rounded) = {METHODS(QUANT_METHOD), METHODS(DIGIT_METHOD)};

#else
const graft_gemm_rounded_kernels ISA(gemm_rounded) = {0};
#endif
