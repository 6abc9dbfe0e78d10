/* Values and their uses. */
#include "ir/edit.h"
#include <string.h>

graft_value graft_value_create(graft_graph *graph) {
    graft_value value = graph ? graft_graph_alloc(graph, 1, sizeof *value) : NULL;
    if (!value) return NULL;
    value->graph = graph;
    value->name = "";
    value->tensor.shape.rank = GRAFT_UNKNOWN;
    return value;
}

void graft_value_set_name(graft_value value, const char *name) {
    if (!value || !name) return;
    graft_module *module = value->graph->module;
    const char *copy = graft_arena_copy(module->cx, &module->arena, name, strlen(name));
    if (!copy) return;
    value->name = copy;
    value->named = true;
}

graft_use *graft_use_create(graft_graph *graph, graft_value value) {
    graft_use *use = graft_graph_alloc(graph, 1, sizeof *use);
    if (use) graft_use_set(use, value);
    return use;
}

void graft_use_set(graft_use *use, graft_value value) {
    if (use->value == value) return;
    (value ? value : use->value)->graph->module->changes++;
    if (use->value) {
        *(use->prev ? &use->prev->next : &use->value->uses) = use->next;
        if (use->next) use->next->prev = use->prev;
    }
    use->value = value;
    use->prev = NULL;
    use->next = value ? value->uses : NULL;
    if (use->next) use->next->prev = use;
    if (value) value->uses = use;
}

void graft_value_replace(graft_value from, graft_value to) {
    if (!from || !to || from == to) return;
    while (from->uses) graft_use_set(from->uses, to);
    /* A fused producer's output no longer holds what its own name says, so the newer name wins. */
    if (from->named && from->format == to->format && (to->node || !to->named)) {
        to->name = from->name;
        to->named = true;
    }
}

graft_node *graft_sole_consumer(graft_value value) {
    const graft_use *use = value ? value->uses : NULL;
    return use && !use->next && use->node && use->index < use->node->n_in ? use->node : NULL;
}

graft_node *graft_produced_by(graft_value value, const char *op) {
    return value && graft_node_is(value->node, op) ? value->node : NULL;
}
