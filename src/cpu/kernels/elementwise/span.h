/* Element-wise work on one run of elements, for the types that masks and indices come in. */
#ifndef GRAFT_CPU_KERNELS_ELEMENTWISE_SPAN_H
#define GRAFT_CPU_KERNELS_ELEMENTWISE_SPAN_H

#include "cpu/vec/dispatch.h"

#define GRAFT_SPAN_OPERANDS 3

/* y[i] comes from x[k][i * step[k]], for i below n. A step is 0 or 1. */
typedef struct graft_span {
    void *y;
    const void *x[GRAFT_SPAN_OPERANDS];
    size_t step[GRAFT_SPAN_OPERANDS], n;
    const void *arg;
} graft_span;

typedef void graft_span_fn(const graft_span *s);

/* A kernel for an IR operator, by the types of its last input and its output. */
typedef struct graft_span_kernel {
    const char *op;
    graft_dtype from, to;
    graft_span_fn *fn;
} graft_span_kernel;

typedef struct graft_span_kernels {
    const graft_span_kernel *list; /* ends with {0} */
} graft_span_kernels;
GRAFT_DECLARE_KERNELS(span);

#endif
