#include "support/sketch.h"
#include "base/dtype.h"
#include "base/split.h"
#include "base/tensor.h"
#include "onnx/reader/fields.h"
#include "support/notation.h"
#include <string.h>

/* NOLINTNEXTLINE(misc-no-recursion) */
void graft_put_type(graft_message *m, uint32_t field, const graft_tensor *value, bool open) {
    static const graft_tensor any_item = {.dtype = GRAFT_F32};
    graft_message type = {.cx = m->cx}, inner = type, shape = type, dim = type;
    const graft_tensor **items = graft_items(value);
    uint32_t kind = TYPE_TENSOR;
    if (value->dtype == GRAFT_MAP) {
        kind = TYPE_MAP;
        graft_put_int(&inner, TYPE_ELEMENT, items[0]->dtype);
        graft_put_type(&inner, TYPE_MAP_VALUE, &(graft_tensor){.dtype = items[1]->dtype}, true);
    } else if (graft_dtype_in(value->dtype, GRAFT_CONTAINER)) {
        kind = value->dtype == GRAFT_SEQUENCE ? TYPE_SEQUENCE : TYPE_OPTIONAL;
        graft_put_type(&inner, TYPE_ELEMENT, graft_tensor_count(value) ? items[0] : &any_item,
                       true);
    } else {
        graft_put_int(&inner, TYPE_ELEMENT, value->dtype);
        for (int i = 0; i < value->shape.rank; i++) {
            if (!open) graft_put_int(&dim, DIM_VALUE, value->shape.dims[i]);
            graft_put_message(&shape, SHAPE_DIM, &dim);
        }
        graft_put_message(&inner, TYPE_SHAPE, &shape);
    }
    graft_put_message(&type, kind, &inner);
    graft_put_message(m, field, &type);
}

static void put_names(graft_message *node, uint32_t field, char *names) {
    for (const char *name; (name = graft_next_field(&names, " ,"));)
        if (*name) graft_put_text(node, field, name);
}

static void put_node(graft_message *graph, char *line) {
    graft_message node = {.cx = graph->cx};
    put_names(&node, NODE_OUTPUT, graft_next_field(&line, "="));
    graft_put_text(&node, NODE_OP_TYPE, graft_next_field(&line, "(") + 1);
    put_names(&node, NODE_INPUT, graft_next_field(&line, ")"));
    graft_parse_attrs(&node, line);
    graft_put_message(graph, GRAPH_NODE, &node);
}

static void put_value(graft_message *graph, char *line) {
    const char *kind = graft_next_field(&line, " "), *name = graft_next_field(&line, " ");
    graft_message info = {.cx = graph->cx};
    const graft_tensor *value = line ? &graft_parse_values(graph->cx, line).at->tensor : NULL;
    bool is_const = strcmp(kind, "const") == 0;
    if (is_const || strcmp(kind, "default") == 0)
        graft_put_tensor(graph, GRAPH_INITIALIZER, name, value);
    if (is_const) return;
    graft_put_text(&info, INFO_NAME, name);
    if (value) graft_put_type(&info, INFO_TYPE, value, true);
    graft_put_message(graph, value ? GRAPH_INPUT : GRAPH_OUTPUT, &info);
}

graft_message graft_sketch(graft_ctx *cx, const char *text) {
    graft_message model = {.cx = cx}, graph = model, opset = model;
    char *lines = graft_arena_copy(cx, &cx->scratch, text, strlen(text));
    for (char *line; (line = graft_next_field(&lines, "\n"));)
        (strstr(line, " = ") ? put_node : put_value)(&graph, line);
    graft_put_int(&opset, OPSET_VERSION, 21);
    graft_put_int(&model, MODEL_IR_VERSION, 10);
    graft_put_message(&model, MODEL_GRAPH, &graph);
    graft_put_message(&model, MODEL_OPSET, &opset);
    return model;
}
