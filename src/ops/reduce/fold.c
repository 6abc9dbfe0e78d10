#include "ops/reduce/fold.h"

#define STEP(name, type, member, expression)                                                     \
    static void name(graft_number *accs, size_t acc_step, const graft_number *xs, size_t x_step, \
                     size_t n) {                                                                 \
        for (size_t i = 0; i < n; i++) {                                                         \
            type acc = accs[i * acc_step].member, x = xs[i * x_step].member;                     \
            accs[i * acc_step].member = (expression);                                            \
        }                                                                                        \
    }
#define REAL(name, expression) STEP(name##_f64, double, real, expression)
#define SIGNED(name, expression) STEP(name##_i64, int64_t, integer, expression)
#define UNSIGNED(name, expression) STEP(name##_u64, uint64_t, bits, expression)

/* Equal terms are set apart because infinities have no difference. */
static double log_add_exp(double a, double b) {
    return a == b ? a + M_LN2 : fmax(a, b) + log1p(exp(-fabs(a - b)));
}

/* clang-format off */
REAL(sum, acc + x) UNSIGNED(sum, acc + x)
REAL(product, acc * x) UNSIGNED(product, acc * x)
REAL(squares, acc + x * x) UNSIGNED(squares, acc + x * x)
REAL(magnitudes, acc + fabs(x)) UNSIGNED(magnitudes, acc + (x >> 63 ? -x : x))
REAL(max, x > acc || isnan(x) ? x : acc) SIGNED(max, GRAFT_MAX(acc, x)) UNSIGNED(max, GRAFT_MAX(acc, x))
REAL(min, x < acc || isnan(x) ? x : acc) SIGNED(min, GRAFT_MIN(acc, x)) UNSIGNED(min, GRAFT_MIN(acc, x))
REAL(log_sum_exp, log_add_exp(acc, x))

const graft_fold graft_fold_sum = {0, sum_f64, sum_u64, sum_u64};
const graft_fold graft_fold_product = {1, product_f64, product_u64, product_u64};
const graft_fold graft_fold_squares = {0, squares_f64, squares_u64, squares_u64};
const graft_fold graft_fold_real_sum = {0, sum_f64, NULL, NULL};
const graft_fold graft_fold_real_squares = {0, squares_f64, NULL, NULL};
const graft_fold graft_fold_magnitudes = {0, magnitudes_f64, magnitudes_u64, sum_u64};
const graft_fold graft_fold_max = {-INFINITY, max_f64, max_i64, max_u64};
const graft_fold graft_fold_min = {INFINITY, min_f64, min_i64, min_u64};
const graft_fold graft_fold_log_sum_exp = {-INFINITY, log_sum_exp_f64, NULL, NULL};
/* clang-format on */

graft_dtype graft_fold_type(const graft_fold *fold, graft_dtype dtype) {
    return fold->on_i64 ? graft_wide_type(dtype) : GRAFT_F64;
}

graft_fold_fn *graft_fold_step(const graft_fold *fold, graft_dtype dtype) {
    graft_dtype wide = graft_fold_type(fold, dtype);
    return wide == GRAFT_F64 ? fold->on_f64 : wide == GRAFT_I64 ? fold->on_i64 : fold->on_u64;
}

graft_number graft_fold_start(const graft_fold *fold, graft_dtype dtype) {
    graft_dtype wide = graft_fold_type(fold, dtype);
    double start = fold->start;
    if (wide != GRAFT_F64 && isinf(start))
        start = start < 0 ? graft_dtype_lowest(dtype) : graft_dtype_highest(dtype);
    graft_number number;
    graft_convert(wide, &number, GRAFT_F64, &start, 1);
    return number;
}
