#include "ir/inline.h"
#include "ir/edit.h"

/* A name is unique only within its scope, so it no longer identifies the value. */
static void move_value(graft_value value, graft_graph *outer) {
    value->graph = outer;
    value->named = false;
}

static void move_constants(graft_graph *inner, graft_graph *outer) {
    while (inner->constants) {
        graft_value constant = inner->constants;
        inner->constants = constant->next_constant;
        move_value(constant, outer);
        constant->next_constant = outer->constants;
        outer->constants = constant;
    }
}

static void move_nodes(graft_graph *inner, graft_node *after) {
    graft_graph *outer = after->graph;
    if (!inner->first) return;
    for (graft_node *node = inner->first; node; node = node->next) {
        node->graph = outer;
        for (int i = 0; i < node->n_out; i++) move_value(node->out[i], outer);
        for (const graft_attr *attr = node->attr_list; attr; attr = attr->next)
            if (attr->kind == GRAFT_ATTR_GRAPH) attr->as.graph->parent = outer;
    }
    inner->first->prev = after;
    inner->last->next = after->next;
    *(after->next ? &after->next->prev : &outer->last) = inner->last;
    after->next = inner->first;
    inner->first = inner->last = NULL;
}

void graft_graph_inline(graft_graph *inner) {
    graft_node *owner = inner->owner;
    for (size_t i = 0; i < inner->inputs.len; i++)
        graft_value_replace(inner->inputs.at[i], inner->inputs.at[i]->capture->value);
    move_constants(inner, owner->graph);
    move_nodes(inner, owner);
    for (size_t i = 0; i < inner->outputs.len; i++) {
        graft_value_replace(graft_output(owner, (int)i), inner->outputs.at[i]->value);
        graft_use_set(inner->outputs.at[i], NULL);
    }
    graft_node_remove(owner);
}
