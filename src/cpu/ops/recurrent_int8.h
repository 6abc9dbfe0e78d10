/* An LSTM's W or R as 8-bit integers, which multiply rows that are quantised one by one. For each
 * direction the packed tensor holds the weights of cpu/kernels/quant/int8.h, and then their scales.
 */
#ifndef GRAFT_CPU_OPS_RECURRENT_INT8_H
#define GRAFT_CPU_OPS_RECURRENT_INT8_H

#include "cpu/kernels/gemm/gemm.h"
#include "cpu/kernels/quant/int8.h"

/* One direction of k x n weights takes k rows of so many floats. */
size_t graft_recurrent_int8_width(const graft_ctx *cx, size_t k, size_t n);

/* `packed` must be zeroed. */
void graft_recurrent_int8_pack(graft_ctx *cx, size_t k, size_t n, const graft_int8_weights *w,
                               const float *scales, float *packed);

/* C = A B + bias, for such a B, and dense A and C. It uses the thread pool. */
void graft_recurrent_int8_multiply(graft_ctx *cx, const graft_gemm *g, bool asymmetric);

#endif
