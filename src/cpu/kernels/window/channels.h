/* Vector loops over float32 pixels with the channels last, in which channels do not mix. */
#ifndef GRAFT_CPU_KERNELS_WINDOW_CHANNELS_H
#define GRAFT_CPU_KERNELS_WINDOW_CHANNELS_H

#include "cpu/vec/dispatch.h"

/* Neighbouring taps in one row of the input. For output o, the first is at column
 * origin + o * stride. Those outside the row are left out. */
typedef struct graft_tap_run {
    const float *row;
    const float *weights; /* [tap][channel] */
    int64_t origin;
} graft_tap_run;

/* A window moving along a row, for outputs [begin, end). */
typedef struct graft_sweep {
    const graft_tap_run *runs;
    size_t run_count;
    int64_t run_length; /* 1, or what graft_sweep_run_length gave */
    int64_t stride, width, begin, end;
    size_t channels;
    float *y; /* of output 0 */
    size_t y_step;
    const float *bias; /* or NULL */
    float low, high;   /* bounds on the results */
} graft_sweep;

/* Local response normalisation. */
typedef struct graft_response {
    size_t size;
    float bias, scale, beta;
} graft_response;

typedef struct graft_channels_kernels {
    size_t lanes;
    void (*convolve)(const graft_sweep *sweep);
    /* These take runs of graft_pool_run_length, and neither weights nor bias nor bounds. */
    void (*maximum)(const graft_sweep *sweep);
    void (*total)(const graft_sweep *sweep);

    /* y[p][c] = x[p][c] * scale[c], or (x[p][c] - centre[c]) * scale[c] + shift[c]. `y` may be `x`.
     */
    void (*scale)(float *y, const float *x, size_t pixels, size_t channels, const float *scale);
    void (*standardize)(float *y, const float *x, size_t pixels, size_t channels,
                        const float *centre, const float *scale, const float *shift);
    /* y[p][c] = x[p][c] * factors[p] */
    void (*scale_pixels)(float *y, const float *x, size_t pixels, size_t channels,
                         const float *factors);
    /* For each channel: the sum of x, the sum of (x - centre)^2, and the maximum. */
    void (*sum)(float *result, const float *x, size_t pixels, size_t channels);
    void (*spread)(float *result, const float *x, size_t pixels, size_t channels,
                   const float *centre);
    void (*greatest)(float *result, const float *x, size_t pixels, size_t channels);
    /* y[c] = x[c] * (bias + scale * the sum of squares[c .. c + size)) ^ -beta. The squares may be
     * read for a vector past their end. */
    void (*normalize_response)(float *y, const float *x, const float *squares, size_t channels,
                               const graft_response *r);
} graft_channels_kernels;
GRAFT_DECLARE_KERNELS(channels);

static inline void graft_divide_all(const graft_channels_kernels *kernels, float *y, size_t count,
                                    size_t divisor) {
    kernels->scale_pixels(y, y, 1, count, &(float){1 / (float)divisor});
}

/* The longest runs that `convolve` has a kernel for, which keeps each input in a register. */
static inline int64_t graft_sweep_run_length(const graft_channels_kernels *kernels, int64_t kernel,
                                             int64_t stride, int64_t dilation, size_t channels) {
    bool common = (kernel == 3 || kernel == 5 || kernel == 7) && stride <= 2 && dilation == 1;
    return common && channels >= kernels->lanes ? kernel : 1;
}

/* Likewise for the pools. A longer run is a whole row of the window. */
static inline int64_t graft_pool_run_length(const graft_channels_kernels *kernels, int64_t kernel,
                                            int64_t stride, int64_t dilation, size_t channels) {
    bool overlaps = kernel == 3 || (kernel == 5 && stride == 1);
    return overlaps ? graft_sweep_run_length(kernels, kernel, stride, dilation, channels) : 1;
}

#endif
