#include "text.h"

/* Counting from the last axis, as broadcasting does. */
static int64_t dim_from_end(const graft_shape *shape, int i) {
    return i < shape->rank ? shape->dims[shape->rank - 1 - i] : 1;
}

graft_status concat_infer(graft_call *c) {
    const graft_shape *x = &c->in[0].shape, *y = &c->in[1].shape;
    graft_shape z = {.rank = x->rank > y->rank ? x->rank : y->rank};
    for (int i = 0; i < z.rank; i++) {
        int64_t a = dim_from_end(x, i), b = dim_from_end(y, i);
        GRAFT_REQUIRE(c->cx, a == b || a == 1 || b == 1,
                      "dimensions %lld and %lld do not broadcast", (long long)a, (long long)b);
        z.dims[z.rank - 1 - i] = a == 1 ? b : a;
    }
    return graft_declare_output(c, 0, GRAFT_STRING, z);
}

static graft_string broadcast_element(const graft_tensor *x, const graft_shape *to, int64_t index) {
    int64_t at = 0, stride = 1;
    for (int i = 0; i < x->shape.rank; i++) {
        at += index % dim_from_end(&x->shape, i) * stride;
        stride *= dim_from_end(&x->shape, i);
        index /= dim_from_end(to, i);
    }
    return ((const graft_string *)x->data)[at];
}

graft_status concat_run(graft_call *c) {
    const graft_shape *shape = &c->out[0].shape;
    graft_string *z = c->out[0].data;
    for (int64_t i = 0, count = (int64_t)graft_tensor_count(&c->out[0]); i < count; i++) {
        GRAFT_TRY(graft_check_cancel(c->cx));
        z[i] = keep_text(c->cx, broadcast_element(&c->in[0], shape, i),
                         broadcast_element(&c->in[1], shape, i));
        GRAFT_TRY(graft_ctx_status(c->cx));
    }
    return GRAFT_OK;
}
