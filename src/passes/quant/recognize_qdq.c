/* Turns a Conv, ConvTranspose or MatMul of two dequantised 8-bit operands into an integer product
 * with their scales. The weights must be constant, with parameters that vary at most by filter.
 * Runs after Gemm is lowered, and before the weights are widened. */
#include "passes/match/match_quantized.h"

enum { QUANTS, SCALE, ZERO };

static graft_node *dequantizer_of(graft_value value) {
    graft_node *node = graft_produced_by(value, "DequantizeLinear");
    bool suits = node && !graft_node_has_pending(node) && value->tensor.dtype == GRAFT_F32 &&
                 graft_dtype_in(graft_input(node, QUANTS)->tensor.dtype, GRAFT_BYTES);
    return suits ? node : NULL;
}

/* Whether its parameters vary along no axis but this one, if any. */
static bool varies_along(const graft_node *dequantizer, int axis) {
    int64_t own = graft_get_int(dequantizer, "axis");
    if (own < 0) own += graft_rank_of(dequantizer->out[0]);
    for (int i = SCALE; i <= ZERO; i++) {
        graft_value parameter = graft_input(dequantizer, i);
        if (parameter && !graft_is_single(&parameter->tensor) &&
            (axis < 0 || own != axis || graft_get_int(dequantizer, "block_size")))
            return false;
    }
    return true;
}

/* The graph as written sums in float32, so the integer sum must not wrap. A term is at most
 * 255 * 255. */
static bool sums_fit(const graft_tensor *weights, int filter_axis) {
    size_t filters = (size_t)GRAFT_MAX(weights->shape.dims[filter_axis], 1);
    return graft_tensor_count(weights) / filters <= INT32_MAX / (UINT8_MAX * UINT8_MAX);
}

/* The Add is fused again later, as a shift. */
static graft_value add_bias(graft_builder *b, graft_value y, graft_value bias, int rank) {
    int64_t shape[GRAFT_MAX_RANK] = {-1, 1, 1, 1, 1};
    graft_node *column = GRAFT_EMIT(b, "Reshape", bias);
    graft_set_ints(column, "shape", (graft_ints){shape, (size_t)rank - 1});
    return GRAFT_APPLY(b, "Add", y, graft_output(column, 0));
}

static void recognize(graft_node *node, bool is_conv) {
    graft_value weights = graft_input(node, 1), bias = graft_input(node, 2);
    int rank = graft_rank_of(weights);
    bool flipped = !is_conv && graft_get_bool(node, "transB");
    int64_t perm[GRAFT_MAX_RANK];
    if (is_conv ? rank < 3 || rank > 5 : rank != 2 || graft_get_bool(node, "transA")) return;
    if (!is_conv && graft_match_transpose(weights->node, perm) && perm[0] == 1) {
        weights = graft_input(weights->node, 0);
        flipped = !flipped;
    }
    const graft_node *x = dequantizer_of(graft_input(node, 0)), *w = dequantizer_of(weights);
    bool transposed = graft_node_is(node, "ConvTranspose");
    int filter_axis = (is_conv && !transposed) || flipped ? 0 : 1;
    /* The groups of a ConvTranspose would share the scales along that axis. */
    int scale_axis = transposed && graft_get_int(node, "group") != 1 ? -1 : filter_axis;
    if (!x || !w || !graft_is_const(graft_input(w, QUANTS)) || !varies_along(x, -1) ||
        !varies_along(w, scale_axis) || !sums_fit(&graft_input(w, QUANTS)->tensor, filter_axis) ||
        graft_rank_of(x->out[0]) < 0)
        return;
    graft_builder b = graft_builder_before(node);
    graft_node *product =
        GRAFT_EMIT(&b, is_conv ? "ConvInteger" : "MatMulInteger", graft_input(x, QUANTS),
                   graft_input(w, QUANTS), graft_input(x, ZERO), graft_input(w, ZERO), NULL,
                   graft_input(x, SCALE), graft_input(w, SCALE));
    if (is_conv) graft_inherit_attrs(product, node);
    if (transposed) graft_set_bool(product, "transposed", true);
    if (flipped) graft_set_bool(product, "transB", true);
    graft_value y = graft_output(product, 0);
    if (product) product->name = node->name;
    graft_replace_node(node, bias ? add_bias(&b, y, bias, rank) : y);
}

graft_status graft_pass_recognize_qdq(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph) {
        bool is_conv = (graft_node_is(node, "Conv") || graft_node_is(node, "ConvTranspose")) &&
                       !graft_get_bool(node, "channels_last");
        if ((is_conv || graft_node_is(node, "MatMul")) && !graft_node_has_pending(node))
            recognize(node, is_conv);
    }
    return graft_ctx_status(graft_graph_ctx(graph));
}
