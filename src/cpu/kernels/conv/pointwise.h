/* A convolution of one tap, which is a plain matrix multiply. It has the direct method's weights.
 */
#ifndef GRAFT_CPU_KERNELS_CONV_POINTWISE_H
#define GRAFT_CPU_KERNELS_CONV_POINTWISE_H

#include "cpu/kernels/conv/conv.h"
#include "cpu/kernels/gemm/gemm.h"

/* The multiply that turns `count` pixels at `x` into as many at `y`. They are those of the batch
 * from `first` on, which tells where the residual is. It leaves out the gate. */
graft_gemm graft_pointwise_gemm(const graft_conv *conv, const float *x, float *y, size_t first,
                                size_t count);

graft_status graft_pointwise_run(graft_ctx *cx, const graft_conv *conv);

#endif
