/* Spells a float32 or float64 Gemm as MatMul, Mul and Add, so that later passes know one kind of
 * product. */
#include "passes/match/match.h"

static graft_value scaled(graft_builder *b, graft_dtype dtype, graft_value x, double factor) {
    return factor == 1 ? x : GRAFT_APPLY(b, "Mul", x, graft_const_float(b, dtype, factor));
}

graft_status graft_pass_lower_gemm(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph) {
        if (!graft_node_is(node, "Gemm") || graft_node_has_pending(node)) continue;
        graft_dtype dtype = node->out[0]->tensor.dtype;
        if (dtype != GRAFT_F32 && dtype != GRAFT_F64) continue;
        graft_builder b = graft_builder_before(node);
        graft_node *product = GRAFT_EMIT(&b, "MatMul", graft_input(node, 0), graft_input(node, 1));
        graft_inherit_attrs(product, node);
        graft_value y = scaled(&b, dtype, graft_output(product, 0), graft_get_float(node, "alpha"));
        double beta = graft_get_float(node, "beta");
        if (graft_input(node, 2) && beta != 0)
            y = GRAFT_APPLY(&b, "Add", y, scaled(&b, dtype, graft_input(node, 2), beta));
        graft_replace_node(node, y);
    }
    return graft_ctx_status(graph->module->cx);
}
