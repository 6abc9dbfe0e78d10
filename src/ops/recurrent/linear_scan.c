/* LinearScan: y[t] = a[t] * y[t - 1] + b[t] along the first axis, from `initial`. */
#include "ops/ports.h"

enum { A, B, INITIAL };

static graft_status infer(graft_call *c) {
    graft_shape step = c->in[A].shape;
    GRAFT_REQUIRE(c->cx, step.rank > 0, "'a' has rank 0");
    GRAFT_TRY(graft_require_shape(c, B, step));
    step.dims[0] = 1;
    GRAFT_TRY(graft_require_shape(c, INITIAL, step));
    return graft_infer_same(c);
}

static graft_status reference(graft_call *c) {
    const float *a = c->in[A].data, *b = c->in[B].data, *initial = c->in[INITIAL].data;
    float *y = c->out[0].data;
    size_t width = graft_tensor_count(&c->in[INITIAL]), count = graft_tensor_count(&c->out[0]);
    for (size_t i = 0; i < count; i++) y[i] = a[i] * (i < width ? initial[i] : y[i - width]) + b[i];
    return GRAFT_OK;
}

#define F32 GRAFT_TYPE(GRAFT_F32)

const graft_op graft_ops_linear_scan[] = {
    {"LinearScan", GRAFT_PORTS({"a", F32}, {"b", F32}, {"initial", F32}), GRAFT_PORTS({"y", F32}),
     .infer = infer, .reference = reference, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
