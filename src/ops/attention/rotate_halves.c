/* RotateHalves: x * cos + (-second half of x, first half of x) * sin along the last axis, in
 * float32. It is the rotary embedding as exporters spell it. Unlike RotaryEmbedding, each half has
 * angles of its own, and the other axes of all three inputs broadcast. */
#include "cpu/kernels/attention/rotary.h"
#include "ops/broadcast.h"

enum { X, COS, SIN, INPUTS };

static int64_t width_of(const graft_shape *shape) {
    return shape->rank > 0 ? shape->dims[shape->rank - 1] : 1;
}

static graft_status infer(graft_call *c) {
    graft_shape y = c->in[X].shape;
    int64_t width = width_of(&y);
    for (int i = COS; i < INPUTS; i++) {
        GRAFT_REQUIRE(
            c->cx,
            (width < 0 || width % 2 == 0) && !graft_dims_differ(width_of(&c->in[i].shape), width),
            "angles of shape %s do not fit X of shape %s", graft_shape_text(&c->in[i].shape).text,
            graft_shape_text(&c->in[X].shape).text);
        y = graft_shape_broadcast(c->cx, &y, &c->in[i].shape);
    }
    return graft_declare_output(c, 0, GRAFT_F32, y);
}

static graft_status reference(graft_call *c) {
    const graft_shape *shape = &c->out[0].shape;
    int64_t half = width_of(shape) / 2, count = graft_shape_product(shape, 0, shape->rank);
    for (int64_t i = 0; i < count; i++) {
        double at[INPUTS];
        bool first = i % (2 * half) < half;
        for (int k = 0; k < INPUTS; k++) at[k] = graft_load_broadcast(&c->in[k], shape, i, 0);
        double partner = graft_load_broadcast(&c->in[X], shape, first ? i + half : i - half, 0);
        graft_store(&c->out[0], (size_t)i,
                    at[X] * at[COS] + (first ? -partner : partner) * at[SIN]);
    }
    return GRAFT_OK;
}

static void turn_rows(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const graft_call *c = arg;
    const graft_shape *shape = &c->out[0].shape;
    int64_t strides[INPUTS][GRAFT_MAX_RANK];
    for (int k = 0; k < INPUTS; k++) graft_broadcast_strides(&c->in[k].shape, shape, strides[k]);
    size_t width = (size_t)width_of(shape);
    for (size_t row = begin; row < end; row++) {
        const float *in[] = {c->in[X].data, c->in[COS].data, c->in[SIN].data};
        int64_t rest = (int64_t)row;
        for (int axis = shape->rank - 2; rest; rest /= shape->dims[axis--])
            for (int k = 0; k < INPUTS; k++) in[k] += rest % shape->dims[axis] * strides[k][axis];
        GRAFT_KERNELS(c->cx, rotary)
            ->turn_apart((float *)c->out[0].data + row * width, in[X], in[COS], in[SIN], width / 2);
    }
}

static graft_status fast(graft_call *c) {
    size_t width = (size_t)width_of(&c->out[0].shape);
    graft_parallel_for(c->cx, graft_tensor_count(&c->out[0]) / width, graft_grain(8 * width),
                       turn_rows, c);
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    graft_use_kernel(c, "rotary_f32", fast, 0);
    if (graft_shape_equal(&c->in[X].shape, &c->out[0].shape)) graft_allow_in_place(c, 0, X);
    return graft_ctx_status(c->cx);
}

#define F32 GRAFT_TYPE(GRAFT_F32)

const graft_op graft_ops_rotate_halves[] = {
    {"RotateHalves", GRAFT_PORTS({"X", F32}, {"cos", F32}, {"sin", F32}), GRAFT_PORTS({"Y", F32}),
     NULL, infer, reference, prepare, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
