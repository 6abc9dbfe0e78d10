/* Turns the quantised sum of two dequantised tensors, perhaps with a Relu or Clip, into
 * QuantizedAdd. Runs after products have taken the residuals that they can. */
#include "cpu/ops/packed_integer.h"
#include "cpu/passes/post_ops.h"
#include "passes/match/match_quantized.h"

static void fuse(graft_node *add) {
    graft_quant_params a, b, y;
    graft_epilogue e = {.middle = true};
    graft_node *left = graft_input(add, 0)->node, *right = graft_input(add, 1)->node;
    graft_post_ops ops = graft_match_post_ops(add->out[0], GRAFT_RESIDUAL_NONE);
    graft_node *last = graft_sole_consumer(ops.result);
    if (!graft_match_quant_params(left, "DequantizeLinear", &a) ||
        !graft_match_quant_params(right, "DequantizeLinear", &b) ||
        !graft_match_quant_params(last, "QuantizeLinear", &y) || a.dtype != y.dtype ||
        b.dtype != y.dtype || !graft_activation_bounds(&ops.activation, &e.low, &e.high) ||
        graft_rank_of(add->out[0]) < 0)
        return;
    e.low /= y.scale;
    e.high /= y.scale;
    e.scale = a.scale / y.scale;
    e.residual_scale = b.scale / y.scale;
    e.offset = -((float)a.zero * e.scale + (float)b.zero * e.residual_scale);
    e.y = (graft_quantizer){y.dtype, .factor = 1, .zero = y.zero};
    graft_builder builder = graft_builder_before(last);
    builder.source = add;
    graft_node *fused =
        GRAFT_EMIT(&builder, "QuantizedAdd", graft_input(left, 0), graft_input(right, 0));
    graft_set_epilogue(fused, &e);
    graft_replace_node(last, graft_output(fused, 0));
}

graft_status graft_pass_fuse_quantized_add(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph)
        if (graft_node_is(node, "Add")) fuse(node);
    return graft_ctx_status(graft_graph_ctx(graph));
}
