/* Layer and RMS normalisation of float32 rows. */
#ifndef GRAFT_CPU_KERNELS_REDUCE_LAYER_NORM_H
#define GRAFT_CPU_KERNELS_REDUCE_LAYER_NORM_H

#include "cpu/vec/dispatch.h"

/* All but `x` and `y` may be NULL. An output may overwrite an input of its own size. */
typedef struct graft_layer_norm {
    size_t length;
    float epsilon;
    bool rms;
    const float *x, *residual;
    const float *scale, *bias; /* of one row */
    float *y, *sum;            /* the sum is x + residual */
    float *mean, *inverse;     /* one for each row */
} graft_layer_norm;

typedef struct graft_layer_norm_kernels {
    graft_task_fn *rows; /* its argument is a graft_layer_norm */
} graft_layer_norm_kernels;
GRAFT_DECLARE_KERNELS(layer_norm);

#endif
