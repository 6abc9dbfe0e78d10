/* GraphProto, FunctionProto and their nodes. Names become symbols here, once. */
#include "onnx/reader/reader.h"
#include <stdlib.h>
#include <string.h>

static graft_onnx_body *new_body(graft_reader *r) {
    graft_onnx_body *body = GRAFT_NEW(r->cx, r->arena, graft_onnx_body, 1);
    return body && GRAFT_PUSH(r->cx, r->arena, r->model->bodies, body) == GRAFT_OK ? body : NULL;
}

/* NULL for the empty name, and on failure. */
static graft_onnx_symbol *intern(graft_reader *r, graft_onnx_body *body, graft_string name) {
    graft_ctx *cx = r->cx;
    if (name.len == 0) return NULL;
    graft_onnx_symbol *symbol = graft_table_find(&body->by_name, name.data, name.len);
    if (symbol) return symbol;
    symbol = GRAFT_NEW(cx, r->arena, graft_onnx_symbol, 1);
    if (!symbol) return NULL;
    symbol->name = graft_read_name(r, &(graft_wire){.cx = cx, .type = PB_WT_STRING, .bytes = name});
    symbol->id = body->symbols.len;
    if (cx->status != GRAFT_OK || GRAFT_PUSH(cx, r->arena, body->symbols, symbol) != GRAFT_OK)
        return NULL;
    graft_table_put(cx, r->arena, &body->by_name, symbol->name, symbol);
    return symbol;
}

static graft_string text(const char *name) { return (graft_string){name, strlen(name)}; }

static graft_onnx_symbol *append(graft_reader *r, graft_onnx_body *body, graft_onnx_symbols *list,
                                 graft_string name) {
    graft_onnx_symbol *symbol = intern(r, body, name);
    return GRAFT_PUSH(r->cx, r->arena, *list, symbol) == GRAFT_OK ? symbol : NULL;
}

static void check_unique(graft_reader *r, const graft_onnx_symbol *symbol, bool taken) {
    if (taken) graft_fail(r->cx, GRAFT_INVALID, "tensor '%s' is defined twice", symbol->name);
}

static void add_input(graft_reader *r, graft_onnx_body *body, graft_string name) {
    graft_onnx_symbol *symbol = append(r, body, &body->inputs, name);
    if (!symbol) return;
    check_unique(r, symbol, symbol->input || symbol->computed);
    symbol->input = true;
}

static void add_initializer(graft_reader *r, graft_onnx_body *body, const graft_onnx_data *data) {
    graft_onnx_symbol *symbol = data ? intern(r, body, text(data->name)) : NULL;
    if (!symbol) return;
    check_unique(r, symbol, symbol->computed);
    if (symbol->initializer)
        graft_warn(r->cx, "initializer '%s' is given twice; the last one counts", symbol->name);
    symbol->initializer = data;
}

static void add_result(graft_reader *r, graft_onnx_body *body, graft_onnx_op *op,
                       graft_string name) {
    graft_onnx_symbol *symbol = append(r, body, &op->outputs, name);
    if (!symbol) return;
    check_unique(r, symbol, !graft_onnx_is_outer(symbol));
    symbol->computed = true;
    symbol->producer = body->nodes.len;
}

static void add_captures(graft_reader *r, graft_onnx_body *body, graft_onnx_op *op,
                         const graft_onnx_body *inner) {
    for (size_t i = 0; i < inner->symbols.len; i++)
        if (graft_onnx_is_outer(inner->symbols.at[i]))
            append(r, body, &op->reads, text(inner->symbols.at[i]->name));
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const graft_onnx_attr *)a)->name, ((const graft_onnx_attr *)b)->name);
}

/* Sorting shows a repeated name, and lets the importer search. */
static graft_status sort_attrs(graft_ctx *cx, graft_onnx_op *op) {
    graft_onnx_attr *attrs = op->attrs.at;
    if (op->attrs.len > 1) qsort(attrs, op->attrs.len, sizeof *attrs, by_name);
    for (size_t i = 1; i < op->attrs.len; i++)
        GRAFT_REQUIRE(cx, by_name(&attrs[i - 1], &attrs[i]), "attribute '%s' is given twice",
                      attrs[i].name);
    return GRAFT_OK;
}

/* NOLINTBEGIN(misc-no-recursion): bounded by max_depth */
static graft_status add_attr(graft_reader *r, graft_onnx_body *body, graft_onnx_op *op,
                             graft_string message) {
    graft_onnx_attr attr;
    GRAFT_TRY(graft_read_attr(r, message, &attr));
    if (attr.type == GRAFT_ONNX_GRAPH && !attr.ref) add_captures(r, body, op, attr.as.body);
    return GRAFT_PUSH(r->cx, r->arena, op->attrs, attr);
}

static graft_status add_node(graft_reader *r, graft_onnx_body *body, graft_string message) {
    graft_ctx *cx = r->cx;
    graft_onnx_op *op = GRAFT_NEW(cx, r->arena, graft_onnx_op, 1);
    if (!op) return cx->status;
    *op = (graft_onnx_op){.name = "", .domain = GRAFT_ONNX_DOMAIN, .op_type = "", .overload = ""};
    GRAFT_EACH_FIELD (w, cx, message) {
        if (w.field == NODE_INPUT) append(r, body, &op->reads, graft_wire_bytes(&w));
        if (w.field == NODE_NAME) op->name = graft_read_name(r, &w);
        if (w.field == NODE_OP_TYPE) op->op_type = graft_read_name(r, &w);
        if (w.field == NODE_DOMAIN) op->domain = graft_read_domain(r, &w);
        if (w.field == NODE_OVERLOAD) op->overload = graft_read_name(r, &w);
    }
    op->n_in = op->reads.len;
    GRAFT_EACH_FIELD (w, cx, message) { /* now that errors can name the node */
        if (w.field == NODE_OUTPUT) add_result(r, body, op, graft_wire_bytes(&w));
        if (w.field == NODE_ATTRIBUTE) add_attr(r, body, op, graft_wire_bytes(&w));
    }
    if (cx->status == GRAFT_OK && sort_attrs(cx, op) == GRAFT_OK)
        return GRAFT_PUSH(cx, r->arena, body->nodes, op);
    if (*op->name) return graft_annotate(cx, "node '%s' (%s)", op->name, op->op_type);
    return graft_annotate(cx, "node %zu (%s)", body->nodes.len, op->op_type);
}

static graft_status add_port(graft_reader *r, graft_onnx_body *body, graft_string message,
                             bool input) {
    graft_ctx *cx = r->cx;
    graft_info info = {.name = ""};
    graft_string type = {0};
    GRAFT_EACH_FIELD (w, cx, message) {
        if (w.field == INFO_NAME) info.name = graft_read_name(r, &w);
        if (w.field == INFO_TYPE) type = graft_wire_bytes(&w);
    }
    GRAFT_REQUIRE(cx, *info.name, "a graph %s has no name", input ? "input" : "output");
    if (graft_read_type(r, type, &info) != GRAFT_OK)
        return graft_annotate(cx, "%s '%s'", input ? "input" : "output", info.name);
    if (input) {
        add_input(r, body, text(info.name));
        return GRAFT_PUSH(cx, r->arena, body->input_types, info);
    }
    append(r, body, &body->outputs, text(info.name));
    return GRAFT_PUSH(cx, r->arena, body->output_types, info);
}

graft_onnx_body *graft_read_graph(graft_reader *r, graft_string message) {
    graft_onnx_body *body = new_body(r);
    if (!body || graft_reader_descend(r, "subgraphs") != GRAFT_OK) return NULL;
    GRAFT_EACH_FIELD (w, r->cx, message) {
        if (w.field == GRAPH_NODE) add_node(r, body, graft_wire_bytes(&w));
        if (w.field == GRAPH_INPUT || w.field == GRAPH_OUTPUT)
            add_port(r, body, graft_wire_bytes(&w), w.field == GRAPH_INPUT);
        if (w.field == GRAPH_INITIALIZER)
            add_initializer(r, body, graft_read_tensor(r, graft_wire_bytes(&w)));
        if (w.field == GRAPH_SPARSE_INITIALIZER)
            add_initializer(r, body, graft_read_sparse(r, graft_wire_bytes(&w)));
    }
    r->depth--;
    return r->cx->status == GRAFT_OK ? body : NULL;
}
/* NOLINTEND(misc-no-recursion) */

graft_string graft_onnx_function_key(graft_ctx *cx, graft_arena *arena, const char *domain,
                                     const char *name, const char *overload) {
    return (graft_string){graft_arena_printf(cx, arena, "%s%c%s%c%s", domain, 0, name, 0, overload),
                          strlen(domain) + strlen(name) + strlen(overload) + 2};
}

static void add_default(graft_reader *r, graft_onnx_function *f, graft_string message) {
    graft_onnx_attr *attr = GRAFT_NEW(r->cx, r->arena, graft_onnx_attr, 1);
    if (attr && graft_read_attr(r, message, attr) == GRAFT_OK && !attr->ref)
        graft_table_put(r->cx, r->arena, &f->defaults, attr->name, attr);
}

graft_status graft_read_function(graft_reader *r, graft_string message) {
    graft_ctx *cx = r->cx;
    graft_onnx_function *f = GRAFT_NEW(cx, r->arena, graft_onnx_function, 1);
    graft_onnx_body *body = new_body(r);
    if (!f || !body) return cx->status;
    *f = (graft_onnx_function){
        .domain = GRAFT_ONNX_DOMAIN, .name = "", .overload = "", .body = body, .size = message.len};
    GRAFT_EACH_FIELD (w, cx, message) {
        if (w.field == FUNCTION_NAME) f->name = graft_read_name(r, &w);
        if (w.field == FUNCTION_DOMAIN) f->domain = graft_read_domain(r, &w);
        if (w.field == FUNCTION_OVERLOAD) f->overload = graft_read_name(r, &w);
        if (w.field == FUNCTION_INPUT) add_input(r, body, graft_wire_bytes(&w));
        if (w.field == FUNCTION_OUTPUT) append(r, body, &body->outputs, graft_wire_bytes(&w));
        if (w.field == FUNCTION_NODE) add_node(r, body, graft_wire_bytes(&w));
        if (w.field == FUNCTION_OPSET) graft_read_opset(r, graft_wire_bytes(&w), &f->opsets);
        if (w.field == FUNCTION_DEFAULT) add_default(r, f, graft_wire_bytes(&w));
    }
    graft_string key = graft_onnx_function_key(cx, r->arena, f->domain, f->name, f->overload);
    if (cx->status != GRAFT_OK) return graft_annotate(cx, "function '%s'", f->name);
    GRAFT_REQUIRE(cx, !graft_table_find(&r->model->functions, key.data, key.len),
                  "function '%s' is defined twice", f->name);
    return graft_table_insert(cx, r->arena, &r->model->functions, key.data, key.len, f);
}
