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
    graft_floats range = graft_calibrated_range(value);
    if (value->tensor.dtype != GRAFT_F32 || !range.len) return false;
    float low = fminf(range.data[0], 0), width = fmaxf(range.data[1], 0) - low;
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

static bool can_quantize(const graft_node *node) {
    graft_value weights = graft_input(node, 1);
    if (!graft_node_is(node, "Conv") || graft_node_has_pending(node) ||
        !graft_wants_precision(node, "int8") || !graft_is_const(weights))
        return false;
    const graft_tensor *w = &weights->tensor;
    return w->dtype == GRAFT_F32 && w->shape.rank >= 3 && w->shape.rank <= 5 &&
           graft_can_quantize(
               graft_largest_weight(graft_node_ctx(node), w->data, graft_tensor_count(w)));
}

/* `gains` are NULL, or what the input's channels have been multiplied by. */
static graft_status quantize_filters(graft_node *conv, const float *gains) {
    graft_ctx *cx = graft_node_ctx(conv);
    graft_value source = graft_input(conv, 1);
    const graft_tensor *w = &source->tensor;
    size_t filters = (size_t)w->shape.dims[0], depth = graft_tensor_count(w) / filters,
           channels = (size_t)w->shape.dims[1], groups = (size_t)graft_get_int(conv, "group");
    graft_value quants = graft_const_create(conv->graph, GRAFT_I8, w->shape),
                scales = graft_const_create(conv->graph, GRAFT_F32, GRAFT_SHAPE((int64_t)filters));
    float *by_row = gains && groups == 1 ? graft_scratch(cx, depth, sizeof *by_row) : NULL;
    GRAFT_TRY(graft_ctx_status(cx));
    for (size_t i = 0; by_row && i < depth; i++) by_row[i] = gains[i / (depth / channels)];
    float *by_filter = scales->tensor.data;
    GRAFT_TRY(graft_quantize_weights(
        cx, &(graft_matrix){w->data, depth, filters, 1, depth, NULL},
        &(graft_weight_quants){8, depth, quants->tensor.data, by_filter, by_row}));
    for (size_t f = 0; gains && !by_row && f < filters; f++)
        by_filter[f] /= gains[f * groups / filters];
    graft_builder b = graft_builder_before(conv);
    graft_node *weights = GRAFT_EMIT(&b, "DequantizeLinear", quants, scales);
    graft_set_int(weights, "axis", 0);
    graft_set_input(conv, 1, graft_output(weights, 0));
    graft_const_release(source);
    return graft_ctx_status(cx);
}

static bool is_plain_pool(const graft_node *node) {
    return graft_node_is(node, "MaxPool") && (node->n_out == 1 || !node->out[1]->uses);
}

/* Whether all that read it are convolutions that can undo a gain in each of so many channels. */
static bool readers_take_gains(graft_value value, int64_t channels) {
    GRAFT_EACH_USE (use, value) {
        if (!use->node || use->index != 0 || !can_quantize(use->node)) return false;
        int64_t own = graft_input(use->node, 1)->tensor.shape.dims[1],
                groups = graft_get_int(use->node, "group");
        if (groups == 1 ? own != channels : groups != channels || own != 1) return false;
    }
    return true;
}

/* Small channels would get few of the steps that a tensor's channels share. So where a convolution
 * makes them, and only Relu and MaxPool follow, they are multiplied up, half the way to the
 * largest: the weights that undo it then share the loss. Gives the gains, or NULL. */
static const float *even_out(graft_value x) {
    graft_ctx *cx = graft_graph_ctx(x->graph);
    graft_floats range = graft_calibrated_range(x);
    if (range.len < 3 || range.data[0] != 0) return NULL;
    int64_t shape[GRAFT_MAX_RANK] = {(int64_t)range.len - 2, 1, 1, 1};
    graft_value head = x;
    while ((graft_produced_by(head, "Relu") || is_plain_pool(head->node)) &&
           graft_sole_consumer(graft_input(head->node, 0)))
        head = graft_input(head->node, 0);
    if (head == x || !graft_produced_by(head, "Conv") || graft_rank_of(head) < 3 ||
        head->tensor.shape.dims[1] != shape[0] || !readers_take_gains(x, shape[0]))
        return NULL;
    float *gains = graft_scratch(cx, (size_t)shape[0], sizeof *gains);
    for (int64_t i = 0; gains && i < shape[0]; i++)
        gains[i] = sqrtf(range.data[1] / fmaxf(range.data[2 + i], range.data[1] / 64));
    if (!gains) return NULL;
    graft_node *next = graft_sole_consumer(head);
    graft_builder b = graft_builder_before(next);
    graft_value factor =
        graft_const(&b, GRAFT_F32, (graft_ints){shape, (size_t)graft_rank_of(head) - 1}, gains);
    graft_set_input(next, 0, GRAFT_APPLY(&b, "Mul", head, factor));
    for (graft_value v = x; graft_produced_by(v, "Relu") || is_plain_pool(v->node);
         v = graft_input(v->node, 0))
        v->named = false; /* it no longer holds that tensor */
    return cx->status == GRAFT_OK ? gains : NULL;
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

/* Quantises `first` and the other convolutions that read its input. */
static graft_status quantize_readers(graft_node *first) {
    graft_value x = graft_input(first, 0);
    parameters p;
    if (!read_parameters(x, &p)) return GRAFT_OK;
    const float *gains = even_out(x);
    /* Rounding before a MaxPool gives the same result, and lets it work on bytes. */
    graft_node *pool = x->node;
    if (is_plain_pool(pool) && is_always_rounded(x) && graft_sole_consumer(graft_input(pool, 0)))
        graft_set_input(pool, 0, rounded(pool, graft_input(pool, 0), p));
    graft_value shared = rounded(first, x, p);
    for (graft_use *use = x->uses, *next; use; use = next) {
        next = use->next;
        if (!use->node || use->index != 0 || !can_quantize(use->node)) continue;
        GRAFT_TRY(quantize_filters(use->node, gains));
        use->node->mark = use->node;
        graft_use_set(use, shared);
    }
    return graft_ctx_status(graft_node_ctx(first));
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

static void warn_if_convolutional(graft_graph *graph) {
    int excess = 0;
    GRAFT_EACH_NODE (node, graph)
        if (graft_is_const(graft_input(node, 1)) && graft_wants_precision(node, "int8"))
            excess += graft_node_is(node, "Conv") - graft_node_is(node, "MatMul");
    if (excess > 0 && !graph->parent)
        graft_warn(graft_graph_ctx(graph),
                   "most layers are convolutions, which the precision int8 leaves in float32 "
                   "unless 'graft compile --calibrate' has found their ranges");
}

graft_status graft_pass_quantize_conv(graft_graph *graph) {
    graft_ctx *cx = graft_graph_ctx(graph);
    if (!cx->options->ranges) {
        warn_if_convolutional(graph);
        return GRAFT_OK;
    }
    GRAFT_EACH_NODE (node, graph) node->mark = NULL;
    GRAFT_EACH_NODE (node, graph)
        if (can_quantize(node)) GRAFT_TRY(quantize_readers(node));
    GRAFT_EACH_NODE (node, graph)
        for (int side = 0; side < 2 && graft_node_is(node, "Add") && cx->status == GRAFT_OK; side++)
            round_residual(node, side);
    return graft_ctx_status(cx);
}
