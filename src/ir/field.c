/* An operator's declarations: its ports, and the struct that its fields describe. */
#include "base/tensor.h"
#include "ir/edit.h"
#include <string.h>

int graft_port_count(const graft_port *ports) {
    int count = 0;
    while (ports && ports[count].name) count++;
    return count;
}

const graft_port *graft_port_at(const graft_port *ports, int index) {
    for (int i = 0; ports && ports[i].name; i++)
        if (i == index || (ports[i].mask & GRAFT_VARIADIC)) return &ports[i];
    return NULL;
}

bool graft_output_wanted(const graft_node *node, int index) {
    if (index < 0 || index >= node->n_out) return false;
    if (node->out[index]->uses) return true;
    const graft_port *port = graft_port_at(node->op->outputs, index);
    return port && (!(port->mask & GRAFT_MAY_OMIT) || (port->mask & GRAFT_VARIADIC));
}

static const struct {
    const char *name;
    size_t size;
} kinds[] = {
    [GRAFT_ATTR_NONE] = {"nothing", 0},
    [GRAFT_ATTR_INT] = {"an int", sizeof(int64_t)},
    [GRAFT_ATTR_FLOAT] = {"a float", sizeof(double)},
    [GRAFT_ATTR_BOOL] = {"a bool", sizeof(bool)},
    [GRAFT_ATTR_STRING] = {"a string", sizeof(char *)},
    [GRAFT_ATTR_DTYPE] = {"an element type", sizeof(graft_dtype)},
    [GRAFT_ATTR_INTS] = {"a list of ints", sizeof(graft_ints)},
    [GRAFT_ATTR_FLOATS] = {"a list of floats", sizeof(graft_floats)},
    [GRAFT_ATTR_STRINGS] = {"a list of strings", sizeof(graft_strings)},
    [GRAFT_ATTR_TENSOR] = {"a tensor", sizeof(graft_tensor *)},
    [GRAFT_ATTR_GRAPH] = {"a graph", sizeof(graft_graph *)},
};

const char *graft_attr_kind_name(graft_attr_kind kind) { return kinds[kind].name; }

const graft_field *graft_find_field(const graft_op *op, const char *name) {
    for (const graft_field *field = op ? op->fields : NULL; field && field->name; field++)
        if (strcmp(field->name, name) == 0) return field;
    return NULL;
}

void graft_attrs_store(void *attrs, const graft_field *field, graft_attr_value value) {
    memcpy((char *)attrs + field->offset, &value, kinds[field->kind].size);
}

graft_attr_value graft_field_default(const graft_field *field) {
    graft_attr_value value = {.ints = {0}};
    switch (field ? field->kind : GRAFT_ATTR_NONE) {
    case GRAFT_ATTR_INT: graft_convert(GRAFT_I64, &value.i, GRAFT_F64, &field->fallback, 1); break;
    case GRAFT_ATTR_FLOAT: value.f = field->fallback; break;
    case GRAFT_ATTR_BOOL: value.b = field->fallback != 0; break;
    case GRAFT_ATTR_DTYPE: value.dtype = (graft_dtype)field->fallback; break;
    default: break;
    }
    return value;
}

void *graft_attrs_create(graft_ctx *cx, graft_arena *arena, const graft_op *op, const void *from) {
    size_t size = 0;
    for (const graft_field *field = op->fields; field && field->name; field++)
        size = GRAFT_MAX(size, field->offset + kinds[field->kind].size);
    size = graft_round_up(size, sizeof(int64_t)); /* the struct's own padding */
    if (from) return graft_arena_copy(cx, arena, from, size);
    void *attrs = graft_arena_alloc(cx, arena, size, 1);
    for (const graft_field *field = op->fields; attrs && field && field->name; field++)
        graft_attrs_store(attrs, field, graft_field_default(field));
    return attrs;
}

static void *converted(graft_ctx *cx, graft_arena *arena, const graft_tensor *tensor,
                       graft_dtype to) {
    size_t count = graft_tensor_count(tensor);
    void *data = graft_arena_alloc(cx, arena, count, graft_dtype_size(to));
    if (data) graft_convert(to, data, tensor->dtype, tensor->data, count);
    return data;
}

graft_status graft_attr_from_tensor(graft_ctx *cx, graft_arena *arena, const char *name,
                                    graft_attr_kind kind, const graft_tensor *tensor,
                                    graft_attr_value *value) {
    size_t count = graft_tensor_count(tensor);
    bool is_list = kind == GRAFT_ATTR_INTS || kind == GRAFT_ATTR_FLOATS;
    bool is_number = kind == GRAFT_ATTR_INT || kind == GRAFT_ATTR_FLOAT || kind == GRAFT_ATTR_BOOL;
    bool fits = graft_dtype_in(tensor->dtype, GRAFT_SCALAR_TYPES) &&
                (is_list ? tensor->shape.rank <= 1 : is_number && count == 1);
    GRAFT_REQUIRE(cx, fits || kind == GRAFT_ATTR_TENSOR, "'%s' must be %s, not %s%s", name,
                  kinds[kind].name, graft_dtype_name(tensor->dtype),
                  graft_shape_text(&tensor->shape).text);
    switch (kind) {
    case GRAFT_ATTR_INT: value->i = graft_load_int(tensor, 0); break;
    case GRAFT_ATTR_FLOAT: value->f = graft_load(tensor, 0); break;
    case GRAFT_ATTR_BOOL: value->b = graft_load(tensor, 0) != 0; break;
    case GRAFT_ATTR_INTS:
        value->ints = (graft_ints){converted(cx, arena, tensor, GRAFT_I64), count};
        break;
    case GRAFT_ATTR_FLOATS:
        value->floats = (graft_floats){converted(cx, arena, tensor, GRAFT_F32), count};
        break;
    default: value->tensor = graft_tensor_clone(cx, arena, tensor); break;
    }
    return cx->status;
}
