/* Softmax and LogSoftmax in float32. The result may overwrite the input. */
#ifndef GRAFT_CPU_KERNELS_REDUCE_SOFTMAX_H
#define GRAFT_CPU_KERNELS_REDUCE_SOFTMAX_H

#include "cpu/vec/dispatch.h"

typedef struct graft_softmax_kernels {
    /* Along `count` dense rows. */
    void (*rows)(float *y, const float *x, size_t count, size_t length, bool logarithm);
    /* Down `count` neighbouring columns, whose elements lie `stride` apart. */
    void (*columns)(float *y, const float *x, size_t count, size_t length, size_t stride,
                    bool logarithm);
} graft_softmax_kernels;
GRAFT_DECLARE_KERNELS(softmax);

#endif
