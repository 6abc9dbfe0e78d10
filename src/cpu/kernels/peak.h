/* The processor's best rate of float32 arithmetic, for profiles to hold kernels against. */
#ifndef GRAFT_CPU_KERNELS_PEAK_H
#define GRAFT_CPU_KERNELS_PEAK_H

#include "cpu/vec/dispatch.h"

typedef struct graft_peak_kernels {
    /* Multiplies and adds in registers alone. The result only keeps the work alive. */
    float (*multiply_add)(float factor, size_t rounds);
    int flops_a_round;
} graft_peak_kernels;
GRAFT_DECLARE_KERNELS(peak);

#endif
