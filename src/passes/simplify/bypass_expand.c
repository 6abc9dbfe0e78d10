/* Lets an element-wise operator broadcast an operand itself, where the model first expands it to
 * the shape of the other, as PyTorch's expand_as does. */
#include "passes/match/match.h"

static bool broadcasts(const graft_node *node) {
    return graft_node_has_trait(node, GRAFT_OP_ELEMENTWISE) && node->n_in == 2;
}

graft_status graft_pass_bypass_expand(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph)
        for (int side = 0; side < 2 && broadcasts(node); side++) {
            graft_node *expand = graft_produced_by(graft_input(node, side), "Expand");
            if (expand && graft_shape_equal(&expand->out[0]->tensor.shape,
                                            &graft_input(node, !side)->tensor.shape))
                graft_bypass(node, side, graft_input(expand, 0));
        }
    return graft_ctx_status(graph->module->cx);
}
