/* RotaryMul: x * r1 + t * r2, where t is x with the halves of its last axis swapped and the new
 * first half negated. Unlike RotaryEmbedding's, the two halves have angles of their own. */
#include "cpu/kernels/elementwise/ascend.h"
#include "ops/ascend/ascend.h"
#include "ops/broadcast.h"

enum { X, R1, R2 };

static graft_status infer(graft_call *c) {
    const graft_shape *x = &c->in[X].shape;
    GRAFT_REQUIRE(c->cx, x->rank > 0 && (x->dims[x->rank - 1] < 0 || x->dims[x->rank - 1] % 2 == 0),
                  "x has shape %s, whose last dimension is not even", graft_shape_text(x).text);
    GRAFT_TRY(graft_require_broadcast(c->cx, "r1", &c->in[R1].shape, x));
    GRAFT_TRY(graft_require_shape(c->cx, "r2", &c->in[R2], c->in[R1].shape));
    return graft_infer_same(c);
}

static graft_status reference(graft_call *c) {
    const graft_tensor *x = &c->in[X];
    int64_t half = x->shape.dims[x->shape.rank - 1] / 2, count = (int64_t)graft_tensor_count(x);
    for (int64_t i = 0; i < count; i++) {
        double t =
            i / half % 2 ? graft_load(x, (size_t)(i - half)) : -graft_load(x, (size_t)(i + half));
        graft_store(&c->out[0], (size_t)i,
                    graft_load(x, (size_t)i) * graft_load_broadcast(&c->in[R1], &x->shape, i, 0) +
                        t * graft_load_broadcast(&c->in[R2], &x->shape, i, 0));
    }
    return GRAFT_OK;
}

typedef struct job {
    const graft_ascend_kernels *kernels;
    const graft_walk *rows; /* of x, with the place of each in the tables */
    size_t width;
    const float *x, *r1, *r2;
    float *y;
} job;

static void turn_rows(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    size_t length = (size_t)j->rows->length, column = begin % length;
    graft_cursor at = graft_walk_seek(j->rows, (int64_t)(begin / length));
    for (size_t row = begin; row < end; row++) {
        size_t table = ((size_t)at.offset[0] + column * (size_t)j->rows->step[0]) * j->width;
        j->kernels->rotary_mul(j->y + row * j->width, j->x + row * j->width, j->r1 + table,
                               j->r2 + table, j->width / 2);
        if (++column < length) continue;
        column = 0;
        graft_walk_next(j->rows, &at);
    }
}

static graft_status fast(graft_call *c) {
    const graft_tensor *x = &c->in[X];
    job j = {GRAFT_KERNELS(c->cx, ascend),
             c->state,
             (size_t)x->shape.dims[x->shape.rank - 1],
             graft_widen(c->cx, x, GRAFT_F32),
             graft_widen(c->cx, &c->in[R1], GRAFT_F32),
             graft_widen(c->cx, &c->in[R2], GRAFT_F32),
             graft_wide_output(c->cx, &c->out[0], GRAFT_F32)};
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_parallel_for(c->cx, graft_tensor_count(x) / j.width, graft_grain(2 * j.width), turn_rows,
                       &j);
    graft_narrow(&c->out[0], GRAFT_F32, j.y);
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    graft_shape x = c->in[X].shape, table = c->in[R1].shape;
    if (graft_tensor_count(&c->in[X]) == 0 || table.rank == 0 || table.dims[table.rank - 1] == 1)
        return GRAFT_OK;
    x.rank--;
    table.rank--;
    graft_walk *rows = graft_use_kernel(c, "rotary_mul_f32", fast, sizeof *rows);
    if (rows) *rows = graft_walk_broadcast(&x, (const graft_shape *[]){&table}, 1);
    graft_allow_in_place(c, 0, X);
    return graft_ctx_status(c->cx);
}

#define TABLE (GRAFT_ASCEND_FLOAT | GRAFT_SAME_TYPE)
const graft_op graft_ops_rotary_mul[] = {
    {"RotaryMul", GRAFT_PORTS({"x", GRAFT_ASCEND_FLOAT}, {"r1", TABLE}, {"r2", TABLE}),
     GRAFT_PORTS({"y", GRAFT_ASCEND_FLOAT}), NULL, infer, reference, prepare,
     .flags = GRAFT_OP_SYMBOLIC},
    {0}};
