/* Fewer multiplies, for processors whose adders work beside their multiply-add units.
 *
 * Winograd's inner product (1968) takes two terms with one multiply and two more additions:
 *     a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1
 * The sums of a0 a1 belong to a row of A and those of b0 b1 to a column of B, so they are made
 * once. Taking some of the terms so keeps both kinds of unit busy. Every other pair is taken by
 * differences instead, so that those two sums stay small when the data has a mean.
 *
 * Adding a to b is accurate only if they are of like size. So each row of A is scaled by a power
 * of two to the size of the weights, and only weights of even size qualify. Rows never mix, and
 * one that has outliers, or cannot be scaled, is multiplied plainly. */
#ifndef GRAFT_CPU_KERNELS_GEMM_GEMM_PAIRS_H
#define GRAFT_CPU_KERNELS_GEMM_GEMM_PAIRS_H

#include "cpu/kernels/gemm/gemm_tile.h"

#define GRAFT_PAIR_PERIOD 16 /* k is a multiple of this */
#define GRAFT_PAIR_ROWS 5    /* the most in a tile */
#define GRAFT_PAIR_DEEPEST 512
#define GRAFT_PAIR_STRIDE(deepest) ((size_t)(deepest) + GRAFT_PAIR_PERIOD) /* of scaled rows */

/* The floats that graft_gemm's `pairs` holds: a row of sums for each block of k, and then the size
 * of a typical weight. 0 if a matrix of this shape is not worth it here. */
size_t graft_pairs_size(const graft_ctx *cx, size_t k, size_t n);

/* Fills them in from the packed weights. False if those do not qualify. */
bool graft_pairs_measure(graft_ctx *cx, const float *packed, size_t k, size_t n, float *pairs);
bool graft_pairs_measure_narrow(graft_ctx *cx, const struct graft_narrow_matrix *w, float *pairs);

/* A scaled row of A ends with these. */
enum { GRAFT_PAIR_ROW_SUM, GRAFT_PAIR_ROW_UNSCALE };

typedef struct graft_gemm_pairs_kernels {
    size_t rows;    /* of a tile, which also holds two rows of B and their sums with A */
    size_t deepest; /* of a block of k. It is part of the arithmetic, so no cache decides it. */
    size_t share;   /* a block of A takes one of so many parts of the second cache */
    /* Writes `depth` scaled elements and what follows them. False if the row does not qualify. */
    bool (*scale_row)(float *scaled, const float *a, size_t depth, float typical);
    /* Makes the sums of `depth` rows of a full panel, and tells whether they qualify. */
    bool (*measure)(float *sums, const float *b, size_t depth, float typical);
    graft_gemm_tile_fn *tile[GRAFT_PAIR_ROWS]; /* by rows, less one; of a full panel */
} graft_gemm_pairs_kernels;
GRAFT_DECLARE_KERNELS(gemm_pairs);

/* NULL on processors that would gain nothing. */
static inline const graft_gemm_pairs_kernels *graft_pairs_kernels(const graft_ctx *cx) {
    return graft_cpu_has(&cx->cpu, GRAFT_SPARE_ADDERS) ? GRAFT_KERNELS(cx, gemm_pairs) : NULL;
}

/* The depth of the blocks of k, where there are such kernels. */
static inline size_t graft_pair_depth(const graft_ctx *cx, size_t k) {
    size_t blocks = graft_ceil_div(k, GRAFT_KERNELS(cx, gemm_pairs)->deepest);
    return graft_round_up(graft_ceil_div(k, blocks), GRAFT_PAIR_PERIOD);
}

#endif
