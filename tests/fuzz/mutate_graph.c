#include "mutate_graph.h"
#include "ir/edit.h"
#include "ir/registry.h"

typedef struct census {
    fuzz *f;
    GRAFT_LIST(graft_node *) nodes;
    GRAFT_LIST(graft_value) constants;
} census;

static graft_status count(graft_graph *graph, void *arg) {
    census *c = arg;
    GRAFT_EACH_NODE (node, graph) {
        FUZZ_PUSH(c->f, c->nodes, node);
    }
    for (graft_value value = graph->constants; value; value = value->next_constant)
        if (value->tensor.data) FUZZ_PUSH(c->f, c->constants, value);
    return GRAFT_OK;
}

static graft_tensor changed_tensor(fuzz *f, const graft_tensor *old) {
    size_t choice = fuzz_below(f, 8);
    graft_shape shape = old->shape;
    if (choice >= 4) fuzz_reshape(f, &shape);
    graft_tensor new = fuzz_tensor_like(f, old, choice == 0 ? fuzz_dtype(f) : old->dtype, shape,
                                        FUZZ_MAX_INPUT / 2);
    if (new.data && choice < 4) fuzz_elements(f, &new);
    return new.data ? new : *old;
}

/* A list attribute, changed as a tensor would be. */
static graft_tensor changed_list(fuzz *f, graft_dtype dtype, const void *data, size_t len) {
    graft_tensor old = {dtype, GRAFT_SHAPE((int64_t)len), (void *)data};
    if (len == 0 || fuzz_one_in(f, 6)) len = fuzz_below(f, len + 5);
    graft_tensor new = fuzz_tensor_like(f, &old, dtype, GRAFT_SHAPE((int64_t)len), SIZE_MAX);
    fuzz_elements(f, &new);
    return new;
}

/* One that is defined before the node, or NULL. */
static graft_value earlier_value(fuzz *f, const graft_node *node) {
    GRAFT_LIST(graft_value) values = {0};
    const graft_graph *graph = node->graph;
    FUZZ_PUSH(f, values, NULL);
    for (size_t i = 0; i < graph->inputs.len; i++) FUZZ_PUSH(f, values, graph->inputs.at[i]);
    for (graft_value c = graph->constants; c; c = c->next_constant) FUZZ_PUSH(f, values, c);
    for (node = node->prev; node; node = node->prev)
        for (int i = 0; i < node->n_out; i++) FUZZ_PUSH(f, values, node->out[i]);
    return values.at[fuzz_below(f, values.len)];
}

static void change_field(fuzz *f, graft_node *node, const graft_field *field) {
    const graft_attr *attr = graft_find_attr(node, field->name);
    graft_attr_value as = attr ? attr->as : graft_field_default(field);
    graft_tensor t;
    switch (field->kind) {
    case GRAFT_ATTR_INT: as.i = fuzz_integer(f, as.i); break;
    case GRAFT_ATTR_FLOAT: as.f = fuzz_real(f, as.f); break;
    case GRAFT_ATTR_BOOL: as.b = !as.b; break;
    case GRAFT_ATTR_DTYPE: as.dtype = fuzz_dtype(f); break;
    case GRAFT_ATTR_STRING: as.s = fuzz_bytes(f, fuzz_text(as.s ? as.s : "")).data; break;
    case GRAFT_ATTR_STRINGS: as.strings.len = fuzz_below(f, as.strings.len); break;
    case GRAFT_ATTR_INTS:
        t = changed_list(f, GRAFT_I64, as.ints.data, as.ints.len);
        as.ints = (graft_ints){t.data, graft_tensor_count(&t)};
        break;
    case GRAFT_ATTR_FLOATS:
        t = changed_list(f, GRAFT_F32, as.floats.data, as.floats.len);
        as.floats = (graft_floats){t.data, graft_tensor_count(&t)};
        break;
    case GRAFT_ATTR_TENSOR:
        t = as.tensor ? changed_tensor(f, as.tensor) : changed_list(f, fuzz_dtype(f), NULL, 0);
        graft_set_tensor(node, field->name, &t);
        return;
    default: return;
    }
    graft_set_attr(node, field->name, field->kind, as);
}

static void change_attribute(fuzz *f, graft_node *node) {
    size_t n_fields = 0;
    while (node->op->fields && node->op->fields[n_fields].name) n_fields++;
    if (n_fields == 0) return;
    const graft_field *field = &node->op->fields[fuzz_below(f, n_fields)];
    graft_attr **link = &node->attr_list;
    while (*link && (*link)->name != field->name) link = &(*link)->next;
    if (*link && fuzz_one_in(f, 10))
        *link = (*link)->next;
    else if (field->kind != GRAFT_ATTR_GRAPH && fuzz_one_in(f, 10))
        graft_set_from_value(node, field->name, earlier_value(f, node));
    else
        change_field(f, node, field);
}

/* Mostly to a neighbour in the registry, which may well take the same attributes. */
static void change_operator(fuzz *f, graft_node *node) {
    const graft_registry *registry = node->graph->module->registry;
    size_t n_ops = registry->op_list.len, at = 0;
    while (registry->op_list.at[at] != node->op) at++;
    at += fuzz_one_in(f, 2) ? fuzz_below(f, n_ops) : n_ops - 3 + fuzz_below(f, 7);
    node->op = registry->op_list.at[at % n_ops];
    node->attrs = graft_attrs_create(f->cx, &f->cx->scratch, node->op, NULL);
    for (graft_attr **link = &node->attr_list; *link;) {
        const graft_field *field = graft_find_field(node->op, (*link)->name);
        if (field && field->kind == (*link)->kind)
            link = &(*link)->next;
        else
            *link = (*link)->next;
    }
}

static void change_ports(fuzz *f, graft_node *node) {
    graft_value output = graft_output(node, (int)fuzz_below(f, (size_t)node->n_out));
    graft_graph *graph = node->graph;
    size_t choice = fuzz_below(f, 8);
    if (choice == 0) {
        graft_set_output_count(node, node->n_out + 1);
    } else if (choice == 1 && output) {
        output->format = (graft_format)fuzz_below(f, GRAFT_NDHWC + 1);
    } else if (choice == 2 && output && graph->outputs.len) {
        graft_use_set(graph->outputs.at[fuzz_below(f, graph->outputs.len)], output);
    } else {
        graft_set_input(node, (int)fuzz_below(f, (size_t)node->n_in + 1), earlier_value(f, node));
    }
}

void fuzz_mutate_graph(fuzz *f, graft_graph *graph) {
    census c = {.f = f};
    graft_graph_visit(graph, count, &c);
    do {
        size_t choice = fuzz_below(f, 16);
        if (choice < 4 && c.constants.len) {
            graft_value constant = c.constants.at[fuzz_below(f, c.constants.len)];
            constant->tensor = changed_tensor(f, &constant->tensor);
        } else if (c.nodes.len) {
            (choice == 4  ? change_operator
             : choice < 8 ? change_ports
                          : change_attribute)(f, c.nodes.at[fuzz_below(f, c.nodes.len)]);
        }
    } while (f->cx->status == GRAFT_OK && fuzz_one_in(f, 3));
}
