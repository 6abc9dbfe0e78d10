/* GroupedMatMul: each row of the input times the weights of the groups chosen for it. */
#include "cpu/kernels/gemm/gemm.h"
#include "ops/ports.h"

enum { X, W, GROUPS, BIAS };

typedef struct {
    bool transB;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, transB), {0}};

static graft_status infer(graft_call *c) {
    bool flip = ((const attrs *)c->attrs)->transB;
    const graft_shape *w = &c->in[W].shape, *groups = &c->in[GROUPS].shape;
    GRAFT_REQUIRE(c->cx, w->rank == 3 && groups->rank == 2,
                  "the weights need rank 3, and the indices rank 2");
    int64_t n = w->dims[2 - flip];
    GRAFT_TRY(graft_require_shape(c, X, GRAFT_SHAPE(groups->dims[0], w->dims[1 + flip])));
    GRAFT_TRY(graft_require_shape(c, BIAS, GRAFT_SHAPE(w->dims[0], n)));
    return graft_declare_output(c, 0, c->in[X].dtype,
                                GRAFT_SHAPE(groups->dims[0], groups->dims[1], n));
}

typedef struct problem {
    size_t results, choices, k, n, k_stride, n_stride;
    const int64_t *group; /* of each result */
} problem;

static graft_status describe(graft_call *c, problem *p) {
    bool flip = ((const attrs *)c->attrs)->transB;
    size_t k = (size_t)c->in[X].shape.dims[1], n = (size_t)c->out[0].shape.dims[2];
    *p = (problem){graft_tensor_count(&c->in[GROUPS]),
                   (size_t)c->out[0].shape.dims[1],
                   k,
                   n,
                   flip ? 1 : n,
                   flip ? k : 1,
                   graft_input_as(c, GROUPS, GRAFT_I64)};
    for (size_t i = 0; p->group && i < p->results; i++)
        GRAFT_REQUIRE(c->cx, p->group[i] >= 0 && p->group[i] < c->in[W].shape.dims[0],
                      "group %lld is out of range", (long long)p->group[i]);
    return graft_ctx_status(c->cx);
}

static graft_status reference(graft_call *c) {
    problem p;
    GRAFT_TRY(describe(c, &p));
    for (size_t i = 0; i < p.results * p.n; i++) {
        if (i % p.n == 0) GRAFT_TRY(graft_check_cancel(c->cx));
        size_t row = i / p.n / p.choices, group = (size_t)p.group[i / p.n], j = i % p.n;
        double sum = graft_present(&c->in[BIAS]) ? graft_load(&c->in[BIAS], group * p.n + j) : 0;
        for (size_t q = 0; q < p.k; q++)
            sum += graft_load(&c->in[X], row * p.k + q) *
                   graft_load(&c->in[W], group * p.k * p.n + q * p.k_stride + j * p.n_stride);
        graft_store(&c->out[0], i, sum);
    }
    return GRAFT_OK;
}

/* One matrix multiply for each group in use, over the rows that chose it. */
static graft_status by_group(graft_call *c) {
    graft_ctx *cx = c->cx;
    problem p;
    GRAFT_TRY(describe(c, &p));
    const float *x = c->in[X].data, *w = c->in[W].data, *bias = graft_input_as(c, BIAS, GRAFT_F32);
    float *packed = graft_scratch(cx, graft_gemm_packed_size(cx, p.k, p.n), sizeof *packed);
    float *rows = graft_scratch(cx, p.results, p.k * sizeof *rows);
    float *sums = graft_scratch(cx, p.results, p.n * sizeof *sums), *y = c->out[0].data;
    GRAFT_TRY(graft_ctx_status(cx));
    for (int64_t group = 0; group < c->in[W].shape.dims[0]; group++) {
        size_t m = 0, g = (size_t)group;
        for (size_t i = 0; i < p.results; i++)
            if (p.group[i] == group)
                memcpy(rows + m++ * p.k, x + i / p.choices * p.k, p.k * sizeof *x);
        if (m == 0) continue;
        graft_matrix b = {w + g * p.k * p.n, p.k, p.n, p.k_stride, p.n_stride, NULL};
        graft_gemm_pack_parallel(cx, &b, packed);
        graft_gemm_parallel(cx, &(graft_gemm){.m = m,
                                              .n = p.n,
                                              .k = p.k,
                                              .a = rows,
                                              .lda = p.k,
                                              .b = packed,
                                              .c = sums,
                                              .ldc = p.n,
                                              .bias = bias ? bias + g * p.n : NULL});
        for (size_t i = p.results; i-- > 0;)
            if (p.group[i] == group) memcpy(y + i * p.n, sums + --m * p.n, p.n * sizeof *y);
    }
    return graft_ctx_status(cx);
}

static graft_status prepare(graft_call *c) {
    if (c->in[X].dtype == GRAFT_F32 && c->in[X].shape.dims[1] > 0)
        graft_use_kernel(c, "grouped_gemm_f32", by_group, 0);
    return graft_ctx_status(c->cx);
}

const graft_op graft_ops_grouped_matmul[] = {
    {"GroupedMatMul",
     GRAFT_PORTS({"input", GRAFT_FLOAT}, {"weights", GRAFT_FLOAT | GRAFT_SAME_TYPE},
                 {"group_indices", GRAFT_INDEX},
                 {"bias", GRAFT_FLOAT | GRAFT_SAME_TYPE | GRAFT_MAY_OMIT}),
     GRAFT_PORTS({"output", GRAFT_FLOAT}), fields, infer, reference, prepare,
     .flags = GRAFT_OP_SYMBOLIC},
    {0}};
