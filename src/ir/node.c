#include "ir/edit.h"
#include <inttypes.h>
#include <string.h>

#define MAX_ORIGINS 64 /* keeps the fusing of a long chain linear */

graft_ctx *graft_node_ctx(const graft_node *node) { return graft_graph_ctx(node->graph); }
const char *graft_node_name(const graft_node *node) { return node ? node->name : "(no node)"; }
int graft_input_count(const graft_node *node) { return node ? node->n_in : 0; }
int graft_output_count(const graft_node *node) { return node ? node->n_out : 0; }

graft_value graft_input(const graft_node *node, int index) {
    return node && index >= 0 && index < node->n_in ? node->uses[index]->value : NULL;
}

graft_value graft_output(const graft_node *node, int index) {
    return node && index >= 0 && index < node->n_out ? node->out[index] : NULL;
}

bool graft_node_is(const graft_node *node, const char *op) {
    return node && node->op && strcmp(node->op->name, op) == 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by max_depth */
bool graft_node_is_random(const graft_node *node) {
    if (node->op && (node->op->flags & GRAFT_OP_RANDOM)) return true;
    for (const graft_attr *attr = node->attr_list; attr; attr = attr->next) {
        if (attr->kind != GRAFT_ATTR_GRAPH) continue;
        GRAFT_EACH_NODE (inner, attr->as.graph) {
            if (graft_node_is_random(inner)) return true;
        }
    }
    return false;
}

graft_status graft_blame(graft_ctx *cx, const graft_node *node) {
    if (!node->origin) return graft_annotate(cx, "node '%s' (%s)", node->name, node->op->name);
    const char *colon = strrchr(node->origin->type, ':');
    return graft_annotate(cx, "node '%.300s' (%s)", node->origin->name,
                          colon ? colon + 1 : node->origin->type);
}

/* ---- The list of nodes ---- */

static void link_before(graft_node *node, graft_node *before) {
    graft_graph *graph = node->graph;
    node->next = before;
    node->prev = before ? before->prev : graph->last;
    *(node->prev ? &node->prev->next : &graph->first) = node;
    *(before ? &before->prev : &graph->last) = node;
    graph->module->changes++;
}

static void unlink_node(const graft_node *node) {
    *(node->prev ? &node->prev->next : &node->graph->first) = node->next;
    *(node->next ? &node->next->prev : &node->graph->last) = node->prev;
    node->graph->module->changes++;
}

/* A removed node remembers the one that stood before it. */
graft_node *graft_node_next(const graft_node *node) {
    const graft_graph *graph = node->graph;
    while (node && node->removed) node = node->prev;
    return node ? node->next : graph->first;
}

void graft_node_move_before(graft_node *node, graft_node *before) {
    if (!node || node == before) return;
    unlink_node(node);
    link_before(node, before);
}

graft_node *graft_node_create(graft_graph *graph, graft_node *before, const graft_op *op,
                              const char *name, const graft_origin *origin, int n_out) {
    if (!graph || !name) return NULL;
    graft_module *module = graph->module;
    graft_ctx *cx = module->cx;
    if (module->node_count >= (size_t)cx->options->max_nodes) {
        graft_fail(cx, GRAFT_LIMIT, "the graph passes the limit max_nodes (%" PRId64 ")",
                   cx->options->max_nodes);
        return NULL;
    }
    graft_node *node = graft_graph_alloc(graph, 1, sizeof *node);
    if (!node) return NULL;
    *node = (graft_node){.graph = graph, .op = op, .name = name, .origin = origin};
    if (op && !(node->attrs = graft_attrs_create(cx, &module->arena, op, NULL))) return NULL;
    graft_set_output_count(node, n_out);
    if (node->n_out != n_out) return NULL;
    link_before(node, before);
    module->node_count++;
    return node;
}

void graft_set_output_count(graft_node *node, int count) {
    if (!node) return;
    if (count < 0) {
        graft_fail(graft_node_ctx(node), GRAFT_INVALID, "a node cannot have %d outputs", count);
        return;
    }
    if (count > node->n_out) {
        graft_value *out = graft_graph_alloc(node->graph, (size_t)count, sizeof(graft_value));
        if (!out) return;
        for (int i = 0; i < count; i++) {
            out[i] = i < node->n_out ? node->out[i] : graft_value_create(node->graph);
            if (!out[i]) return;
            out[i]->node = node;
            out[i]->index = i;
        }
        node->out = out;
    }
    node->n_out = count;
}

static void take_out(graft_node *node) {
    unlink_node(node);
    node->removed = true;
    node->graph->module->node_count--;
}

void graft_node_remove(graft_node *node) {
    if (!node || node->removed) return;
    for (int i = 0; i < node->n_uses; i++) graft_use_set(node->uses[i], NULL);
    take_out(node);
}

static bool is_dead(const graft_node *node) {
    if (!node || node->removed) return false;
    for (int i = 0; i < node->n_out; i++)
        if (node->out[i]->uses) return false;
    return true;
}

void graft_node_prune_into(graft_node *node, graft_node *heir) {
    if (!is_dead(node)) return;
    take_out(node);
    node->next = NULL; /* once a node is out of the list, `next` links the work that is left */
    while (node) {
        graft_node *rest = node->next;
        graft_node_absorb(heir, node);
        for (int i = 0; i < node->n_uses; i++) {
            graft_value value = node->uses[i]->value;
            graft_use_set(node->uses[i], NULL);
            if (!value || value->uses || !is_dead(value->node)) continue;
            take_out(value->node);
            value->node->next = rest;
            rest = value->node;
        }
        node = rest;
    }
}

void graft_node_prune(graft_node *node) { graft_node_prune_into(node, NULL); }

void graft_node_absorb(graft_node *node, const graft_node *other) {
    if (!node || !other || !node->origin) return;
    for (const graft_origin *from = other->origin; from; from = from->next) {
        int count = 0;
        const graft_origin *known = node->origin;
        for (; known && known->name != from->name; known = known->next) count++;
        if (count >= MAX_ORIGINS) return;
        if (known) continue;
        graft_origin *pair = graft_graph_alloc(node->graph, 2, sizeof *pair); /* lists are shared */
        if (!pair) return;
        pair[0] = (graft_origin){node->origin->name, node->origin->type, &pair[1]};
        pair[1] = (graft_origin){from->name, from->type, node->origin->next};
        node->origin = pair;
    }
}

/* ---- What a node reads ---- */

static void put(graft_node *node, int index, graft_use *use) {
    node->uses[index] = use;
    use->node = node;
    use->index = index;
}

void graft_node_attach(graft_node *node, graft_use *use) {
    if (node->n_uses == node->uses_capacity) {
        int capacity = 2 * node->n_uses + 2;
        graft_use **uses = graft_graph_alloc(node->graph, (size_t)capacity, sizeof(graft_use *));
        if (!uses) return;
        for (int i = 0; i < node->n_uses; i++) uses[i] = node->uses[i];
        node->uses = uses;
        node->uses_capacity = capacity;
    }
    put(node, node->n_uses++, use);
}

void graft_use_detach(graft_use *use) {
    graft_node *node = use->node;
    if (!node) return;
    put(node, use->index, node->uses[--node->n_uses]);
    use->node = NULL;
}

void graft_set_input(graft_node *node, int index, graft_value value) {
    if (!node || index < 0) return;
    while (node->n_in <= index) {
        graft_use *use = graft_use_create(node->graph, NULL);
        if (use) graft_node_attach(node, use);
        if (!use || !use->node) return;
        put(node, use->index, node->uses[node->n_in]);
        put(node, node->n_in++, use);
    }
    graft_use_set(node->uses[index], value);
}

void graft_remove_input(graft_node *node, int index) {
    if (!node || index < 0 || index >= node->n_in) return;
    graft_use_set(node->uses[index], NULL);
    for (int i = index + 1; i < node->n_uses; i++) put(node, i - 1, node->uses[i]);
    node->n_in--;
    node->n_uses--;
}

static void set_format(graft_node *node, graft_value value, const char *side, int index,
                       graft_format format) {
    if (!node) return;
    if (!value)
        graft_fail(graft_node_ctx(node), GRAFT_INVALID, "there is no %s %d to set a format on",
                   side, index);
    else if ((unsigned)format > GRAFT_NDHWC)
        graft_fail(graft_node_ctx(node), GRAFT_INVALID, "%d is no tensor format", (int)format);
    else
        value->format = value->origin_format = format;
}

void graft_set_input_format(graft_node *node, int index, graft_format format) {
    set_format(node, graft_input(node, index), "input", index, format);
}

void graft_set_output_format(graft_node *node, int index, graft_format format) {
    set_format(node, graft_output(node, index), "output", index, format);
}
