/* MatMulInteger and ConvInteger: where every int8 product of a model is lowered to.
 *
 *     sum = bias + the product of (x - x_zero) and (w - w_zero), in int32, which wraps
 *
 * With no scale that is the result. With any, the result is float32:
 * (float)sum * (x_scale * w_scale / y_scale). Only x and w must be there. The parameters of w may
 * differ by column or filter, and those of a matrix x by row. The bias is as Conv's, or Gemm's C.
 * MatMulInteger also takes 8-bit floats, whose sum does not wrap. */
#ifndef GRAFT_OPS_QUANT_INTEGER_H
#define GRAFT_OPS_QUANT_INTEGER_H

#include "ops/conv/conv.h"
#include "ops/quant/quantize.h"

enum {
    GRAFT_INT_X,
    GRAFT_INT_W,
    GRAFT_INT_X_ZERO,
    GRAFT_INT_W_ZERO,
    GRAFT_INT_BIAS,
    GRAFT_INT_X_SCALE,
    GRAFT_INT_W_SCALE,
    GRAFT_INT_Y_SCALE
};

typedef struct graft_conv_integer_attrs {
    graft_conv_attrs conv;
    bool transposed;
} graft_conv_integer_attrs;

#endif
