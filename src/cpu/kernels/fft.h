/* The discrete Fourier transform of any length, in O(n log n) and in float64. */
#ifndef GRAFT_CPU_KERNELS_FFT_H
#define GRAFT_CPU_KERNELS_FFT_H

#include "cpu/kernels/allocate.h"

/* The real part, then the imaginary. C's operators work on both parts. */
typedef double graft_complex __attribute__((vector_size(2 * sizeof(double))));

static inline graft_complex graft_conjugate(graft_complex z) { return z * (graft_complex){1, -1}; }

typedef struct graft_fft graft_fft;

/* Plans the forward transform of n > 0 numbers, which is faster if all are `real`. The plan lives
 * in memory from `allocate`, and any threads may share it. NULL on failure. */
const graft_fft *graft_fft_plan(graft_call *c, graft_allocate_fn *allocate, size_t n, bool real);

/* How many complex numbers of memory a transform works in. */
size_t graft_fft_workspace(const graft_fft *fft);

/* Transforms the n real or complex numbers at the start of `workspace`, and returns where in it the
 * n results are. */
const graft_complex *graft_fft_run(const graft_fft *fft, graft_complex *workspace);

#endif
