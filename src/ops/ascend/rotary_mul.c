/* RotaryMul: x * r1 + t * r2, where t is x with the halves of its last axis swapped and the new
 * first half negated. Unlike RotaryEmbedding's, the two halves have angles of their own. */
#include "kernels/chain.h"
#include "ops/ascend/ascend.h"
#include "ops/matrix/broadcast.h"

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

enum { SWAPPED = R2 + 1, SIGN, OPERANDS };

typedef struct state {
    graft_walk walk;
    graft_instruction chain[4];
} state;

static graft_status fast(graft_call *c) {
    static const float signs[] = {-1, 1};
    const state *s = c->state;
    const float *in[OPERANDS] = {[SIGN] = signs};
    for (int i = X; i <= R2; i++) in[i] = graft_widen(c->cx, &c->in[i], GRAFT_F32);
    float *y = graft_wide_output(c->cx, &c->out[0], GRAFT_F32);
    GRAFT_TRY(graft_ctx_status(c->cx));
    in[SWAPPED] = in[X] + c->in[X].shape.dims[c->in[X].shape.rank - 1] / 2;
    GRAFT_TRY(graft_chain_run(c->cx, s->chain, GRAFT_LEN(s->chain), &s->walk, in, y));
    graft_narrow(&c->out[0], GRAFT_F32, y);
    return GRAFT_OK;
}

/* Over x as [..., 2, half], in which the swap is a negative stride. */
static graft_walk walk_halves(const graft_call *c) {
    graft_shape shape = c->in[X].shape;
    int last = shape.rank - 1;
    int64_t half = shape.dims[last] / 2;
    int64_t x[GRAFT_MAX_RANK], r[GRAFT_MAX_RANK], swapped[GRAFT_MAX_RANK],
        sign[GRAFT_MAX_RANK] = {0};
    graft_broadcast_strides(&c->in[R1].shape, &shape, r);
    r[last + 1] = r[last];
    r[last] *= half;
    shape.dims[last] = 2;
    shape.dims[shape.rank++] = half;
    graft_strides(&shape, x);
    graft_strides(&shape, swapped);
    swapped[last] = -half;
    sign[last] = 1;
    return graft_walk_strided(&shape, (const int64_t *[]){x, r, r, swapped, sign}, OPERANDS);
}

static graft_status prepare(graft_call *c) {
    const graft_shape *x = &c->in[X].shape;
    if (x->rank == GRAFT_MAX_RANK || graft_tensor_count(&c->in[X]) == 0 || x->dims[x->rank - 1] < 4)
        return GRAFT_OK; /* a chain cannot step backwards along its rows */
    state *s = graft_use_kernel(c, "rotary_mul_f32", fast, sizeof *s);
    if (!s) return graft_ctx_status(c->cx);
    *s = (state){walk_halves(c),
                 {{GRAFT_DO_MUL, .operands = {SWAPPED, SIGN}},
                  {GRAFT_DO_MUL, .operands = {X, R1}},
                  {GRAFT_DO_MUL, .operands = {OPERANDS, R2}},
                  {GRAFT_DO_ADD, .operands = {OPERANDS + 2, OPERANDS + 1}}}};
    graft_chain_plan(s->chain, GRAFT_LEN(s->chain), OPERANDS);
    return GRAFT_OK;
}

#define TABLE (GRAFT_ASCEND_FLOAT | GRAFT_SAME_TYPE)
const graft_op graft_ops_rotary_mul[] = {
    {"RotaryMul", GRAFT_PORTS({"x", GRAFT_ASCEND_FLOAT}, {"r1", TABLE}, {"r2", TABLE}),
     GRAFT_PORTS({"y", GRAFT_ASCEND_FLOAT}), NULL, infer, reference, prepare,
     .flags = GRAFT_OP_SYMBOLIC},
    {0}};
