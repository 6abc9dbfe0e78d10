#include "ops/quant/integer.h"
#include "ops/broadcast.h"
#include "ops/matrix/matmul.h"

/* clang-format off */
#define PORTS(quants)                                                                       \
    {{"x", quants}, {"w", quants},                                                           \
     {"x_zero", (quants) | GRAFT_SAME_TYPE | GRAFT_MAY_OMIT},                               \
     {"w_zero", (quants) | GRAFT_MAY_OMIT}, {"bias", GRAFT_TYPE(GRAFT_I32) | GRAFT_MAY_OMIT}, \
     {"x_scale", GRAFT_FLOAT | GRAFT_MAY_OMIT}, {"w_scale", GRAFT_FLOAT | GRAFT_MAY_OMIT}, \
     {"y_scale", GRAFT_FLOAT | GRAFT_MAY_OMIT}, {0}}
/* clang-format on */
static const graft_port inputs[] = PORTS(GRAFT_BYTES);
static const graft_port matmul_inputs[] = PORTS(GRAFT_BYTES | GRAFT_FLOAT8); /* for QLinearMatMul */

static graft_dtype result_type(const graft_call *c) {
    const graft_tensor *zero = &c->in[GRAFT_INT_W_ZERO], *w = &c->in[GRAFT_INT_W];
    if (graft_present(zero) && zero->dtype != w->dtype)
        graft_fail(c->cx, GRAFT_INVALID, "the weights are %s, but their zero point is %s",
                   graft_dtype_name(w->dtype), graft_dtype_name(zero->dtype));
    for (int i = GRAFT_INT_X_SCALE; i <= GRAFT_INT_Y_SCALE; i++)
        if (graft_present(&c->in[i])) return GRAFT_F32;
    return GRAFT_I32;
}

static graft_status require_single(graft_call *c, int input) {
    const graft_tensor *t = &c->in[input];
    GRAFT_REQUIRE(c->cx, !graft_present(t) || graft_may_be_single(t),
                  "'%s' has shape %s, but must be one number", inputs[input].name,
                  graft_shape_text(&t->shape).text);
    return GRAFT_OK;
}

static void store_sum(const graft_call *c, size_t index, double sum, double x_scale,
                      double w_scale) {
    if (graft_dtype_in(c->in[GRAFT_INT_X].dtype, GRAFT_BYTES) &&
        graft_dtype_in(c->in[GRAFT_INT_W].dtype, GRAFT_BYTES))
        sum = (int32_t)(uint32_t)(int64_t)sum;
    if (c->out[0].dtype == GRAFT_I32) {
        graft_store(&c->out[0], index, sum);
        return;
    }
    float y_scale = (float)graft_load_parameter(&c->in[GRAFT_INT_Y_SCALE], 0, 1);
    ((float *)c->out[0].data)[index] = (float)sum * ((float)x_scale * (float)w_scale / y_scale);
}

/* ---- MatMulInteger ---- */

typedef struct matmul_attrs {
    bool transB;
} matmul_attrs;

static graft_status resolve_product(const graft_call *c, graft_product *p) {
    return graft_product_resolve(c->cx, &c->in[GRAFT_INT_X].shape, &c->in[GRAFT_INT_W].shape, false,
                                 ((const matmul_attrs *)c->attrs)->transB, p);
}

static bool is_by_row(int input) { return input == GRAFT_INT_X_ZERO || input == GRAFT_INT_X_SCALE; }

/* The shape that a parameter broadcasts to: a number for each row, or column, of each matrix. The
 * bias may have both. */
static graft_shape lines_of(graft_ctx *cx, const graft_product *p, int input) {
    graft_shape lines = p->batch;
    graft_shape_append(cx, &lines, is_by_row(input) || input == GRAFT_INT_BIAS ? p->m : 1);
    graft_shape_append(cx, &lines, is_by_row(input) ? 1 : p->n);
    return lines;
}

/* A vector of parameters for the rows stands for a column. */
static graft_tensor parameter_of(const graft_call *c, int input) {
    graft_tensor t = c->in[input];
    if (graft_is_single(&t)) t.shape.rank = 0;
    if (t.shape.rank == 1 && is_by_row(input)) t.shape.dims[t.shape.rank++] = 1;
    return t;
}

static graft_status infer_matmul(graft_call *c) {
    graft_product p;
    GRAFT_TRY(resolve_product(c, &p));
    GRAFT_TRY(require_single(c, GRAFT_INT_Y_SCALE));
    for (int i = GRAFT_INT_X_ZERO; i <= GRAFT_INT_W_SCALE; i++) {
        graft_tensor t = parameter_of(c, i);
        graft_shape lines = lines_of(c->cx, &p, i);
        if (graft_present(&t) && !graft_may_be_single(&t))
            GRAFT_TRY(graft_require_broadcast(c->cx, inputs[i].name, &t.shape, &lines));
    }
    double flops = 2 * (double)p.k;
    for (int i = 0; i < p.result.rank; i++) flops *= (double)p.result.dims[i];
    if (p.k >= 0 && graft_shape_is_static(&p.result)) graft_set_flops(c, flops);
    return graft_declare_output(c, 0, result_type(c), p.result);
}

/* A parameter of every line of one matrix. */
static void read_lines(const graft_call *c, const graft_product *p, int input, int64_t matrix,
                       double *values) {
    graft_tensor t = parameter_of(c, input);
    graft_shape lines = lines_of(c->cx, p, input);
    int64_t count = is_by_row(input) ? p->m : p->n;
    for (int64_t i = 0; i < count; i++)
        values[i] =
            graft_load_broadcast(&t, &lines, matrix * count + i, input >= GRAFT_INT_X_SCALE);
}

static graft_status matmul(graft_call *c) {
    graft_product p;
    GRAFT_TRY(resolve_product(c, &p));
    const float *x = graft_widen(c->cx, &c->in[GRAFT_INT_X], GRAFT_F32);
    const float *w = graft_widen(c->cx, &c->in[GRAFT_INT_W], GRAFT_F32);
    double *lines[GRAFT_INT_Y_SCALE];
    for (int i = GRAFT_INT_X_ZERO; i <= GRAFT_INT_W_SCALE; i++)
        lines[i] = graft_scratch(c->cx, (size_t)(is_by_row(i) ? p.m : p.n), sizeof(double));
    GRAFT_TRY(graft_ctx_status(c->cx));
    size_t at = 0;
    graft_tensor bias = parameter_of(c, GRAFT_INT_BIAS);
    graft_shape whole = lines_of(c->cx, &p, GRAFT_INT_BIAS);
    for (int64_t b = 0, count = graft_shape_product(&p.batch, 0, p.batch.rank); b < count; b++) {
        int64_t x_at, w_at;
        graft_product_offsets(&p, b, &x_at, &w_at);
        for (int i = GRAFT_INT_X_ZERO; i <= GRAFT_INT_W_SCALE; i++)
            if (i != GRAFT_INT_BIAS) read_lines(c, &p, i, b, lines[i]);
        for (int64_t i = 0; i < p.m && graft_check_cancel(c->cx) == GRAFT_OK; i++)
            for (int64_t j = 0; j < p.n; j++) {
                double x_zero = lines[GRAFT_INT_X_ZERO][i], w_zero = lines[GRAFT_INT_W_ZERO][j];
                double sum = graft_load_broadcast(&bias, &whole, (int64_t)at, 0);
                for (int64_t q = 0; q < p.k; q++)
                    sum += (x[x_at + i * p.k + q] - x_zero) *
                           (w[w_at + q * p.b_row + j * p.b_column] - w_zero);
                store_sum(c, at++, sum, lines[GRAFT_INT_X_SCALE][i], lines[GRAFT_INT_W_SCALE][j]);
            }
    }
    return graft_ctx_status(c->cx);
}

static graft_status prepare_matmul(graft_call *c) {
    graft_product p;
    GRAFT_TRY(resolve_product(c, &p));
    return graft_integer_prepare_product(c, &p);
}

/* ---- ConvInteger ---- */

static graft_status resolve_conv(const graft_call *c, graft_conv_shape *shape) {
    const graft_conv_integer_attrs *a = c->attrs;
    return graft_conv_resolve(c->cx, &a->conv, a->transposed, &c->in[GRAFT_INT_X].shape,
                              &c->in[GRAFT_INT_W].shape, shape);
}

static graft_status infer_conv(graft_call *c) {
    graft_dtype dtype = result_type(c);
    if (c->in[GRAFT_INT_X].shape.rank < 0 && c->in[GRAFT_INT_W].shape.rank < 0)
        return graft_declare_output(c, 0, dtype, GRAFT_UNKNOWN_SHAPE);
    graft_conv_shape shape;
    GRAFT_TRY(resolve_conv(c, &shape));
    for (int i = GRAFT_INT_X_ZERO; i <= GRAFT_INT_Y_SCALE; i++) {
        if (is_by_row(i) || i == GRAFT_INT_Y_SCALE)
            GRAFT_TRY(require_single(c, i));
        else if (!graft_may_be_single(&c->in[i]))
            GRAFT_TRY(graft_require_length(c->cx, inputs[i].name, &c->in[i], shape.filters));
    }
    return graft_conv_declare(c, &shape, &c->in[GRAFT_INT_BIAS], dtype);
}

/* The filter that a weight belongs to. */
static size_t filter_of(const graft_conv_shape *shape, int64_t index) {
    int64_t channels = shape->window.channels / shape->groups;
    int64_t filters = shape->filters / shape->groups, kernel = index / shape->window.taps;
    if (!shape->window.transposed) return (size_t)(kernel / channels);
    return (size_t)(kernel / filters / channels * filters + kernel % filters);
}

static graft_status conv(graft_call *c) {
    graft_conv_shape shape;
    GRAFT_TRY(resolve_conv(c, &shape));
    const graft_tensor *in = c->in;
    double *x = (double *)graft_widen(c->cx, &in[GRAFT_INT_X], GRAFT_F64); /* copies, both */
    double *w = (double *)graft_widen(c->cx, &in[GRAFT_INT_W], GRAFT_F64);
    const graft_tensor *given = &in[GRAFT_INT_BIAS];
    const double *bias = graft_present(given) ? graft_widen(c->cx, given, GRAFT_F64) : NULL;
    size_t count = graft_tensor_count(&c->out[0]);
    double *sums = graft_scratch(c->cx, count, sizeof *sums);
    GRAFT_TRY(graft_ctx_status(c->cx));

    double x_zero = graft_load_parameter(&in[GRAFT_INT_X_ZERO], 0, 0);
    for (size_t i = 0, n = graft_tensor_count(&in[GRAFT_INT_X]); i < n; i++) x[i] -= x_zero;
    for (size_t i = 0, n = graft_tensor_count(&in[GRAFT_INT_W]); i < n; i++)
        w[i] -= graft_load_parameter(&in[GRAFT_INT_W_ZERO], filter_of(&shape, (int64_t)i), 0);
    GRAFT_TRY(graft_conv_reference(c->cx, &shape, x, w, bias, sums));

    double x_scale = graft_load_parameter(&in[GRAFT_INT_X_SCALE], 0, 1);
    size_t run = shape.window.channels_last ? 1 : (size_t)shape.window.outputs;
    for (size_t i = 0; i < count; i++)
        store_sum(c, i, sums[i], x_scale,
                  graft_load_parameter(&in[GRAFT_INT_W_SCALE], i / run % (size_t)shape.filters, 1));
    return GRAFT_OK;
}

static graft_status prepare_conv(graft_call *c) {
    graft_conv_shape shape;
    GRAFT_TRY(resolve_conv(c, &shape));
    return graft_integer_prepare_conv(c, shape);
}

static const graft_port outputs[] = {{"y", GRAFT_TYPE(GRAFT_I32) | GRAFT_TYPE(GRAFT_F32)}, {0}};
static const graft_field matmul_fields[] = {GRAFT_FIELD(matmul_attrs, transB), {0}};
static const graft_field conv_fields[] = {
    GRAFT_CONV_FIELDS, GRAFT_FIELD(graft_conv_integer_attrs, transposed), {0}};

const graft_op graft_ops_integer[] = {
    {"MatMulInteger", matmul_inputs, outputs, matmul_fields, infer_matmul, matmul, prepare_matmul,
     .flags = GRAFT_OP_SYMBOLIC},
    {"ConvInteger", inputs, outputs, conv_fields, infer_conv, conv, prepare_conv,
     .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_ANY_RANK},
    {0}};
