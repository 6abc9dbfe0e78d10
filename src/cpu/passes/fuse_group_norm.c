/* Lets a float32 GroupNormalization or InstanceNormalization apply the activation after it. */
#include "cpu/passes/post_ops.h"

static void fuse(graft_node *norm) {
    graft_post_ops ops = {.result = norm->out[0]};
    if (norm->out[0]->tensor.dtype != GRAFT_F32 || graft_has_attr(norm, "activation") ||
        !graft_take_activation(&ops))
        return;
    norm->out[0]->named = false;
    graft_fuse_post_ops(norm, &ops);
}

graft_status graft_pass_fuse_group_norm(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph)
        if (graft_node_is(node, "GroupNormalization") ||
            graft_node_is(node, "InstanceNormalization"))
            fuse(node);
    return graft_ctx_status(graph->module->cx);
}
