/* Shape and Size. */
#include "ops/move/move.h"

typedef struct {
    int64_t start, end;
} attrs;
static const graft_field fields[] = {
    GRAFT_FIELD(attrs, start), GRAFT_FIELD_OR(attrs, end, GRAFT_MAX_RANK), {0}};

static int clamp_axis(int64_t axis, int rank) {
    if (axis < 0) axis += rank;
    return (int)GRAFT_MAX(0, GRAFT_MIN(axis, rank));
}

static graft_ints chosen_dims(const graft_call *c) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape;
    int start = clamp_axis(a->start, x->rank), end = clamp_axis(a->end, x->rank);
    return (graft_ints){x->dims + start, (size_t)GRAFT_MAX(end - start, 0)};
}

static graft_status infer_shape(graft_call *c) {
    int64_t length = c->in[0].shape.rank < 0 ? GRAFT_UNKNOWN : (int64_t)chosen_dims(c).len;
    return graft_declare_output(c, 0, GRAFT_I64, GRAFT_SHAPE(length));
}

static graft_status shape(graft_call *c) {
    graft_ints dims = chosen_dims(c);
    memcpy(c->out[0].data, dims.data, dims.len * sizeof *dims.data);
    return GRAFT_OK;
}

static graft_status infer_size(graft_call *c) {
    return graft_declare_output(c, 0, GRAFT_I64, GRAFT_SCALAR_SHAPE);
}

static graft_status size(graft_call *c) {
    *(int64_t *)c->out[0].data = (int64_t)graft_tensor_count(&c->in[0]);
    return GRAFT_OK;
}

const graft_op graft_ops_shape[] = {
    {"Shape", GRAFT_PORTS({"data", GRAFT_ANY_TENSOR | GRAFT_SHAPE_ONLY | GRAFT_CARRIES}),
     GRAFT_PORTS({"shape", GRAFT_TYPE(GRAFT_I64)}), fields, infer_shape, shape,
     .flags = GRAFT_OP_ANY_SHAPE},
    {"Size", GRAFT_PORTS({"data", GRAFT_ANY_TENSOR | GRAFT_SHAPE_ONLY}),
     GRAFT_PORTS({"size", GRAFT_TYPE(GRAFT_I64)}), .infer = infer_size, .reference = size,
     .flags = GRAFT_OP_ANY_SHAPE},
    {0}};
