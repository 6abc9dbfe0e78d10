/* The kernels of cpu/kernels/gemm/gemm_pairs.h. */
#include "cpu/kernels/gemm/gemm_pairs.h"
#include "cpu/kernels/gemm/vec_spread.h"
#include "cpu/kernels/gemm/vec_tile.h"

#if defined(GRAFT_ISA_AVX512) || defined(GRAFT_ISA_AVX2)

/* clang-format off */
#if REGISTERS >= 32
#define PAIR_ROWS 5
#define TILES(X) X(1) X(2) X(3) X(4) X(5)
#define DEEPEST GRAFT_PAIR_DEEPEST
#define CACHE_SHARE 2
#define FETCH_EVERY 1
#else /* with eight sums no wait is ever made up for, so B must be in the first cache in time */
#define PAIR_ROWS 4
#define TILES(X) X(1) X(2) X(3) X(4)
#define DEEPEST 384
#define CACHE_SHARE 4
#define FETCH_EVERY 8
#endif
/* clang-format on */

/* Where a pair starts in each period of k: 1 if by sums, -1 if by differences. More pairs than
 * these are slower, as the register file cannot feed all four units at once. */
static const float signs[GRAFT_PAIR_PERIOD] = {1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0};
#define PERIOD_VECTORS (GRAFT_PAIR_PERIOD / LANES) /* no pair lies across two */

/* How far a column's root mean square may lie from the typical weight, either way, and how far
 * below that a weight counts as nothing. */
#define SPREAD 8.0F
#define NEGLIGIBLE (1 / 16.0F)

static float nearest_power_of_two(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits = (bits + 0x400000) & 0x7f800000;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static bool scale_row(float *scaled, const float *a, size_t depth, float typical) {
    float squares = sum_of_squares(a, depth), *tail = scaled + depth;
    bool even = is_even(a, depth, squares);
    if (!even || !is_moderate(squares)) {
        memset(scaled, 0, depth * sizeof *scaled);
        tail[GRAFT_PAIR_ROW_SUM] = tail[GRAFT_PAIR_ROW_UNSCALE] = 0;
        return even;
    }
    float scale = nearest_power_of_two(typical * sqrtf((float)depth / squares));
    const size_t vectors = PERIOD_VECTORS;
    vf32 sum[PERIOD_VECTORS] = {0};
    for (size_t k = 0; k < depth; k += GRAFT_PAIR_PERIOD) EACH_VECTOR(v) {
            vf32 x = vf32_load(a + k + v * LANES);
            sum[v] = vf32_fma(x, vf32_next_lanes(x), sum[v]);
            vf32_store(scaled + k + v * LANES, x * scale);
        }
    EACH_VECTOR(v) sum[v] *= vf32_load(signs + v * LANES);
    tail[GRAFT_PAIR_ROW_SUM] =
        vf32_sum(vectors == 1 ? sum[0] : sum[0] + sum[vectors - 1]) * scale * scale;
    tail[GRAFT_PAIR_ROW_UNSCALE] = 1 / scale;
    return true;
}

/* Whether some column all but ignores a whole period of k. */
static bool has_gap(const float *b, size_t depth, float typical) {
    vf32 least = vf32_splat(typical * NEGLIGIBLE / SPREAD);
    for (size_t k = 0; k < depth; k += GRAFT_PAIR_PERIOD)
        for (size_t j = 0; j < PANEL; j += LANES) {
            vf32 sum = vf32_zero();
            UNROLL for (size_t i = 0; i < GRAFT_PAIR_PERIOD; i++) {
                sum += vf32_abs(vf32_load(b + (k + i) * PANEL + j));
            }
            if (vmask_bits(vf32_lt(sum, least))) return true;
        }
    return false;
}

/* A row or a column of small weights may meet large inputs, and sparse weights often pick inputs
 * out exactly. Neither would survive being added to the other. */
static bool measure(float *sums, const float *b, size_t depth, float typical) {
    if (has_gap(b, depth, typical)) return false;
    const size_t vectors = VECTORS;
    vf32 sum[VECTORS] = {0}, squares[VECTORS] = {0}, least = vf32_splat(typical * NEGLIGIBLE);
    size_t substantial = 0;
    for (size_t k = 0; k < depth; k++, b += PANEL) {
        float sign = signs[k % GRAFT_PAIR_PERIOD];
        size_t before = substantial;
        EACH_VECTOR(v) {
            vf32 w = vf32_load(b + v * LANES);
            if (sign != 0) sum[v] = vf32_fma(w * sign, vf32_load(b + PANEL + v * LANES), sum[v]);
            squares[v] = vf32_fma(w, w, squares[v]);
            substantial += (size_t)__builtin_popcount(vmask_bits(vf32_lt(least, vf32_abs(w))));
        }
        if (substantial == before) return false;
    }
    float expected = typical * typical * (float)depth;
    vf32 low = vf32_splat(expected / (SPREAD * SPREAD)),
         high = vf32_splat(expected * SPREAD * SPREAD);
    unsigned even = (1U << LANES) - 1;
    EACH_VECTOR(v) {
        vf32_store(sums + v * LANES, sum[v]);
        even &= vmask_bits(vf32_lt(low, squares[v])) & vmask_bits(vf32_lt(squares[v], high));
    }
    return even == (1U << LANES) - 1 && substantial > depth * PANEL / 2;
}

VEC_INLINE void take_pair(vf32 sum[][VECTORS], size_t rows, const float *a, size_t lda,
                          const float *b, bool by_sums) {
    const size_t vectors = VECTORS;
    vf32 b0[VECTORS], b1[VECTORS];
    EACH_VECTOR(v) b0[v] = vf32_load(b + v * LANES), b1[v] = vf32_load(b + PANEL + v * LANES);
    EACH_ROW(r) {
        vf32 a0 = vf32_splat(a[r * lda]), a1 = vf32_splat(a[r * lda + 1]);
        EACH_VECTOR(v) {
            sum[r][v] = by_sums ? vf32_accumulate(sum[r][v], a0 + b1[v], a1 + b0[v])
                                : vf32_accumulate(sum[r][v], b1[v] - a0, a1 - b0[v]);
        }
    }
}

VEC_INLINE void take_one(vf32 sum[][VECTORS], size_t rows, const float *a, size_t lda,
                         const float *b) {
    const size_t vectors = VECTORS;
    vf32 weights[VECTORS];
    EACH_VECTOR(v) weights[v] = vf32_load(b + v * LANES);
    EACH_ROW(r) {
        vf32 x = vf32_splat(a[r * lda]);
        EACH_VECTOR(v) sum[r][v] = vf32_accumulate(sum[r][v], x, weights[v]);
    }
}

VEC_INLINE void multiply(const graft_gemm_tile *t, size_t rows) {
    const size_t vectors = VECTORS, lda = GRAFT_PAIR_STRIDE(DEEPEST),
                 step = t->prefetch_step * FETCH_EVERY;
    const float *a = t->a, *b = t->b, *tail = a + t->depth;
    uintptr_t ahead = t->prefetch;
    vf32 sum[PAIR_ROWS][VECTORS];
    EACH_ROW(r) EACH_VECTOR(v) {
        sum[r][v] = -tail[r * lda + GRAFT_PAIR_ROW_SUM] - vf32_load(t->column_sums + v * LANES);
    }
    for (; a < tail; a += GRAFT_PAIR_PERIOD, b += GRAFT_PAIR_PERIOD * PANEL)
        UNROLL for (size_t k = 0; k < GRAFT_PAIR_PERIOD; k++) {
            if (k % FETCH_EVERY == 0) ahead = prefetch_and_step(ahead, step);
            if (PAIR_ROWS < 5) vec_prefetch(b + (k + 12) * PANEL);
            if (signs[k] != 0)
                take_pair(sum, rows, a + k, lda, b + k * PANEL, signs[k] > 0);
            else if (signs[k - 1] == 0)
                take_one(sum, rows, a + k, lda, b + k * PANEL);
        }
    EACH_ROW(r) EACH_VECTOR(v) {
        vf32 start = t->start ? vf32_load(t->start + r * t->start_stride + v * LANES) : vf32_zero();
        sum[r][v] = vf32_fma(sum[r][v], vf32_splat(tail[r * lda + GRAFT_PAIR_ROW_UNSCALE]), start);
    }
    tile_finish(t, sum, rows, vectors);
}

/* clang-format off */
#define DEFINE_TILE(r) static void ISA(gemm_pairs_f32_##r)(const graft_gemm_tile *t) { multiply(t, r); }
#define LIST_TILE(r) ISA(gemm_pairs_f32_##r),
TILES(DEFINE_TILE)
/* clang-format on */

const graft_gemm_pairs_kernels ISA(gemm_pairs) = {PAIR_ROWS, DEEPEST, CACHE_SHARE,
                                                  scale_row, measure, {TILES(LIST_TILE)}};

#else
const graft_gemm_pairs_kernels ISA(gemm_pairs) = {0};
#endif
