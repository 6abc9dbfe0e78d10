/* PackedMatMulInteger and PackedConvInteger: an int8 product with packed weights and what follows
 * it fused in, as graft_int8_product describes. Only a pass makes them, and their oracle is the
 * graph that they came from. */
#ifndef GRAFT_CPU_OPS_PACKED_INTEGER_H
#define GRAFT_CPU_OPS_PACKED_INTEGER_H

#include "cpu/kernels/quant/int8.h"
#include "ops/activation.h"
#include "ops/conv/conv.h"

enum {
    GRAFT_PACKED_INT_X,
    GRAFT_PACKED_INT_WEIGHTS,
    GRAFT_PACKED_INT_X_ZERO,
    GRAFT_PACKED_INT_BIAS,
    GRAFT_PACKED_INT_X_SCALE,
    GRAFT_PACKED_INT_SCALE,
    GRAFT_PACKED_INT_SHIFT,
    GRAFT_PACKED_INT_RESIDUAL
};

/* Sets the attributes that hold an epilogue, of these operators or of QuantizedAdd. */
void graft_set_epilogue(graft_node *node, const graft_epilogue *e);

/* The widened shape of a convolution with weights of this shape. Sizes of `x` may be open. */
graft_status graft_packed_integer_shape(graft_ctx *cx, const graft_conv_attrs *attrs,
                                        bool transposed, const graft_shape *x,
                                        const graft_shape *weights, graft_conv_shape *shape);

#endif
