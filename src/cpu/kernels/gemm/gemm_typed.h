/* The products that the float32 microkernel does not suit: those of other types, and those of many
 * points with one tiny matrix. */
#ifndef GRAFT_CPU_KERNELS_GEMM_GEMM_TYPED_H
#define GRAFT_CPU_KERNELS_GEMM_GEMM_TYPED_H

#include "cpu/kernels/gemm/gemm.h"

/* C = A B for one panel of B, whose rows must be readable up to a whole vector if that holds them,
 * and else up to the panel's width. Strides are in elements. */
typedef struct graft_panel_product {
    const void *a, *b;
    void *c;
    size_t m, n, k, lda, a_step, ldb, ldc;
} graft_panel_product;

typedef struct graft_typed_product {
    size_t lanes, panel; /* in elements */
    void (*multiply)(const graft_panel_product *p);
    /* y[i] = row i . x, for dense rows. */
    void (*dots)(void *y, const void *rows, size_t count, const void *x, size_t length);
} graft_typed_product;

#define GRAFT_POINT_SIZE 4 /* the most for n and for k */

typedef struct graft_gemm_typed_kernels {
    graft_typed_product f64, i64, i32; /* integers wrap */
    /* Rows [m0, m1) of A B + bias, for dense A and C. NULL where vectors are too short to gain. */
    void (*points)(const graft_gemm *g, size_t m0, size_t m1);
} graft_gemm_typed_kernels;
GRAFT_DECLARE_KERNELS(gemm_typed);

#endif
