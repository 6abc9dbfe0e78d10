/* The first step of every packing for the matrix kernel: the filters, a panel at a time. */
#ifndef GRAFT_CPU_KERNELS_CONV_PANELS_H
#define GRAFT_CPU_KERNELS_CONV_PANELS_H

#include "cpu/kernels/conv/conv.h"

typedef struct graft_filter_panel {
    const float *data;    /* [channel][tap][width], scaled */
    size_t bundle, first; /* its first filter within the bundle */
    size_t width;         /* a whole number of vectors, filled up with zeros */
} graft_filter_panel;

/* Calls `place` for each panel of each bundle, on all threads. A bundle is `joined` groups taken as
 * one, with zeros for the weights between them; a last one with fewer is filled up with zeros too.
 * Only ordinary groups that fit a vector together may be joined. */
typedef void graft_panel_fn(const void *arg, const graft_filter_panel *panel);
graft_status graft_each_filter_panel(graft_ctx *cx, const graft_conv_shape *shape, size_t joined,
                                     graft_conv_weights weights, graft_panel_fn *place,
                                     const void *arg);

#endif
