/* Removes each Expect that inference has answered for good, so that later patterns see past it. */
#include "passes/match/match.h"

static bool tails_are_equal(const graft_shape *x, const graft_shape *like) {
    bool equal = x->rank >= 0 && x->rank <= like->rank;
    for (int i = 1; equal && i <= x->rank; i++)
        equal = x->dims[x->rank - i] == like->dims[like->rank - i];
    return equal;
}

static bool cannot_fail(const graft_node *node) {
    /* The output has a type only if inference ran, and passed. */
    const graft_tensor *y = &node->out[0]->tensor;
    if (y->dtype == GRAFT_UNDEFINED) return false;
    if (graft_has_attr(node, "min_rank") && y->shape.rank < 0) return false;
    if (graft_get_int(node, "last_dim") &&
        (y->shape.rank < 1 || y->shape.dims[y->shape.rank - 1] < 0))
        return false;
    if (!graft_get_bool(node, "same_tail") && !graft_get_bool(node, "same_shape")) return true;
    graft_value like = graft_input(node, 1);
    return like && tails_are_equal(&y->shape, &like->tensor.shape);
}

graft_status graft_pass_drop_expectations(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph)
        if (graft_node_is(node, "Expect") && cannot_fail(node))
            graft_replace_node(node, graft_input(node, 0));
    return graft_ctx_status(graph->module->cx);
}
