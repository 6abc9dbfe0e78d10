/* The passes over all the data that NonZero and Multinomial make before they pick from it. */
#ifndef GRAFT_CPU_KERNELS_REDUCE_SELECT_H
#define GRAFT_CPU_KERNELS_REDUCE_SELECT_H

#include "cpu/vec/dispatch.h"

#define GRAFT_WEIGHT_BLOCK 128

/* Sets bit i % 64 of bits[i / 64] if x[i] is not zero, and clears the rest of the last word.
 * Returns how many it set. */
typedef size_t graft_mark_fn(uint64_t *bits, const void *x, size_t n);

typedef struct graft_select_kernels {
    graft_mark_fn *mark_floats, *mark_bytes;
    /* weights[i] is exp(x[i] - greatest), and each of `sums` adds up GRAFT_WEIGHT_BLOCK of them. */
    void (*weigh)(float *weights, double *sums, const float *x, size_t n, float greatest);
} graft_select_kernels;
GRAFT_DECLARE_KERNELS(select);

#endif
