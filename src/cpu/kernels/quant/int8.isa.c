/* The microkernels of the int8 products. They differ in how they take a step along a run. */
#include "cpu/kernels/quant/int8_tile.h"
#include "cpu/vec/vec_dot.h"

#define VECTORS (REGISTERS / 8)
#define EACH_ROW(r) UNROLL for (size_t r = 0; r < rows; r++)
#define EACH_VECTOR(v) UNROLL for (size_t v = 0; v < vectors; v++)

typedef vi32 tile_sums[GRAFT_INT8_ROWS][VECTORS];

/* What the tiles read next. */
typedef struct cursor {
    const uint8_t *x[GRAFT_INT8_ROWS], *w;
    const uint64_t *flags;
    size_t k;
} cursor;

#if defined(GRAFT_DOT_I8MM)
#define STEP 8

/* Two rows by four filters lie in two vectors, which hold two filters each while they are summed.
 * A last odd row pairs with itself. */
VEC_INLINE void regroup(tile_sums sum, size_t rows, size_t vectors) {
    UNROLL for (size_t r = 0; r < rows; r += 2) EACH_VECTOR(v)
        vi32_swap_halves(&sum[r][v], &sum[r + 1][v]);
}

VEC_INLINE void take_step(tile_sums sum, const cursor *c, size_t rows, size_t vectors) {
    vi32 inputs[GRAFT_INT8_ROWS / 2];
    UNROLL for (size_t r = 0; r < rows; r += 2) inputs[r / 2] =
        vi32_load_halves(c->x[r] + c->k, c->x[GRAFT_MIN(r + 1, rows - 1)] + c->k);
    EACH_VECTOR(v) {
        vi32 weights[2] = {vi32_load(c->w + 2 * v * BYTES), vi32_load(c->w + (2 * v + 1) * BYTES)};
        UNROLL for (size_t r = 0; r < rows + rows % 2; r++) sum[r][v] =
            vi32_multiply_2x8x2(sum[r][v], inputs[r / 2], weights[r % 2]);
    }
}

#elif defined(GRAFT_DOT_DOTPROD)
#define STEP 4

/* One load of a row serves `steps`, which is 1 or 4. */
VEC_INLINE void take_steps(tile_sums sum, const cursor *c, size_t rows, size_t vectors,
                           size_t steps) {
    vi32 inputs[GRAFT_INT8_ROWS];
    EACH_ROW(r)
    inputs[r] = steps == 1 ? vi32_splat_word(c->x[r] + c->k) : vi32_load(c->x[r] + c->k);
    UNROLL for (size_t i = 0; i < steps; i++) EACH_VECTOR(v) {
        vi32 weights = vi32_load(c->w + (i * vectors + v) * BYTES);
        EACH_ROW(r) sum[r][v] = vi32_dot_lane(sum[r][v], weights, inputs[r], i);
    }
}

VEC_INLINE void take_step(tile_sums sum, const cursor *c, size_t rows, size_t vectors) {
    take_steps(sum, c, rows, vectors, 1);
}

#elif defined(GRAFT_DOT)
#define STEP 4

VEC_INLINE void take_step(tile_sums sum, const cursor *c, size_t rows, size_t vectors) {
    vi32 weights[VECTORS];
    EACH_VECTOR(v) weights[v] = vi32_load(c->w + v * BYTES);
    EACH_ROW(r) {
        vi32 four = vi32_splat_word(c->x[r] + c->k);
        EACH_VECTOR(v) sum[r][v] = vi32_dot_bytes(sum[r][v], four, weights[v]);
    }
}

#else
#define STEP 4

/* Multiplies the even and the odd bytes apart, as int16. */
VEC_INLINE void take_step(tile_sums sum, const cursor *c, size_t rows, size_t vectors) {
    UNROLL for (int odd = 0; odd < 2; odd++) {
        vi16 weights[VECTORS];
        EACH_VECTOR(v) weights[v] = (vi16)((vu16)vi32_load(c->w + v * BYTES) << (odd ? 0 : 8)) >> 8;
        EACH_ROW(r) {
#if defined(GRAFT_ISA_AVX2)
            vec_add_half_word(sum[r], c->x[r] + c->k, odd, weights, vectors);
#else
            vu16 four = (vu16)vi32_splat_word(c->x[r] + c->k);
            vi16 two = (vi16)(odd ? four >> 8 : four & 255);
            EACH_VECTOR(v) sum[r][v] = vi32_add_pairs(sum[r][v], two, weights[v]);
#endif
        }
        __asm__("" ::: "memory"); /* loading again is cheaper than spilling */
    }
}
#endif

#if !defined(GRAFT_DOT_I8MM)
#define regroup(sum, rows, vectors) (void)0
#endif

#if defined(GRAFT_ISA_AVX2) && !defined(GRAFT_DOT)
#define FLAGS 64 /* in a word */

/* Takes the steps whose bits are set. */
VEC_INLINE void take_some(tile_sums sum, const cursor *from, uint64_t steps, bool flagged,
                          uintptr_t *ahead, size_t ahead_step, size_t rows, size_t vectors) {
    vi32 ones = flagged ? vi32_splat(0) : vec_fresh_ones();
    for (cursor c = *from; steps; steps &= steps - 1) {
        c.k = (unsigned)__builtin_ctzll(steps) * STEP;
        c.w = from->w + c.k * vectors * LANES;
        vec_prefetch_l2((const void *)*ahead); /* NOLINT(performance-no-int-to-ptr) */
        *ahead += ahead_step;
        __asm__("" : "+r"(c.k), "+r"(*ahead));
        if (flagged) {
            take_step(sum, &c, rows, vectors);
        } else {
            vi32 first = vi32_load(c.w);
            EACH_ROW(r) vec_add_word(sum[r], c.x[r] + c.k, first, c.w + BYTES, ones, vectors);
        }
    }
}

/* AVX2's product of bytes serves the steps that have no flag. Those go first and the others after
 * them, since no processor could foresee a choice for each step. */
VEC_INLINE void take_words(graft_int8_tile *t, tile_sums sum, cursor c, size_t rows, size_t vectors,
                           size_t taps, size_t words) {
    uintptr_t ahead = t->prefetch;
    const size_t step = t->prefetch_step, steps = t->depth / STEP;
    for (size_t tap = 0; tap < taps; tap++)
        for (size_t word = 0; word < words; word++) {
            size_t count = word + 1 < words ? FLAGS : steps - word * FLAGS;
            uint64_t all = UINT64_MAX >> (FLAGS - count), flagged;
            memcpy(&flagged, c.flags++, sizeof flagged);
            if (t->large) {
                uint64_t large = 0;
                EACH_ROW(r) large |= t->large[r * words + word];
                flagged &= large;
            }
            EACH_ROW(r) c.x[r] = t->x + t->taps[tap] + word * FLAGS * STEP + t->rows[r];
            take_some(sum, &c, all & ~flagged, false, &ahead, step, rows, vectors);
            take_some(sum, &c, all & flagged, true, &ahead, step, rows, vectors);
            c.w += count * vectors * BYTES;
        }
    t->prefetch = ahead;
    if (t->large) t->large += rows * words;
}

/* A shallow tile would spend as long on setting up the loops as in them. */
VEC_INLINE void take_runs(graft_int8_tile *t, tile_sums sum, cursor c, size_t rows,
                          size_t vectors) {
    size_t words = graft_ceil_div(t->depth / STEP, FLAGS);
    if (rows == GRAFT_INT8_ROWS && t->tap_count == 1 && words == 1)
        take_words(t, sum, c, rows, vectors, 1, 1);
    else
        take_words(t, sum, c, rows, vectors, t->tap_count, words);
}

static void find_large(uint64_t *bits, const uint8_t *x, size_t depth) {
    for (size_t first = 0; first < depth; first += FLAGS * STEP) {
        uint64_t word = 0;
        for (size_t k = 0; k < GRAFT_MIN(depth - first, FLAGS * STEP); k += BYTES)
            word |= (uint64_t)vmask_bits(((vu32)vi32_load(x + first + k) & 0x80808080) != 0)
                    << k / STEP;
        *bits++ = word;
    }
}
#else
VEC_INLINE void take_runs(graft_int8_tile *t, tile_sums sum, cursor c, size_t rows,
                          size_t vectors) {
    uintptr_t ahead = t->prefetch;
    const size_t step = t->prefetch_step * (STEP / 4);
    for (size_t tap = 0; tap < t->tap_count; tap++) {
        c.k = t->taps[tap];
        const size_t end = c.k + t->depth;
#if defined(GRAFT_DOT_DOTPROD)
        for (; c.k + 4 * STEP <= end;
             c.k += 4 * STEP, c.w += 4 * vectors * BYTES, ahead += 4 * step) {
            vec_prefetch_l2((const void *)ahead); /* NOLINT(performance-no-int-to-ptr) */
            take_steps(sum, &c, rows, vectors, 4);
        }
        if (c.k == end) continue;
#endif
        do {
            vec_prefetch_l2((const void *)ahead); /* NOLINT(performance-no-int-to-ptr) */
            take_step(sum, &c, rows, vectors);
            ahead += step, c.w += vectors * LANES * STEP, c.k += STEP;
        } while (c.k != end);
    }
    t->prefetch = ahead;
}
#endif

VEC_INLINE vi32 add_product(vi32 sum, vi32 x, vi32 w) {
#if defined(GRAFT_DOT) && defined(VEC_VNNI)
    return vi32_dot_pairs(sum, x, w);
#else
    return vi32_add_product(sum, x, w);
#endif
}

VEC_INLINE void take_taps(const graft_int8_tile *t, tile_sums sum, cursor c, size_t rows,
                          size_t vectors) {
    for (size_t tap = 0; tap < t->tap_count; tap++, c.w += vectors * BYTES) EACH_VECTOR(v) {
            vi32 weights = vi32_load(c.w + v * BYTES);
            size_t k = t->taps[tap] + v * LANES;
            EACH_ROW(r) sum[r][v] = add_product(sum[r][v], vi32_load_u8(c.x[r] + k), weights);
        }
}

VEC_INLINE void multiply(graft_int8_tile *t, size_t rows, size_t vectors, bool depthwise) {
    tile_sums sum;
    UNROLL for (size_t r = 0; r < GRAFT_INT8_ROWS; r++) EACH_VECTOR(v) sum[r][v] =
        vi32_load(t->start + v * LANES);
    cursor c = {.w = t->weights, .flags = t->flags};
    EACH_ROW(r) c.x[r] = t->x + t->rows[r];
    if (depthwise) {
        take_taps(t, sum, c, rows, vectors);
    } else {
        regroup(sum, rows, vectors);
        take_runs(t, sum, c, rows, vectors);
        regroup(sum, rows, vectors);
    }
    int32_t *out = t->sums;
    EACH_ROW(r) EACH_VECTOR(v) vi32_store(out + r * GRAFT_INT8_PANEL + v * LANES, sum[r][v]);
    t->rows += rows;
    t->sums = out + rows * GRAFT_INT8_PANEL;
}

/* clang-format off */
#define HEIGHTS(X, ...) X(1, __VA_ARGS__) X(2, __VA_ARGS__) X(3, __VA_ARGS__) X(4, __VA_ARGS__) X(5, __VA_ARGS__) X(6, __VA_ARGS__)
#if VECTORS == 4
#define SIZES(X, ...) HEIGHTS(X, 1, __VA_ARGS__) HEIGHTS(X, 2, __VA_ARGS__) HEIGHTS(X, 3, __VA_ARGS__) HEIGHTS(X, 4, __VA_ARGS__)
#else
#define SIZES(X, ...) HEIGHTS(X, 1, __VA_ARGS__) HEIGHTS(X, 2, __VA_ARGS__)
#endif
#define TILES(X) SIZES(X, gemm_i8, 0) SIZES(X, depthwise_i8, 1)
#define DEFINE_TILE(r, v, name, depthwise) \
    static void ISA(name##_##r##x##v)(graft_int8_tile *t) { multiply(t, r, v, depthwise); }
#define LIST_TILE(r, v, name, depthwise) [depthwise][(v) - 1][(r) - 1] = ISA(name##_##r##x##v),
TILES(DEFINE_TILE)
/* clang-format on */

VEC_INLINE vf32 load_or_zeros(const void *p, size_t at, size_t count) {
    return p ? vf32_load_upto((const float *)p + at, count) : vf32_zero();
}

static void read_columns(const graft_int8_product *p, const graft_int8_layout *l, int x_zero,
                         size_t first, size_t count, graft_int8_columns *columns) {
    for (size_t i = 0; i < count; i += LANES) {
        size_t at = first + i, n = count - i;
        vi32 sums = vi32_load(p->weights + at * sizeof(int32_t));
        vi32 bias = (vi32)load_or_zeros(p->bias, at, n);
        vi32_store(columns->start + i, vi32_sub(bias, vi32_mul(sums, vi32_splat(x_zero))));
        vi32_store(columns->zeros + i, vi32_load(p->weights + l->zeros_at + at * sizeof(int32_t)));
        vf32_store(columns->scale + i,
                   p->x_scale * (p->scale ? vf32_load_upto(p->scale + at, n) : vf32_splat(1)));
        vf32_store(columns->shift + i, load_or_zeros(p->shift, at, n));
    }
}

static void correct(const graft_sums *s, const int32_t *zeros, const int32_t *input_sums) {
    for (size_t r = 0; r < s->rows; r++)
        for (size_t i = 0; i < s->columns; i += LANES) {
            int32_t *at = s->sums + r * GRAFT_INT8_PANEL + i;
            vi32 excess = vi32_mul(vi32_load(zeros + i), vi32_splat(input_sums[r]));
            vi32_store(at, vi32_sub(vi32_load(at), excess));
        }
}

const graft_int8_kernels ISA(int8) = {
    LANES,
    (size_t)VECTORS *LANES,
    STEP,
    .tile = {TILES(LIST_TILE)},
    read_columns,
    correct,
#if defined(GRAFT_DOT_DOTPROD)
    .signed_inputs = true,
#elif defined(GRAFT_ISA_AVX2) && !defined(GRAFT_DOT)
    .flags = true, .find_large = find_large,
#endif
};
