/* Keeps element-wise work between a DequantizeLinear and a QuantizeLinear in 8 bits. A function of
 * one tensor, or none, becomes a table of its 256 results, and a product becomes QuantizedMul. Both
 * are exact. Runs after the integer products have taken the activations that they can. */
#include "cpu/kernels/quant/bytes.h"
#include "passes/match/match_quantized.h"

/* The node again, reading `x` first. */
static graft_value repeat(graft_builder *b, const graft_node *node, graft_value x) {
    graft_value inputs[] = {x, graft_input(node, 1), graft_input(node, 2)};
    graft_node *copy = graft_emit(b, node->op->name, inputs, (size_t)GRAFT_MIN(node->n_in, 3));
    graft_inherit_attrs(copy, node);
    return graft_output(copy, 0);
}

/* `function` may be NULL. Folding constants fills the table. */
static void tabulate(graft_node *last, const graft_node *function, const graft_node *first) {
    graft_value x = graft_input(first, 0);
    uint8_t bytes[256];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (uint8_t)i;
    graft_builder b = graft_builder_before(last);
    if (function) b.source = function;
    graft_value table = repeat(&b, first, graft_const(&b, x->tensor.dtype, GRAFT_INTS(256), bytes));
    if (function) table = repeat(&b, function, table);
    graft_replace_node(last, GRAFT_APPLY(&b, "QuantizedTable", x, repeat(&b, last, table)));
}

static void fuse_product(graft_node *last, graft_quant_params y, const graft_node *mul) {
    graft_quant_params p, q;
    graft_node *left = graft_input(mul, 0)->node, *right = graft_input(mul, 1)->node;
    if (!graft_match_quant_params(left, "DequantizeLinear", &p) ||
        !graft_match_quant_params(right, "DequantizeLinear", &q) || p.dtype != y.dtype ||
        q.dtype != y.dtype)
        return;
    const float scales[] = {p.scale, q.scale, y.scale};
    for (size_t i = 0; i < GRAFT_LEN(scales); i++)
        if (!graft_is_moderate_scale(scales[i])) return;
    graft_builder b = graft_builder_before(last);
    b.source = mul;
    graft_node *fused = GRAFT_EMIT(&b, "QuantizedMul", graft_input(left, 0), graft_input(right, 0));
    graft_set_floats(fused, "scales", (graft_floats){scales, GRAFT_LEN(scales)});
    graft_set_ints(fused, "zeros", GRAFT_INTS(p.zero, q.zero, y.zero));
    graft_replace_node(last, graft_output(fused, 0));
}

graft_status graft_pass_fuse_quantized_map(graft_graph *graph) {
    GRAFT_EACH_NODE (last, graph) {
        graft_quant_params x, y;
        if (!graft_match_quant_params(last, "QuantizeLinear", &y)) continue;
        graft_node *source = graft_input(last, 0)->node;
        if (graft_match_quant_params(source, "DequantizeLinear", &x)) tabulate(last, NULL, source);
        if (!graft_node_has_trait(source, GRAFT_OP_ELEMENTWISE) ||
            !graft_sole_consumer(source->out[0]) || graft_node_has_pending(source))
            continue;
        graft_node *first = graft_input(source, 0)->node;
        if (graft_node_is(source, "Mul"))
            fuse_product(last, y, source);
        else if (source->n_in == 1 && graft_match_quant_params(first, "DequantizeLinear", &x))
            tabulate(last, source, first);
    }
    return graft_ctx_status(graft_graph_ctx(graph));
}
