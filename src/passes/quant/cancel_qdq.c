/* Moves a QuantizeLinear above a node that only picks or moves dequantised elements, so that the
 * node works on quantised values, and removes one that undoes the DequantizeLinear before it. Both
 * are exact.
 */
#include "passes/match/match_quantized.h"

static bool only_picks(const graft_node *node) {
    if (graft_node_is(node, "Resize")) {
        const char *mode = graft_get_string(node, "mode");
        const char *transform = graft_get_string(node, "coordinate_transformation_mode");
        return (!mode || !*mode || !strcmp(mode, "nearest")) &&
               !(transform && !strcmp(transform, "tf_crop_and_resize"));
    }
    if (graft_node_is(node, "MaxPool")) return node->n_out == 1 || !node->out[1]->uses;
    return graft_node_has_trait(node, GRAFT_OP_MOVES) && node->n_out == 1;
}

/* The quantised values that `quantizer` would make of `x`. */
static graft_value encode(graft_builder *b, const graft_node *quantizer, graft_quant_params wanted,
                          graft_value x) {
    graft_quant_params given;
    if (graft_match_quant_params(x->node, "DequantizeLinear", &given) &&
        graft_same_quant_params(given, wanted))
        return graft_input(x->node, 0);
    graft_node *copy =
        GRAFT_EMIT(b, "QuantizeLinear", x, graft_input(quantizer, 1), graft_input(quantizer, 2));
    graft_inherit_attrs(copy, quantizer);
    graft_infer_node(copy);
    return graft_output(copy, 0);
}

static void hoist(graft_node *quantizer, graft_quant_params params) {
    graft_value moved = graft_input(quantizer, 0);
    graft_node *mover = moved->node;
    if (!only_picks(mover) || !graft_sole_consumer(moved)) return;
    int operands = mover->op->inputs[0].mask & GRAFT_VARIADIC ? mover->n_in : 1;
    for (int i = 0; i < operands; i++)
        if (!graft_produced_by(graft_input(mover, i), "DequantizeLinear")) return;
    graft_builder b = graft_builder_before(mover);
    for (int i = 0; i < operands; i++) {
        graft_value quants = encode(&b, quantizer, params, graft_input(mover, i));
        if (!quants) return;
        graft_bypass(mover, i, quants);
    }
    moved->tensor.dtype = params.dtype;
    moved->named = false; /* it no longer holds that tensor */
    graft_replace_node(quantizer, moved);
}

graft_status graft_pass_cancel_qdq(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph) {
        graft_quant_params params, given;
        if (!graft_match_quant_params(node, "QuantizeLinear", &params)) continue;
        const graft_node *source = graft_input(node, 0)->node;
        if (!graft_match_quant_params(source, "DequantizeLinear", &given))
            hoist(node, params);
        else if (graft_same_quant_params(given, params))
            graft_replace_node(node, graft_input(source, 0));
    }
    return graft_ctx_status(graft_graph_ctx(graph));
}
