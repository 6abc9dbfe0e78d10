/* Setting and getting a node's attributes by name. */
#include "base/tensor.h"
#include "ir/edit.h"
#include <string.h>

static void *keep(const graft_node *node, const void *bytes, size_t size) {
    graft_module *module = node->graph->module;
    return graft_arena_copy(module->cx, &module->arena, bytes, size);
}

static bool usable(const graft_node *node) {
    return node && graft_node_ctx(node)->status == GRAFT_OK;
}

graft_attr *graft_find_attr(const graft_node *node, const char *name) {
    for (graft_attr *attr = node ? node->attr_list : NULL; attr; attr = attr->next)
        if (strcmp(attr->name, name) == 0) return attr;
    return NULL;
}

bool graft_has_attr(const graft_node *node, const char *name) {
    return graft_find_attr(node, name);
}

bool graft_node_has_pending(const graft_node *node) {
    for (const graft_attr *attr = node ? node->attr_list : NULL; attr; attr = attr->next)
        if (attr->source) return true;
    return false;
}

/* The attribute's entry, holding its default and waiting for nothing. GRAFT_ATTR_NONE asks for the
 * kind that the operator declares. */
static graft_attr *claim(graft_node *node, const char *name, graft_attr_kind kind) {
    if (!usable(node)) return NULL;
    graft_ctx *cx = graft_node_ctx(node);
    const graft_field *field = graft_find_field(node->op, name);
    if (node->op && !field)
        graft_fail(cx, GRAFT_INVALID, "IR operator %s has no attribute '%s'", node->op->name, name);
    else if (field && kind != GRAFT_ATTR_NONE && kind != field->kind)
        graft_fail(cx, GRAFT_INVALID, "attribute '%s' of IR operator %s is %s, not %s", name,
                   node->op->name, graft_attr_kind_name(field->kind), graft_attr_kind_name(kind));
    if (cx->status != GRAFT_OK) return NULL;

    graft_attr **link = &node->attr_list;
    while (*link && strcmp((*link)->name, name) != 0) link = &(*link)->next;
    if (!*link) {
        name = field ? field->name : keep(node, name, strlen(name));
        if (!name || !(*link = graft_graph_alloc(node->graph, 1, sizeof **link))) return NULL;
        (*link)->name = name;
    }
    graft_attr *attr = *link;
    if (attr->source) {
        graft_use_detach(attr->source);
        graft_use_set(attr->source, NULL);
    }
    *attr = (graft_attr){attr->name, field ? field->kind : kind, graft_field_default(field), NULL,
                         attr->next};
    if (field) graft_attrs_store(node->attrs, field, attr->as);
    node->graph->module->changes++;
    return attr;
}

static void adopt(graft_node *node, graft_graph *graph) {
    for (size_t i = (size_t)graft_graph_input_count(graph); i < graph->inputs.len; i++) {
        graft_use_detach(graph->inputs.at[i]->capture);
        graft_node_attach(node, graph->inputs.at[i]->capture);
    }
    graph->owner = node;
}

void graft_set_attr(graft_node *node, const char *name, graft_attr_kind kind,
                    graft_attr_value value) {
    graft_attr *attr = claim(node, name, kind);
    if (!attr) return;
    attr->as = value;
    if (node->op) graft_attrs_store(node->attrs, graft_find_field(node->op, name), value);
    if (kind == GRAFT_ATTR_GRAPH) adopt(node, value.graph);
}

void graft_set_int(graft_node *node, const char *name, int64_t value) {
    graft_set_attr(node, name, GRAFT_ATTR_INT, (graft_attr_value){.i = value});
}

void graft_set_float(graft_node *node, const char *name, double value) {
    graft_set_attr(node, name, GRAFT_ATTR_FLOAT, (graft_attr_value){.f = value});
}

void graft_set_bool(graft_node *node, const char *name, bool value) {
    graft_set_attr(node, name, GRAFT_ATTR_BOOL, (graft_attr_value){.b = value});
}

void graft_set_dtype(graft_node *node, const char *name, graft_dtype value) {
    graft_set_attr(node, name, GRAFT_ATTR_DTYPE, (graft_attr_value){.dtype = value});
}

void graft_set_string(graft_node *node, const char *name, const char *value) {
    if (!node || !value) return;
    graft_set_attr(node, name, GRAFT_ATTR_STRING,
                   (graft_attr_value){.s = keep(node, value, strlen(value))});
}

void graft_set_ints(graft_node *node, const char *name, graft_ints value) {
    if (!node) return;
    value.data = keep(node, value.data, value.len * sizeof *value.data);
    graft_set_attr(node, name, GRAFT_ATTR_INTS, (graft_attr_value){.ints = value});
}

void graft_set_floats(graft_node *node, const char *name, graft_floats value) {
    if (!node) return;
    value.data = keep(node, value.data, value.len * sizeof *value.data);
    graft_set_attr(node, name, GRAFT_ATTR_FLOATS, (graft_attr_value){.floats = value});
}

void graft_set_strings(graft_node *node, const char *name, graft_strings value) {
    if (!node) return;
    graft_string *copy = keep(node, value.data, value.len * sizeof *value.data);
    for (size_t i = 0; copy && i < value.len; i++)
        copy[i].data = keep(node, copy[i].data, copy[i].len);
    graft_set_attr(node, name, GRAFT_ATTR_STRINGS,
                   (graft_attr_value){.strings = {copy, value.len}});
}

void graft_set_tensor(graft_node *node, const char *name, const graft_tensor *value) {
    if (!node || !value) return;
    value = graft_tensor_clone(graft_node_ctx(node), &node->graph->module->arena, value);
    graft_set_attr(node, name, GRAFT_ATTR_TENSOR, (graft_attr_value){.tensor = value});
}

void graft_set_graph(graft_node *node, const char *name, graft_graph *value) {
    if (value) graft_set_attr(node, name, GRAFT_ATTR_GRAPH, (graft_attr_value){.graph = value});
}

static graft_status read_source(const graft_node *node, const graft_attr *attr,
                                graft_attr_kind kind, graft_attr_value *value) {
    graft_module *module = node->graph->module;
    return graft_attr_from_tensor(module->cx, &module->arena, attr->name, kind,
                                  &attr->source->value->tensor, value);
}

graft_status graft_resolve_attrs(graft_node *node) {
    for (graft_attr *attr = node->attr_list; node->op && attr; attr = attr->next) {
        if (!attr->source || !graft_is_const(attr->source->value)) continue;
        graft_attr_value value;
        GRAFT_TRY(read_source(node, attr, attr->kind, &value));
        graft_set_attr(node, attr->name, attr->kind, value);
    }
    return graft_node_ctx(node)->status;
}

void graft_set_from_value(graft_node *node, const char *name, graft_value value) {
    graft_attr *attr = value ? claim(node, name, GRAFT_ATTR_NONE) : NULL;
    if (!attr) return;
    if (attr->kind == GRAFT_ATTR_GRAPH) {
        attr->kind = GRAFT_ATTR_NONE;
        graft_fail(graft_node_ctx(node), GRAFT_INVALID, "the graph '%s' cannot come from a value",
                   name);
        return;
    }
    attr->source = graft_use_create(node->graph, value);
    if (attr->source) graft_node_attach(node, attr->source);
    if (usable(node)) graft_resolve_attrs(node);
}

void graft_set_from_input(graft_node *node, const char *name, int input) {
    if (!node || input < 0 || input >= node->n_in) return;
    if (node->taken) node->taken[input] = true;
    graft_set_from_value(node, name, graft_input(node, input));
}

void graft_inherit_attrs(graft_node *to, const graft_node *from) {
    for (const graft_attr *attr = to && from ? from->attr_list : NULL; attr; attr = attr->next) {
        if (!graft_find_field(to->op, attr->name)) continue;
        if (attr->source)
            graft_set_from_value(to, attr->name, attr->source->value);
        else
            graft_set_attr(to, attr->name, attr->kind, attr->as);
    }
}

static graft_attr_value get(const graft_node *node, const char *name, graft_attr_kind kind) {
    const graft_attr *attr = graft_find_attr(node, name);
    graft_attr_value value = graft_field_default(node ? graft_find_field(node->op, name) : NULL);
    if (!attr) return value;
    if (!attr->source && attr->kind == kind) return attr->as;
    graft_ctx *cx = graft_node_ctx(node);
    if (!cx || (attr->source && node->op)) return value;
    if (!attr->source)
        graft_fail(cx, GRAFT_INVALID, "attribute '%s' is not %s", name, graft_attr_kind_name(kind));
    else if (!graft_is_const(attr->source->value))
        graft_fail(cx, GRAFT_UNSUPPORTED, "'%s' must be a constant", name);
    else if (read_source(node, attr, kind, &value) == GRAFT_OK)
        return value;
    return graft_field_default(NULL);
}

int64_t graft_get_int(const graft_node *node, const char *name) {
    return get(node, name, GRAFT_ATTR_INT).i;
}
double graft_get_float(const graft_node *node, const char *name) {
    return get(node, name, GRAFT_ATTR_FLOAT).f;
}
bool graft_get_bool(const graft_node *node, const char *name) {
    return get(node, name, GRAFT_ATTR_BOOL).b;
}
const char *graft_get_string(const graft_node *node, const char *name) {
    return get(node, name, GRAFT_ATTR_STRING).s;
}
graft_dtype graft_get_dtype(const graft_node *node, const char *name) {
    return get(node, name, GRAFT_ATTR_DTYPE).dtype;
}
graft_ints graft_get_ints(const graft_node *node, const char *name) {
    return get(node, name, GRAFT_ATTR_INTS).ints;
}
graft_floats graft_get_floats(const graft_node *node, const char *name) {
    return get(node, name, GRAFT_ATTR_FLOATS).floats;
}
graft_strings graft_get_strings(const graft_node *node, const char *name) {
    return get(node, name, GRAFT_ATTR_STRINGS).strings;
}
const graft_tensor *graft_get_tensor(const graft_node *node, const char *name) {
    return get(node, name, GRAFT_ATTR_TENSOR).tensor;
}
