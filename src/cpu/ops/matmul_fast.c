/* The float32 product of two operands that are not packed beforehand. */
#include "cpu/kernels/gemm/gemm_tile.h"
#include "ops/matrix/matmul.h"

typedef enum method {
    ROWS_OF_A,    /* B is one column: a dot product with each row of A */
    COLUMNS_OF_B, /* A is one row and B is transposed */
    IN_PLACE,     /* too few rows of A to repay packing B */
    PACKED
} method;

typedef struct recipe {
    graft_product p;
    size_t count; /* of matrices */
    method method;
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
                        (size_t)p->n,
                        (size_t)p->k,
                        .a = j->a + at_a,
                        .lda = (size_t)p->a_row,
                        .a_step = (size_t)p->a_column,
                        .b = j->b + at_b,
                        .ldb = j->plan->method == IN_PLACE ? (size_t)p->b_row : 0,
                        .c = j->y + (int64_t)index * p->m * p->n,
                        .ldc = (size_t)p->n};
}

static graft_matrix right_operand(const job *j, const graft_gemm *g) {
    return (graft_matrix){g->b, g->k, g->n, (size_t)j->plan->p.b_row, (size_t)j->plan->p.b_column,
                          NULL};
}

/* The items are the elements of the result. */
static void take_dots(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    bool of_a = j->plan->method == ROWS_OF_A;
    size_t each = (size_t)(j->plan->p.m * j->plan->p.n);
    for (size_t count; begin < end; begin += count) {
        graft_gemm g = describe(j, begin / each);
        size_t first = begin % each;
        count = GRAFT_MIN(each - first, end - begin);
        GRAFT_KERNELS(j->cx, gemm)
            ->dots(g.c + first, (of_a ? g.a : g.b) + first * g.k, g.k, count, of_a ? g.b : g.a,
                   g.k);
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
    size_t m = (size_t)plan->p.m, n = (size_t)plan->p.n, k = (size_t)plan->p.k;
    if (plan->method <= COLUMNS_OF_B) {
        return graft_parallel_items(cx, plan->count * m * n, k, take_dots, &j);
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
    job j = {c->cx, graft_widen(c->cx, &c->in[0], GRAFT_F32),
             graft_widen(c->cx, &c->in[1], GRAFT_F32),
             graft_wide_output(c->cx, &c->out[0], GRAFT_F32), .plan = c->state};
    GRAFT_TRY(graft_ctx_status(c->cx));
    GRAFT_TRY(multiply(c->cx, j));
    graft_narrow(&c->out[0], GRAFT_F32, j.y);
    return GRAFT_OK;
}

static method choose(const graft_product *p, graft_gemm_tiling tiling) {
    if (p->n == 1 && p->a_column == 1) return ROWS_OF_A;
    if (p->m == 1 && p->b_row == 1) return COLUMNS_OF_B;
    bool readable = p->b_column == 1 && (size_t)p->n % tiling.lanes == 0;
    bool brief = (size_t)p->m <= 2 * tiling.rows || (size_t)p->n <= tiling.panel;
    return readable && brief ? IN_PLACE : PACKED;
}

graft_status graft_product_prepare(graft_call *c, const graft_product *p) {
    if (!graft_dtype_in(c->in[0].dtype, GRAFT_FLOAT & ~GRAFT_TYPE(GRAFT_F64)) || p->k == 0)
        return GRAFT_OK;
    recipe *plan = graft_use_kernel(c, "matmul_f32", run, sizeof *plan);
    if (!plan) return graft_ctx_status(c->cx);
    plan->p = *p;
    int64_t count = graft_shape_product(&p->batch, 0, p->batch.rank);
    /* Matrices of A that share one B are one tall matrix. */
    if (p->a_column == 1 && graft_shape_product(&p->b_batch, 0, p->b_batch.rank) == 1) {
        plan->p.m *= count;
        plan->p.a_row = p->k;
        count = 1;
    }
    plan->count = (size_t)count;
    plan->method = choose(&plan->p, graft_gemm_tiles(c->cx));
    return GRAFT_OK;
}
