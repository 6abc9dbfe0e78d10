/* The numbers of cpu/kernels/philox.h, a vector at a time. */
#ifndef GRAFT_CPU_KERNELS_RANDOM_H
#define GRAFT_CPU_KERNELS_RANDOM_H

#include "cpu/kernels/philox.h"
#include "cpu/vec/dispatch.h"

#define GRAFT_RANDOM_BLOCK 256

typedef struct graft_random_kernels {
    /* A pair for each counter from `first` on: uniform on [0, 1), or by Box and Muller's transform
     * standard normal. It may write more than `count`, but no more than a block. */
    void (*draw)(double *y, graft_stream stream, uint64_t first, size_t count, bool normal);
} graft_random_kernels;
GRAFT_DECLARE_KERNELS(random);

#endif
