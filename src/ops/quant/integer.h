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

#include "cpu/kernels/quant/int8.h"
#include "ops/conv/conv.h"
#include "ops/matrix/matmul.h"
#include "ops/quant/quantize.h"

enum {
    GRAFT_INT_X,
    GRAFT_INT_W,
    GRAFT_INT_X_ZERO,
    GRAFT_INT_W_ZERO,
    GRAFT_INT_BIAS,
    GRAFT_INT_X_SCALE,
    GRAFT_INT_W_SCALE,
    GRAFT_INT_Y_SCALE,
    GRAFT_INT_INPUTS
};

typedef struct graft_conv_integer_attrs {
    graft_conv_attrs conv;
    bool transposed;
} graft_conv_integer_attrs;

/* Whether the fast kernels take these inputs: 8-bit operands, one set of parameters for all of x,
 * and the others at most by filter. */
bool graft_integer_is_plain(const graft_tensor *in, int64_t filters);

/* The parameters of plain inputs by filter, in scratch memory. `scale` takes in x_scale and y_scale
 * unless they are absent. */
typedef struct graft_integer_columns {
    int32_t *zeros, *bias;
    float *scale;
} graft_integer_columns;
graft_status graft_integer_read_columns(graft_ctx *cx, const graft_tensor *in, size_t filters,
                                        graft_integer_columns *columns);

/* In prepare: chooses a kernel that packs the weights on each run. */
graft_status graft_integer_prepare_product(graft_call *c, const graft_product *p);
graft_status graft_integer_prepare_conv(graft_call *c, graft_conv_shape shape);

#endif
