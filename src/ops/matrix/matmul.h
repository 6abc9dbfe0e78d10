/* The shapes of a matrix product, for MatMul and its kin. */
#ifndef GRAFT_OPS_MATRIX_MATMUL_H
#define GRAFT_OPS_MATRIX_MATMUL_H

#include "ops/ops.h"

/* Element (i, p) of a matrix of A is at i * a_row + p * a_column, and likewise for B. Dimensions
 * may be symbolic; the strides are for static ones only. */
typedef struct graft_product {
    int64_t m, n, k;
    int64_t a_row, a_column, b_row, b_column;
    graft_shape a_batch, b_batch, batch;
    graft_shape result;
} graft_product;

/* numpy's matmul of shapes whose ranks are known. A transpose swaps the last two axes. */
graft_status graft_product_resolve(graft_ctx *cx, const graft_shape *a, const graft_shape *b,
                                   bool transpose_a, bool transpose_b, graft_product *p);

/* Where the operands of the result's matrix number `index` start, in elements. */
void graft_product_offsets(const graft_product *p, int64_t index, int64_t *a, int64_t *b);

/* In prepare: these choose the kernel for inputs 0 and 1. The first leaves float64 and integers to
 * the second. */
graft_status graft_product_prepare(graft_call *c, const graft_product *p);
graft_status graft_product_prepare_typed(graft_call *c, const graft_product *p);

#endif
