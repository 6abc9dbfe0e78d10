/* The microkernels of the float32 matrix multiply, and the packing of its right operand. */
#include "cpu/kernels/gemm/vec_tile.h"

VEC_INLINE const float *row_of_a(const graft_gemm_tile *t, size_t r, size_t tap) {
    if (!t->offsets) return t->a + r * t->lda;
    int32_t offset = t->offsets[r * t->lda + tap];
    return offset < 0 ? t->zeros : t->a + offset;
}

VEC_INLINE void multiply(const graft_gemm_tile *t, size_t rows, size_t vectors) {
    vf32 sum[GRAFT_TILE_ROWS][VECTORS];
    EACH_ROW(r) EACH_VECTOR(v) sum[r][v] = vf32_zero();
    if (t->start) EACH_ROW(r) EACH_VECTOR(v) {
            sum[r][v] = load_part(t->start + r * t->start_stride, v, vectors, t->columns);
        }
    const float *b = t->b;
    uintptr_t ahead = t->prefetch;
    /* A narrow tile has few loads to spare. */
    const size_t fetches = vectors * LANES > 32 ? 2 : 1, step = t->prefetch_step / fetches;
    for (size_t tap = 0; tap < t->taps; tap++) {
        const float *a[GRAFT_TILE_ROWS];
        EACH_ROW(r) a[r] = row_of_a(t, r, tap);
        for (size_t k = 0, left = t->depth; left; left--, k += t->a_step) {
            vf32 weights[VECTORS];
            EACH_VECTOR(v) weights[v] = vf32_load(b + v * LANES);
            UNROLL for (size_t i = 0; i < fetches; i++) ahead = prefetch_and_step(ahead, step);
            EACH_ROW(r) {
#if defined(GRAFT_ISA_NEON)
                EACH_VECTOR(v) sum[r][v] = vf32_accumulate_by(sum[r][v], weights[v], a[r][k]);
#else
                vf32 x = vf32_splat(a[r][k]);
                EACH_VECTOR(v) sum[r][v] = vf32_fma(x, weights[v], sum[r][v]);
#endif
            }
            b += t->ldb;
        }
    }
    tile_finish(t, sum, rows, vectors);
}

/* One row has too few sums in a panel to hide the latency of a multiply-add, so it takes several.
 * They stand as the rows of the tile, and lie ldb apart in B. */
static void multiply_row(const graft_gemm_tile *t) {
    const size_t rows = GRAFT_ROW_PANELS, vectors = VECTORS;
    vf32 sum[GRAFT_ROW_PANELS][VECTORS] = {0};
    if (t->start) EACH_ROW(r) EACH_VECTOR(v) {
            sum[r][v] = vf32_load(t->start + r * PANEL + v * LANES);
        }
    for (size_t k = 0; k < t->depth; k++) {
        vf32 x = vf32_splat(t->a[k * t->a_step]);
        EACH_ROW(r) EACH_VECTOR(v) {
            sum[r][v] =
                vf32_fma(x, vf32_load(t->b + r * t->ldb + k * PANEL + v * LANES), sum[r][v]);
        }
    }
    tile_finish(t, sum, rows, vectors);
}

/* clang-format off */
#define FULL_TILES(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v)
#define NARROW_TILES(X, v) FULL_TILES(X, v) X(7, v) X(8, v)
#if VECTORS == 4
#define TILES(X) NARROW_TILES(X, 1) NARROW_TILES(X, 2) NARROW_TILES(X, 3) FULL_TILES(X, 4)
#else
#define TILES(X) NARROW_TILES(X, 1) FULL_TILES(X, 2)
#endif
#define DEFINE_TILE(r, v) static void ISA(gemm_f32_##r##x##v)(const graft_gemm_tile *t) { multiply(t, r, v); }
#define LIST_TILE(r, v) [(v) - 1][(r) - 1] = ISA(gemm_f32_##r##x##v),
TILES(DEFINE_TILE)
/* clang-format on */

/* ---- Packing ---- */

static const char *element(const graft_matrix *b, size_t row, size_t column) {
    return (const char *)b->data +
           (row * b->row_stride + column * b->column_stride) * sizeof(float);
}

/* Up to LANES floats that lie `stride` apart, at any alignment. */
VEC_INLINE vf32 gather(const char *p, size_t stride, size_t count) {
    if (stride == 1 && count >= LANES) return vf32_load(p);
    float lanes[LANES] = {0};
    for (size_t i = 0; i < GRAFT_MIN(count, LANES); i++)
        memcpy(&lanes[i], p + i * stride * sizeof(float), sizeof(float));
    return vf32_load(lanes);
}

VEC_INLINE vf32 scaled(const graft_matrix *b, vf32 x, size_t column) {
    return b->column_scale ? x * vf32_load_upto(b->column_scale + column, b->columns - column) : x;
}

/* Rows [k0, k1), at most LANES, of the vector of columns from j on. */
static void pack_square(const graft_matrix *b, float *to, size_t width, size_t k0, size_t k1,
                        size_t j) {
    size_t columns = b->columns - j;
    if (b->row_stride == 1 && k1 - k0 == LANES) {
        vf32 square[LANES];
        UNROLL for (size_t i = 0; i < LANES; i++) {
            square[i] = i < columns ? vf32_load(element(b, k0, j + i)) : vf32_zero();
        }
        vf32_transpose(square);
        UNROLL for (size_t i = 0; i < LANES; i++)
            vf32_store(to + i * width, scaled(b, square[i], j));
        return;
    }
    for (size_t k = k0; k < k1; k++, to += width)
        vf32_store(to, scaled(b, gather(element(b, k, j), b->column_stride, columns), j));
}

/* Rows [k0, k1) of the full panel from column j on, when B's rows are dense. */
static void copy_rows(const graft_matrix *b, float *to, size_t k0, size_t k1, size_t j) {
    const size_t vectors = VECTORS;
    for (size_t k = k0; k < k1; k++, to += PANEL) EACH_VECTOR(v) {
            vf32 x = vf32_load(element(b, k, j) + v * sizeof x);
            vf32_store(to + v * LANES, scaled(b, x, j + v * LANES));
        }
}

static void pack_panel(const graft_matrix *b, float *packed, size_t k0, size_t k1, size_t j) {
    size_t columns = GRAFT_MIN(PANEL, b->columns - j), width = graft_round_up(columns, LANES);
    float *to = packed + j * b->rows + k0 * width;
    if (b->column_stride == 1 && columns == PANEL)
        copy_rows(b, to, k0, k1, j);
    else
        for (size_t i = 0; i < width; i += LANES) pack_square(b, to + i, width, k0, k1, j + i);
}

static void pack(const graft_matrix *matrix, float *packed, size_t k0, size_t k1, size_t n0,
                 size_t n1) {
    const graft_matrix b = *matrix;
    /* Reads the source in about the order that it lies in. */
    size_t band = b.row_stride == 1 ? PANEL : n1 - n0;
    for (size_t first = n0; first < n1; first += band)
        for (size_t k = k0; k < k1; k += LANES)
            for (size_t j = first; j < GRAFT_MIN(first + band, n1); j += PANEL)
                pack_panel(&b, packed, k, GRAFT_MIN(k + LANES, k1), j);
}

/* ---- Rows against one vector ---- */

VEC_INLINE void dot_rows(float *y, const float *a, size_t stride, size_t rows, const float *x,
                         size_t length) {
    vf32 sum[4] = {0};
    size_t i = 0;
    for (; i + LANES <= length; i += LANES)
        EACH_ROW(r) sum[r] = vf32_fma(vf32_load(a + r * stride + i), vf32_load(x + i), sum[r]);
    if (i < length) EACH_ROW(r) {
            sum[r] = vf32_fma(vf32_load_upto(a + r * stride + i, length - i),
                              vf32_load_upto(x + i, length - i), sum[r]);
        }
    EACH_ROW(r) y[r] = vf32_sum(sum[r]);
}

static void dots(float *y, const float *rows, size_t stride, size_t count, const float *x,
                 size_t length) {
    size_t i = 0;
    for (; i + 4 <= count; i += 4) dot_rows(y + i, rows + i * stride, stride, 4, x, length);
    for (; i < count; i++) dot_rows(y + i, rows + i * stride, stride, 1, x, length);
}

static void add(float *y, size_t y_stride, const float *x, size_t x_stride, size_t rows,
                size_t columns) {
    for (size_t r = 0; r < rows; r++, y += y_stride, x += x_stride) {
        size_t j = 0;
        for (; j + LANES <= columns; j += LANES)
            vf32_store(y + j, vf32_load(y + j) + vf32_load(x + j));
        for (; j < columns; j++) y[j] += x[j];
    }
}

const graft_gemm_kernels ISA(gemm) = {
    {LANES, PANEL, ROWS}, {TILES(LIST_TILE)}, LANES < 16 ? multiply_row : NULL, pack, dots, add};
