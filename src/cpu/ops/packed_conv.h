/* The attributes and inputs of the convolutions that passes make, with packed weights. */
#ifndef GRAFT_CPU_OPS_PACKED_CONV_H
#define GRAFT_CPU_OPS_PACKED_CONV_H

#include "ops/activation.h"
#include "ops/conv/conv.h"

/* PackedConv: a graft_conv. Its residual may broadcast either way, at a cost. */
typedef struct graft_packed_conv_attrs {
    graft_conv_attrs conv;
    bool transposed;
    graft_ints weights_shape; /* before they were packed */
    const char *method;       /* that packed them */
    bool planar;              /* the input has its channels first */
    bool residual_last;
    GRAFT_ACTIVATION_ATTRS;
} graft_packed_conv_attrs;

enum {
    GRAFT_CONV_X,
    GRAFT_CONV_WEIGHTS,
    GRAFT_CONV_BIAS,
    GRAFT_CONV_RESIDUAL,
    GRAFT_CONV_GATE,
    GRAFT_CONV_PAIRS
};

/* The widened shape for an input `x`, which may be open. */
graft_status graft_packed_conv_shape(graft_ctx *cx, const graft_packed_conv_attrs *attrs,
                                     const graft_shape *x, graft_conv_shape *shape);

/* Checks packed weights, and a bias that may be absent, against a widened shape. */
graft_status graft_check_packed(graft_ctx *cx, const graft_conv_method *method,
                                const graft_conv_shape *shape, const graft_tensor *weights,
                                const graft_tensor *bias);

/* SeparableConv: a graft_separable, whose own attributes are those of its depthwise stage. These
 * are its inputs; the outputs are the result and, without a projection, its mean over the image. */
enum {
    GRAFT_SEPARABLE_EXPAND = 3, /* weights, then bias */
    GRAFT_SEPARABLE_PROJECT = 5,
    GRAFT_SEPARABLE_RESIDUAL = 7
};

#endif
