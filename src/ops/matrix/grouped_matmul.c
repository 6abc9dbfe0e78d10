/* GroupedMatMul: each row of the input times the weights of the groups chosen for it. */
#include "ops/matrix/grouped_matmul.h"

enum { X, W, GROUPS, BIAS };

typedef struct {
    bool transB;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, transB), {0}};

graft_status graft_infer_grouped(graft_call *c, int64_t groups, int64_t k, int64_t n) {
    const graft_shape *chosen = &c->in[GROUPS].shape;
    GRAFT_REQUIRE(c->cx, chosen->rank == 2, "the indices need rank 2");
    GRAFT_TRY(graft_require_shape(c, X, GRAFT_SHAPE(chosen->dims[0], k)));
    GRAFT_TRY(graft_require_shape(c, BIAS, GRAFT_SHAPE(groups, n)));
    graft_shape y = GRAFT_SHAPE(chosen->dims[0], chosen->dims[1], n);
    if (graft_shape_is_static(&y) && k > 0)
        graft_set_flops(c, 2 * (double)y.dims[0] * (double)y.dims[1] * (double)n * (double)k);
    return graft_declare_output(c, 0, c->in[X].dtype, y);
}

static graft_status infer(graft_call *c) {
    bool flip = ((const attrs *)c->attrs)->transB;
    const graft_shape *w = &c->in[W].shape;
    GRAFT_REQUIRE(c->cx, w->rank == 3, "the weights need rank 3");
    return graft_infer_grouped(c, w->dims[0], w->dims[1 + flip], w->dims[2 - flip]);
}

typedef struct problem {
    size_t results, choices, k, n;
    const int64_t *group; /* of each result */
} problem;

static graft_status describe(graft_call *c, size_t groups, problem *p) {
    size_t k = (size_t)c->in[X].shape.dims[1], n = (size_t)c->out[0].shape.dims[2];
    *p = (problem){graft_tensor_count(&c->in[GROUPS]), (size_t)c->out[0].shape.dims[1], k, n,
                   graft_input_as(c, GROUPS, GRAFT_I64)};
    for (size_t i = 0; p->group && i < p->results; i++)
        GRAFT_REQUIRE(c->cx, p->group[i] >= 0 && (size_t)p->group[i] < groups,
                      "group %lld is out of range", (long long)p->group[i]);
    return graft_ctx_status(c->cx);
}

static graft_status reference(graft_call *c) {
    problem p;
    GRAFT_TRY(describe(c, (size_t)c->in[W].shape.dims[0], &p));
    bool flip = ((const attrs *)c->attrs)->transB;
    for (size_t i = 0; i < p.results * p.n; i++) {
        if (i % p.n == 0) GRAFT_TRY(graft_check_cancel(c->cx));
        size_t row = i / p.n / p.choices, group = (size_t)p.group[i / p.n], j = i % p.n;
        double sum = graft_present(&c->in[BIAS]) ? graft_load(&c->in[BIAS], group * p.n + j) : 0;
        for (size_t q = 0; q < p.k; q++)
            sum += graft_load(&c->in[X], row * p.k + q) *
                   graft_load(&c->in[W], group * p.k * p.n + (flip ? j * p.k + q : q * p.n + j));
        graft_store(&c->out[0], i, sum);
    }
    return GRAFT_OK;
}

/* Lists the results group by group, and gives where each group's end. */
static void sort_by_group(const problem *p, size_t groups, size_t *order, size_t *ends) {
    memset(ends, 0, (groups + 1) * sizeof *ends);
    for (size_t i = 0; i < p->results; i++) ends[p->group[i] + 1]++;
    for (size_t g = 0; g < groups; g++) ends[g + 1] += ends[g];
    for (size_t i = 0; i < p->results; i++) order[ends[p->group[i]]++] = i;
}

graft_status graft_multiply_by_group(graft_call *c, size_t groups, graft_group_product_fn *multiply,
                                     void *arg) {
    graft_ctx *cx = c->cx;
    problem p;
    GRAFT_TRY(describe(c, groups, &p));
    const float *x = c->in[X].data, *bias = graft_input_as(c, BIAS, GRAFT_F32);
    size_t *order = graft_scratch(cx, p.results, sizeof *order);
    size_t *ends = graft_scratch(cx, groups + 1, sizeof *ends);
    float *rows = graft_scratch(cx, p.results, p.k * sizeof *rows);
    float *sums = graft_scratch(cx, p.results, p.n * sizeof *sums), *y = c->out[0].data;
    GRAFT_TRY(graft_ctx_status(cx));
    sort_by_group(&p, groups, order, ends);
    for (size_t group = 0, begin = 0; group < groups; begin = ends[group++]) {
        const size_t *own = order + begin, m = ends[group] - begin;
        if (m == 0) continue;
        for (size_t i = 0; i < m; i++)
            memcpy(rows + i * p.k, x + own[i] / p.choices * p.k, p.k * sizeof *x);
        graft_gemm g = {
            m,          p.n,       p.k,        .a = rows,
            .lda = p.k, .c = sums, .ldc = p.n, .bias = bias ? bias + group * p.n : NULL};
        multiply(c, &g, group, arg);
        GRAFT_TRY(graft_first_error(cx, graft_check_cancel(cx)));
        for (size_t i = 0; i < m; i++) memcpy(y + own[i] * p.n, sums + i * p.n, p.n * sizeof *y);
    }
    return GRAFT_OK;
}

static void pack_and_multiply(graft_call *c, graft_gemm *g, size_t group, void *packed) {
    bool flip = ((const attrs *)c->attrs)->transB;
    graft_matrix b = {(const float *)c->in[W].data + group * g->k * g->n,
                      g->k,
                      g->n,
                      flip ? 1 : g->n,
                      flip ? g->k : 1,
                      NULL};
    graft_gemm_pack_parallel(c->cx, &b, packed);
    g->b = packed;
    graft_gemm_parallel(c->cx, g);
}

static graft_status by_group(graft_call *c) {
    size_t k = (size_t)c->in[X].shape.dims[1], n = (size_t)c->out[0].shape.dims[2];
    float *packed = graft_scratch(c->cx, graft_gemm_packed_size(c->cx, k, n), sizeof *packed);
    GRAFT_TRY(graft_ctx_status(c->cx));
    return graft_multiply_by_group(c, (size_t)c->in[W].shape.dims[0], pack_and_multiply, packed);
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
