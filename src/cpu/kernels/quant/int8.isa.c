/* The microkernels of the int8 products. Without VNNI the even and the odd bytes are multiplied
 * apart, as int16: the instruction that takes bytes would saturate. */
#include "cpu/kernels/quant/int8_tile.h"
#include "cpu/vec/vec_int8.h"

#define VECTORS (REGISTERS / 8)
#define EACH_ROW(r) UNROLL for (size_t r = 0; r < rows; r++)
#define EACH_VECTOR(v) UNROLL for (size_t v = 0; v < vectors; v++)

typedef vi32 tile_sums[GRAFT_INT8_ROWS][VECTORS];

VEC_INLINE vi32 splat_four(const uint8_t *p) {
    int32_t four;
    memcpy(&four, p, sizeof four);
    return vi32_splat(four);
}

VEC_INLINE void multiply_four(tile_sums sum, const uint8_t *const *x, size_t k, const uint8_t *w,
                              size_t rows, size_t vectors, bool vnni) {
#ifdef VEC_VNNI
    if (vnni) {
        vi32 weights[VECTORS];
        EACH_VECTOR(v) weights[v] = vi32_load(w + v * BYTES);
        EACH_ROW(r) {
            vi32 four = splat_four(x[r] + k);
            EACH_VECTOR(v) sum[r][v] = vi32_dot_bytes(sum[r][v], four, weights[v]);
        }
        return;
    }
#endif
    (void)vnni;
    UNROLL for (int odd = 0; odd < 2; odd++) {
        vi16 weights[VECTORS];
        EACH_VECTOR(v) weights[v] = (vi16)((vu16)vi32_load(w + v * BYTES) << (odd ? 0 : 8)) >> 8;
        EACH_ROW(r) {
            vu16 four = (vu16)splat_four(x[r] + k);
            vi16 two = (vi16)(odd ? four >> 8 : four & 255);
            EACH_VECTOR(v) sum[r][v] = vi32_add_pairs(sum[r][v], two, weights[v]);
        }
        __asm__("" ::: "memory"); /* loading again is cheaper than spilling */
    }
}

VEC_INLINE vi32 add_product(vi32 sum, vi32 x, vi32 w, bool vnni) {
#ifdef VEC_VNNI
    if (vnni) return vi32_dot_pairs(sum, x, w);
#endif
    (void)vnni;
    return vi32_add_product(sum, x, w);
}

VEC_INLINE void multiply(graft_int8_tile *t, size_t rows, size_t vectors, bool depthwise,
                         bool vnni) {
    tile_sums sum;
    EACH_ROW(r) EACH_VECTOR(v) sum[r][v] = vi32_load(t->start + v * LANES);
    const uint8_t *w = t->weights, *x[GRAFT_INT8_ROWS];
    EACH_ROW(r) x[r] = t->x + t->rows[r];
    uintptr_t ahead = t->prefetch;
    const size_t step = t->prefetch_step;
    for (size_t tap = 0; tap < t->tap_count; tap++) {
        size_t k = t->taps[tap], end = k + t->depth;
        if (depthwise) {
            EACH_VECTOR(v) {
                vi32 weights = vi32_load(w + v * BYTES);
                EACH_ROW(r)
                sum[r][v] =
                    add_product(sum[r][v], vi32_load_u8(x[r] + k + v * LANES), weights, vnni);
            }
            w += vectors * BYTES;
            continue;
        }
        do {
            vec_prefetch_l2((const void *)ahead); /* NOLINT(performance-no-int-to-ptr) */
            multiply_four(sum, x, k, w, rows, vectors, vnni);
            ahead += step, w += vectors * BYTES, k += 4;
        } while (k != end);
    }
    int32_t *out = t->sums;
    EACH_ROW(r) EACH_VECTOR(v) vi32_store(out + r * GRAFT_INT8_PANEL + v * LANES, sum[r][v]);
    t->rows += rows;
    t->sums = out + rows * GRAFT_INT8_PANEL;
    t->prefetch = ahead;
}

/* clang-format off */
#define HEIGHTS(X, ...) X(1, __VA_ARGS__) X(2, __VA_ARGS__) X(3, __VA_ARGS__) X(4, __VA_ARGS__) X(5, __VA_ARGS__) X(6, __VA_ARGS__)
#if VECTORS == 4
#define SIZES(X, ...) HEIGHTS(X, 1, __VA_ARGS__) HEIGHTS(X, 2, __VA_ARGS__) HEIGHTS(X, 3, __VA_ARGS__) HEIGHTS(X, 4, __VA_ARGS__)
#else
#define SIZES(X, ...) HEIGHTS(X, 1, __VA_ARGS__) HEIGHTS(X, 2, __VA_ARGS__)
#endif
#ifdef VEC_VNNI
#define VNNI_TILES(X) SIZES(X, gemm_vnni, 0, 1) SIZES(X, depthwise_vnni, 1, 1)
#else
#define VNNI_TILES(X)
#endif
#define TILES(X) SIZES(X, gemm_i8, 0, 0) SIZES(X, depthwise_i8, 1, 0) VNNI_TILES(X)
#define DEFINE_TILE(r, v, name, depthwise, vnni) \
    static void ISA(name##_##r##x##v)(graft_int8_tile *t) { multiply(t, r, v, depthwise, vnni); }
#define LIST_TILE(r, v, name, depthwise, vnni) [vnni][depthwise][(v) - 1][(r) - 1] = ISA(name##_##r##x##v),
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
    LANES, (size_t)VECTORS *LANES, {TILES(LIST_TILE)}, read_columns, correct};
