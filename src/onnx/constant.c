/* Constant. Unlike other plugins it sees the importer, so that its value can borrow the model's
 * bytes: some exporters put all the weights in these nodes. */
#include "onnx/importer.h"
#include <string.h>

static graft_tensor as_tensor(const graft_onnx_attr *attr, graft_string *text) {
    switch (attr->type) {
    case GRAFT_ONNX_INT: return (graft_tensor){GRAFT_I64, {0}, (void *)&attr->as.i};
    case GRAFT_ONNX_FLOAT: return (graft_tensor){GRAFT_F32, {0}, (void *)&attr->as.f};
    case GRAFT_ONNX_INTS:
        return (graft_tensor){GRAFT_I64, GRAFT_SHAPE((int64_t)attr->as.ints.len),
                              (void *)attr->as.ints.data};
    case GRAFT_ONNX_FLOATS:
        return (graft_tensor){GRAFT_F32, GRAFT_SHAPE((int64_t)attr->as.floats.len),
                              (void *)attr->as.floats.data};
    case GRAFT_ONNX_STRINGS:
        return (graft_tensor){GRAFT_STRING, GRAFT_SHAPE((int64_t)attr->as.strings.len),
                              (void *)attr->as.strings.data};
    default:
        *text = (graft_string){attr->as.s, strlen(attr->as.s)};
        return (graft_tensor){GRAFT_STRING, {0}, text};
    }
}

static graft_value make_value(graft_scope *scope, const graft_onnx_attr *attr) {
    if (attr->type == GRAFT_ONNX_TENSOR) return graft_import_data(scope, attr->as.data);
    graft_string text;
    graft_tensor tensor = as_tensor(attr, &text);
    graft_value value = graft_const_create(scope->graph, tensor.dtype, tensor.shape);
    if (value && tensor.data) memcpy(value->tensor.data, tensor.data, graft_tensor_bytes(&tensor));
    return value;
}

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    static const struct {
        const char *name;
        graft_onnx_attr_type type;
    } forms[] = {{"value", GRAFT_ONNX_TENSOR},        {"sparse_value", GRAFT_ONNX_TENSOR},
                 {"value_int", GRAFT_ONNX_INT},       {"value_ints", GRAFT_ONNX_INTS},
                 {"value_float", GRAFT_ONNX_FLOAT},   {"value_floats", GRAFT_ONNX_FLOATS},
                 {"value_string", GRAFT_ONNX_STRING}, {"value_strings", GRAFT_ONNX_STRINGS}};
    graft_ctx *cx = graft_onnx_ctx(src);
    const graft_onnx_attr *given = NULL;
    for (size_t i = 0; i < GRAFT_LEN(forms); i++) {
        const graft_onnx_attr *attr = graft_onnx_bind_as(src, forms[i].name, forms[i].type).attr;
        GRAFT_REQUIRE(cx, !attr || !given, "has more than one value attribute");
        if (attr) given = attr;
    }
    GRAFT_REQUIRE(cx, given, "has no value attribute");
    graft_value value = make_value(src->scope, given);
    if (value) value->origin = src->origin;
    dst->mark = value;
    return cx->status;
}

static graft_status expand(const graft_node *node, graft_builder *b) {
    return graft_yield(b, 0, node->mark);
}

const graft_plugin graft_onnx_constant[] = {
    {"ai.onnx::1::Constant", .parse = parse, .expand = expand}, {0}};
