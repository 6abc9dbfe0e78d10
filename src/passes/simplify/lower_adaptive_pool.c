/* Makes an adaptive pool whose windows are all alike an ordinary one, which has fast kernels and
 * follows the layout of the convolutions around it. */
#include "passes/match/match.h"

static void lower(graft_node *node, const char *global, const char *windowed) {
    graft_value x = graft_input(node, 0);
    if (graft_rank_of(x) != 4 || graft_rank_of(node->out[0]) != 4 ||
        (node->n_out > 1 && node->out[1]->uses))
        return;
    const int64_t *in = x->tensor.shape.dims + 2, *out = node->out[0]->tensor.shape.dims + 2;
    bool whole = out[0] == 1 && out[1] == 1;
    for (int i = 0; i < 2 && !whole; i++)
        if (in[i] <= 0 || out[i] <= 0 || in[i] % out[i] != 0) return;
    graft_builder b = graft_builder_before(node);
    graft_node *pool = GRAFT_EMIT(&b, whole ? global : windowed, x);
    if (!whole) {
        graft_ints window = GRAFT_INTS(in[0] / out[0], in[1] / out[1]);
        graft_set_ints(pool, "kernel_shape", window);
        graft_set_ints(pool, "strides", window);
    }
    graft_replace_node(node, graft_output(pool, 0));
}

graft_status graft_pass_lower_adaptive_pool(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph) {
        if (graft_node_is(node, "AdaptiveAvgPool2d"))
            lower(node, "GlobalAveragePool", "AveragePool");
        else if (graft_node_is(node, "AdaptiveMaxPool2d"))
            lower(node, "GlobalMaxPool", "MaxPool");
    }
    return graft_ctx_status(graph->module->cx);
}
