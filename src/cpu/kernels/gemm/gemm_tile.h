/* The part of the matrix multiply that each instruction set has its own build of. */
#ifndef GRAFT_CPU_KERNELS_GEMM_GEMM_TILE_H
#define GRAFT_CPU_KERNELS_GEMM_GEMM_TILE_H

#include "cpu/kernels/gemm/gemm.h"

/* A few rows of A times part of one panel of B. Members are as in graft_gemm, but point at the
 * tile. */
typedef struct graft_gemm_tile {
    size_t columns;
    size_t taps, depth; /* k goes through `taps` runs of `depth` */
    const float *a;
    size_t lda, a_step;
    const int32_t *offsets; /* NULL, or lda apart from row to row */
    const float *zeros;
    const float *b;
    size_t ldb;
    float *c;
    size_t ldc;

    const float *start; /* of the sums, with rows start_stride apart; NULL for zeros */
    size_t start_stride;
    const float *residual;
    size_t ldr;
    bool clamp;
    float low, high;

    const float *column_sums; /* for the tiles of cpu/kernels/gemm/gemm_pairs.h */

    uintptr_t prefetch; /* moves on by prefetch_step bytes with each k */
    size_t prefetch_step;
} graft_gemm_tile;

typedef void graft_gemm_tile_fn(const graft_gemm_tile *t);

#define GRAFT_TILE_ROWS 8
#define GRAFT_TILE_VECTORS 4
#define GRAFT_ROW_PANELS 4

typedef struct graft_gemm_kernels {
    graft_gemm_tiling tiling;
    /* By vectors across and rows, each less one. A tile narrower than the panel may have
     * GRAFT_TILE_ROWS rows. */
    graft_gemm_tile_fn *tile[GRAFT_TILE_VECTORS][GRAFT_TILE_ROWS];
    /* One row by GRAFT_ROW_PANELS whole panels; NULL where one panel is wide enough. */
    graft_gemm_tile_fn *row;
    /* Packs rows [k0, k1) of the panels that hold columns [n0, n1). */
    void (*pack)(const graft_matrix *b, float *packed, size_t k0, size_t k1, size_t n0, size_t n1);
    /* y[i] = row i . x, for rows that lie `stride` apart. */
    void (*dots)(float *y, const float *rows, size_t stride, size_t count, const float *x,
                 size_t length);
    void (*add)(float *y, size_t y_stride, const float *x, size_t x_stride, size_t rows,
                size_t columns);
} graft_gemm_kernels;
GRAFT_DECLARE_KERNELS(gemm);

/* The rows of the next tile, when `left` remain and a tile holds `most`. The last two share what is
 * left, since a tile of one or two rows waits for its loads. */
static inline size_t graft_tile_height(size_t left, size_t most) {
    return left <= most ? left : left < 2 * most ? (left + 1) / 2 : most;
}

#endif
