/* The float32 matrix multiply (GEMM) under MatMul, convolution, attention and the recurrent
 * operators: C = activation(A B + bias + residual), with B packed into panels. gemm.c has the
 * method.
 *
 * The bits of the result depend on neither the blocking nor the threads. Each element is one chain
 * of multiply-adds in the order of k, except with `pairs`, whose order depends on k alone.
 * Functions that take a const context only read what it says of the processor, so tasks may call
 * them. */
#ifndef GRAFT_CPU_KERNELS_GEMM_GEMM_H
#define GRAFT_CPU_KERNELS_GEMM_GEMM_H

#include "cpu/kernels/elementwise/activation.h"
#include "cpu/vec/dispatch.h"

/* ---- Packing ----
 *
 * A packed k x n matrix is a run of panels, each of k rows of `panel` columns. The last may be
 * narrower, and is padded with zeros to a whole number of vectors. So the columns from j on, for j
 * a multiple of `panel`, are themselves a packed matrix, at element j * k.
 *
 *     B          packed, for a panel of 2
 *     a b c      a b  d e  g h    c 0  f 0  i 0
 *     d e f      '- panel 0 -'    '- panel 1 -'
 *     g h i */

typedef struct graft_gemm_tiling {
    size_t lanes; /* floats in a vector */
    size_t panel; /* columns in a panel */
    size_t rows;  /* of A in a full tile: a block of rows is best a multiple */
} graft_gemm_tiling;

graft_gemm_tiling graft_gemm_tiles(const graft_ctx *cx);

/* A float32 matrix at any alignment. Strides are in elements. */
typedef struct graft_matrix {
    const void *data;
    size_t rows, columns, row_stride, column_stride;
    const float *column_scale; /* NULL, or a factor for each column, applied as it is packed */
} graft_matrix;

/* In floats. */
size_t graft_gemm_packed_size(const graft_ctx *cx, size_t k, size_t n);

/* Packs on this thread, or on all. `packed` is best aligned to GRAFT_ALIGN. */
void graft_gemm_pack(const graft_ctx *cx, const graft_matrix *b, float *packed);
void graft_gemm_pack_parallel(graft_ctx *cx, const graft_matrix *b, float *packed);

/* ---- Multiplying ---- */

/* C = activation(A B + bias + residual). Members that are left zero do nothing. */
typedef struct graft_gemm {
    size_t m, n, k;
    const float *a; /* row i starts at a + i * lda; rows may overlap */
    size_t lda;
    size_t a_step;  /* between the elements of a row, if that is not 1 */
    const float *b; /* packed, unless ldb is set */
    size_t ldb;     /* reads B in place; each row must be readable up to a whole vector */
    float *c;
    size_t ldc;

    /* Gathers A, for convolution: row i is `taps` runs of k / taps elements, of which run t starts
     * at a + offsets[i * taps + t], or at `zeros` if that offset is negative. */
    size_t taps;
    const int32_t *offsets;
    const float *zeros;

    bool accumulate;       /* starts from what C holds, in place of the bias */
    const float *bias;     /* n of them */
    const float *residual; /* m x n; must not overlap C */
    size_t ldr;
    bool residual_last; /* adds it after the activation */
    graft_activation activation;

    const float *next_b; /* packed weights that are needed next, to prefetch near the end */
    const float
        *pairs; /* lets graft_gemm_parallel save multiplies: see cpu/kernels/gemm/gemm_pairs.h */
    const struct graft_narrow_matrix
        *narrow;                         /* in place of B: see cpu/kernels/gemm/gemm_narrow.h */
    struct graft_prefetcher *prefetcher; /* for one thread; it is advanced by m * n * k in all */
} graft_gemm;

/* Computes rows [m0, m1) and columns [n0, n1) on this thread. n0 is a multiple of the panel, and
 * n1 is either that or n. It blocks for the caches and prefetches B. */
void graft_gemm_block(const graft_ctx *cx, const graft_gemm *g, size_t m0, size_t m1, size_t n0,
                      size_t n1);

static inline void graft_gemm_serial(const graft_ctx *cx, const graft_gemm *g) {
    graft_gemm_block(cx, g, 0, g->m, 0, g->n);
}

/* Computes all of it on the thread pool, or on this thread if it is small. With `pairs` or `narrow`
 * it takes scratch memory, and may leave an error in the context. */
void graft_gemm_parallel(graft_ctx *cx, const graft_gemm *g);

#endif
