/* MatMul and Gemm. Operands of int8 give int32, as in Ascend's quantised models. */
#include "ops/matrix/matmul.h"
#include "ops/broadcast.h"

typedef struct attrs {
    bool transA, transB;
    double alpha, beta;
    bool batched; /* Gemm's A may have any rank */
} attrs;

static const graft_field matmul_fields[] = {
    GRAFT_FIELD(attrs, transA), GRAFT_FIELD(attrs, transB), {0}};
static const graft_field gemm_fields[] = {
    GRAFT_FIELD(attrs, transA),     GRAFT_FIELD(attrs, transB),  GRAFT_FIELD_OR(attrs, alpha, 1),
    GRAFT_FIELD_OR(attrs, beta, 1), GRAFT_FIELD(attrs, batched), {0}};

static graft_shape batch_of(const graft_shape *shape) {
    graft_shape batch = *shape;
    batch.rank = GRAFT_MAX(shape->rank - 2, 0);
    return batch;
}

graft_status graft_product_resolve(graft_ctx *cx, const graft_shape *a, const graft_shape *b,
                                   bool transpose_a, bool transpose_b, graft_product *p) {
    GRAFT_REQUIRE(cx, a->rank > 0 && b->rank > 0, "a scalar has no matrix product");
    bool swap_a = transpose_a && a->rank > 1, swap_b = transpose_b || b->rank == 1;
    p->k = a->dims[a->rank - 1 - swap_a];
    p->m = a->rank > 1 ? a->dims[a->rank - 2 + swap_a] : 1;
    p->n = b->rank > 1 ? b->dims[b->rank - 1 - swap_b] : 1;
    GRAFT_REQUIRE(cx, !graft_dims_differ(p->k, b->dims[b->rank - 2 + swap_b]),
                  "cannot multiply %s%s by %s%s", graft_shape_text(a).text,
                  transpose_a ? " transposed" : "", graft_shape_text(b).text,
                  transpose_b ? " transposed" : "");
    p->a_row = swap_a ? 1 : p->k;
    p->a_column = swap_a ? p->m : 1;
    p->b_row = swap_b ? 1 : p->n;
    p->b_column = swap_b ? p->k : 1;
    p->a_batch = batch_of(a);
    p->b_batch = batch_of(b);
    p->result = p->batch = graft_shape_broadcast(cx, &p->a_batch, &p->b_batch);
    if (a->rank > 1) graft_shape_append(cx, &p->result, p->m);
    if (b->rank > 1) graft_shape_append(cx, &p->result, p->n);
    return graft_ctx_status(cx);
}

void graft_product_offsets(const graft_product *p, int64_t index, int64_t *a, int64_t *b) {
    *a = graft_broadcast_source(&p->a_batch, &p->batch, index) * p->m * p->k;
    *b = graft_broadcast_source(&p->b_batch, &p->batch, index) * p->k * p->n;
}

static graft_status resolve(const graft_call *c, graft_product *p) {
    const attrs *a = c->attrs;
    return graft_product_resolve(c->cx, &c->in[0].shape, &c->in[1].shape, a->transA, a->transB, p);
}

static graft_status infer_matmul(graft_call *c) {
    graft_product p;
    GRAFT_TRY(resolve(c, &p));
    if (p.k >= 0 && graft_shape_is_static(&p.result)) {
        double elements = 1;
        for (int i = 0; i < p.result.rank; i++) elements *= (double)p.result.dims[i];
        graft_set_flops(c, 2 * elements * (double)p.k);
    }
    graft_dtype dtype = c->in[0].dtype;
    return graft_declare_output(c, 0, dtype == GRAFT_I8 ? GRAFT_I32 : dtype, p.result);
}

static graft_status infer_gemm(graft_call *c) {
    const attrs *a = c->attrs;
    GRAFT_REQUIRE(c->cx, (a->batched || c->in[0].shape.rank == 2) && c->in[1].shape.rank == 2,
                  "A and B must be matrices, not %s and %s", graft_shape_text(&c->in[0].shape).text,
                  graft_shape_text(&c->in[1].shape).text);
    GRAFT_TRY(infer_matmul(c));
    if (!graft_present(&c->in[2])) return GRAFT_OK;
    GRAFT_REQUIRE(c->cx, c->in[2].dtype == c->out[0].dtype, "C is %s, but the product is %s",
                  graft_dtype_name(c->in[2].dtype), graft_dtype_name(c->out[0].dtype));
    return graft_require_broadcast(c->cx, "C", &c->in[2].shape, &c->out[0].shape);
}

#define MULTIPLY(name, type)                                                                  \
    static void name(graft_ctx *cx, const graft_product *p, const type *a, const type *b,     \
                     type *y) {                                                               \
        for (int64_t i = 0; i < p->m && graft_check_cancel(cx) == GRAFT_OK; i++, y += p->n) { \
            for (int64_t j = 0; j < p->n; j++) y[j] = 0;                                      \
            for (int64_t q = 0; q < p->k; q++) {                                              \
                type factor = a[i * p->a_row + q * p->a_column];                              \
                for (int64_t j = 0; j < p->n; j++)                                            \
                    y[j] += factor * b[q * p->b_row + j * p->b_column];                       \
            }                                                                                 \
        }                                                                                     \
    }
MULTIPLY(multiply_reals, double)      /* NOLINT(bugprone-macro-parentheses) */
MULTIPLY(multiply_integers, uint64_t) /* NOLINT(bugprone-macro-parentheses) */

static graft_dtype wide_type(const graft_call *c) {
    graft_dtype dtype = c->out[0].dtype;
    return graft_dtype_is_float(dtype) ? GRAFT_F64 : dtype == GRAFT_U64 ? GRAFT_U64 : GRAFT_I64;
}

/* The product, in the wide type. Integers wrap. */
static graft_status multiply(graft_call *c, void **result) {
    graft_product p;
    GRAFT_TRY(resolve(c, &p));
    graft_dtype wide = wide_type(c);
    const void *a = graft_widen(c->cx, &c->in[0], wide), *b = graft_widen(c->cx, &c->in[1], wide);
    void *y = *result = graft_wide_output(c->cx, &c->out[0], wide);
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (int64_t i = 0, count = graft_shape_product(&p.batch, 0, p.batch.rank); i < count; i++) {
        int64_t at_a, at_b, at_y = i * p.m * p.n;
        graft_product_offsets(&p, i, &at_a, &at_b);
        if (wide == GRAFT_F64)
            multiply_reals(c->cx, &p, (const double *)a + at_a, (const double *)b + at_b,
                           (double *)y + at_y);
        else
            multiply_integers(c->cx, &p, (const uint64_t *)a + at_a, (const uint64_t *)b + at_b,
                              (uint64_t *)y + at_y);
        GRAFT_TRY(graft_ctx_status(c->cx));
    }
    return GRAFT_OK;
}

static graft_status reference_matmul(graft_call *c) {
    void *y;
    GRAFT_TRY(multiply(c, &y));
    graft_narrow(&c->out[0], wide_type(c), y);
    return GRAFT_OK;
}

static graft_status prepare_matmul(graft_call *c) {
    graft_product p;
    GRAFT_TRY(resolve(c, &p));
    return graft_product_prepare(c, &p);
}

static bool is_small_integer(double v) { return fabs(v) < 0x1p31 && v == trunc(v); }

static graft_status reference_gemm(graft_call *c) {
    const attrs *a = c->attrs;
    graft_tensor y = {.dtype = wide_type(c), .shape = c->out[0].shape};
    GRAFT_TRY(multiply(c, &y.data));
    const graft_tensor *addend = graft_present(&c->in[2]) && a->beta != 0 ? &c->in[2] : NULL;
    bool exact = y.dtype != GRAFT_F64 && is_small_integer(a->alpha) && is_small_integer(a->beta);
    for (size_t i = 0, count = graft_tensor_count(&y); i < count; i++) {
        size_t j =
            addend ? (size_t)graft_broadcast_source(&addend->shape, &y.shape, (int64_t)i) : 0;
        if (exact) {
            uint64_t *element = (uint64_t *)y.data + i;
            *element *= (uint64_t)(int64_t)a->alpha;
            if (addend)
                *element += (uint64_t)(int64_t)a->beta * (uint64_t)graft_load_int(addend, j);
        } else {
            double term = addend ? a->beta * graft_load(addend, j) : 0;
            graft_store(&y, i, a->alpha * graft_load(&y, i) + term);
        }
    }
    graft_narrow(&c->out[0], y.dtype, y.data);
    return GRAFT_OK;
}

#define OPERAND                                                                  \
    (GRAFT_FLOAT | GRAFT_INDEX | GRAFT_TYPE(GRAFT_U32) | GRAFT_TYPE(GRAFT_U64) | \
     GRAFT_TYPE(GRAFT_I8))
#define OPERANDS \
    {"A", OPERAND}, { "B", OPERAND | GRAFT_SAME_TYPE }
static const graft_port outputs[] = {{"Y", GRAFT_NUMERIC}, {0}};

const graft_op graft_ops_matmul[] = {
    {"MatMul", GRAFT_PORTS(OPERANDS), outputs, matmul_fields, infer_matmul, reference_matmul,
     prepare_matmul, .flags = GRAFT_OP_SYMBOLIC},
    {"Gemm", GRAFT_PORTS(OPERANDS, {"C", GRAFT_NUMERIC | GRAFT_MAY_OMIT}), outputs, gemm_fields,
     infer_gemm, reference_gemm, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
