/* Float32 pooling and normalisation with the channels last. */
#ifndef GRAFT_CPU_KERNELS_WINDOW_POOLING_H
#define GRAFT_CPU_KERNELS_WINDOW_POOLING_H

#include "cpu/kernels/elementwise/activation.h"
#include "cpu/kernels/window/window.h"

typedef struct graft_pooling {
    graft_window window; /* widened */
    bool average;        /* or else the maximum */
    bool count_include_pad;
    const float *x;
    float *y;
} graft_pooling;

/* Whether the window is small enough to list, and always covers some of the input. */
bool graft_pooling_serves(const graft_window *w);
graft_status graft_pool_windows(graft_ctx *cx, const graft_pooling *p);

/* Over each whole image, which is not empty. */
graft_status graft_pool_images(graft_ctx *cx, const graft_pooling *p);

typedef struct graft_group_norm {
    size_t batch, pixels, channels, groups;
    const float *x, *scale, *bias; /* the last two by channel */
    double epsilon;
    graft_activation activation;
    float *y; /* may be x */
} graft_group_norm;

graft_status graft_normalize_groups(graft_ctx *cx, const graft_group_norm *norm);

#endif
