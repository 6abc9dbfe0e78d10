/* With the precision "int8", puts each Conv whose input has a calibrated range into the QDQ form:
 * uint8 inputs, and int8 weights with a scale for each filter. Only what convolutions read is
 * rounded, and the residuals between them. Runs before recognize_qdq, which takes it from there. */
#include "cpu/kernels/quant/weights.h"
#include "passes/match/match.h"
#include "passes/quant/choices.h"

typedef struct parameters {
    float scale;
    uint8_t zero;
} parameters;

static bool read_parameters(graft_value value, parameters *p) {
    float range[2];
    if (value->tensor.dtype != GRAFT_F32 || !graft_calibrated_range(value, range)) return false;
    float low = fminf(range[0], 0), width = fmaxf(range[1], 0) - low;
    if (!graft_can_quantize(width)) return false;
    *p = (parameters){width / 255, (uint8_t)rintf(-low / width * 255)};
    return true;
}

/* The value after its way to 8 bits and back, if that is in the graph. */
static graft_value earlier_rounding(graft_value value) {
    GRAFT_EACH_USE (use, value)
        if (graft_node_is(use->node, "QuantizeLinear") && use->node->mark == value)
            return graft_sole_consumer(use->node->out[0])->out[0];
    return NULL;
}

static graft_value rounded(graft_node *reader, graft_value value, parameters p) {
    graft_value earlier = earlier_rounding(value);
    if (earlier) return earlier;
    graft_builder b = value->node ? graft_builder_after(value->node) : graft_builder_before(reader);
    graft_value scale = graft_const_float(&b, GRAFT_F32, p.scale),
                zero = graft_const_int(&b, GRAFT_U8, p.zero);
    graft_node *there = GRAFT_EMIT(&b, "QuantizeLinear", value, scale, zero);
    if (there) there->mark = value;
    return GRAFT_APPLY(&b, "DequantizeLinear", graft_output(there, 0), scale, zero);
}

static bool quantize_filters(graft_node *conv) {
    graft_ctx *cx = graft_node_ctx(conv);
    graft_value source = graft_input(conv, 1);
    const graft_tensor *w = &source->tensor;
    size_t count = graft_is_const(source) && w->dtype == GRAFT_F32 ? graft_tensor_count(w) : 0;
    if (!count || w->shape.rank > 5 ||
        !graft_can_quantize(graft_largest_weight(cx, w->data, count)))
        return false;
    size_t filters = (size_t)w->shape.dims[0], depth = count / filters;
    graft_value quants = graft_const_create(conv->graph, GRAFT_I8, w->shape),
                scales = graft_const_create(conv->graph, GRAFT_F32, GRAFT_SHAPE((int64_t)filters));
    if (!quants || !scales) return false;
    graft_quantize_weights(
        cx, &(graft_matrix){w->data, depth, filters, 1, depth, NULL},
        &(graft_weight_quants){8, depth, quants->tensor.data, scales->tensor.data, NULL});
    graft_builder b = graft_builder_before(conv);
    graft_node *weights = GRAFT_EMIT(&b, "DequantizeLinear", quants, scales);
    graft_set_int(weights, "axis", 0);
    graft_set_input(conv, 1, graft_output(weights, 0));
    graft_const_release(source);
    return true;
}

/* Whether only quantised convolutions read it, and the sums of their results. */
static bool is_always_rounded(graft_value value) {
    GRAFT_EACH_USE (use, value) {
        const graft_node *reader = use->node;
        if (graft_node_is(reader, "Add")) reader = graft_other_input(reader, value)->node;
        if (!graft_node_is(reader, "Conv") || !graft_wants_precision(reader, "int8")) return false;
    }
    return true;
}

static void quantize_conv(graft_node *conv) {
    graft_value x = graft_input(conv, 0);
    parameters p;
    if (graft_node_has_pending(conv) || !graft_wants_precision(conv, "int8") ||
        !read_parameters(x, &p) || !quantize_filters(conv))
        return;
    conv->mark = conv;
    /* Rounding before a MaxPool gives the same result, and lets it work on bytes. */
    graft_node *pool = graft_produced_by(x, "MaxPool");
    if (pool && pool->n_out > 1 && pool->out[1]->uses) pool = NULL;
    if (pool && !earlier_rounding(x) && is_always_rounded(x) &&
        graft_sole_consumer(graft_input(pool, 0)))
        graft_set_input(pool, 0, rounded(pool, graft_input(pool, 0), p));
    graft_set_input(conv, 0, rounded(conv, x, p));
}

static bool is_quantized_conv(const graft_node *node) {
    return graft_node_is(node, "Conv") && node->mark == node;
}

/* What is added to a convolution's result is a quarter of the bytes in its rounded form. */
static void round_residual(graft_node *add, int side) {
    graft_value residual = graft_input(add, side);
    parameters p;
    if (is_quantized_conv(graft_input(add, !side)->node) &&
        (is_quantized_conv(residual->node) || earlier_rounding(residual)) &&
        read_parameters(residual, &p))
        graft_set_input(add, side, rounded(add, residual, p));
}

graft_status graft_pass_quantize_conv(graft_graph *graph) {
    graft_ctx *cx = graft_graph_ctx(graph);
    if (!cx->options->ranges) return GRAFT_OK;
    GRAFT_EACH_NODE (node, graph) node->mark = NULL;
    GRAFT_EACH_NODE (node, graph)
        if (graft_node_is(node, "Conv") && cx->status == GRAFT_OK) quantize_conv(node);
    GRAFT_EACH_NODE (node, graph)
        for (int side = 0; side < 2 && graft_node_is(node, "Add") && cx->status == GRAFT_OK; side++)
            round_residual(node, side);
    return graft_ctx_status(cx);
}
