/* AttributeProto. */
#include "onnx/reader/reader.h"
#include <string.h>

static graft_onnx_attr_type type_held_by(uint32_t field) {
    if (field == ATTR_SPARSE) return GRAFT_ONNX_SPARSE;
    if (field == ATTR_TYPE_PROTO) return GRAFT_ONNX_TYPE;
    if (field < ATTR_FLOAT || field > ATTR_GRAPHS) return GRAFT_ONNX_UNTYPED;
    return (graft_onnx_attr_type)(field - ATTR_FLOAT + GRAFT_ONNX_FLOAT); /* in the same order */
}

/* The repeated fields of an attribute. They may be long, so they are read in the one pass that also
 * finds its type. */
typedef struct lists {
    GRAFT_LIST(int64_t) ints;
    GRAFT_LIST(float) floats;
    GRAFT_LIST(graft_string) strings;
} lists;

/* Appends to a list, whose first capacity is for all the fields of `bytes` each that may follow. */
#define APPEND(list, bytes, value)                                                          \
    do {                                                                                    \
        if (!(list).at) {                                                                   \
            (list).capacity = w->rest.len / (bytes) + 1;                                    \
            (list).at = graft_arena_block(r->cx, r->arena, (list).capacity, sizeof(value)); \
            if (!(list).at) return r->cx->status;                                           \
        }                                                                                   \
        if ((list).len < (list).capacity)                                                   \
            (list).at[(list).len++] = value;                                                \
        else                                                                                \
            GRAFT_TRY(GRAFT_PUSH(r->cx, r->arena, list, value));                            \
    } while (0)

static graft_status add_to_lists(graft_reader *r, graft_wire *w, lists *l) {
    uint64_t number;
    float real;
    while (w->field == ATTR_INTS && graft_wire_take(w, PB_WT_VARINT, &number))
        APPEND(l->ints, 2, (int64_t)number);
    while (w->field == ATTR_FLOATS && graft_wire_take(w, PB_WT_32BIT, &number)) {
        memcpy(&real, &number, sizeof real);
        APPEND(l->floats, 5, real);
    }
    if (w->field == ATTR_STRINGS) APPEND(l->strings, 8, graft_read_string(r, w));
    return GRAFT_OK;
}

/* A writer may leave out a field that has its default: zero, or no bytes. */
static graft_wire single_value(graft_reader *r, graft_string message, graft_onnx_attr_type type) {
    graft_wire value = {.cx = r->cx, .type = PB_WT_STRING, .bytes = {"", 0}};
    if (type >= GRAFT_ONNX_FLOATS && type <= GRAFT_ONNX_STRINGS) return value;
    GRAFT_EACH_FIELD (w, r->cx, message) {
        if (type_held_by(w.field) == type) value = w;
    }
    return value;
}

/* NOLINTBEGIN(misc-no-recursion): bounded by max_depth */
static graft_status read_value(graft_reader *r, graft_wire value, const lists *l,
                               graft_onnx_attr *attr) {
    graft_info info = {0};
    switch (attr->type) {
    case GRAFT_ONNX_FLOAT: attr->as.f = value.field ? graft_wire_float(&value) : 0; break;
    case GRAFT_ONNX_INT: attr->as.i = value.field ? graft_wire_int(&value) : 0; break;
    case GRAFT_ONNX_STRING: attr->as.s = graft_wire_text(&value, r->arena); break;
    case GRAFT_ONNX_TENSOR: attr->as.data = graft_read_tensor(r, graft_wire_bytes(&value)); break;
    case GRAFT_ONNX_GRAPH: attr->as.body = graft_read_graph(r, graft_wire_bytes(&value)); break;
    case GRAFT_ONNX_FLOATS: attr->as.floats = (graft_floats){l->floats.at, l->floats.len}; break;
    case GRAFT_ONNX_INTS: attr->as.ints = (graft_ints){l->ints.at, l->ints.len}; break;
    case GRAFT_ONNX_STRINGS:
        attr->as.strings = (graft_strings){l->strings.at, l->strings.len};
        break;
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
    lists l = {0};
    GRAFT_EACH_FIELD (w, r->cx, message) {
        if (add_to_lists(r, &w, &l) != GRAFT_OK) break;
        if (w.field == ATTR_NAME) attr->name = graft_read_name(r, &w);
        if (w.field == ATTR_REF && graft_wire_bytes(&w).len) attr->ref = graft_read_name(r, &w);
        if (w.field == ATTR_TYPE) declared = graft_wire_int(&w);
        if (type_held_by(w.field)) attr->type = type_held_by(w.field); /* IR 1 declares no type */
    }
    if (declared < 0 || declared > GRAFT_ONNX_TYPES)
        graft_fail(r->cx, GRAFT_INVALID, "unknown type %lld", (long long)declared);
    else if (declared)
        attr->type = (graft_onnx_attr_type)declared;
    if (!attr->ref && r->cx->status == GRAFT_OK)
        read_value(r, single_value(r, message, attr->type), &l, attr);
    return r->cx->status ? graft_annotate(r->cx, "attribute '%s'", attr->name) : GRAFT_OK;
}
/* NOLINTEND(misc-no-recursion) */
