/* Fuses an Add into the LayerNormalization after it. Other readers of the sum read the
 * normalisation's own `sum` output. Runs after products have taken the residuals that they can. */
#include "passes/match/match.h"

enum { X, SCALE, BIAS, RESIDUAL, SUM = 3 };

static void fuse(graft_node *norm) {
    graft_node *add = graft_produced_by(graft_input(norm, X), "Add");
    if (!add || graft_input(norm, RESIDUAL) || add->out[0]->tensor.dtype != GRAFT_F32 ||
        graft_node_has_pending(norm))
        return;
    /* It moves up to the Add, ahead of the other readers. */
    for (int i = SCALE; i <= BIAS; i++)
        if (graft_input(norm, i) && graft_input(norm, i)->node) return;
    graft_set_output_count(norm, SUM + 1);
    if (!graft_output(norm, SUM) || norm->out[SUM]->uses) return;
    graft_node_move_before(norm, add);
    graft_set_input(norm, X, graft_input(add, 0));
    graft_set_input(norm, RESIDUAL, graft_input(add, 1));
    graft_replace_node(add, norm->out[SUM]);
}

graft_status graft_pass_fuse_layer_norm(graft_graph *graph) {
    for (graft_node *node = graph->first, *next; node; node = next) {
        next = node->next;
        if (graft_node_is(node, "LayerNormalization")) fuse(node);
    }
    return graft_ctx_status(graph->module->cx);
}
