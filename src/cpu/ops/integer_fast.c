/* MatMulInteger and ConvInteger on the fast kernels, for weights that no pass could pack. */
#include "ops/quant/integer.h"

static bool is_by_filter(const graft_tensor *t, int64_t filters) {
    const graft_shape *shape = &t->shape;
    return graft_is_single_or_absent(t) ||
           (shape->rank > 0 && shape->dims[shape->rank - 1] == filters &&
            graft_shape_product(shape, 0, shape->rank - 1) == 1);
}

bool graft_integer_is_plain(const graft_tensor *in, int64_t filters) {
    return graft_dtype_in(in[GRAFT_INT_X].dtype, GRAFT_BYTES) &&
           graft_dtype_in(in[GRAFT_INT_W].dtype, GRAFT_BYTES) &&
           graft_is_single_or_absent(&in[GRAFT_INT_X_ZERO]) &&
           graft_is_single_or_absent(&in[GRAFT_INT_X_SCALE]) &&
           is_by_filter(&in[GRAFT_INT_W_ZERO], filters) &&
           is_by_filter(&in[GRAFT_INT_W_SCALE], filters) &&
           is_by_filter(&in[GRAFT_INT_BIAS], filters);
}

graft_status graft_integer_read_columns(graft_ctx *cx, const graft_tensor *in, size_t filters,
                                        graft_integer_columns *columns) {
    columns->zeros = graft_scratch(cx, filters, sizeof(int32_t));
    columns->bias = graft_scratch(cx, filters, sizeof(int32_t));
    columns->scale = graft_scratch(cx, filters, sizeof(float));
    GRAFT_TRY(graft_ctx_status(cx));
    float x_scale = (float)graft_load_parameter(&in[GRAFT_INT_X_SCALE], 0, 1);
    float y_scale = (float)graft_load_parameter(&in[GRAFT_INT_Y_SCALE], 0, 1);
    for (size_t f = 0; f < filters; f++) {
        float w_scale = (float)graft_load_parameter(&in[GRAFT_INT_W_SCALE], f, 1);
        columns->zeros[f] = (int32_t)graft_load_parameter(&in[GRAFT_INT_W_ZERO], f, 0);
        columns->bias[f] = (int32_t)graft_load_parameter(&in[GRAFT_INT_BIAS], f, 0);
        columns->scale[f] = x_scale * w_scale / y_scale;
    }
    return GRAFT_OK;
}

typedef struct state {
    graft_conv_shape shape; /* of one matrix, or of all if they share their weights */
    bool channels_first;
    int64_t matrices;
    graft_product product; /* if there are several */
} state;

static graft_status pack_and_run(graft_call *c) {
    const state *s = c->state;
    const graft_tensor *x = &c->in[GRAFT_INT_X], *w = &c->in[GRAFT_INT_W];
    size_t filters = (size_t)s->shape.filters;
    graft_integer_columns columns;
    GRAFT_TRY(graft_integer_read_columns(c->cx, c->in, filters, &columns));
    graft_int8_weights weights = {NULL, w->dtype == GRAFT_I8, s->channels_first, columns.zeros};
    graft_int8_product p = {s->shape,
                            graft_int8_is_asymmetric(&weights, filters),
                            .x_is_signed = x->dtype == GRAFT_I8,
                            .x_zero = (int)graft_load_parameter(&c->in[GRAFT_INT_X_ZERO], 0, 0),
                            .bias = columns.bias,
                            .scale = columns.scale,
                            .x_scale = 1,
                            .epilogue.y.dtype = c->out[0].dtype};
    uint8_t *packed =
        graft_scratch(c->cx, graft_int8_packed_size(c->cx, &p.shape, p.asymmetric), 1);
    if (!packed) return graft_ctx_status(c->cx);
    graft_mark mark = graft_arena_mark(&c->cx->scratch);
    for (int64_t i = 0; i < s->matrices; i++) {
        int64_t x_at = 0, w_at = 0;
        if (i) graft_product_offsets(&s->product, i, &x_at, &w_at);
        weights.data = (const uint8_t *)w->data + w_at;
        graft_int8_pack(c->cx, &p.shape, &weights, packed);
        p.weights = packed;
        p.x = (const uint8_t *)x->data + x_at;
        p.y = (int32_t *)c->out[0].data + i * p.shape.window.outputs * p.shape.filters;
        GRAFT_TRY(graft_int8_multiply(c->cx, &p));
        graft_arena_rewind(&c->cx->scratch, mark);
    }
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c, const state *s) {
    if (!graft_int8_serves(&s->shape) || !graft_integer_is_plain(c->in, s->shape.filters) ||
        s->shape.window.inputs == 0)
        return GRAFT_OK;
    state *kept = graft_use_kernel(c, graft_int8_kernel_name(&s->shape), pack_and_run, sizeof *s);
    if (kept) *kept = *s;
    return graft_ctx_status(c->cx);
}

graft_status graft_integer_prepare_product(graft_call *c, const graft_product *p) {
    int64_t matrices = graft_shape_product(&p->batch, 0, p->batch.rank), rows = p->m;
    if (graft_shape_product(&p->b_batch, 0, p->b_batch.rank) == 1) rows *= matrices, matrices = 1;
    return prepare(
        c, &(state){graft_int8_matrix_shape(rows, p->k, p->n), p->b_column == 1, matrices, *p});
}

graft_status graft_integer_prepare_conv(graft_call *c, graft_conv_shape shape) {
    graft_window_widen(&shape.window);
    return prepare(c, &(state){shape, shape.window.transposed, .matrices = 1});
}
