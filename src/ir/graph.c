#include "ir/edit.h"
#include <string.h>

graft_module *graft_module_create(graft_ctx *cx, const graft_registry *registry) {
    graft_module *module = graft_alloc_zeroed(cx, 1, sizeof *module);
    if (!module) return NULL;
    module->cx = cx;
    module->registry = registry;
    return module;
}

void graft_module_free(graft_module *module) {
    if (!module) return;
    graft_module_free_blobs(module);
    graft_arena_free(&module->arena);
    graft_free(module);
}

graft_graph *graft_graph_create(graft_module *module, graft_graph *parent) {
    graft_graph *graph = GRAFT_NEW(module->cx, &module->arena, graft_graph, 1);
    if (!graph) return NULL;
    graph->module = module;
    graph->parent = parent;
    if (!parent) module->main = graph;
    return graph;
}

graft_value graft_graph_add_input(graft_graph *graph, const char *name, graft_dtype dtype,
                                  graft_shape shape) {
    graft_value value = graft_value_create(graph);
    if (!value) return NULL;
    value->tensor = (graft_tensor){dtype, shape, NULL};
    value->index = (int)graph->inputs.len;
    if (name) graft_value_set_name(value, name);
    if (GRAFT_PUSH(graph->module->cx, &graph->module->arena, graph->inputs, value)) return NULL;
    return value;
}

void graft_graph_add_output(graft_graph *graph, graft_value value) {
    graft_use *use = value ? graft_use_create(graph, value) : NULL;
    if (!use) return;
    use->index = (int)graph->outputs.len;
    (void)GRAFT_PUSH(graph->module->cx, &graph->module->arena, graph->outputs, use);
}

int graft_graph_input_count(const graft_graph *graph) {
    return graph ? (int)graph->inputs.len - graph->n_captures : 0;
}

int graft_graph_output_count(const graft_graph *graph) {
    return graph ? (int)graph->outputs.len : 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by max_depth */
graft_value graft_graph_capture(graft_graph *graph, graft_value outer) {
    if (!graph || !outer) return NULL;
    if (graft_is_const(outer)) {
        graft_value shared = graft_const_share(graph, outer, outer->tensor.shape);
        if (outer->named) graft_value_set_name(shared, outer->name);
        return shared;
    }
    if (outer->graph != graph->parent) outer = graft_graph_capture(graph->parent, outer);
    if (!outer) return NULL;
    graft_use *use = graft_use_create(graph, outer);
    graft_value value = use ? graft_graph_add_input(graph, outer->named ? outer->name : NULL,
                                                    outer->tensor.dtype, outer->tensor.shape)
                            : NULL;
    if (!value) return NULL;
    value->capture = use;
    graph->n_captures++;
    if (graph->owner) graft_node_attach(graph->owner, use);
    return value;
}

void graft_graph_prune_captures(graft_graph *graph) {
    size_t kept = (size_t)graft_graph_input_count(graph);
    for (size_t i = kept; i < graph->inputs.len; i++) {
        graft_value value = graph->inputs.at[i];
        if (value->uses) {
            value->index = (int)kept;
            graph->inputs.at[kept++] = value;
            continue;
        }
        graft_use_detach(value->capture);
        graft_use_set(value->capture, NULL);
        graph->n_captures--;
    }
    graph->inputs.len = kept;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by max_depth */
graft_status graft_graph_visit(graft_graph *graph, graft_status (*visit)(graft_graph *, void *),
                               void *arg) {
    graft_ctx *cx = graft_graph_ctx(graph);
    graft_status status = visit(graph, arg);
    GRAFT_TRY(cx ? graft_first_error(cx, status) : status);
    GRAFT_EACH_NODE (node, graph) {
        for (const graft_attr *attr = node->attr_list; attr; attr = attr->next) {
            if (attr->kind != GRAFT_ATTR_GRAPH) continue;
            status = graft_graph_visit(attr->as.graph, visit, arg);
            if (status != GRAFT_OK) return cx ? graft_blame(cx, node) : status;
        }
    }
    return GRAFT_OK;
}

static graft_status number(graft_graph *graph, void *arg) {
    (void)arg;
    graph->n_nodes = graph->n_values = 0;
    for (size_t i = 0; i < graph->inputs.len; i++) graph->inputs.at[i]->id = graph->n_values++;
    for (graft_value c = graph->constants; c; c = c->next_constant) c->id = graph->n_values++;
    GRAFT_EACH_NODE (node, graph) {
        node->id = graph->n_nodes++;
        for (int i = 0; i < node->n_out; i++) node->out[i]->id = graph->n_values++;
    }
    return GRAFT_OK;
}

void graft_graph_number(graft_graph *graph) { graft_graph_visit(graph, number, NULL); }
