/* TypeProto, spelled as ONNX's schemas spell types. */
#include "onnx/reader/reader.h"

/* Exporters write -1, and now and then a huge number, for a size that they do not know. */
static void read_dim(graft_reader *r, graft_string message, graft_info *info) {
    int64_t size = GRAFT_UNKNOWN;
    const char *name = "";
    GRAFT_EACH_FIELD (w, r->cx, message) {
        if (w.field == DIM_VALUE) size = graft_wire_int(&w);
        if (w.field == DIM_NAME) name = graft_read_name(r, &w);
    }
    if (size < 0 || size > GRAFT_MAX_SIZE) size = GRAFT_UNKNOWN;
    if (graft_reader_add_dim(r, &info->shape, size) == GRAFT_OK && size < 0 && *name)
        info->dim_names[info->shape.rank - 1] = name;
}

static void read_shape(graft_reader *r, graft_string message, graft_info *info) {
    info->shape.rank = 0;
    GRAFT_EACH_FIELD (w, r->cx, message) {
        if (w.field == SHAPE_DIM) read_dim(r, graft_wire_bytes(&w), info);
    }
}

static void read_tensor_type(graft_reader *r, graft_string message, const char *kind,
                             graft_info *info) {
    GRAFT_EACH_FIELD (w, r->cx, message) {
        if (w.field == TYPE_ELEMENT && graft_wire_int(&w))
            info->dtype = graft_dtype_from_onnx(r->cx, graft_wire_int(&w));
        if (w.field == TYPE_SHAPE) read_shape(r, graft_wire_bytes(&w), info);
    }
    info->type =
        graft_arena_printf(r->cx, r->arena, "%s(%s)", kind, graft_dtype_onnx_name(info->dtype));
}

/* NOLINTBEGIN(misc-no-recursion): bounded by max_depth */
static void read_container_type(graft_reader *r, graft_string message, graft_dtype dtype,
                                graft_info *info) {
    graft_ctx *cx = r->cx;
    graft_info item = {.type = "undefined"};
    graft_dtype key = GRAFT_UNDEFINED;
    GRAFT_EACH_FIELD (w, cx, message) {
        if (w.field == (dtype == GRAFT_MAP ? TYPE_MAP_VALUE : TYPE_ELEMENT))
            graft_read_type(r, graft_wire_bytes(&w), &item);
        else if (w.field == TYPE_ELEMENT)
            key = graft_dtype_from_onnx(cx, graft_wire_int(&w));
    }
    if (cx->status != GRAFT_OK) return;
    info->dtype = dtype;
    info->shape = graft_shape_of_rank(1);
    info->type =
        dtype == GRAFT_MAP
            ? graft_arena_printf(cx, r->arena, "map(%s,%s)", graft_dtype_onnx_name(key), item.type)
            : graft_arena_printf(cx, r->arena, "%s(%s)",
                                 dtype == GRAFT_SEQUENCE ? "seq" : "optional", item.type);
}

graft_status graft_read_type(graft_reader *r, graft_string message, graft_info *info) {
    *info = (graft_info){.name = info->name, .type = "undefined", .shape = GRAFT_UNKNOWN_SHAPE};
    GRAFT_TRY(graft_reader_descend(r, "types"));
    GRAFT_EACH_FIELD (w, r->cx, message) {
        switch (w.field) {
        case TYPE_TENSOR: read_tensor_type(r, graft_wire_bytes(&w), "tensor", info); break;
        case TYPE_SPARSE: read_tensor_type(r, graft_wire_bytes(&w), "sparse_tensor", info); break;
        case TYPE_SEQUENCE:
            read_container_type(r, graft_wire_bytes(&w), GRAFT_SEQUENCE, info);
            break;
        case TYPE_OPTIONAL:
            read_container_type(r, graft_wire_bytes(&w), GRAFT_OPTIONAL, info);
            break;
        case TYPE_MAP: read_container_type(r, graft_wire_bytes(&w), GRAFT_MAP, info); break;
        default: break;
        }
    }
    r->depth--;
    return r->cx->status;
}
/* NOLINTEND(misc-no-recursion) */
