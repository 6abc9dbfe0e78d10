/* Reductions and running totals along the lines of a slab. */
#ifndef GRAFT_CPU_KERNELS_REDUCE_REDUCE_H
#define GRAFT_CPU_KERNELS_REDUCE_REDUCE_H

#include "cpu/kernels/reduce/slab.h"
#include "cpu/vec/dispatch.h"

/* The first three add up their terms. All keep NaN, and integers wrap. */
typedef enum graft_fold_kind {
    GRAFT_FOLD_SUM,
    GRAFT_FOLD_SQUARES,
    GRAFT_FOLD_MAGNITUDES,
    GRAFT_FOLD_MAX,
    GRAFT_FOLD_MIN,
    GRAFT_FOLD_PRODUCT /* not in float32, where a part of one could overflow */
} graft_fold_kind;

/* The narrowest type that holds `dtype` and has kernels, or undefined. */
graft_dtype graft_reduced_type(graft_dtype dtype);

/* Over any axes of a shape that is not empty. A long sum is taken as a tree of short ones, whose
 * form depends on the shape alone: that bounds the error, and lets threads share a single sum. */
graft_status graft_reduce(graft_ctx *cx, graft_fold_kind kind, graft_dtype dtype, void *y,
                          const void *x, const graft_shape *shape, graft_axes axes);

#define GRAFT_ARG_COLUMNS 256 /* the most for one call */

/* For one element type. Strides are in elements. */
typedef struct graft_reduce_kernels {
    /* y[r] folds the `length` elements of row r. */
    void (*rows)(graft_fold_kind kind, void *y, const void *x, size_t rows, size_t length);
    /* y[c] folds x[r * x_stride + c] over the rows. */
    void (*columns)(graft_fold_kind kind, void *y, const void *x, size_t x_stride, size_t rows,
                    size_t columns);

    /* The same two for the index of the first, or the last, greatest value of sign * x. NaN is the
     * greatest of all. There are fewer than 2^31 to choose from. */
    int64_t (*arg_row)(const void *x, size_t length, float sign, bool last);
    void (*arg_columns)(int64_t *y, const void *x, size_t x_stride, size_t rows, size_t columns,
                        float sign, bool last);
} graft_reduce_kernels;
GRAFT_DECLARE_KERNELS(reduce); /* float32 */

const graft_reduce_kernels *graft_reduce_kernels_for(const graft_ctx *cx, graft_dtype dtype);

#define GRAFT_SCAN_LINES 2048 /* the most for one call */

/* Running sums or products, one term after another and for floats in float64. Element k of line i
 * is at i * spacing + k * step. */
typedef struct graft_scan {
    void *y;
    const void *x;
    size_t lines, length, spacing;
    ptrdiff_t step;
    bool product;
} graft_scan;
typedef void graft_scan_fn(const graft_scan *scan);

typedef struct graft_typed_kernels {
    graft_reduce_kernels f64, i64, i32, u8;
    graft_scan_fn *scan_f32, *scan_f64, *scan_i32, *scan_i64;
} graft_typed_kernels;
GRAFT_DECLARE_KERNELS(typed);

#endif
