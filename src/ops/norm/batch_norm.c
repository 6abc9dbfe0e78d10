#include "ops/ops.h"
#include <inttypes.h>

typedef struct attrs {
    double epsilon, momentum;
    bool training_mode;
    bool spatial; /* false, up to opset 8: each position of a channel may have its own parameters */
} attrs;

static const graft_field fields[] = {GRAFT_FIELD_OR(attrs, epsilon, 1e-5F),
                                     GRAFT_FIELD_OR(attrs, momentum, 0.9F),
                                     GRAFT_FIELD(attrs, training_mode),
                                     GRAFT_FIELD_OR(attrs, spatial, 1),
                                     {0}};

enum { X, SCALE, BIAS, MEAN, VARIANCE, INPUTS };
enum { Y, RUNNING_MEAN, RUNNING_VARIANCE, SAVED_MEAN, SAVED_VARIANCE, OUTPUTS };

static const graft_port inputs[] = {{"x", GRAFT_FLOAT},    {"scale", GRAFT_FLOAT},
                                    {"bias", GRAFT_FLOAT}, {"mean", GRAFT_FLOAT},
                                    {"var", GRAFT_FLOAT},  {0}};
#define STATISTIC (GRAFT_FLOAT | GRAFT_MAY_OMIT)
static const graft_port outputs[] = {{"y", GRAFT_FLOAT},         {"running_mean", STATISTIC},
                                     {"running_var", STATISTIC}, {"saved_mean", STATISTIC},
                                     {"saved_var", STATISTIC},   {0}};

/* The input as [batch, features, inner], with one set of parameters for each feature. */
typedef struct extent {
    int64_t batch, features, inner;
} extent;

static extent measure(const graft_call *c) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[X].shape;
    int end = !a->spatial && c->in[SCALE].shape.rank > 1 ? x->rank : GRAFT_MIN(x->rank, 2);
    return (extent){x->dims[0], graft_shape_product(x, 1, end),
                    graft_shape_product(x, end, x->rank)};
}

static graft_status infer(graft_call *c) {
    GRAFT_REQUIRE(c->cx, c->in[X].shape.rank >= 1, "the input is a scalar");
    int64_t features = measure(c).features;
    for (int i = SCALE; i < INPUTS; i++) {
        const graft_shape *shape = &c->in[i].shape;
        GRAFT_REQUIRE(c->cx,
                      !graft_dims_differ(graft_shape_product(shape, 0, shape->rank), features),
                      "'%s' has shape %s, but the input has %" PRId64 " channels", inputs[i].name,
                      graft_shape_text(shape).text, features);
    }
    for (int i = RUNNING_MEAN; i < OUTPUTS; i++)
        GRAFT_TRY(graft_declare_output(c, i, c->in[MEAN].dtype, c->in[MEAN].shape));
    return graft_infer_same(c);
}

static void batch_moments(const double *x, extent e, int64_t feature, double *mean,
                          double *variance) {
    double count = (double)e.batch * (double)e.inner, sum = 0, squares = 0;
    for (int64_t n = 0; n < e.batch; n++)
        for (int64_t i = 0; i < e.inner; i++) sum += x[(n * e.features + feature) * e.inner + i];
    *mean = sum / count;
    for (int64_t n = 0; n < e.batch; n++)
        for (int64_t i = 0; i < e.inner; i++) {
            double deviation = x[(n * e.features + feature) * e.inner + i] - *mean;
            squares += deviation * deviation;
        }
    *variance = squares / count;
}

static void store_statistics(const graft_call *c, size_t feature, double mean, double variance) {
    double keep = ((const attrs *)c->attrs)->momentum;
    const double values[OUTPUTS] = {
        [RUNNING_MEAN] = graft_load(&c->in[MEAN], feature) * keep + mean * (1 - keep),
        [RUNNING_VARIANCE] = graft_load(&c->in[VARIANCE], feature) * keep + variance * (1 - keep),
        [SAVED_MEAN] = mean,
        [SAVED_VARIANCE] = variance};
    for (int i = RUNNING_MEAN; i < OUTPUTS; i++)
        if (graft_present(&c->out[i])) graft_store(&c->out[i], feature, values[i]);
}

static graft_status reference(graft_call *c) {
    const attrs *a = c->attrs;
    extent e = measure(c);
    const double *x = graft_widen(c->cx, &c->in[X], GRAFT_F64);
    double *y = graft_wide_output(c->cx, &c->out[Y], GRAFT_F64);
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (int64_t f = 0; f < e.features; f++) {
        size_t k = (size_t)f;
        double mean = graft_load(&c->in[MEAN], k), variance = graft_load(&c->in[VARIANCE], k);
        if (a->training_mode) batch_moments(x, e, f, &mean, &variance);
        store_statistics(c, k, mean, variance);
        double scale = graft_load(&c->in[SCALE], k) / sqrt(variance + a->epsilon);
        double bias = graft_load(&c->in[BIAS], k);
        for (int64_t n = 0; n < e.batch; n++)
            for (int64_t i = 0, at = (n * e.features + f) * e.inner; i < e.inner; i++)
                y[at + i] = (x[at + i] - mean) * scale + bias;
    }
    graft_narrow(&c->out[Y], GRAFT_F64, y);
    return GRAFT_OK;
}

const graft_op graft_ops_batch_norm[] = {
    {"BatchNormalization", inputs, outputs, fields, infer, reference, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
