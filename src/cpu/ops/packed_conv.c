/* A float32 convolution with the channels last, packed weights and what follows it fused in. Only
 * passes make it, and its oracle is the graph that it came from. */
#include "cpu/ops/packed_conv.h"
#include "cpu/kernels/gemm/gemm_pairs.h"

typedef graft_packed_conv_attrs attrs;
static const graft_field fields[] = {GRAFT_CONV_FIELDS,
                                     GRAFT_FIELD(attrs, transposed),
                                     GRAFT_FIELD(attrs, weights_shape),
                                     GRAFT_FIELD(attrs, method),
                                     GRAFT_FIELD(attrs, planar),
                                     GRAFT_FIELD(attrs, residual_last),
                                     GRAFT_ACTIVATION_FIELDS(attrs),
                                     {0}};

graft_status graft_packed_conv_shape(graft_ctx *cx, const attrs *a, const graft_shape *x,
                                     graft_conv_shape *shape) {
    graft_shape weights = graft_shape_from(cx, a->weights_shape);
    size_t bytes;
    GRAFT_TRY(graft_shape_bytes(cx, GRAFT_F32, &weights, &bytes));
    GRAFT_REQUIRE(cx, bytes > 0 && a->conv.window.channels_last,
                  "it needs weights, and the channels last");
    graft_shape image = *x;
    for (int i = 1; a->planar && i < x->rank; i++)
        image.dims[i] = x->dims[i + 1 < x->rank ? i + 1 : 1];
    GRAFT_TRY(graft_conv_resolve(cx, &a->conv, a->transposed, &image, &weights, shape));
    shape->window.channels = a->transposed ? weights.dims[0] : weights.dims[1] * shape->groups;
    graft_window_widen(&shape->window);
    return GRAFT_OK;
}

graft_status graft_check_packed(graft_ctx *cx, const graft_conv_method *method,
                                const graft_conv_shape *shape, const graft_tensor *weights,
                                const graft_tensor *bias) {
    GRAFT_TRY(
        graft_require_length(cx, "weights", weights, (int64_t)method->packed_size(cx, shape)));
    return graft_require_length(cx, "bias", bias, shape->filters);
}

/* The shape of the convolution's own result. */
static graft_shape result_shape(const attrs *a, const graft_conv_shape *shape) {
    int rank = (int)a->weights_shape.len;
    graft_shape y = {rank, {shape->window.batch}};
    for (int i = 1; i < rank - 1; i++)
        y.dims[i] = shape->window.axis[GRAFT_SPATIAL_AXES + i + 1 - rank].out;
    y.dims[rank - 1] = shape->filters;
    return y;
}

static graft_status check_gate(const graft_call *c, const graft_conv_shape *shape) {
    const graft_shape *gate = &c->in[GRAFT_CONV_GATE].shape;
    if (!graft_present(&c->in[GRAFT_CONV_GATE]) || gate->rank < 0) return GRAFT_OK;
    int64_t count = graft_dim_mul(c->cx, shape->window.batch, shape->window.channels);
    GRAFT_REQUIRE(c->cx,
                  graft_conv_is_pointwise(shape) &&
                      !graft_dims_differ(graft_shape_product(gate, 0, gate->rank), count),
                  "a gate of shape %s does not suit it", graft_shape_text(gate).text);
    return GRAFT_OK;
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    graft_conv_shape shape;
    GRAFT_TRY(graft_packed_conv_shape(c->cx, a, &c->in[GRAFT_CONV_X].shape, &shape));
    const graft_conv_method *method = graft_conv_method_named(a->method, &shape);
    GRAFT_REQUIRE(c->cx, method && (method->takes_planes || !a->planar),
                  "its method is unknown, or does not serve it");
    GRAFT_TRY(graft_check_packed(c->cx, method, &shape, &c->in[GRAFT_CONV_WEIGHTS],
                                 &c->in[GRAFT_CONV_BIAS]));
    GRAFT_TRY(check_gate(c, &shape));
    size_t pairs = graft_pairs_size(c->cx, (size_t)shape.window.channels, (size_t)shape.filters);
    GRAFT_TRY(graft_require_length(c->cx, "pairs", &c->in[GRAFT_CONV_PAIRS], (int64_t)pairs));
    GRAFT_REQUIRE(c->cx, pairs || !graft_present(&c->in[GRAFT_CONV_PAIRS]),
                  "it cannot multiply in pairs");
    GRAFT_ACTIVATION_OF(c->cx, a);
    graft_set_flops(c, graft_conv_flops(&shape));
    graft_shape y = result_shape(a, &shape);
    if (graft_present(&c->in[GRAFT_CONV_RESIDUAL]))
        y = graft_shape_broadcast(c->cx, &y, &c->in[GRAFT_CONV_RESIDUAL].shape);
    return graft_declare_output(c, 0, GRAFT_F32, y);
}

typedef struct state {
    graft_conv conv;
    const graft_conv_method *method;
    graft_shape result;
    bool adds_apart; /* the residual broadcasts, or the method takes none */
} state;

static graft_status plan(const graft_call *c, state *s) {
    const attrs *a = c->attrs;
    const graft_tensor *residual = &c->in[GRAFT_CONV_RESIDUAL];
    *s = (state){.conv = {.planar = a->planar,
                          .residual_last = a->residual_last,
                          .activation = GRAFT_ACTIVATION_OF(c->cx, a)}};
    GRAFT_TRY(graft_packed_conv_shape(c->cx, a, &c->in[GRAFT_CONV_X].shape, &s->conv.shape));
    s->method = graft_conv_method_named(a->method, &s->conv.shape);
    s->result = result_shape(a, &s->conv.shape);
    s->adds_apart = graft_present(residual) &&
                    !(s->method->takes_residual && graft_shape_equal(&residual->shape, &s->result));
    return GRAFT_OK;
}

static graft_status convolve_then_add(graft_call *c, const state *s, graft_conv conv) {
    const float *residual = conv.residual;
    float *y = conv.y;
    size_t bytes, count = graft_tensor_count(&c->out[0]);
    GRAFT_TRY(graft_shape_bytes(c->cx, GRAFT_F32, &s->result, &bytes));
    conv.residual = NULL;
    if (!conv.residual_last) conv.activation.kind = GRAFT_ACT_NONE;
    if (!(conv.y = graft_scratch(c->cx, bytes, 1))) return graft_ctx_status(c->cx);
    GRAFT_TRY(s->method->run(c->cx, &conv));
    graft_walk w = graft_walk_broadcast(
        &c->out[0].shape, (const graft_shape *[]){&s->result, &c->in[GRAFT_CONV_RESIDUAL].shape},
        2);
    for (graft_cursor at = graft_walk_seek(&w, 0); at.row < w.rows; graft_walk_next(&w, &at))
        for (int64_t i = 0; i < w.length; i++)
            y[at.row * w.length + i] =
                conv.y[at.offset[0] + i * w.step[0]] + residual[at.offset[1] + i * w.step[1]];
    if (!conv.residual_last)
        GRAFT_KERNELS(c->cx, activation)->apply(&s->conv.activation, y, count, y, count, 1, count);
    return GRAFT_OK;
}

static graft_status convolve(graft_call *c, const state *s) {
    graft_conv conv = s->conv;
    conv.x = c->in[GRAFT_CONV_X].data;
    conv.weights = c->in[GRAFT_CONV_WEIGHTS].data;
    conv.bias = c->in[GRAFT_CONV_BIAS].data;
    conv.residual = c->in[GRAFT_CONV_RESIDUAL].data;
    conv.gate = c->in[GRAFT_CONV_GATE].data;
    conv.pairs = c->in[GRAFT_CONV_PAIRS].data;
    conv.y = c->out[0].data;
    return s->adds_apart ? convolve_then_add(c, s, conv) : s->method->run(c->cx, &conv);
}

static graft_status run_unprepared(graft_call *c) {
    state s;
    GRAFT_TRY(plan(c, &s));
    return convolve(c, &s);
}

static graft_status run_prepared(graft_call *c) { return convolve(c, c->state); }

static graft_status prepare(graft_call *c) {
    state s;
    GRAFT_TRY(plan(c, &s));
    bool pointwise = s.method == &graft_conv_direct && graft_conv_is_pointwise(&s.conv.shape);
    state *kept = graft_use_kernel(c, pointwise ? "conv_pointwise_f32" : s.method->name,
                                   run_prepared, sizeof s);
    if (kept) *kept = s;
    return graft_ctx_status(c->cx);
}

#define F32 GRAFT_TYPE(GRAFT_F32)
const graft_op graft_ops_packed_conv[] = {
    {"PackedConv",
     GRAFT_PORTS({"x", F32}, {"weights", F32}, {"bias", F32 | GRAFT_MAY_OMIT},
                 {"residual", F32 | GRAFT_MAY_OMIT}, {"gate", F32 | GRAFT_MAY_OMIT},
                 {"pairs", F32 | GRAFT_MAY_OMIT}),
     GRAFT_PORTS({"y", F32}), fields, infer, run_unprepared, prepare,
     .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_ANY_RANK},
    {0}};
