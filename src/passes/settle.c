#include "passes/settle.h"
#include "ir/edit.h"
#include "ir/infer/infer.h"

/* Inner graphs first, since what they stop capturing may die out here. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by max_depth */
static void remove_dead(graft_graph *graph) {
    for (graft_node *node = graph->last; node; node = node->prev) {
        bool used = false;
        for (int i = 0; i < node->n_out; i++) used |= node->out[i]->uses != NULL;
        if (!used) graft_node_remove(node);
        for (const graft_attr *attr = node->attr_list; used && attr; attr = attr->next)
            if (attr->kind == GRAFT_ATTR_GRAPH) remove_dead(attr->as.graph);
    }
    graft_graph_prune_captures(graph);
    for (graft_value *link = &graph->constants; *link;) {
        graft_const_release(*link);
        if ((*link)->uses)
            link = &(*link)->next_constant;
        else
            *link = (*link)->next_constant;
    }
}

static graft_status infer_and_fold(graft_graph *graph, void *arg) {
    graft_ctx *cx = arg;
    for (size_t i = 0; i < graph->inputs.len; i++) {
        graft_value in = graph->inputs.at[i];
        if (in->capture && graft_is_const(in->capture->value))
            graft_value_replace(in, graft_graph_capture(graph, in->capture->value));
    }
    graft_infer_inputs(graph);
    GRAFT_EACH_NODE (node, graph) {
        GRAFT_TRY(graft_infer_node(node));
        if (!graft_fold_node(node) && cx->status != GRAFT_OK) return graft_blame(cx, node);
    }
    return GRAFT_OK;
}

graft_status graft_settle(graft_module *module, bool fold) {
    remove_dead(module->main);
    GRAFT_TRY(fold ? graft_graph_visit(module->main, infer_and_fold, module->cx)
                   : graft_infer_graph(module->main));
    remove_dead(module->main);
    return GRAFT_OK;
}
