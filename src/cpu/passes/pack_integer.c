/* Packs the constant weights of each MatMulInteger, and of each ConvInteger with its channels last,
 * and fuses what follows as far as an epilogue (cpu/kernels/quant/quantize.h) holds it: a scale and
 * shift by filter, a round trip through quantised values, a residual, an activation and a
 * quantiser. Runs after the layout pass. */
#include "cpu/ops/packed_integer.h"
#include "cpu/passes/post_ops.h"
#include "cpu/passes/weights_cache.h"
#include "passes/match/channel_affine.h"
#include "passes/match/match_quantized.h"

/* What follows the product, as far as it is matched. */
typedef struct tail {
    graft_value result, residual;
    graft_epilogue e;
    float *scale, *shift;
    size_t filters;
} tail;

static void divide_columns(const tail *t, float divisor) {
    for (size_t f = 0; f < t->filters; f++) t->scale[f] /= divisor, t->shift[f] /= divisor;
}

static bool match_ascend_quant(const graft_node *node) {
    if (!graft_node_is(node, "AscendQuant") || node->out[0]->tensor.dtype != GRAFT_I8) return false;
    const char *mode = graft_get_string(node, "round_mode");
    return !mode || !*mode || strcmp(mode, "Round") == 0;
}

static bool match_residual(tail *t) {
    graft_post_ops ops = {.result = t->result};
    if (!graft_take_residual(&ops, GRAFT_RESIDUAL_EQUAL)) return false;
    graft_value other = ops.residual;
    graft_quant_params params = {GRAFT_F32, 1, 0};
    bool quantized = graft_match_quant_params(other->node, "DequantizeLinear", &params);
    t->residual = quantized ? graft_input(other->node, 0) : other;
    t->e.residual_scale = quantized ? params.scale : 1;
    t->e.offset = quantized ? -(float)params.zero * params.scale : 0;
    t->result = ops.result;
    return true;
}

/* Bounds and a round trip are taken only if more follows them. Else they end the epilogue. */
static void match_middle(tail *t) {
    tail m = *t;
    graft_epilogue *e = &m.e;
    graft_post_ops bounds = graft_match_post_ops(m.result, GRAFT_RESIDUAL_NONE);
    if (!graft_activation_bounds(&bounds.activation, &e->low, &e->high)) return;
    m.result = bounds.result;
    e->middle = true;
    e->scale = 1;

    graft_quant_params there, back;
    const graft_node *quantizer = graft_sole_consumer(m.result);
    e->rounds = graft_match_quant_params(quantizer, "QuantizeLinear", &there) &&
                graft_match_quant_params(graft_sole_consumer(quantizer->out[0]), "DequantizeLinear",
                                         &back) &&
                there.zero == back.zero;
    if (e->rounds) {
        float least = (float)(graft_dtype_lowest(there.dtype) - there.zero);
        e->low = fminf(fmaxf(e->low / there.scale, least), least + 255);
        e->high = fminf(fmaxf(e->high / there.scale, least), least + 255);
        e->scale = back.scale;
        m.result = graft_sole_consumer(quantizer->out[0])->out[0];
    }
    bool goes_on = graft_take_activation(&(graft_post_ops){.result = m.result}) ||
                   graft_match_quant_params(graft_sole_consumer(m.result), "QuantizeLinear", &back);
    if (!match_residual(&m) && !(e->rounds && goes_on)) return;
    if (e->rounds) divide_columns(t, there.scale);
    *t = m;
}

/* Under an activation that only bounds, the division goes into the factors before it. */
static void match_quantizer(tail *t) {
    graft_epilogue *e = &t->e;
    const graft_node *next = graft_sole_consumer(t->result);
    graft_quant_params params;
    float low, high;
    if (match_ascend_quant(next)) {
        e->y = (graft_quantizer){GRAFT_I8, .factor = (float)graft_get_float(next, "scale"),
                                 .offset = (float)graft_get_float(next, "offset")};
        t->result = next->out[0];
    }
    if (!graft_match_quant_params(next, "QuantizeLinear", &params)) return;
    t->result = next->out[0];
    e->y = (graft_quantizer){params.dtype, .factor = 1, .zero = params.zero};
    if (!graft_activation_bounds(&e->activation, &low, &high)) {
        e->y.divisor = params.scale;
        return;
    }
    if (e->activation.kind == GRAFT_ACT_CLIP)
        e->activation.alpha /= params.scale, e->activation.beta /= params.scale;
    if (e->middle)
        e->scale /= params.scale, e->residual_scale /= params.scale, e->offset /= params.scale;
    else
        divide_columns(t, params.scale);
}

static graft_status match_tail(tail *t) {
    graft_affine affine;
    GRAFT_TRY(graft_follow_affine(t->result, graft_rank_of(t->result) - 1, &affine));
    for (size_t f = 0; f < t->filters; f++) t->scale[f] *= affine.scale[f];
    t->shift = affine.shift;
    t->result = affine.result;
    match_middle(t);
    graft_post_ops last = graft_match_post_ops(t->result, GRAFT_RESIDUAL_NONE);
    t->e.activation = last.activation;
    t->result = last.result;
    match_quantizer(t);
    return GRAFT_OK;
}

/* ---- The weights ---- */

typedef struct product {
    graft_node *node;
    bool is_conv, by_row;
    graft_tensor in[GRAFT_INT_INPUTS]; /* without x_scale, if that comes at run time */
    graft_value x_scale;               /* and then this */
    graft_conv_shape shape;
    graft_int8_weights weights;
} product;

static graft_value pack_weights(graft_weights_cache *cache, const product *p, bool asymmetric) {
    graft_ctx *cx = graft_node_ctx(p->node);
    const graft_tensor *w = &p->in[GRAFT_INT_W], *zero = &p->in[GRAFT_INT_W_ZERO];
    graft_weights_key key = {{w->data, zero->data},
                             {w->dtype, (size_t)p->shape.filters, (size_t)p->shape.window.channels,
                              p->weights.channels_first}};
    graft_value packed = p->is_conv ? NULL : graft_weights_find(cache, p->node->graph, &key);
    if (packed) return packed;
    size_t size = graft_int8_packed_size(cx, &p->shape, asymmetric);
    packed = graft_const_create_packed(p->node->graph, GRAFT_U8, GRAFT_SHAPE((int64_t)size));
    if (packed) graft_int8_pack(cx, &p->shape, &p->weights, packed->tensor.data);
    if (!p->is_conv) graft_weights_insert(cache, &key, packed);
    return packed;
}

static graft_value vector_unless_zero(graft_builder *b, graft_dtype dtype, const void *values,
                                      size_t count) {
    size_t bytes = count * graft_dtype_size(dtype);
    while (values && bytes && !((const char *)values)[bytes - 1]) bytes--;
    return values && bytes ? graft_const(b, dtype, GRAFT_INTS((int64_t)count), values) : NULL;
}

static graft_status pack(graft_weights_cache *cache, product *p) {
    graft_node *node = p->node;
    graft_ctx *cx = graft_node_ctx(node);
    graft_value y = node->out[0], source = graft_input(node, GRAFT_INT_W);
    size_t filters = (size_t)p->shape.filters;
    graft_integer_columns columns;
    GRAFT_TRY(graft_integer_read_columns(cx, p->in, filters, &columns));
    tail t = {y, .e.y = {y->tensor.dtype, .factor = 1}, .scale = columns.scale, .filters = filters};
    bool scales = y->tensor.dtype == GRAFT_F32;
    if (scales) GRAFT_TRY(match_tail(&t));
    p->weights.zeros = columns.zeros;
    bool asymmetric = graft_int8_is_asymmetric(&p->weights, filters);

    graft_builder b = graft_builder_before(t.result->node);
    b.source = node;
    graft_node *packed = GRAFT_EMIT(
        &b, p->is_conv ? "PackedConvInteger" : "PackedMatMulInteger",
        graft_input(node, GRAFT_INT_X), pack_weights(cache, p, asymmetric),
        graft_input(node, GRAFT_INT_X_ZERO),
        vector_unless_zero(&b, GRAFT_I32, columns.bias, filters), p->x_scale,
        scales ? graft_const(&b, GRAFT_F32, GRAFT_INTS(p->shape.filters), t.scale) : NULL,
        vector_unless_zero(&b, GRAFT_F32, t.shift, filters), t.residual);
    graft_inherit_attrs(packed, node);
    graft_shape w =
        p->is_conv ? source->tensor.shape : GRAFT_SHAPE(p->shape.window.channels, p->shape.filters);
    graft_set_ints(packed, "weights_shape", (graft_ints){w.dims, (size_t)w.rank});
    if (p->by_row) graft_set_bool(packed, "by_row", true);
    if (asymmetric) graft_set_bool(packed, "asymmetric", true);
    graft_set_epilogue(packed, &t.e);
    GRAFT_TRY(graft_ctx_status(cx));
    packed->name = node->name;
    graft_replace_node(t.result->node, packed->out[0]);
    graft_const_release(source);
    return GRAFT_OK;
}

/* False unless all that belongs to the weights is constant. */
static bool read_inputs(product *p) {
    p->by_row = graft_produced_by(graft_input(p->node, GRAFT_INT_X), "QuantizeRows");
    if (p->by_row) p->x_scale = graft_input(p->node, GRAFT_INT_X_SCALE);
    for (int i = 0; i < GRAFT_INT_INPUTS; i++) {
        graft_value in = graft_input(p->node, i);
        if (!in || (p->by_row && (i == GRAFT_INT_X_ZERO || i == GRAFT_INT_X_SCALE))) continue;
        p->in[i] = in->tensor;
        if (graft_is_const(in) || i == GRAFT_INT_X || i == GRAFT_INT_X_ZERO) continue;
        if (i != GRAFT_INT_X_SCALE || graft_input(p->node, GRAFT_INT_Y_SCALE) ||
            !graft_is_single(&in->tensor))
            return false;
        p->x_scale = in;
        p->in[i] = (graft_tensor){0};
    }
    return true;
}

static graft_status try_packing(graft_weights_cache *cache, graft_node *node) {
    bool is_conv = graft_node_is(node, "ConvInteger");
    if (!is_conv && !graft_node_is(node, "MatMulInteger")) return GRAFT_OK;
    product p = {node, .is_conv = is_conv};
    const graft_tensor *w = &p.in[GRAFT_INT_W];
    if (graft_node_has_pending(node) || graft_filter_axis(node) < 0 || !read_inputs(&p) ||
        p.in[GRAFT_INT_X].shape.rank < 0 || (!is_conv && w->shape.rank != 2))
        return GRAFT_OK;
    bool first = is_conv ? graft_get_bool(node, "transposed") : !graft_get_bool(node, "transB");
    p.weights = (graft_int8_weights){w->data, w->dtype == GRAFT_I8, first, NULL};
    if (is_conv)
        GRAFT_TRY(graft_packed_integer_shape(graft_node_ctx(node), node->attrs, first,
                                             &p.in[GRAFT_INT_X].shape, &w->shape, &p.shape));
    else
        p.shape = graft_int8_matrix_shape(1, w->shape.dims[!first], w->shape.dims[first]);
    bool served = graft_int8_serves(&p.shape) && graft_integer_is_plain(p.in, p.shape.filters);
    return served ? pack(cache, &p) : GRAFT_OK;
}

graft_status graft_pass_pack_integer(graft_graph *graph) {
    return graft_pack_nodes(graph, try_packing);
}
