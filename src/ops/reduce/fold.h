/* The steps that reductions and running totals share. */
#ifndef GRAFT_OPS_REDUCE_FOLD_H
#define GRAFT_OPS_REDUCE_FOLD_H

#include "cpu/kernels/reduce/reduce.h"
#include "ops/elementwise/map.h"

/* Folds x[i * x_step] into acc[i * acc_step], for i below n, in the type that graft_fold_type
 * gives. */
typedef void graft_fold_fn(graft_number *acc, size_t acc_step, const graft_number *x, size_t x_step,
                           size_t n);

typedef struct graft_fold {
    double start; /* an infinity stands for an integer type's own bound */
    graft_fold_fn *on_f64, *on_i64,
        *on_u64; /* without the last two, integers go by way of double */
} graft_fold;

extern const graft_fold graft_fold_sum, graft_fold_product, graft_fold_squares, graft_fold_real_sum,
    graft_fold_real_squares, graft_fold_magnitudes, graft_fold_max, graft_fold_min,
    graft_fold_log_sum_exp;

graft_dtype graft_fold_type(const graft_fold *fold, graft_dtype dtype);
graft_fold_fn *graft_fold_step(const graft_fold *fold, graft_dtype dtype);
graft_number graft_fold_start(const graft_fold *fold, graft_dtype dtype);

#endif
