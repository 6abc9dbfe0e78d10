#include "ops/move/move.h"

typedef struct {
    int64_t axis;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, axis), {0}};

static int axis_of(const graft_call *c) {
    return graft_resolve_axis(c->cx, c->in[0].shape.rank, ((const attrs *)c->attrs)->axis);
}

static graft_status infer(graft_call *c) {
    const graft_shape *x = &c->in[0].shape, *indices = &c->in[1].shape;
    if (x->rank < 0 || indices->rank < 0) return graft_declare_moved(c, GRAFT_UNKNOWN_SHAPE);
    int axis = axis_of(c);
    graft_shape y = *x;
    y.rank = axis;
    for (int i = 0; i < indices->rank; i++) graft_shape_append(c->cx, &y, indices->dims[i]);
    for (int i = axis + 1; i < x->rank; i++) graft_shape_append(c->cx, &y, x->dims[i]);
    return graft_declare_moved(c, y);
}

/* One index takes a window. */
static graft_view window_at(graft_around x, int64_t index) {
    int64_t inner = (int64_t)x.inner;
    return (graft_view){
        GRAFT_SHAPE((int64_t)x.outer, inner), index * inner, {(int64_t)x.length * inner, 1}};
}

static graft_status gather(graft_call *c) {
    graft_around x = graft_around_axis(&c->in[0].shape, axis_of(c));
    const int64_t *indices = graft_resolve_indices(c->cx, &c->in[1], (int64_t)x.length);
    if (!indices) return graft_ctx_status(c->cx);
    size_t count = graft_tensor_count(&c->in[1]);
    if (count == 1) {
        graft_view view = window_at(x, indices[0]);
        return graft_copy_view(c, &view);
    }
    graft_gather_rows(c->cx,
                      &(graft_row_gather){c->out[0].data, c->in[0].data, indices, x.outer, x.length,
                                          count, x.inner * graft_dtype_size(c->in[0].dtype)});
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    bool may_be_misaligned = c->in[0].data != NULL;
    if (may_be_misaligned || !c->in[1].data || graft_tensor_count(&c->in[1]) != 1) return GRAFT_OK;
    graft_around x = graft_around_axis(&c->in[0].shape, axis_of(c));
    int64_t index = graft_load_int(&c->in[1], 0), length = (int64_t)x.length;
    if (index < -length || index >= length) return GRAFT_OK; /* for the kernel to report */
    graft_view view = window_at(x, index < 0 ? index + length : index);
    return graft_alias_view(c, &view);
}

const graft_op graft_ops_gather[] = {
    {"Gather",
     GRAFT_PORTS({"data", GRAFT_ANY_TENSOR | GRAFT_UNALIGNED | GRAFT_CARRIES},
                 {"indices", GRAFT_INDEX}),
     GRAFT_MOVED_OUTPUT, fields, infer, gather, prepare, .flags = GRAFT_MOVE_FLAGS},
    {0}};
