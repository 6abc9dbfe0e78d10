#include "report/nodes.h"
#include "ir/print.h"
#include "support/text.h"
#include <string.h>

const char *cli_origin_operator(const graft_origin *origin) {
    const char *colon = strrchr(origin->type, ':');
    return colon ? colon + 1 : origin->type;
}

const char *cli_origin_text(cli *app, const graft_node *node) {
    enum { MOST = 4 };
    const char *text = "";
    size_t count = 0;
    for (const graft_origin *origin = node->origin; origin; origin = origin->next)
        if (count++ < MOST) text = cli_join(app, text, "+", cli_origin_operator(origin));
    return cli_printable(app,
                         count > MOST ? cli_format(app, "%s+%zu more", text, count - MOST) : text);
}

static json_t *identity_json(cli *app, const char *name, const char *type,
                             const graft_origin *origin) {
    json_t *origins = json_array();
    for (const graft_origin *o = origin; o; o = o->next)
        json_array_append_new(origins, json_pack("{so so}", "name", cli_json_text(app, o->name),
                                                 "type", cli_json_text(app, o->type)));
    return json_pack("{so so so so}", "name", cli_json_text(app, name), "type",
                     cli_json_text(app, type), "original_type",
                     cli_json_text(app, origin ? origin->type : ""), "onnx_nodes", origins);
}

json_t *cli_node_json(cli *app, const graft_node *node) {
    return identity_json(app, node->name, node->op->name, node->origin);
}

static json_t *string_json(cli *app, graft_string s) {
    return cli_json_text(app, cli_format(app, "%.*s", (int)s.len, s.len ? s.data : ""));
}

static json_t *element_json(cli *app, const graft_tensor *tensor, size_t i) {
    if (tensor->dtype == GRAFT_STRING) return string_json(app, ((graft_string *)tensor->data)[i]);
    if (tensor->dtype == GRAFT_BOOL) return json_boolean(graft_load_int(tensor, i));
    if (graft_dtype_is_float(tensor->dtype) || graft_load(tensor, i) >= 0x1p63)
        return cli_json_number(graft_load(tensor, i));
    return json_integer(graft_load_int(tensor, i));
}

static json_t *list_json(cli *app, graft_dtype dtype, const void *data, size_t count) {
    graft_tensor list = {dtype, GRAFT_SHAPE((int64_t)count), (void *)data};
    json_t *json = json_array();
    for (size_t i = 0; i < count; i++) json_array_append_new(json, element_json(app, &list, i));
    return json;
}

/* An open dimension is -1 and an unknown rank is null. Only a small constant lists its values. */
static json_t *tensor_json(cli *app, const graft_tensor *tensor) {
    enum { MOST_VALUES = 64 };
    json_t *shape = tensor->shape.rank < 0 ? json_null() : json_array();
    for (int i = 0; i < tensor->shape.rank; i++)
        json_array_append_new(shape, json_integer(GRAFT_MAX(tensor->shape.dims[i], -1)));
    json_t *json = json_pack("{ss so}", "dtype", graft_dtype_name(tensor->dtype), "shape", shape);
    size_t count = graft_tensor_count(tensor);
    if (tensor->data && count <= MOST_VALUES &&
        graft_dtype_in(tensor->dtype, GRAFT_SCALAR_TYPES | GRAFT_TYPE(GRAFT_STRING)))
        json_object_set_new(json, "values", list_json(app, tensor->dtype, tensor->data, count));
    return json;
}

/* A value that a rewrite made goes by its number, as in the text form. "" is an omitted one. */
static const char *name_of(cli *app, graft_value value) {
    if (!value) return "";
    return *value->name ? value->name : cli_format(app, "%%%d", value->id);
}

static json_t *name_json(cli *app, graft_value value) {
    return cli_json_text(app, name_of(app, value));
}

/* NOLINTBEGIN(misc-no-recursion): graphs nest no deeper than max_depth */
static json_t *attr_json(cli *app, const graft_attr *attr) {
    const graft_attr_value *v = &attr->as;
    if (attr->source) return json_pack("{so}", "from", name_json(app, attr->source->value));
    switch (attr->kind) {
    case GRAFT_ATTR_INT: return json_integer(v->i);
    case GRAFT_ATTR_FLOAT: return cli_json_number(v->f);
    case GRAFT_ATTR_BOOL: return json_boolean(v->b);
    case GRAFT_ATTR_STRING: return cli_json_text(app, v->s);
    case GRAFT_ATTR_DTYPE: return json_string(graft_dtype_name(v->dtype));
    case GRAFT_ATTR_INTS: return list_json(app, GRAFT_I64, v->ints.data, v->ints.len);
    case GRAFT_ATTR_FLOATS: return list_json(app, GRAFT_F32, v->floats.data, v->floats.len);
    case GRAFT_ATTR_STRINGS: return list_json(app, GRAFT_STRING, v->strings.data, v->strings.len);
    case GRAFT_ATTR_TENSOR: return v->tensor ? tensor_json(app, v->tensor) : json_null();
    case GRAFT_ATTR_GRAPH: return v->graph ? cli_graph_json(app, v->graph) : json_null();
    default: return json_null();
    }
}

static json_t *with_ports(json_t *json, json_t *attrs, json_t *inputs, json_t *outputs) {
    json_object_update_new(
        json, json_pack("{so so so}", "attrs", attrs, "inputs", inputs, "outputs", outputs));
    return json;
}

static json_t *full_node_json(cli *app, const graft_node *node) {
    json_t *attrs = json_object(), *inputs = json_array(), *outputs = json_array();
    for (const graft_attr *attr = node->attr_list; attr; attr = attr->next)
        json_object_set_new(attrs, attr->name, attr_json(app, attr));
    for (int i = 0; i < node->n_in; i++)
        json_array_append_new(inputs, name_json(app, graft_input(node, i)));
    for (int i = 0; i < node->n_out; i++)
        json_array_append_new(outputs, name_json(app, node->out[i]));
    return with_ports(cli_node_json(app, node), attrs, inputs, outputs);
}

/* Enters a value in `values` at its first mention. A constant that a node made is shown as a node.
 */
static void mention(cli *app, graft_value value, json_t *values, json_t *nodes) {
    const char *key = value ? cli_utf8(app, name_of(app, value)) : NULL;
    if (!key || json_object_get(values, key)) return;
    json_t *json = tensor_json(app, &value->tensor);
    json_object_set_new(json, "format", json_string(graft_format_name(value->format)));
    json_object_set_new(json, "origin_format",
                        json_string(graft_format_name(value->origin_format)));
    json_object_set_new(values, key, json);
    if (!graft_is_const(value) || !value->origin) return;
    json_array_append_new(
        nodes, with_ports(identity_json(app, name_of(app, value), "Const", value->origin),
                          json_pack("{so}", "value", tensor_json(app, &value->tensor)),
                          json_array(), json_pack("[o]", name_json(app, value))));
}

json_t *cli_graph_json(cli *app, const graft_graph *graph) {
    json_t *inputs = json_array(), *outputs = json_array(), *nodes = json_array();
    json_t *values = json_object();
    for (size_t i = 0; i < graph->inputs.len; i++) {
        mention(app, graph->inputs.at[i], values, nodes);
        json_array_append_new(inputs, name_json(app, graph->inputs.at[i]));
    }
    GRAFT_EACH_NODE (node, graph) {
        for (int i = 0; i < node->n_uses; i++) mention(app, node->uses[i]->value, values, nodes);
        for (int i = 0; i < node->n_out; i++) mention(app, node->out[i], values, nodes);
        json_array_append_new(nodes, full_node_json(app, node));
    }
    for (size_t i = 0; i < graph->outputs.len; i++) {
        mention(app, graph->outputs.at[i]->value, values, nodes);
        json_array_append_new(outputs, name_json(app, graph->outputs.at[i]->value));
    }
    return json_pack("{so so so so}", "inputs", inputs, "outputs", outputs, "nodes", nodes,
                     "values", values);
}
/* NOLINTEND(misc-no-recursion) */
