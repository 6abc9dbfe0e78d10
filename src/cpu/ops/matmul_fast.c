/* The float32 product of two operands that are not packed beforehand. */
#include "cpu/kernels/elementwise/cast.h"
#include "cpu/kernels/gemm/gemm_tile.h"
#include "ops/matrix/matmul.h"

typedef enum method {
    ROWS_OF_A,    /* B is one column: a dot product with each row of A */
    COLUMNS_OF_B, /* A has a few rows and B is transposed */
    IN_PLACE,     /* too few rows of A to repay packing B */
    PACKED
} method;

typedef struct recipe {
    graft_product p;
    size_t count; /* of matrices */
    method method;
    size_t first, columns; /* of B */
    bool swapped;          /* the operands are */
} recipe;

typedef struct job {
    const graft_ctx *cx;
    const float *a, *b;
    float *y;
    const recipe *plan;
    float *packed;
    size_t packed_size; /* for each worker */
} job;

/* Matrix number `index`, with B where it lies. */
static graft_gemm describe(const job *j, size_t index) {
    const graft_product *p = &j->plan->p;
    int64_t at_a, at_b;
    graft_product_offsets(p, (int64_t)index, &at_a, &at_b);
    return (graft_gemm){(size_t)p->m,
                        j->plan->columns,
                        (size_t)p->k,
                        .a = j->a + at_a,
                        .lda = (size_t)p->a_row,
                        .a_step = (size_t)p->a_column,
                        .b = j->b + at_b + (int64_t)j->plan->first * p->b_column,
                        .ldb = j->plan->method == IN_PLACE ? (size_t)p->b_row : 0,
                        .c = j->y + (int64_t)index * p->m * p->n + j->plan->first,
                        .ldc = (size_t)p->n};
}

static graft_matrix right_operand(const job *j, const graft_gemm *g) {
    return (graft_matrix){g->b, g->k, g->n, (size_t)j->plan->p.b_row, (size_t)j->plan->p.b_column,
                          NULL};
}

/* The items are the rows of A, or the columns of B. A few columns stay in the cache while each row
 * of A passes. */
static void take_dots(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    const graft_gemm_kernels *kernels = GRAFT_KERNELS(j->cx, gemm);
    bool of_a = j->plan->method == ROWS_OF_A;
    size_t each = (size_t)(of_a ? j->plan->p.m : j->plan->p.n);
    while (begin < end) {
        graft_gemm g = describe(j, begin / each);
        size_t first = begin % each, count = GRAFT_MIN(each - first, end - begin);
        size_t few = g.m == 1 ? count : 8;
        begin += count;
        if (of_a) kernels->dots(g.c + first, g.a + first * g.k, g.k, count, g.b, g.k);
        for (size_t at = first; !of_a && at < first + count; at += few)
            for (size_t i = 0; i < g.m; i++)
                kernels->dots(g.c + i * g.n + at, g.b + at * g.k, g.k,
                              GRAFT_MIN(few, first + count - at), g.a + i * g.k, g.k);
    }
}

static void multiply_matrices(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    float *packed = j->packed + (size_t)worker * j->packed_size;
    const void *source = NULL;
    for (size_t i = begin; i < end; i++) {
        graft_gemm g = describe(j, i);
        if (j->plan->method == PACKED) {
            graft_matrix b = right_operand(j, &g);
            if (b.data != source) graft_gemm_pack(j->cx, &b, packed);
            source = b.data;
            g.b = packed;
        }
        graft_gemm_serial(j->cx, &g);
    }
}

static graft_status multiply(graft_ctx *cx, job j) {
    const recipe *plan = j.plan;
    size_t m = (size_t)plan->p.m, n = plan->columns, k = (size_t)plan->p.k;
    if (plan->method <= COLUMNS_OF_B) {
        size_t items = plan->method == ROWS_OF_A ? m : n;
        return graft_parallel_items(cx, plan->count * items, m * n / items * k, take_dots, &j);
    }
    size_t workers = (size_t)graft_workers(cx);
    bool by_matrix = plan->count % workers == 0 || plan->count >= 4 * workers;
    if (plan->method == PACKED)
        j.packed_size = graft_round_up(graft_gemm_packed_size(cx, k, n), GRAFT_ALIGN);
    j.packed = graft_scratch(cx, j.packed_size, (by_matrix ? workers : 1) * sizeof(float));
    GRAFT_TRY(graft_ctx_status(cx));
    if (by_matrix) {
        return graft_parallel_items(cx, plan->count, (m / 8 + 1) * n * k, multiply_matrices, &j);
    }
    for (size_t i = 0; i < plan->count; i++) {
        graft_gemm g = describe(&j, i);
        if (plan->method == PACKED) {
            graft_matrix b = right_operand(&j, &g);
            graft_gemm_pack_parallel(cx, &b, j.packed);
            g.b = j.packed;
        }
        graft_gemm_parallel(cx, &g);
    }
    return GRAFT_OK;
}

/* Widens 16-bit types as a whole. */
static graft_status run(graft_call *c) {
    job j = {c->cx, graft_cast_input(c->cx, &c->in[0], GRAFT_F32),
             graft_cast_input(c->cx, &c->in[1], GRAFT_F32),
             graft_wide_output(c->cx, &c->out[0], GRAFT_F32), .plan = c->state};
    GRAFT_TRY(graft_ctx_status(c->cx));
    if (j.plan->swapped) j = (job){c->cx, j.b, j.a, j.y, .plan = j.plan};
    GRAFT_TRY(multiply(c->cx, j));
    if (j.plan->columns < (size_t)j.plan->p.n) { /* those that cannot be read in place */
        recipe rest = {j.plan->p,
                       j.plan->count,
                       PACKED,
                       j.plan->columns,
                       (size_t)j.plan->p.n - j.plan->columns,
                       j.plan->swapped};
        job second = j;
        second.plan = &rest;
        GRAFT_TRY(multiply(c->cx, second));
    }
    graft_cast_output(c->cx, &c->out[0], GRAFT_F32, j.y);
    return GRAFT_OK;
}

static method choose(const graft_product *p, graft_gemm_tiling tiling) {
    if (p->n == 1 && p->a_column == 1) return ROWS_OF_A;
    if ((size_t)p->m <= tiling.rows && (p->m == 1 || p->a_column == 1) && p->b_row == 1 &&
        (p->m == 1 || p->b_column > 1))
        return COLUMNS_OF_B;
    bool readable =
        p->b_column == 1 && ((size_t)p->n % tiling.lanes == 0 || (size_t)p->n > tiling.panel);
    bool brief = (size_t)p->m <= 2 * tiling.rows || (size_t)p->n <= tiling.panel;
    return readable && brief ? IN_PLACE : PACKED;
}

graft_status graft_product_prepare(graft_call *c, const graft_product *p) {
    recipe plan = {*p, (size_t)graft_shape_product(&p->batch, 0, p->batch.rank),
                   .columns = (size_t)p->n};
    if (p->k == 0) return GRAFT_OK;
    /* Matrices of A that share one B are one tall matrix. */
    if (p->a_column == 1 && graft_shape_product(&p->b_batch, 0, p->b_batch.rank) == 1) {
        plan.p.m *= (int64_t)plan.count;
        plan.p.a_row = p->k;
        plan.count = 1;
    }
    if (!graft_dtype_in(c->in[0].dtype, GRAFT_FLOAT & ~GRAFT_TYPE(GRAFT_F64)))
        return graft_product_prepare_typed(c, &plan.p);
    if (p->n == 1 && p->a_column > 1) { /* A' x is x' A, which reads A along its rows */
        plan.p = (graft_product){1, p->m,       p->k,       p->k,     1,        p->a_column,
                                 1, p->b_batch, p->a_batch, p->batch, p->result};
        plan.columns = (size_t)p->m;
        plan.swapped = true;
    }
    graft_gemm_tiling tiling = graft_gemm_tiles(c->cx);
    plan.method = choose(&plan.p, tiling);
    if (plan.method == IN_PLACE) plan.columns -= plan.columns % tiling.lanes;
    recipe *kept = graft_use_kernel(c, "matmul_f32", run, sizeof plan);
    if (kept) *kept = plan;
    return graft_ctx_status(c->cx);
}
