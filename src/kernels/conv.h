/* Convolution. */
#ifndef GRAFT_KERNELS_CONV_H
#define GRAFT_KERNELS_CONV_H

#include "kernels/window.h"

typedef struct graft_conv_shape {
    graft_window window;
    int64_t groups, filters; /* the output has `filters` channels in all */
} graft_conv_shape;

#endif
