/* PackedMatMul: activation(X W + bias + residual) in float32, for weights that a pass has packed.
 * `next` names the weights that are multiplied by next, only so that they can be prefetched.
 * `pairs` is as in graft_gemm. NarrowMatMul is the same for a graft_narrow_matrix. */
#include "cpu/kernels/gemm/gemm_narrow.h"
#include "cpu/kernels/gemm/gemm_pairs.h"
#include "cpu/kernels/quant/requantize.h"
#include "ops/activation.h"
#include "ops/broadcast.h"
#include <inttypes.h>

typedef struct attrs {
    int64_t k, n;
    bool residual_last; /* adds it after the activation */
    GRAFT_ACTIVATION_ATTRS;
    const char *format;
    int64_t group, scale_size, zero_size;
    bool rounds_x;
} attrs;

#define PRODUCT_FIELDS                                                               \
    GRAFT_FIELD(attrs, k), GRAFT_FIELD(attrs, n), GRAFT_FIELD(attrs, residual_last), \
        GRAFT_ACTIVATION_FIELDS(attrs)
static const graft_field fields[] = {PRODUCT_FIELDS, {0}};
static const graft_field narrow_fields[] = {PRODUCT_FIELDS,
                                            GRAFT_FIELD(attrs, format),
                                            GRAFT_FIELD(attrs, group),
                                            GRAFT_FIELD(attrs, scale_size),
                                            GRAFT_FIELD(attrs, zero_size),
                                            GRAFT_FIELD(attrs, rounds_x),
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

static bool is_narrow(const graft_call *c) { return c->in[WEIGHTS].dtype == GRAFT_U8; }

/* The format is GRAFT_WEIGHT_FORMATS if its name is unknown. */
static graft_narrow_matrix narrow_weights(const graft_call *c) {
    const attrs *a = c->attrs;
    graft_weight_format format = 0;
    while (format < GRAFT_WEIGHT_FORMATS &&
           strcmp(a->format ? a->format : "", graft_weight_format_name(format)) != 0)
        format++;
    return (graft_narrow_matrix){format,
                                 (size_t)a->k,
                                 (size_t)a->n,
                                 (size_t)a->group,
                                 (size_t)a->scale_size,
                                 (size_t)a->zero_size,
                                 a->rounds_x,
                                 NULL};
}

/* -1 if the attributes describe no weights. */
static int64_t weights_length(const graft_call *c) {
    const attrs *a = c->attrs;
    if (!is_narrow(c)) return (int64_t)graft_gemm_packed_size(c->cx, (size_t)a->k, (size_t)a->n);
    graft_narrow_matrix w = narrow_weights(c);
    return graft_narrow_is_valid(&w) ? (int64_t)graft_narrow_bytes(c->cx, &w) : -1;
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[X].shape;
    GRAFT_ACTIVATION_OF(c->cx, a);
    GRAFT_REQUIRE(c->cx,
                  a->k > 0 && a->n > 0 && a->n <= GRAFT_MAX_SIZE / a->k && weights_length(c) > 0 &&
                      length(&c->in[WEIGHTS]) == weights_length(c) &&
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
typedef struct product {
    graft_gemm gemm;
    graft_narrow_matrix narrow;
} product;

static product describe(const graft_call *c) {
    const attrs *a = c->attrs;
    size_t k = (size_t)a->k, n = (size_t)a->n;
    graft_gemm g = {(size_t)length(&c->in[X]) / k,
                    n,
                    k,
                    .lda = k,
                    .ldc = n,
                    .ldr = n,
                    .residual_last = a->residual_last,
                    .activation = GRAFT_ACTIVATION_OF(c->cx, a)};
    return (product){g, is_narrow(c) ? narrow_weights(c) : (graft_narrow_matrix){0}};
}

static void multiply(graft_call *c, product *p, const float *residual, float *y) {
    graft_gemm *g = &p->gemm;
    g->a = c->in[X].data;
    g->bias = c->in[BIAS].data;
    g->next_b = c->in[NEXT].data;
    g->pairs = c->in[PAIRS].data;
    g->residual = residual;
    g->c = y;
    if (is_narrow(c)) {
        p->narrow.data = c->in[WEIGHTS].data;
        g->narrow = &p->narrow;
        if (graft_requantizing_pays(c->cx, g, g->narrow))
            graft_gemm_requantized(c->cx, g);
        else
            graft_gemm_narrow(c->cx, g, NULL);
    } else {
        g->b = c->in[WEIGHTS].data;
        graft_gemm_parallel(c->cx, g);
    }
}

/* Serves a residual that stretches the product, too. */
static graft_status reference(graft_call *c) {
    product p = describe(c);
    graft_activation activation = p.gemm.activation;
    graft_shape shape = product_shape(c);
    float *sums = graft_scratch(c->cx, p.gemm.m, p.gemm.n * sizeof *sums), *y = c->out[0].data;
    GRAFT_TRY(graft_ctx_status(c->cx));
    p.gemm.activation.kind = GRAFT_ACT_NONE;
    multiply(c, &p, NULL, sums);
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (int64_t i = 0, count = length(&c->out[0]); i < count; i++) {
        double v = sums[graft_broadcast_source(&shape, &c->out[0].shape, i)];
        double r = graft_load_broadcast(&c->in[RESIDUAL], &c->out[0].shape, i, 0);
        y[i] = (float)(p.gemm.residual_last ? graft_activate(&activation, v) + r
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
    product p = describe(c);
    int64_t count = length(&c->out[0]);
    if ((size_t)count != p.gemm.m * p.gemm.n) return GRAFT_OK;
    bool spreads = graft_present(&c->in[RESIDUAL]) && length(&c->in[RESIDUAL]) != count;
    const char *name = !is_narrow(c) ? "gemm_f32"
                       : graft_requantizing_pays(c->cx, &p.gemm, &p.narrow)
                           ? "gemm_i8_requantized"
                           : graft_narrow_kernel_name(c->cx, &p.narrow, p.gemm.m);
    product *state = graft_use_kernel(c, name, spreads ? fused_broadcast : fused, sizeof p);
    if (state) *state = p;
    return graft_ctx_status(c->cx);
}

#define F32 GRAFT_TYPE(GRAFT_F32)
#define PORTS(weights)                                                                        \
    GRAFT_PORTS({"X", F32}, {"weights", GRAFT_TYPE(weights)}, {"bias", F32 | GRAFT_MAY_OMIT}, \
                {"residual", F32 | GRAFT_MAY_OMIT}, {"next", F32 | GRAFT_MAY_OMIT},           \
                {"pairs", F32 | GRAFT_MAY_OMIT}),                                             \
        GRAFT_PORTS({"Y", F32})

const graft_op graft_ops_packed_matmul[] = {
    {"PackedMatMul", PORTS(GRAFT_F32), fields, infer, reference, prepare,
     .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_ROWWISE},
    {"NarrowMatMul", PORTS(GRAFT_U8), narrow_fields, infer, reference, prepare,
     .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_ROWWISE},
    {0}};
