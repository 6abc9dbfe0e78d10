/* PackedMatMul: activation(X W + bias + residual) in float32, for weights that a pass has packed.
 * `next` names the weights that are multiplied by next, only so that they can be prefetched.
 * `pairs` is as in graft_gemm. */
#include "kernels/gemm_pairs.h"
#include "ops/activation.h"
#include "ops/matrix/broadcast.h"
#include <inttypes.h>

typedef struct attrs {
    int64_t k, n;
    bool residual_last; /* adds it after the activation */
    GRAFT_ACTIVATION_ATTRS;
} attrs;

static const graft_field fields[] = {GRAFT_FIELD(attrs, k),
                                     GRAFT_FIELD(attrs, n),
                                     GRAFT_FIELD(attrs, residual_last),
                                     GRAFT_ACTIVATION_FIELDS(attrs),
                                     {0}};

enum { X, WEIGHTS, BIAS, RESIDUAL, NEXT, PAIRS };

static graft_shape product_shape(const graft_call *c) {
    graft_shape shape = c->in[X].shape;
    shape.dims[shape.rank - 1] = ((const attrs *)c->attrs)->n;
    return shape;
}

static int64_t length(const graft_tensor *t) {
    return graft_shape_product(&t->shape, 0, t->shape.rank);
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[X].shape;
    GRAFT_ACTIVATION_OF(c->cx, a);
    GRAFT_REQUIRE(c->cx,
                  a->k > 0 && a->n > 0 && a->n <= GRAFT_MAX_SIZE / a->k &&
                      length(&c->in[WEIGHTS]) ==
                          (int64_t)graft_gemm_packed_size(c->cx, (size_t)a->k, (size_t)a->n) &&
                      (!graft_present(&c->in[BIAS]) || length(&c->in[BIAS]) == a->n),
                  "the packed weights or the bias have the wrong size");
    size_t pairs = graft_pairs_size(c->cx, (size_t)a->k, (size_t)a->n);
    GRAFT_REQUIRE(c->cx,
                  !graft_present(&c->in[PAIRS]) || !graft_pairs_kernels(c->cx) ||
                      (pairs && length(&c->in[PAIRS]) == (int64_t)pairs),
                  "the sums of pairs have the wrong size");
    GRAFT_REQUIRE(c->cx, x->rank > 0 && !graft_dims_differ(x->dims[x->rank - 1], a->k),
                  "cannot multiply %s by [%" PRId64 ",%" PRId64 "]", graft_shape_text(x).text, a->k,
                  a->n);
    graft_shape shape = product_shape(c);
    if (graft_shape_is_static(x)) graft_set_flops(c, 2 * (double)length(&c->in[X]) * (double)a->n);
    if (graft_present(&c->in[RESIDUAL]))
        shape = graft_shape_broadcast(c->cx, &shape, &c->in[RESIDUAL].shape);
    GRAFT_TRY(graft_ctx_status(c->cx));
    return graft_declare_output(c, 0, GRAFT_F32, shape);
}

/* Without the tensors' addresses, which may change from run to run. */
static graft_gemm describe(const graft_call *c) {
    const attrs *a = c->attrs;
    size_t k = (size_t)a->k, n = (size_t)a->n;
    return (graft_gemm){(size_t)length(&c->in[X]) / k,
                        n,
                        k,
                        .lda = k,
                        .ldc = n,
                        .ldr = n,
                        .residual_last = a->residual_last,
                        .activation = GRAFT_ACTIVATION_OF(c->cx, a)};
}

static void multiply(graft_call *c, graft_gemm *g, const float *residual, float *y) {
    g->a = c->in[X].data;
    g->b = c->in[WEIGHTS].data;
    g->bias = c->in[BIAS].data;
    g->next_b = c->in[NEXT].data;
    g->pairs = c->in[PAIRS].data;
    g->residual = residual;
    g->c = y;
    graft_gemm_parallel(c->cx, g);
}

/* Serves a residual that stretches the product, too. */
static graft_status reference(graft_call *c) {
    graft_gemm g = describe(c);
    graft_activation activation = g.activation;
    graft_shape shape = product_shape(c);
    float *product = graft_scratch(c->cx, g.m, g.n * sizeof *product), *y = c->out[0].data;
    GRAFT_TRY(graft_ctx_status(c->cx));
    g.activation.kind = GRAFT_ACT_NONE;
    multiply(c, &g, NULL, product);
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (int64_t i = 0, count = length(&c->out[0]); i < count; i++) {
        double v = product[graft_broadcast_source(&shape, &c->out[0].shape, i)];
        double r = graft_load_broadcast(&c->in[RESIDUAL], &c->out[0].shape, i, 0);
        y[i] = (float)(g.residual_last ? graft_activate(&activation, v) + r
                                       : graft_activate(&activation, v + r));
    }
    return GRAFT_OK;
}

static graft_status fused(graft_call *c) {
    multiply(c, c->state, c->in[RESIDUAL].data, c->out[0].data);
    return graft_ctx_status(c->cx);
}

/* Spreads a residual that is smaller than the product. */
static graft_status fused_broadcast(graft_call *c) {
    const graft_shape *shape = &c->out[0].shape;
    float *spread = graft_scratch(c->cx, (size_t)length(&c->out[0]), sizeof *spread);
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_spread(c->cx, spread, &c->in[RESIDUAL], shape);
    multiply(c, c->state, spread, c->out[0].data);
    return graft_ctx_status(c->cx);
}

static graft_status prepare(graft_call *c) {
    graft_gemm g = describe(c);
    int64_t count = length(&c->out[0]);
    if ((size_t)count != g.m * g.n) return GRAFT_OK;
    bool spreads = graft_present(&c->in[RESIDUAL]) && length(&c->in[RESIDUAL]) != count;
    graft_gemm *state =
        graft_use_kernel(c, "gemm_f32", spreads ? fused_broadcast : fused, sizeof g);
    if (state) *state = g;
    return graft_ctx_status(c->cx);
}

#define F32 GRAFT_TYPE(GRAFT_F32)

const graft_op graft_ops_packed_matmul[] = {
    {"PackedMatMul",
     GRAFT_PORTS({"X", F32}, {"weights", F32}, {"bias", F32 | GRAFT_MAY_OMIT},
                 {"residual", F32 | GRAFT_MAY_OMIT}, {"next", F32 | GRAFT_MAY_OMIT},
                 {"pairs", F32 | GRAFT_MAY_OMIT}),
     GRAFT_PORTS({"Y", F32}), fields, infer, reference, prepare, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
