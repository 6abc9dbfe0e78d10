/* What all convolutions share, whatever their element types. */
#ifndef GRAFT_OPS_CONV_CONV_H
#define GRAFT_OPS_CONV_CONV_H

#include "cpu/kernels/conv/conv.h"
#include "ops/conv/window.h"

/* The first member of a convolution's attributes. */
typedef struct graft_conv_attrs {
    graft_window_attrs window;
    int64_t group;
} graft_conv_attrs;

#define GRAFT_CONV_FIELDS GRAFT_WINDOW_FIELDS, GRAFT_FIELD_OR(graft_conv_attrs, group, 1)

/* Checks an input against weights in ONNX's layout. Sizes, and one of the two ranks, may be open.
 */
graft_status graft_conv_resolve(graft_ctx *cx, const graft_conv_attrs *attrs, bool transposed,
                                const graft_shape *x, const graft_shape *weights,
                                graft_conv_shape *shape);

double graft_conv_flops(const graft_conv_shape *shape); /* meaningless while sizes are open */

/* In infer: checks the bias, which may be absent, and declares the output and the work. */
graft_status graft_conv_declare(graft_call *c, const graft_conv_shape *shape,
                                const graft_tensor *bias, graft_dtype dtype);

/* Fails unless `tensor`, if it is present, is a vector of that length. */
graft_status graft_require_length(graft_ctx *cx, const char *name, const graft_tensor *tensor,
                                  int64_t length);

/* The reference loop; exact for integers of up to 16 bits. `bias` may be NULL. */
graft_status graft_conv_reference(graft_ctx *cx, const graft_conv_shape *shape, const double *x,
                                  const double *weights, const double *bias, double *y);

#endif
