#include "ops/ops.h"

static graft_status infer(graft_call *c) {
    graft_shape shape = c->in[0].shape;
    GRAFT_REQUIRE(c->cx,
                  shape.rank >= 2 &&
                      !graft_dims_differ(shape.dims[shape.rank - 2], shape.dims[shape.rank - 1]),
                  "an input of shape %s does not hold square matrices",
                  graft_shape_text(&shape).text);
    graft_set_flops(c, (double)graft_tensor_count(&c->in[0]) * (double)shape.dims[shape.rank - 1]);
    shape.rank -= 2;
    return graft_declare_output(c, 0, c->in[0].dtype, shape);
}

/* Brings the row with the largest entry in column k to row k. Returns the sign of doing so. */
static double pivot(double *m, size_t n, size_t k) {
    size_t best = k;
    for (size_t i = k + 1; i < n; i++)
        if (fabs(m[i * n + k]) > fabs(m[best * n + k]) || isnan(m[i * n + k])) best = i;
    for (size_t j = k; j < n; j++) {
        double held = m[k * n + j];
        m[k * n + j] = m[best * n + j];
        m[best * n + j] = held;
    }
    return best == k ? 1 : -1;
}

/* Gaussian elimination, in place. */
static double determinant(graft_ctx *cx, double *m, size_t n) {
    double product = 1;
    for (size_t k = 0; k < n; k++) {
        if (n - k > 64 && graft_check_cancel(cx) != GRAFT_OK) return 0;
        product *= pivot(m, n, k);
        if (m[k * n + k] == 0) return 0;
        product *= m[k * n + k];
        for (size_t i = k + 1; i < n; i++) {
            double factor = m[i * n + k] / m[k * n + k];
            for (size_t j = k + 1; j < n; j++) m[i * n + j] -= factor * m[k * n + j];
        }
    }
    return product;
}

static graft_status reference(graft_call *c) {
    const graft_tensor *x = &c->in[0];
    size_t n = (size_t)x->shape.dims[x->shape.rank - 1];
    double *matrix = graft_scratch(c->cx, n * n, sizeof *matrix);
    if (!matrix) return graft_ctx_status(c->cx);
    for (size_t i = 0, count = graft_tensor_count(&c->out[0]); i < count; i++) {
        for (size_t k = 0; k < n * n; k++) matrix[k] = graft_load(x, i * n * n + k);
        graft_store(&c->out[0], i, determinant(c->cx, matrix, n));
        GRAFT_TRY(graft_ctx_status(c->cx));
    }
    return GRAFT_OK;
}

const graft_op graft_ops_det[] = {{"Det", .inputs = GRAFT_PORTS({"x", GRAFT_FLOAT}),
                                   .outputs = GRAFT_PORTS({"y", GRAFT_FLOAT}), .infer = infer,
                                   .reference = reference, .flags = GRAFT_OP_SYMBOLIC},
                                  {0}};
