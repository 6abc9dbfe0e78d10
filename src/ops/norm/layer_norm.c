/* LayerNormalization, and with `rms` RMSNormalization. What is normalised is X + residual, which is
 * also the output `sum`. */
#include "cpu/kernels/reduce/layer_norm.h"
#include "cpu/kernels/elementwise/cast.h"
#include "cpu/kernels/reduce/reduce.h"
#include "ops/broadcast.h"

typedef struct attrs {
    int64_t axis;
    double epsilon;
    graft_dtype stash_type; /* of Mean and InvStdDev */
    bool rms;               /* takes the mean to be 0 */
} attrs;

static const graft_field fields[] = {GRAFT_FIELD_OR(attrs, axis, -1),
                                     GRAFT_FIELD_OR(attrs, epsilon, 1e-5F),
                                     GRAFT_FIELD_OR(attrs, stash_type, GRAFT_F32),
                                     GRAFT_FIELD(attrs, rms),
                                     {0}};

enum { X, SCALE, BIAS, RESIDUAL };
enum { Y, MEAN, INV_STD_DEV, SUM };
#define OPTIONAL (GRAFT_FLOAT | GRAFT_MAY_OMIT)
static const graft_port inputs[] = {{"X", GRAFT_FLOAT},
                                    {"Scale", OPTIONAL},
                                    {"B", OPTIONAL},
                                    {"residual", OPTIONAL | GRAFT_SAME_TYPE},
                                    {0}};
static const graft_port outputs[] = {
    {"Y", GRAFT_FLOAT}, {"Mean", OPTIONAL}, {"InvStdDev", OPTIONAL}, {"sum", OPTIONAL}, {0}};

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    graft_shape shape = c->in[X].shape;
    if (graft_present(&c->in[RESIDUAL]))
        shape = graft_shape_broadcast(c->cx, &shape, &c->in[RESIDUAL].shape);
    bool open = graft_is_symbol(a->axis); /* it comes from a value that is yet to be computed */
    int axis = open ? 0 : graft_resolve_axis(c->cx, shape.rank, a->axis);
    GRAFT_TRY(graft_ctx_status(c->cx));
    GRAFT_REQUIRE(c->cx, graft_dtype_in(a->stash_type, GRAFT_FLOAT),
                  "attribute 'stash_type' is not a floating-point type");
    for (int i = SCALE; i <= BIAS; i++)
        if (graft_present(&c->in[i]))
            GRAFT_TRY(graft_require_broadcast(c->cx, inputs[i].name, &c->in[i].shape, &shape));
    graft_shape statistics =
        graft_shape_reduce(&shape, graft_all_axes(shape.rank) & ~graft_all_axes(axis), true);
    if (open) statistics = graft_shape_of_rank(shape.rank);
    /* RMSNormalization's result has the type of its scale. */
    const graft_tensor *like = &c->in[a->rms && graft_present(&c->in[SCALE]) ? SCALE : X];
    graft_declare_output(c, Y, like->dtype, shape);
    graft_declare_output(c, MEAN, a->stash_type, statistics);
    graft_declare_output(c, INV_STD_DEV, a->stash_type, statistics);
    return graft_declare_output(c, SUM, c->in[X].dtype, shape);
}

static void store_if_wanted(const graft_tensor *output, int64_t index, double value) {
    if (graft_present(output)) graft_store(output, (size_t)index, value);
}

/* `x` is space for one row. */
static void normalize_row(const graft_call *c, int64_t row, int64_t length, double *x) {
    const attrs *a = c->attrs;
    const graft_shape *shape = &c->out[Y].shape;
    int64_t start = row * length;
    double mean = 0, squares = 0;
    for (int64_t i = 0; i < length; i++) {
        x[i] = graft_load_broadcast(&c->in[X], shape, start + i, 0) +
               graft_load_broadcast(&c->in[RESIDUAL], shape, start + i, 0);
        mean += x[i];
    }
    mean = a->rms ? 0 : mean / (double)length;
    for (int64_t i = 0; i < length; i++) squares += (x[i] - mean) * (x[i] - mean);
    double inverse = 1 / sqrt(squares / (double)length + a->epsilon);
    for (int64_t i = 0; i < length; i++) {
        double scale = graft_load_broadcast(&c->in[SCALE], shape, start + i, 1);
        double bias = graft_load_broadcast(&c->in[BIAS], shape, start + i, 0);
        graft_store(&c->out[Y], (size_t)(start + i), (x[i] - mean) * inverse * scale + bias);
        store_if_wanted(&c->out[SUM], start + i, x[i]);
    }
    store_if_wanted(&c->out[MEAN], row, mean);
    store_if_wanted(&c->out[INV_STD_DEV], row, inverse);
}

static void measure(const graft_call *c, int64_t *rows, int64_t *length) {
    const graft_shape *shape = &c->out[Y].shape;
    int axis = graft_resolve_axis(c->cx, shape->rank, ((const attrs *)c->attrs)->axis);
    *rows = graft_shape_product(shape, 0, axis);
    *length = graft_shape_product(shape, axis, shape->rank);
}

static graft_status reference(graft_call *c) {
    int64_t rows, length;
    measure(c, &rows, &length);
    double *x = graft_scratch(c->cx, (size_t)length, sizeof *x);
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (int64_t row = 0; row < rows; row++) normalize_row(c, row, length, x);
    return GRAFT_OK;
}

static int64_t count(const graft_tensor *t) {
    return graft_shape_product(&t->shape, 0, t->shape.rank);
}

/* An input in float32, spread over `shape` if it is smaller. NULL if it is omitted. */
static const float *read_as(const graft_call *c, int input, const graft_shape *shape) {
    graft_tensor wide = c->in[input];
    if (!graft_present(&wide)) return NULL;
    wide.data = (void *)graft_cast_input(c->cx, &wide, GRAFT_F32);
    wide.dtype = GRAFT_F32;
    int64_t size = graft_shape_product(shape, 0, shape->rank);
    if (count(&wide) == size || !wide.data) return wide.data;
    float *spread = graft_scratch(c->cx, (size_t)size, sizeof *spread);
    if (spread) graft_spread(c->cx, spread, &wide, shape);
    return spread;
}

/* The shape of the result with a single row. */
static graft_shape row_shape(const graft_call *c) {
    const graft_shape *shape = &c->out[Y].shape;
    int axis = graft_resolve_axis(c->cx, shape->rank, ((const attrs *)c->attrs)->axis);
    return graft_shape_reduce(shape, graft_all_axes(axis), true);
}

static graft_status fast(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_shape *row = c->state, *whole = &c->out[Y].shape;
    float *out[SUM + 1] = {0};
    for (int i = Y; i <= SUM; i++)
        if (graft_present(&c->out[i])) out[i] = graft_wide_output(c->cx, &c->out[i], GRAFT_F32);
    graft_layer_norm p = {.length = (size_t)graft_shape_product(row, 0, row->rank),
                          .epsilon = (float)a->epsilon,
                          .rms = a->rms,
                          .x = read_as(c, X, whole),
                          .residual = read_as(c, RESIDUAL, whole),
                          .scale = read_as(c, SCALE, row),
                          .bias = read_as(c, BIAS, row),
                          .y = out[Y],
                          .sum = out[SUM],
                          .mean = out[MEAN],
                          .inverse = out[INV_STD_DEV]};
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_parallel_for(c->cx, (size_t)count(&c->out[Y]) / p.length, graft_grain(2 * p.length + 64),
                       GRAFT_KERNELS(c->cx, layer_norm)->rows, &p);
    for (int i = Y; i <= SUM; i++)
        if (out[i]) graft_cast_output(c->cx, &c->out[i], GRAFT_F32, out[i]);
    return GRAFT_OK;
}

/* A step at a time over the whole tensor, for a plain normalisation. */
static graft_status in_steps(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_tensor *x = &c->in[X], *y = &c->out[Y];
    int axis = graft_resolve_axis(c->cx, y->shape.rank, a->axis);
    graft_axes axes = graft_all_axes(y->shape.rank) & ~graft_all_axes(axis);
    graft_tensor moment = {GRAFT_F64, graft_shape_reduce(&y->shape, axes, true), NULL};
    size_t rows = (size_t)count(&moment), length = (size_t)count(y) / rows;
    double *sums = moment.data = graft_scratch(c->cx, rows, sizeof *sums);
    if (!sums) return graft_ctx_status(c->cx);
    if (!a->rms) {
        GRAFT_TRY(graft_reduce(c->cx, GRAFT_FOLD_SUM, GRAFT_F64, sums, x->data, &x->shape, axes));
        for (size_t r = 0; r < rows; r++) sums[r] /= (double)length;
        graft_map_pair(c->cx, "Sub", y, x, &moment);
        x = y;
    }
    GRAFT_TRY(graft_reduce(c->cx, GRAFT_FOLD_SQUARES, GRAFT_F64, sums, x->data, &x->shape, axes));
    for (size_t r = 0; r < rows; r++) sums[r] = 1 / sqrt(sums[r] / (double)length + a->epsilon);
    graft_map_pair(c->cx, "Mul", y, x, &moment);
    if (graft_present(&c->in[SCALE])) graft_map_pair(c->cx, "Mul", y, y, &c->in[SCALE]);
    if (graft_present(&c->in[BIAS])) graft_map_pair(c->cx, "Add", y, y, &c->in[BIAS]);
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    graft_shape row = row_shape(c);
    bool has_residual = graft_present(&c->in[RESIDUAL]), has_sum = graft_present(&c->out[SUM]);
    if (c->in[X].dtype == GRAFT_F64 && c->out[Y].dtype == GRAFT_F64 && !has_residual && !has_sum &&
        !graft_present(&c->out[MEAN]) && !graft_present(&c->out[INV_STD_DEV]))
        graft_use_kernel(c, "layer_norm_f64", in_steps, 0);
    if (c->in[X].dtype == GRAFT_F64 || c->out[Y].dtype == GRAFT_F64 || count(&c->out[Y]) == 0 ||
        (has_sum && !has_residual))
        return GRAFT_OK;
    for (int i = SCALE; i <= BIAS; i++)
        if (graft_present(&c->in[i]) && !graft_shape_broadcasts_to(&c->in[i].shape, &row))
            return GRAFT_OK;
    graft_shape *state = graft_use_kernel(c, "layer_norm_f32", fast, sizeof row);
    if (state) *state = row;
    if (c->in[X].dtype == c->out[Y].dtype) graft_allow_in_place(c, Y, X);
    return graft_ctx_status(c->cx);
}

const graft_op graft_ops_layer_norm[] = {{"LayerNormalization", inputs, outputs, fields, infer,
                                          reference, prepare,
                                          .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_ROWWISE},
                                         {0}};
