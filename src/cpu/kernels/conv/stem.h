/* The microkernel of a first layer, whose few channels lie in separate planes. */
#ifndef GRAFT_CPU_KERNELS_CONV_STEM_H
#define GRAFT_CPU_KERNELS_CONV_STEM_H

#include "cpu/vec/dispatch.h"

/* One row of outputs by up to two vectors of filters. Product k of output o reads
 * x[offsets[k] + o * stride], for every o up to a whole tile past the last. */
typedef struct graft_stem_row {
    const float *x;
    const size_t *offsets;
    size_t depth, stride; /* the stride is 1 or 2 */
    const float *weights; /* [depth][weights_step] */
    size_t weights_step;
    const float *bias; /* or NULL */
    float *y;
    size_t y_step, outputs, filters;
    float low, high;
} graft_stem_row;

typedef struct graft_stem_kernels {
    size_t tile, filters; /* outputs in a tile, and the most filters in a row */
    void (*convolve)(const graft_stem_row *row);
} graft_stem_kernels;
GRAFT_DECLARE_KERNELS(stem);

#endif
