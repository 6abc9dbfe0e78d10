/* graft_convert in vectors: the same results, for data that is aligned for its type. */
#ifndef GRAFT_CPU_KERNELS_ELEMENTWISE_CAST_H
#define GRAFT_CPU_KERNELS_ELEMENTWISE_CAST_H

#include "base/dtype.h"
#include "cpu/kernels/elementwise/span.h"

#define GRAFT_CAST_TYPES (GRAFT_BF16 + 1)

typedef struct graft_cast_kernels {
    graft_span_fn *direct[GRAFT_CAST_TYPES][GRAFT_CAST_TYPES]; /* from, to; most are NULL */
} graft_cast_kernels;
GRAFT_DECLARE_KERNELS(cast);

/* The next of int32, int64, float32 and float64 that holds all of a type, or undefined. */
graft_dtype graft_wider_type(graft_dtype dtype);

/* On this thread, or on all. */
void graft_cast_span(const graft_ctx *cx, graft_dtype to, void *dst, graft_dtype from,
                     const void *src, size_t count);
void graft_cast(graft_ctx *cx, graft_dtype to, void *dst, graft_dtype from, const void *src,
                size_t count);

/* graft_widen and graft_narrow, for fast kernels. */
const void *graft_cast_input(graft_ctx *cx, const graft_tensor *tensor, graft_dtype dtype);
void graft_cast_output(graft_ctx *cx, const graft_tensor *tensor, graft_dtype dtype,
                       const void *wide);

#endif
