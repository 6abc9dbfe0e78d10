/* Cuts a matrix multiply into blocks for the caches and for the threads. */
#include "base/pool.h"
#include "kernels/gemm_tile.h"

graft_gemm_tiling graft_gemm_tiles(const graft_ctx *cx) { return GRAFT_KERNELS(cx, gemm)->tiling; }

size_t graft_gemm_packed_size(const graft_ctx *cx, size_t k, size_t n) {
    return k * graft_round_up(n, graft_gemm_tiles(cx).lanes);
}

void graft_gemm_pack(const graft_ctx *cx, const graft_matrix *b, float *packed) {
    GRAFT_KERNELS(cx, gemm)->pack(b, packed, 0, b->rows, 0, b->columns);
}

typedef struct pack_job {
    const graft_gemm_kernels *kernels;
    const graft_matrix *b;
    float *packed;
} pack_job;

static void pack_columns(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const pack_job *job = arg;
    job->kernels->pack(job->b, job->packed, 0, job->b->rows, begin, end);
}

void graft_gemm_pack_parallel(graft_ctx *cx, const graft_matrix *b, float *packed) {
    pack_job job = {GRAFT_KERNELS(cx, gemm), b, packed};
    size_t grain = graft_round_up(graft_grain(b->rows), job.kernels->tiling.panel);
    graft_parallel_for(cx, b->columns, grain, pack_columns, &job);
}

/* ---- One thread's share ---- */

/* Rows [m0, m1) times `depth` rows of one panel, from row k on. */
typedef struct strip {
    size_t m0, m1, n, columns, k, taps, depth;
    const float *next; /* the part of B that the strip after it reads; or NULL */
} strip;

static size_t panel_width(const graft_gemm_tiling *tiling, size_t columns) {
    return GRAFT_MIN(tiling->panel, (columns + tiling->lanes - 1) & ~(tiling->lanes - 1));
}

static const float *part_of_b(const graft_gemm_tiling *tiling, const graft_gemm *g, size_t k,
                              size_t n) {
    return g->ldb ? g->b + k * g->ldb + n : g->b + n * g->k + k * panel_width(tiling, g->n - n);
}

/* What the microkernel cannot do in registers, while the tile is in the first cache. */
static void finish_tile(const graft_ctx *cx, const graft_gemm *g, const graft_tile *t, size_t rows,
                        const float *residual) {
    if (g->activation.kind > GRAFT_ACT_CLIP)
        GRAFT_KERNELS(cx, activation)
            ->apply(&g->activation, t->c, t->ldc, t->c, t->ldc, rows, t->columns);
    if (residual) GRAFT_KERNELS(cx, gemm)->add(t->c, t->ldc, residual, g->ldr, rows, t->columns);
}

static graft_tile first_tile(const graft_gemm_tiling *tiling, const graft_gemm *g, const strip *s) {
    graft_tile t = {.columns = s->columns,
                    .taps = s->taps,
                    .depth = s->depth,
                    .a_step = g->a_step ? g->a_step : 1,
                    .b = part_of_b(tiling, g, s->k, s->n),
                    .ldb = g->ldb ? g->ldb : panel_width(tiling, s->columns),
                    .c = g->c + s->m0 * g->ldc + s->n,
                    .ldc = g->ldc,
                    .ldr = g->ldr};
    if (g->offsets && g->k) {
        size_t run = g->k / g->taps;
        t.a = g->a + s->k % run;
        t.lda = g->taps;
        t.offsets = g->offsets + s->m0 * g->taps + s->k / run;
        t.zeros = g->zeros;
    } else {
        t.a = g->a + s->m0 * g->lda + s->k * t.a_step;
        t.lda = g->lda;
    }
    if (s->k || g->accumulate)
        t.start = t.c, t.start_stride = t.ldc;
    else if (g->bias)
        t.start = g->bias + s->n;
    return t;
}

static void run_strip(const graft_ctx *cx, const graft_gemm *g, const strip *s) {
    const graft_gemm_kernels *kernels = GRAFT_KERNELS(cx, gemm);
    const graft_gemm_tiling *tiling = &kernels->tiling;
    size_t width = panel_width(tiling, s->columns), length = s->taps * s->depth;
    size_t most = width == tiling->panel ? tiling->rows : GRAFT_TILE_ROWS;
    graft_tile_fn *const *tile = kernels->tile[width / tiling->lanes - 1];
    graft_tile t = first_tile(tiling, g, s);

    bool last = s->k + length == g->k;
    bool late = g->residual && g->residual_last && g->activation.kind != GRAFT_ACT_NONE;
    const float *residual = last && g->residual ? g->residual + s->n : NULL;
    t.clamp = last && g->activation.kind != GRAFT_ACT_NONE &&
              graft_activation_bounds(&g->activation, &t.low, &t.high);
    /* The tiles share the fetching of the next strip's weights evenly. */
    t.prefetch = (uintptr_t)(s->next ? s->next : t.b);
    if (s->next)
        t.prefetch_step =
            graft_ceil_div(tiling->panel * sizeof(float), graft_ceil_div(s->m1 - s->m0, most));

    for (size_t m = s->m0, rows; m < s->m1; m += rows) {
        rows = graft_tile_height(s->m1 - m, most);
        t.residual = residual && !late ? residual + m * g->ldr : NULL;
        tile[rows - 1](&t);
        if (last && (late || g->activation.kind > GRAFT_ACT_CLIP))
            finish_tile(cx, g, &t, rows, late ? residual + m * g->ldr : NULL);
        if (t.offsets)
            t.offsets += rows * t.lda;
        else
            t.a += rows * t.lda;
        if (t.start) t.start += rows * t.start_stride;
        t.c += rows * t.ldc;
        t.prefetch += t.prefetch_step * length;
    }
}

/* The size of the fewest equal parts of `total` that are at most about `most`. */
static size_t even_part(size_t total, size_t most, size_t multiple) {
    if (total <= most) return total;
    return graft_round_up(graft_ceil_div(total, graft_ceil_div(total, most)), multiple);
}

/* Sets how far the strip goes in k: whole taps, or a part of one. */
static void set_depth(const graft_gemm *g, size_t most, strip *s) {
    s->taps = 1;
    if (!g->offsets || !g->k) {
        s->depth = GRAFT_MIN(even_part(g->k, most, 16), g->k - s->k);
        return;
    }
    size_t run = g->k / g->taps;
    s->depth = GRAFT_MIN(even_part(run, most, 16), run - s->k % run);
    if (run <= most) s->taps = GRAFT_MIN(even_part(g->taps, most / run, 1), (g->k - s->k) / run);
}

void graft_gemm_block(const graft_ctx *cx, const graft_gemm *g, size_t m0, size_t m1, size_t n0,
                      size_t n1) {
    const graft_gemm_tiling *tiling = &GRAFT_KERNELS(cx, gemm)->tiling;
    /* The second cache holds a block of A in one half, and two strips of B in a quarter. */
    size_t floats = GRAFT_MAX(cx->cpu.l2, 128 << 10) / sizeof(float);
    size_t deepest =
        m1 - m0 <= tiling->rows ? SIZE_MAX : GRAFT_MIN(floats / 8 / tiling->panel, 512);
    size_t height = m1 - m0;
    if (height > tiling->rows && height * GRAFT_MIN(g->k, deepest) > floats / 2)
        height = even_part(height, floats / 2 / even_part(g->k, deepest, 16), tiling->rows);
    for (strip s = {.m0 = m0}; s.m0 < m1; s.m0 = s.m1, s.k = 0) {
        s.m1 = GRAFT_MIN(s.m0 + height, m1);
        do {
            set_depth(g, deepest, &s);
            size_t next_k = s.k + s.taps * s.depth;
            for (s.n = n0; s.n < n1; s.n += tiling->panel) {
                s.columns = GRAFT_MIN(tiling->panel, n1 - s.n);
                s.next = g->ldb                     ? NULL
                         : s.n + tiling->panel < n1 ? part_of_b(tiling, g, s.k, s.n + tiling->panel)
                         : next_k < g->k            ? part_of_b(tiling, g, next_k, n0)
                         : s.m1 < m1                ? part_of_b(tiling, g, 0, n0)
                         : n1 < g->n                ? part_of_b(tiling, g, 0, n1)
                                                    : g->next_b;
                run_strip(cx, g, &s);
            }
            s.k = next_k;
        } while (s.k < g->k);
    }
}

/* ---- All threads ---- */

/* The items are the panels of each of several bands of rows. */
typedef struct job {
    const graft_ctx *cx;
    const graft_gemm *g;
    size_t band, panels, panel;
} job;

static void multiply_items(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    while (begin < end) {
        size_t first = begin % j->panels, count = GRAFT_MIN(j->panels - first, end - begin);
        size_t bands = count == j->panels ? (end - begin) / j->panels : 1;
        size_t m = begin / j->panels * j->band;
        graft_gemm_block(j->cx, j->g, m, GRAFT_MIN(m + bands * j->band, j->g->m), first * j->panel,
                         GRAFT_MIN((first + count) * j->panel, j->g->n));
        begin += count * bands;
    }
}

void graft_gemm_parallel(graft_ctx *cx, const graft_gemm *g) {
    size_t workers = (size_t)graft_workers(cx);
    if (workers == 1 || !g->m || !g->n) {
        graft_gemm_serial(cx, g);
        return;
    }
    graft_gemm_tiling tiling = graft_gemm_tiles(cx);
    job j = {cx, g, g->m, graft_ceil_div(g->n, tiling.panel), tiling.panel};
    /* Threads divide the larger operand, and the rows too if the panels are too few. */
    size_t bands = g->m > g->n ? 4 * workers : graft_ceil_div(2 * workers, j.panels);
    j.band = graft_round_up(graft_ceil_div(g->m, bands), tiling.rows);
    size_t cost = GRAFT_MAX(GRAFT_MIN(j.band, g->m), 4) * g->k * tiling.panel / 8;
    graft_parallel_for(cx, graft_ceil_div(g->m, j.band) * j.panels, graft_grain(cost),
                       multiply_items, &j);
}
