/* The microkernel of a convolution whose groups are so narrow that a vector holds one or more. */
#ifndef GRAFT_CPU_KERNELS_CONV_GROUPED_H
#define GRAFT_CPU_KERNELS_CONV_GROUPED_H

#include "cpu/vec/dispatch.h"

#define GRAFT_GROUPED_TURNS 4 /* that are summed together */

/* Pixels by the vector of channels that starts at `channel`. In turn t, the input in lane l goes to
 * the output in lane l ^ t, so the products are summed where they arise and moved once. */
typedef struct graft_grouped_strip {
    const float *const *inputs; /* [tap][pixel], each row filled up to a whole tile */
    size_t inputs_step, taps, pixels, channel;
    size_t width;         /* of a group: a power of two, from the turns up to the lanes */
    const float *weights; /* [width / turns][tap][turn][lane] */
    const float *bias;    /* or NULL */
    float *y;
    size_t y_step;
    float low, high;
} graft_grouped_strip;

typedef struct graft_grouped_kernels {
    size_t lanes, tile;
    void (*convolve)(const graft_grouped_strip *strip);
} graft_grouped_kernels;
GRAFT_DECLARE_KERNELS(grouped);

#endif
