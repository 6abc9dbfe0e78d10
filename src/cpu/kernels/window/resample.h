/* Weighted sums of neighbours along an axis: the float32 kernels under Resize. */
#ifndef GRAFT_CPU_KERNELS_WINDOW_RESAMPLE_H
#define GRAFT_CPU_KERNELS_WINDOW_RESAMPLE_H

#include "cpu/vec/dispatch.h"

/* Output i is the sum, over t < taps, of weight[i * taps + t] * x[index[i * taps + t]]. */
typedef struct graft_resample_axis {
    size_t in, out, taps;
    const size_t *index;
    const float *weight;
} graft_resample_axis;

/* One tap of a vector of outputs whose inputs all lie in the vector that starts at `first`. */
typedef struct graft_resample_lanes {
    int32_t lane[16];
    float weight[16];
    size_t first;
} graft_resample_lanes;

typedef struct graft_resample_kernels {
    size_t lanes;
    /* y = the sum, over t < taps, of weight[t] * (the n floats at x + index[t] * n). */
    void (*blend)(float *y, const float *x, const size_t *index, const float *weight, size_t taps,
                  size_t n);
    /* A whole axis, each of whose positions holds `inner` floats. */
    void (*positions)(float *y, const float *x, const graft_resample_axis *axis, size_t inner);
    /* A whole axis of single floats, with `taps` entries of `lanes` for each vector of outputs. */
    void (*permute)(float *y, const float *x, const graft_resample_axis *axis,
                    const graft_resample_lanes *lanes);
} graft_resample_kernels;
GRAFT_DECLARE_KERNELS(resample);

#endif
