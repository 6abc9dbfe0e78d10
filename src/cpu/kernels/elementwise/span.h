/* Element-wise work in any element type. A kernel sees one run of elements. Those of a type
 * without a kernel are widened, a tile at a time, to the next type that has one. */
#ifndef GRAFT_CPU_KERNELS_ELEMENTWISE_SPAN_H
#define GRAFT_CPU_KERNELS_ELEMENTWISE_SPAN_H

#include "cpu/vec/dispatch.h"

#define GRAFT_SPAN_OPERANDS 3

typedef union graft_number {
    double real;
    int64_t integer;
    uint64_t bits;
} graft_number;

/* y[i] comes from x[k][i * step[k]], for i below n. A step is 0 or 1, and 1 if there is only one
 * operand. `y` may be an operand. */
typedef struct graft_span {
    void *y;
    const void *x[GRAFT_SPAN_OPERANDS];
    size_t step[GRAFT_SPAN_OPERANDS], n;
    const void *arg; /* for the kernels here: the parameters of a graft_mapping */
} graft_span;

typedef void graft_span_fn(const graft_span *s);

/* A kernel for operands of one type. Its result has that type too, or is boolean. */
typedef struct graft_span_kernel {
    const char *op;
    uint64_t types;
    graft_span_fn *fn;
} graft_span_kernel;

typedef struct graft_span_kernels {
    const graft_span_kernel *list; /* ends with {0} */
} graft_span_kernels, graft_function_kernels;
GRAFT_DECLARE_KERNELS(span);
GRAFT_DECLARE_KERNELS(function);

typedef struct graft_mapping {
    graft_span_fn *fn; /* NULL if there is no kernel */
    graft_dtype dtype; /* of its operands; undefined if it takes them as they are */
    int operands;
    graft_number parameters[2];
    const void *arg; /* in place of those, if it is set */
} graft_mapping;

/* The kernel for an IR operator, in `dtype` or the narrowest type that holds it. */
graft_mapping graft_mapping_for(const graft_ctx *cx, const char *op, graft_dtype dtype,
                                int operands);

/* Runs it on all threads, over tensors that broadcast to `y`. */
void graft_mapping_run(graft_ctx *cx, const graft_mapping *m, const graft_tensor *y,
                       const graft_tensor *x);

/* y = op(a, b), for kernels that are made of several steps. The operator must have a kernel. */
void graft_map_pair(graft_ctx *cx, const char *op, const graft_tensor *y, const graft_tensor *a,
                    const graft_tensor *b);

#endif
