/* What becomes of a classifier's scores: the transforms that are not ordinary operators, and
 * ZipMap. */
#include "ops/ops.h"

static graft_status infer_rows(graft_call *c) {
    GRAFT_REQUIRE(c->cx, c->in[0].shape.rank > 0, "the scores have rank 0");
    return graft_infer_same(c);
}

/* A softmax along the last axis in which scores of zero take no part, and stay zero. */
static graft_status softmax_zero(graft_call *c) {
    const graft_tensor *x = &c->in[0];
    size_t n = (size_t)x->shape.dims[x->shape.rank - 1], count = graft_tensor_count(x);
    for (size_t row = 0; row < count; row += n) {
        double top = -INFINITY, sum = 0;
        for (size_t i = row; i < row + n; i++)
            if (graft_load(x, i) != 0) top = fmax(top, graft_load(x, i));
        for (size_t i = row; i < row + n; i++)
            if (graft_load(x, i) != 0) sum += exp(graft_load(x, i) - top);
        for (size_t i = row; i < row + n; i++)
            graft_store(&c->out[0], i,
                        graft_load(x, i) == 0 ? 0 : exp(graft_load(x, i) - top) / sum);
    }
    return GRAFT_OK;
}

/* The normal distribution's quantile, by Newton's method on the logarithm of its lower tail. That
 * is concave, so from a start below the root every step falls short of it. */
static double quantile(double p) {
    double tail = p < 0.5 ? p : 1 - p, x = -sqrt(-2 * log(tail));
    for (int i = 0; i < 8 && isfinite(x); i++) {
        double below = erfc(-x * M_SQRT1_2) / 2, density = exp(-x * x / 2) / sqrt(2 * M_PI);
        x -= log(below / tail) * below / density;
    }
    return p < 0.5 ? x : -x;
}

static graft_status probit(graft_call *c) {
    for (size_t i = 0, count = graft_tensor_count(&c->in[0]); i < count; i++)
        graft_store(&c->out[0], i, quantile(graft_load(&c->in[0], i)));
    return GRAFT_OK;
}

static graft_status infer_zip(graft_call *c) {
    const graft_shape *x = &c->in[0].shape, *labels = &c->in[1].shape;
    GRAFT_REQUIRE(
        c->cx, x->rank == 2 && labels->rank == 1 && !graft_dims_differ(x->dims[1], labels->dims[0]),
        "scores of shape %s do not have a column for each label", graft_shape_text(x).text);
    return graft_declare_output(c, 0, GRAFT_SEQUENCE, GRAFT_SHAPE(x->dims[0]));
}

static graft_status zip(graft_call *c) {
    struct row {
        graft_tensor map, scores;
        const graft_tensor *pair[2];
    };
    const int64_t *dims = c->in[0].shape.dims;
    const graft_tensor *labels = graft_tensor_box(c->cx, &c->in[1]),
                       *scores = graft_tensor_box(c->cx, &c->in[0]);
    struct row *rows = graft_result_memory(c->cx, (size_t)dims[0] * sizeof *rows);
    if (!labels || !scores || !rows) return graft_ctx_status(c->cx);
    for (int64_t i = 0; i < dims[0]; i++) {
        rows[i] =
            (struct row){{GRAFT_MAP, GRAFT_SHAPE(2), rows[i].pair},
                         {GRAFT_F32, GRAFT_SHAPE(dims[1]), (float *)scores->data + i * dims[1]},
                         {labels, &rows[i].scores}};
        graft_items(&c->out[0])[i] = &rows[i].map;
    }
    return GRAFT_OK;
}

#define TRANSFORM(kernel)                                                                  \
    .inputs = GRAFT_PORTS({"x", GRAFT_FLOAT}), .outputs = GRAFT_PORTS({"y", GRAFT_FLOAT}), \
    .infer = infer_rows, .reference = (kernel), .flags = GRAFT_OP_SYMBOLIC

const graft_op graft_ops_scores[] = {
    {"SoftmaxZero", TRANSFORM(softmax_zero)},
    {"Probit", TRANSFORM(probit)},
    {"ZipMap",
     .inputs = GRAFT_PORTS({"x", GRAFT_TYPE(GRAFT_F32)},
                           {"labels", GRAFT_TYPE(GRAFT_I64) | GRAFT_TYPE(GRAFT_STRING)}),
     .outputs = GRAFT_PORTS({"z", GRAFT_TYPE(GRAFT_SEQUENCE)}), .infer = infer_zip,
     .reference = zip, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
