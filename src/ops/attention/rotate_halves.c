/* RotateHalves: x * cos + (-second half of x, first half of x) * sin along the last axis, in
 * float32. It is the rotary embedding as exporters spell it. Unlike RotaryEmbedding, each half has
 * angles of its own, and the other axes of all three inputs broadcast.
 *
 * Ascend's RotaryMul is the same with narrower floats too, a result of the shape of x, and no fused
 * multiply-add. */
#include "cpu/kernels/attention/rotary.h"
#include "ops/ascend/ascend.h"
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

static graft_status infer_mul(graft_call *c) {
    const graft_shape *x = &c->in[X].shape;
    GRAFT_REQUIRE(c->cx, width_of(x) < 0 || width_of(x) % 2 == 0,
                  "x has shape %s, whose last dimension is not even", graft_shape_text(x).text);
    GRAFT_TRY(graft_require_broadcast(c->cx, "r1", &c->in[COS].shape, x));
    GRAFT_TRY(graft_require_shape(c, SIN, c->in[COS].shape));
    return graft_infer_same(c);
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

typedef struct job {
    const graft_call *call;
    graft_turn_fn *turn;
    const float *in[INPUTS];
    float *y;
} job;

static void turn_rows(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    const graft_call *c = j->call;
    const graft_shape *shape = &c->out[0].shape;
    int64_t strides[INPUTS][GRAFT_MAX_RANK];
    for (int k = 0; k < INPUTS; k++) graft_broadcast_strides(&c->in[k].shape, shape, strides[k]);
    size_t width = (size_t)width_of(shape);
    for (size_t row = begin; row < end; row++) {
        const float *in[] = {j->in[X], j->in[COS], j->in[SIN]};
        int64_t rest = (int64_t)row;
        for (int axis = shape->rank - 2; rest; rest /= shape->dims[axis--])
            for (int k = 0; k < INPUTS; k++) in[k] += rest % shape->dims[axis] * strides[k][axis];
        j->turn(j->y + row * width, in[X], in[COS], in[SIN], width / 2);
    }
}

static graft_status fast(graft_call *c) {
    size_t width = (size_t)width_of(&c->out[0].shape);
    job j = {c, GRAFT_KERNELS(c->cx, rotary)->turn_apart[*(const bool *)c->variant],
             .y = graft_wide_output(c->cx, &c->out[0], GRAFT_F32)};
    for (int k = 0; k < INPUTS; k++) j.in[k] = graft_widen(c->cx, &c->in[k], GRAFT_F32);
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_parallel_for(c->cx, graft_tensor_count(&c->out[0]) / width, graft_grain(8 * width),
                       turn_rows, &j);
    graft_narrow(&c->out[0], GRAFT_F32, j.y);
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    if (width_of(&c->in[COS].shape) == 1) return GRAFT_OK;
    graft_use_kernel(c, "rotary_f32", fast, 0);
    if (graft_shape_equal(&c->in[X].shape, &c->out[0].shape)) graft_allow_in_place(c, 0, X);
    return graft_ctx_status(c->cx);
}

#define F32 GRAFT_TYPE(GRAFT_F32)
#define TABLE (GRAFT_ASCEND_FLOAT | GRAFT_SAME_TYPE)

const graft_op graft_ops_rotate_halves[] = {
    {"RotateHalves", GRAFT_PORTS({"X", F32}, {"cos", F32}, {"sin", F32}), GRAFT_PORTS({"Y", F32}),
     NULL, infer, reference, prepare, &(const bool){true}, GRAFT_OP_SYMBOLIC | GRAFT_OP_ROWWISE},
    {"RotaryMul", GRAFT_PORTS({"x", GRAFT_ASCEND_FLOAT}, {"r1", TABLE}, {"r2", TABLE}),
     GRAFT_PORTS({"y", GRAFT_ASCEND_FLOAT}), NULL, infer_mul, reference, prepare,
     &(const bool){false}, GRAFT_OP_SYMBOLIC | GRAFT_OP_ROWWISE},
    {0}};
