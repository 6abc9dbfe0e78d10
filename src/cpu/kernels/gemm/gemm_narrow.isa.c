/* Widening narrow weights to float32: in registers for a few rows, or into a panel for many. */
#include "cpu/kernels/gemm/vec_narrow.h"
#include "cpu/kernels/gemm/vec_spread.h"

#if REGISTERS >= 32
#define TILE_ROWS 4
#else
#define TILE_ROWS 2
#endif

/* An integer is masked where it lies in its word, which saves a shift, and so comes out too large
 * by a power of two. The last of a word is shifted down instead. */
VEC_INLINE size_t excess_bits(size_t bits, size_t k) {
    size_t shift = k * bits % 32;
    return shift + bits == 32 ? 0 : shift;
}

VEC_INLINE float undo_excess(size_t bits, size_t k) {
    return 1.0F / (float)(1U << excess_bits(bits, k));
}

/* Half of row k of a chunk. */
VEC_INLINE vf32 load_row(graft_weight_format format, const char *chunk, size_t k, size_t v) {
    if (format == GRAFT_WEIGHTS_F16) return vf32_load_f16(chunk + (k * STRIP + v * LANES) * 2);
    size_t bits = graft_weight_bits(format), shift = k * bits % 32;
    vu32 words = load_words(chunk, k * bits / 32, v);
    if (format == GRAFT_WEIGHTS_BF16) return (vf32)(shift ? words & 0xffff0000U : words << 16);
    return vf32_from_i32(
        (vi32)(shift + bits == 32 ? words >> shift : words & ((1U << bits) - 1) << shift));
}

/* ---- A few rows ---- */

static bool row_is_even(const float *a, size_t k) { return is_even(a, k, sum_of_squares(a, k)); }

static void lay_out(const graft_narrow_matrix *w, const float *a, const graft_narrow_rows *to,
                    size_t row) {
    size_t bits = graft_weight_bits(w->format);
    float factors[GRAFT_CHUNK];
    for (size_t k = 0; k < GRAFT_CHUNK; k++) factors[k] = w->scale_size ? undo_excess(bits, k) : 1;
    for (size_t first = 0, group = 0; first < w->k; first += w->group, group++) {
        vf32 sum = vf32_zero();
        for (size_t k = first; k < first + w->group; k += LANES) {
            vf32 x = load_padded(a, k, w->k);
            sum += x;
            vf32_store(place_of(to, row, k, sizeof *a), x * vf32_load(factors + k % GRAFT_CHUNK));
        }
        if (w->scale_size) to->terms[group * to->count + row].sum = vf32_sum(sum);
    }
}

/* Adds `chunks` chunks to `sum`. A lone row takes two sums by turns, or each would wait. */
VEC_INLINE uintptr_t take_chunks(const graft_narrow_tile *t, graft_weight_format format,
                                 size_t rows, vf32 sum[][2], const float *a, const char *chunk,
                                 size_t chunks, uintptr_t ahead) {
    const size_t bits = graft_weight_bits(format);
    vf32 odd[2] = {0};
    for (; chunks; chunks--, chunk += chunk_bytes(bits), a += rows * GRAFT_CHUNK) {
        ahead = prefetch_chunk(ahead, t->prefetch_step, bits);
        UNROLL for (size_t k = 0; k < GRAFT_CHUNK; k++) {
            vf32 weights[2];
            EACH_HALF(v) weights[v] = load_row(format, chunk, k, v);
            EACH_ROW(r) {
                vf32 x = vf32_splat(a[r * GRAFT_CHUNK + k]),
                     *to = rows == 1 && k % 2 ? odd : sum[r];
                EACH_HALF(v) to[v] = vf32_fma(x, weights[v], to[v]);
            }
        }
    }
    if (rows == 1) EACH_HALF(v) sum[0][v] += odd[v];
    return ahead;
}

VEC_INLINE void multiply(const graft_narrow_tile *t, graft_weight_format format, size_t rows) {
    const graft_narrow_matrix *w = t->w;
    const size_t bits = graft_weight_bits(format), group_bytes = graft_group_bytes(w, STRIP);
    const float *a = (const float *)t->a.values;
    const graft_group_terms *terms = t->a.terms;
    const char *group = t->strip;
    uintptr_t ahead = t->prefetch;
    vf32 sum[TILE_ROWS][2] = {0};
    if (bits == 16)
        take_chunks(t, format, rows, sum, a, group, graft_ceil_div(w->k, GRAFT_CHUNK), ahead);
    for (size_t k = 0; bits < 16 && k < w->k; k += w->group, group += group_bytes, terms += rows) {
        vf32 part[TILE_ROWS][2] = {0};
        ahead = take_chunks(t, format, rows, part, a + k * rows, first_chunk(w, group),
                            w->group / GRAFT_CHUNK, ahead);
        EACH_HALF(v) {
            vf32 scale = load_scales(w, group, v), zero = load_zeros(w, group, v, bits);
            EACH_ROW(r) {
                vf32 centred = vf32_fnma(zero, vf32_splat(terms[r].sum), part[r][v]);
                sum[r][v] = vf32_fma(scale, centred, sum[r][v]);
            }
        }
    }
    store_sums(t, sum, rows);
}

static void store(const graft_gemm *g, const float *sums, size_t m, size_t rows, size_t n,
                  bool with_residual) {
    const size_t ldc = g->ldc, ldr = g->ldr;
    float low, high;
    graft_activation_bounds(&g->activation, &low, &high);
    for (size_t j = n; j < GRAFT_MIN(n + STRIP, g->n); j += LANES, sums += LANES) {
        size_t left = g->n - j;
        vf32 bias = g->bias ? vf32_load_upto(g->bias + j, left) : vf32_zero();
        const float *residual = with_residual ? g->residual + m * ldr + j : NULL;
        float *c = g->c + m * ldc + j;
        for (size_t r = 0; r < rows; r++) {
            vf32 y = vf32_load(sums + r * STRIP) + bias;
            if (residual) y += vf32_load_upto(residual + r * ldr, left);
            y = vf32_clamp(y, vf32_splat(low), vf32_splat(high));
            if (left >= LANES)
                vf32_store(c + r * ldc, y);
            else
                vf32_store_upto(c + r * ldc, y, left);
        }
    }
}

/* ---- A panel ---- */

/* Half a strip, from row k on. */
VEC_INLINE void widen_half(const graft_narrow_matrix *w, graft_weight_format format, float *to,
                           size_t width, const char *strip, size_t v, size_t k, size_t depth) {
    const size_t bits = graft_weight_bits(format), group_bytes = graft_group_bytes(w, STRIP);
    const char *group = strip + k / w->group * group_bytes;
    size_t within = k % w->group;
    for (size_t done = 0; done < depth; done += GRAFT_CHUNK) {
        const char *chunk = first_chunk(w, group) + within / GRAFT_CHUNK * chunk_bytes(bits);
        vf32 scale = bits < 16 ? load_scales(w, group, v) : vf32_zero();
        vf32 zero = bits < 16 ? load_zeros(w, group, v, bits) : vf32_zero();
        UNROLL for (size_t i = 0; i < GRAFT_CHUNK; i++, to += width) {
            vf32 x = load_row(format, chunk, i, v);
            if (bits < 16) x = vf32_fma(x, vf32_splat(undo_excess(bits, i)), -zero) * scale;
            vf32_store(to, x);
        }
        if ((within += GRAFT_CHUNK) == w->group) within = 0, group += group_bytes;
    }
}

static void widen(const graft_narrow_matrix *matrix, float *panel, size_t k, size_t depth,
                  size_t n) {
    const graft_narrow_matrix w = *matrix;
    const size_t width = GRAFT_MIN(PANEL, graft_round_up(w.n - n, LANES));
    const size_t strip_bytes = graft_strip_bytes(&w, STRIP), band = 4 * GRAFT_CHUNK;
    for (size_t done = 0; done < depth; done += band) {
        for (size_t j = 0; j < width; j += LANES) {
            const char *strip = w.data + (n + j) / STRIP * strip_bytes;
#define WIDEN(format)                                                                       \
    widen_half(&w, format, panel + done * width + j, width, strip, j / LANES % 2, k + done, \
               GRAFT_MIN(band, depth - done))
            switch (w.format) {
            case GRAFT_WEIGHTS_F16: WIDEN(GRAFT_WEIGHTS_F16); break;
            case GRAFT_WEIGHTS_BF16: WIDEN(GRAFT_WEIGHTS_BF16); break;
            case GRAFT_WEIGHTS_Q2: WIDEN(GRAFT_WEIGHTS_Q2); break;
            case GRAFT_WEIGHTS_Q4: WIDEN(GRAFT_WEIGHTS_Q4); break;
            default: WIDEN(GRAFT_WEIGHTS_Q8);
            }
        }
    }
}

/* clang-format off */
#if TILE_ROWS == 4
#define TILES(X, name, format) X(name, format, 1) X(name, format, 2) X(name, format, 3) X(name, format, 4)
#else
#define TILES(X, name, format) X(name, format, 1) X(name, format, 2)
#endif
#define FORMATS(X) X(f16, GRAFT_WEIGHTS_F16) X(bf16, GRAFT_WEIGHTS_BF16) X(q2, GRAFT_WEIGHTS_Q2) X(q4, GRAFT_WEIGHTS_Q4) X(q8, GRAFT_WEIGHTS_Q8)
#define DEFINE_TILE(name, format, r) static void ISA(gemv_f32_##name##_##r)(const graft_narrow_tile *t) { multiply(t, format, r); }
#define LIST_TILE(name, format, r) ISA(gemv_f32_##name##_##r),
#define DEFINE_METHOD(name, format) TILES(DEFINE_TILE, name, format)
#define LIST_METHOD(name, format) [format] = {"gemv_f32_" #name, TILE_ROWS, sizeof(float), 1, lay_out, {TILES(LIST_TILE, name, format)}},
FORMATS(DEFINE_METHOD)
/* clang-format on */

const graft_gemm_narrow_kernels ISA(gemm_narrow) = {
    {FORMATS(LIST_METHOD)}, widen, row_is_even, store};
