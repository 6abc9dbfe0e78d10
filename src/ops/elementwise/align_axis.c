/* AlignAxis: the broadcasting of opsets 1 to 6. It gives `x` trailing dimensions of 1, so that
 * under numpy's rules its first axis meets `axis` of `like`. */
#include "ops/ops.h"

typedef struct {
    int64_t axis;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, axis), {0}};

static graft_status infer(graft_call *c) {
    int64_t axis = ((const attrs *)c->attrs)->axis;
    int rank = c->in[1].shape.rank;
    graft_shape shape = c->in[0].shape;
    if (axis < 0) axis = graft_resolve_axis(c->cx, rank, axis);
    while (shape.rank < rank - axis) shape.dims[shape.rank++] = 1;
    return graft_declare_output(c, 0, c->in[0].dtype, shape);
}

static graft_status reference(graft_call *c) {
    memmove(c->out[0].data, c->in[0].data, graft_tensor_bytes(&c->out[0]));
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    graft_alias_output(c, 0, 0, 0);
    return GRAFT_OK;
}

const graft_op graft_ops_align_axis[] = {
    {"AlignAxis",
     GRAFT_PORTS({"x", GRAFT_ANY_TENSOR}, {"like", GRAFT_ANY_TENSOR | GRAFT_SHAPE_ONLY}),
     GRAFT_PORTS({"y", GRAFT_ANY_TENSOR}), fields, infer, reference, prepare,
     .flags = GRAFT_OP_SYMBOLIC},
    {0}};
