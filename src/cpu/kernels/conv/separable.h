/* A depthwise convolution with the pointwise ones around it, run by bands of rows so that the wide
 * tensors between them never leave the cache. */
#ifndef GRAFT_CPU_KERNELS_CONV_SEPARABLE_H
#define GRAFT_CPU_KERNELS_CONV_SEPARABLE_H

#include "cpu/kernels/conv/conv.h"

/* The stages' own `x` and `y` are not used, and one without weights is left out. The depthwise one
 * has two spatial axes and one filter a channel; only the projection may have a residual. */
typedef struct graft_separable {
    graft_conv expand, depthwise, project;
    const float *x;
    float *y;
    float *means; /* NULL, or [batch][channel]: of the depthwise stage, if there is no projection */
} graft_separable;

graft_status graft_separable_run(graft_ctx *cx, const graft_separable *s);

#endif
