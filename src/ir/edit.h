/* What the files of the IR share, and passes seldom need: uses, ports and raw attributes. */
#ifndef GRAFT_IR_EDIT_H
#define GRAFT_IR_EDIT_H

#include "ir/graph.h"

static inline graft_ctx *graft_graph_ctx(const graft_graph *graph) { return graph->module->cx; }

/* Zeroed memory that the module owns. */
static inline void *graft_graph_alloc(const graft_graph *graph, size_t count, size_t size) {
    return graft_arena_alloc(graph->module->cx, &graph->module->arena, count, size);
}

/* Of unknown type and shape, with no producer. */
graft_value graft_value_create(graft_graph *graph);

graft_use *graft_use_create(graft_graph *graph, graft_value value);
void graft_use_set(graft_use *use, graft_value value);

/* Makes a use one of those that follow the node's inputs, or no longer one. */
void graft_node_attach(graft_node *node, graft_use *use);
void graft_use_detach(graft_use *use);

/* graft_node_prune, with `heir` absorbing the origins of the nodes that go. */
void graft_node_prune_into(graft_node *node, graft_node *heir);

/* How many ports there are, and the one that serves an index, or NULL. */
int graft_port_count(const graft_port *ports);
const graft_port *graft_port_at(const graft_port *ports, int index);

/* Whether the node's kernel is to make this output. */
bool graft_output_wanted(const graft_node *node, int index);

const graft_field *graft_find_field(const graft_op *op, const char *name);
graft_attr_value graft_field_default(const graft_field *field); /* zero for NULL */
graft_attr *graft_find_attr(const graft_node *node, const char *name);
const char *graft_attr_kind_name(graft_attr_kind kind);

/* Sets an attribute to a value that the module owns already. */
void graft_set_attr(graft_node *node, const char *name, graft_attr_kind kind,
                    graft_attr_value value);

/* The operator's struct in `arena`: a copy of `from`, or the defaults if that is NULL. */
void *graft_attrs_create(graft_ctx *cx, graft_arena *arena, const graft_op *op, const void *from);
void graft_attrs_store(void *attrs, const graft_field *field, graft_attr_value value);

/* A tensor's contents as the attribute `name`, copied into `arena`. */
graft_status graft_attr_from_tensor(graft_ctx *cx, graft_arena *arena, const char *name,
                                    graft_attr_kind kind, const graft_tensor *tensor,
                                    graft_attr_value *value);

/* Settles the attributes that wait for a value which has become constant. */
graft_status graft_resolve_attrs(graft_node *node);

/* Copies the GRAFT_MAPPED constants that are still in use, so that their files can be unmapped. */
graft_status graft_module_copy_mapped(graft_module *module);

/* Frees the data of all constants. */
void graft_module_free_blobs(graft_module *module);

#endif
