/* Softmax and LogSoftmax in float32 and float64. The result may overwrite the input. */
#ifndef GRAFT_CPU_KERNELS_REDUCE_SOFTMAX_H
#define GRAFT_CPU_KERNELS_REDUCE_SOFTMAX_H

#include "cpu/vec/dispatch.h"

typedef struct graft_softmax_loops {
    /* Along `count` dense rows. */
    void (*rows)(void *y, const void *x, size_t count, size_t length, bool logarithm);
    /* Down `count` neighbouring columns, whose elements lie `stride` apart. */
    void (*columns)(void *y, const void *x, size_t count, size_t length, size_t stride,
                    bool logarithm);
} graft_softmax_loops;

typedef struct graft_softmax_kernels {
    graft_softmax_loops f32, f64;
} graft_softmax_kernels;
GRAFT_DECLARE_KERNELS(softmax);

#endif
