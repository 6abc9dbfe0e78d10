/* AttributeProto. */
#include "onnx/reader/reader.h"
#include <string.h>

static graft_onnx_attr_type type_held_by(uint32_t field) {
    if (field == ATTR_SPARSE) return GRAFT_ONNX_SPARSE;
    if (field == ATTR_TYPE_PROTO) return GRAFT_ONNX_TYPE;
    if (field < ATTR_FLOAT || field > ATTR_GRAPHS) return GRAFT_ONNX_UNTYPED;
    return (graft_onnx_attr_type)(field - ATTR_FLOAT + GRAFT_ONNX_FLOAT); /* in the same order */
}

static graft_status read_list(graft_reader *r, graft_string message, graft_onnx_attr *attr) {
    GRAFT_LIST(int64_t) ints = {0};
    GRAFT_LIST(float) floats = {0};
    GRAFT_LIST(graft_string) strings = {0};
    GRAFT_EACH_FIELD (w, r->cx, message) {
        if (type_held_by(w.field) != attr->type) continue;
        uint64_t number;
        float real;
        while (w.field == ATTR_INTS && graft_wire_take(&w, PB_WT_VARINT, &number))
            GRAFT_TRY(GRAFT_PUSH(r->cx, r->arena, ints, (int64_t)number));
        while (w.field == ATTR_FLOATS && graft_wire_take(&w, PB_WT_32BIT, &number)) {
            memcpy(&real, &number, sizeof real);
            GRAFT_TRY(GRAFT_PUSH(r->cx, r->arena, floats, real));
        }
        if (w.field == ATTR_STRINGS)
            GRAFT_TRY(GRAFT_PUSH(r->cx, r->arena, strings, graft_read_string(r, &w)));
    }
    if (attr->type == GRAFT_ONNX_INTS) attr->as.ints = (graft_ints){ints.at, ints.len};
    if (attr->type == GRAFT_ONNX_FLOATS) attr->as.floats = (graft_floats){floats.at, floats.len};
    if (attr->type == GRAFT_ONNX_STRINGS)
        attr->as.strings = (graft_strings){strings.at, strings.len};
    return r->cx->status;
}

/* NOLINTBEGIN(misc-no-recursion): bounded by max_depth */
static graft_status read_value(graft_reader *r, graft_string message, graft_onnx_attr *attr) {
    /* A writer may leave out a field that has its default: zero, or no bytes. */
    graft_wire value = {.cx = r->cx, .type = PB_WT_STRING, .bytes = {"", 0}};
    GRAFT_EACH_FIELD (w, r->cx, message) {
        if (type_held_by(w.field) == attr->type) value = w;
    }
    graft_info info = {0};
    switch (attr->type) {
    case GRAFT_ONNX_FLOAT: attr->as.f = value.field ? graft_wire_float(&value) : 0; break;
    case GRAFT_ONNX_INT: attr->as.i = value.field ? graft_wire_int(&value) : 0; break;
    case GRAFT_ONNX_STRING: attr->as.s = graft_wire_text(&value, r->arena); break;
    case GRAFT_ONNX_TENSOR: attr->as.data = graft_read_tensor(r, graft_wire_bytes(&value)); break;
    case GRAFT_ONNX_GRAPH: attr->as.body = graft_read_graph(r, graft_wire_bytes(&value)); break;
    case GRAFT_ONNX_FLOATS:
    case GRAFT_ONNX_INTS:
    case GRAFT_ONNX_STRINGS: return read_list(r, message, attr);
    case GRAFT_ONNX_SPARSE:
        attr->type = GRAFT_ONNX_TENSOR;
        attr->as.data = graft_read_sparse(r, graft_wire_bytes(&value));
        break;
    case GRAFT_ONNX_TYPE:
        graft_read_type(r, graft_wire_bytes(&value), &info);
        attr->type = GRAFT_ONNX_STRING;
        attr->as.s = info.type;
        break;
    default: break; /* no operator takes the other lists */
    }
    return r->cx->status;
}

graft_status graft_read_attr(graft_reader *r, graft_string message, graft_onnx_attr *attr) {
    memset(attr, 0, sizeof *attr);
    attr->name = "";
    attr->size = message.len;
    int64_t declared = 0;
    GRAFT_EACH_FIELD (w, r->cx, message) {
        if (w.field == ATTR_NAME) attr->name = graft_read_name(r, &w);
        if (w.field == ATTR_REF && graft_wire_bytes(&w).len) attr->ref = graft_read_name(r, &w);
        if (w.field == ATTR_TYPE) declared = graft_wire_int(&w);
        if (type_held_by(w.field)) attr->type = type_held_by(w.field); /* IR 1 declares no type */
    }
    if (declared < 0 || declared > GRAFT_ONNX_TYPES)
        graft_fail(r->cx, GRAFT_INVALID, "unknown type %lld", (long long)declared);
    else if (declared)
        attr->type = (graft_onnx_attr_type)declared;
    if (!attr->ref && r->cx->status == GRAFT_OK) read_value(r, message, attr);
    return r->cx->status ? graft_annotate(r->cx, "attribute '%s'", attr->name) : GRAFT_OK;
}
/* NOLINTEND(misc-no-recursion) */
