/* Inverse, by Gauss-Jordan elimination with partial pivoting, in float64. A singular matrix gives
 * infinities or NaN. */
#include "contrib.h"

graft_status inverse_infer(graft_call *c) {
    const graft_shape *x = &c->in[0].shape;
    GRAFT_REQUIRE(c->cx, x->rank >= 2 && x->dims[x->rank - 1] == x->dims[x->rank - 2],
                  "the input must be square matrices");
    return graft_declare_output(c, 0, c->in[0].dtype, *x);
}

static void swap(double *a, double *b, size_t n, size_t stride) {
    for (size_t i = 0; i < n * stride; i += stride) {
        double kept = a[i];
        a[i] = b[i];
        b[i] = kept;
    }
}

static void subtract(double *restrict row, const double *restrict pivot, double times, size_t n) {
    for (size_t j = 0; j < n; j++) row[j] -= times * pivot[j];
}

/* In place: each column of the identity takes the place of the one that has been cleared. */
static graft_status invert(graft_ctx *cx, double *m, size_t *swapped, size_t n) {
    for (size_t k = 0; k < n; k++) {
        double *pivot = m + k * n;
        swapped[k] = k;
        for (size_t i = k + 1; i < n; i++)
            if (fabs(m[i * n + k]) > fabs(m[swapped[k] * n + k])) swapped[k] = i;
        swap(pivot, m + swapped[k] * n, n, 1);
        double factor = 1 / pivot[k];
        pivot[k] = 1;
        for (size_t j = 0; j < n; j++) pivot[j] *= factor;
        for (size_t i = 0; i < n; i++) {
            if (i == k) continue;
            double times = m[i * n + k];
            m[i * n + k] = 0;
            subtract(m + i * n, pivot, times, n);
        }
        if (k % 16 == 0) GRAFT_TRY(graft_check_cancel(cx));
    }
    for (size_t k = n; k-- > 0;) swap(m + k, m + swapped[k], n, n);
    return GRAFT_OK;
}

graft_status inverse_run(graft_call *c) {
    const graft_tensor *x = &c->in[0];
    size_t n = (size_t)x->shape.dims[x->shape.rank - 1];
    double *m = graft_scratch(c->cx, n * n, sizeof *m);
    size_t *swapped = graft_scratch(c->cx, n, sizeof *swapped);
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (size_t at = 0, count = graft_tensor_count(x); at < count; at += n * n) {
        for (size_t i = 0; i < n * n; i++) m[i] = graft_load(x, at + i);
        GRAFT_TRY(invert(c->cx, m, swapped, n));
        for (size_t i = 0; i < n * n; i++) graft_store(&c->out[0], at + i, m[i]);
    }
    return GRAFT_OK;
}
