/* What GroupedMatMul shares with its packed form. */
#ifndef GRAFT_OPS_MATRIX_GROUPED_MATMUL_H
#define GRAFT_OPS_MATRIX_GROUPED_MATMUL_H

#include "cpu/kernels/gemm/gemm.h"
#include "ops/ports.h"

enum { GRAFT_GROUPED_X, GRAFT_GROUPED_WEIGHTS, GRAFT_GROUPED_INDICES, GRAFT_GROUPED_BIAS };

/* For weights of `groups` matrices, each k x n. */
graft_status graft_infer_grouped(graft_call *c, int64_t groups, int64_t k, int64_t n);

/* Computes `g`, which lacks only its B, with the weights of a group. */
typedef void graft_group_product_fn(graft_call *c, graft_gemm *g, size_t group, void *arg);

/* In float32: one matrix multiply for each group in use, over the rows that chose it. */
graft_status graft_multiply_by_group(graft_call *c, size_t groups, graft_group_product_fn *multiply,
                                     void *arg);

#endif
