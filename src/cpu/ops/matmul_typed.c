/* The product of two operands in float64 or in integers. */
#include "cpu/kernels/elementwise/cast.h"
#include "cpu/kernels/gemm/gemm_typed.h"
#include "cpu/kernels/move/copy.h"
#include "ops/matrix/matmul.h"

#define BAND 384    /* rows of A in an item of work */
#define FEW_ROWS 12 /* do not repay packing B */

/* An item is a band of one matrix of A, times a panel of B. */
typedef struct job {
    const graft_ctx *cx;
    const graft_typed_product *kernels;
    const graft_product *p;
    size_t size, bands, panels;
    const char *a, *b;
    char *y, *packed;
} job;

static void pack(const job *j, graft_panel_product *part, char *packed) {
    const graft_copy_kernels *copy = GRAFT_KERNELS(j->cx, copy);
    size_t width = part->n <= j->kernels->lanes ? j->kernels->lanes : j->kernels->panel;
    int64_t size = (int64_t)j->size, n = (int64_t)part->n;
    if (part->n < width) memset(packed, 0, part->k * width * j->size);
    graft_copy_axis rows = {j->p->k, (int64_t)width * size, j->p->b_row * size};
    if (j->p->b_column == 1)
        copy->plane(packed, part->b, &(graft_copy_plane){{1, 0, 0}, rows, n * size});
    else
        copy->transpose(packed, part->b,
                        &(graft_copy_plane){rows, {n, size, j->p->b_column * size}, size});
    part->b = packed;
    part->ldb = width;
}

static void multiply_part(const job *j, graft_panel_product part, char *packed) {
    const graft_product *p = j->p;
    if (p->n == 1 && p->a_column == 1) {
        j->kernels->dots(part.c, part.a, part.m, part.b, part.k);
    } else if (p->m <= FEW_ROWS && p->a_column == 1 && p->b_row == 1) {
        for (size_t i = 0; i < part.m; i++)
            j->kernels->dots((char *)part.c + i * part.ldc * j->size, part.b, part.n,
                             (const char *)part.a + i * part.lda * j->size, part.k);
    } else {
        if (p->m > FEW_ROWS || p->b_column != 1 || part.n < j->kernels->panel)
            pack(j, &part, packed);
        j->kernels->multiply(&part);
    }
}

static void multiply_items(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    const graft_product *p = j->p;
    size_t m = (size_t)p->m, n = (size_t)p->n, k = (size_t)p->k, panel = j->kernels->panel;
    for (size_t item = begin; item < end; item++) {
        size_t left = item % j->panels * panel, top = item / j->panels % j->bands * BAND;
        size_t matrix = item / j->panels / j->bands;
        int64_t at_a, at_b;
        graft_product_offsets(p, (int64_t)matrix, &at_a, &at_b);
        graft_panel_product part = {j->a + ((size_t)at_a + top * (size_t)p->a_row) * j->size,
                                    j->b + ((size_t)at_b + left * (size_t)p->b_column) * j->size,
                                    j->y + ((matrix * m + top) * n + left) * j->size,
                                    GRAFT_MIN(BAND, m - top),
                                    GRAFT_MIN(panel, n - left),
                                    k,
                                    (size_t)p->a_row,
                                    (size_t)p->a_column,
                                    (size_t)p->b_row,
                                    n};
        multiply_part(j, part, j->packed + (size_t)worker * k * panel * j->size);
    }
}

static graft_status run(graft_call *c) {
    const graft_gemm_typed_kernels *kernels = GRAFT_KERNELS(c->cx, gemm_typed);
    const graft_product *p = c->state;
    graft_dtype dtype = c->out[0].dtype;
    size_t size = graft_dtype_size(dtype);
    job j = {c->cx,
             dtype == GRAFT_F64 ? &kernels->f64
             : size == 8        ? &kernels->i64
                                : &kernels->i32,
             p,
             size,
             graft_ceil_div((size_t)p->m, BAND),
             .a = graft_cast_input(c->cx, &c->in[0], dtype),
             .b = graft_cast_input(c->cx, &c->in[1], dtype),
             .y = c->out[0].data};
    size_t panel_size = (size_t)p->k * j.kernels->panel;
    j.panels = graft_ceil_div((size_t)p->n, j.kernels->panel);
    j.packed = graft_scratch(c->cx, panel_size, (size_t)graft_workers(c->cx) * size);
    GRAFT_TRY(graft_ctx_status(c->cx));
    size_t matrices = graft_tensor_count(&c->out[0]) / (size_t)(p->m * p->n);
    return graft_parallel_items(c->cx, matrices * j.bands * j.panels,
                                panel_size * ((size_t)GRAFT_MIN(p->m, BAND) / 4 + 1),
                                multiply_items, &j);
}

graft_status graft_product_prepare_typed(graft_call *c, const graft_product *p) {
    graft_product *kept = graft_use_kernel(c, "matmul_typed", run, sizeof *p);
    if (kept) *kept = *p;
    return graft_ctx_status(c->cx);
}
