/* Lets a float32 GroupNormalization or InstanceNormalization apply the activation after it. */
#include "passes/match/match.h"
#include "passes/match/match_activation.h"

static void fuse(graft_node *norm) {
    graft_node *next = graft_sole_consumer(norm->out[0]);
    graft_activation activation;
    if (norm->out[0]->tensor.dtype != GRAFT_F32 || graft_has_attr(norm, "activation") ||
        !graft_match_activation(next, &activation) || graft_input(next, 0) != norm->out[0])
        return;
    graft_set_activation(norm, &activation);
    norm->out[0]->named = false;
    graft_replace_node(next, norm->out[0]);
}

graft_status graft_pass_fuse_group_norm(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph)
        if (graft_node_is(node, "GroupNormalization") ||
            graft_node_is(node, "InstanceNormalization"))
            fuse(node);
    return graft_ctx_status(graph->module->cx);
}
