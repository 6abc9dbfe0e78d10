/* Float32 reductions along the middle axis of [outer, length, inner]. */
#ifndef GRAFT_CPU_KERNELS_REDUCE_REDUCE_H
#define GRAFT_CPU_KERNELS_REDUCE_REDUCE_H

#include "base/shape.h"
#include "cpu/vec/dispatch.h"

/* The first three add up their terms. All keep NaN. */
typedef enum graft_fold_kind {
    GRAFT_FOLD_SUM,
    GRAFT_FOLD_SQUARES,
    GRAFT_FOLD_MAGNITUDES,
    GRAFT_FOLD_MAX,
    GRAFT_FOLD_MIN
} graft_fold_kind;

typedef struct graft_slab {
    size_t outer, length, inner;
} graft_slab;

static inline graft_slab graft_slab_around(const graft_shape *shape, int axis) {
    return (graft_slab){(size_t)graft_shape_product(shape, 0, axis), (size_t)shape->dims[axis],
                        (size_t)graft_shape_product(shape, axis + 1, shape->rank)};
}

/* Over any axes of a shape that is not empty. A long sum is taken as a tree of short ones, whose
 * form depends on the shape alone: that bounds the error, and lets threads share a single sum. */
graft_status graft_reduce_f32(graft_ctx *cx, graft_fold_kind kind, float *y, const float *x,
                              const graft_shape *shape, graft_axes axes);

typedef struct graft_reduce_kernels {
    /* y[r] folds the `length` floats of row r. */
    void (*rows)(graft_fold_kind kind, float *y, const float *x, size_t rows, size_t length);
    /* y[c] folds x[r * x_stride + c] over the rows. */
    void (*columns)(graft_fold_kind kind, float *y, const float *x, size_t x_stride, size_t rows,
                    size_t columns);

    /* The same two for the index of the first, or the last, greatest value of sign * x. NaN is the
     * greatest of all. There are fewer than 2^31 to choose from. */
    int64_t (*arg_row)(const float *x, size_t length, float sign, bool last);
    void (*arg_columns)(int64_t *y, const float *x, size_t x_stride, size_t rows, size_t columns,
                        float sign, bool last);
} graft_reduce_kernels;
GRAFT_DECLARE_KERNELS(reduce);

#endif
