/* Cuts a matrix multiply into blocks for the caches and for the threads, after Goto and van de
 * Geijn, "Anatomy of High-Performance Matrix Multiplication" (2008). Unlike there, B is packed once
 * in advance and A is read where it lies.
 *
 *     for each block of rows          run_block    its part of A stays in the L2 cache
 *       for each block of k           run_rows
 *         for each panel of B         run_strip    prefetches the next panel's part
 *           for each tile of rows     microkernel  its sums stay in registers
 *
 *              k                panel
 *         +----+----+        +---+---+        +---+---+
 *    tile |####|    |      k |###|   |        |###|   |
 *         |    |    |   x    +---+---+   =    |   |   |
 *         +----+----+        |   |   |        +---+---+
 *              A             +---+---+ B          C
 *
 * A strip is a block of rows times one block of k of one panel. Between blocks of k the sums wait
 * in C, and the last applies the epilogue. Threads divide rows and panels, never k. */
#include "base/os/pool.h"
#include "cpu/kernels/gemm/gemm_narrow.h"
#include "cpu/kernels/gemm/gemm_pairs.h"
#include "cpu/kernels/gemm/gemm_typed.h"
#include "cpu/kernels/prefetch.h"
#include <string.h>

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

#define DEEPEST ((size_t)GRAFT_PAIR_DEEPEST) /* of a block of k */

/* Rows [m0, m1) times `depth` rows of one panel, from row k on. */
typedef struct strip {
    size_t m0, m1, n, columns, k, taps, depth;
    const void *next;                  /* the part of B that the strip after it reads; or NULL */
    float *widened;                    /* a buffer for its own part, if B is narrow */
    const float *scaled, *column_sums; /* to multiply in pairs, if the panel is full */
} strip;

static size_t pair_stride(const graft_ctx *cx) {
    return GRAFT_PAIR_STRIDE(GRAFT_KERNELS(cx, gemm_pairs)->deepest);
}

static size_t panel_width(const graft_gemm_tiling *tiling, size_t columns) {
    return GRAFT_MIN(tiling->panel, (columns + tiling->lanes - 1) & ~(tiling->lanes - 1));
}

static const float *part_of_b(const graft_gemm_tiling *tiling, const graft_gemm *g, size_t k,
                              size_t n) {
    return g->ldb ? g->b + k * g->ldb + n : g->b + n * g->k + k * panel_width(tiling, g->n - n);
}

/* What the microkernel cannot do in registers, while the tile is in the L1 cache. */
static void finish_tile(const graft_ctx *cx, const graft_gemm *g, const graft_gemm_tile *t,
                        size_t rows, const float *residual) {
    if (g->activation.kind > GRAFT_ACT_CLIP)
        GRAFT_KERNELS(cx, activation)
            ->apply(&g->activation, t->c, t->ldc, t->c, t->ldc, rows, t->columns);
    if (residual) GRAFT_KERNELS(cx, gemm)->add(t->c, t->ldc, residual, g->ldr, rows, t->columns);
}

static graft_gemm_tile first_tile(const graft_gemm_tiling *tiling, const graft_gemm *g,
                                  const strip *s) {
    graft_gemm_tile t = {.columns = s->columns,
                         .taps = s->taps,
                         .depth = s->depth,
                         .a_step = g->a_step ? g->a_step : 1,
                         .b = s->widened ? s->widened : part_of_b(tiling, g, s->k, s->n),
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

static void prefetch_rows(const float *row, size_t stride, size_t rows, size_t columns) {
    for (; rows; rows--, row += stride)
        for (size_t j = 0; j < columns; j += GRAFT_ALIGN / sizeof(float))
            __builtin_prefetch(row + j, 0, 2);
}

static const void *part_to_prefetch(const graft_gemm_tiling *tiling, const graft_gemm *g, size_t k,
                                    size_t n) {
    const graft_narrow_matrix *w = g->narrow;
    if (!w) return part_of_b(tiling, g, k, n);
    size_t width = 2 * tiling->lanes;
    return w->data + n / width * graft_strip_bytes(w, width) +
           k / w->group * graft_group_bytes(w, width);
}

static void run_strip(const graft_ctx *cx, const graft_gemm *g, const strip *s) {
    const graft_gemm_kernels *kernels = GRAFT_KERNELS(cx, gemm);
    const graft_gemm_tiling *tiling = &kernels->tiling;
    size_t width = panel_width(tiling, s->columns), length = s->taps * s->depth;
    size_t most = width == tiling->panel ? tiling->rows : GRAFT_TILE_ROWS;
    graft_gemm_tile_fn *const *tile = kernels->tile[width / tiling->lanes - 1];
    graft_gemm_tile t = first_tile(tiling, g, s);
    if (s->scaled && s->columns == tiling->panel) {
        most = graft_pairs_kernels(cx)->rows;
        tile = graft_pairs_kernels(cx)->tile;
        t.a = s->scaled;
        t.lda = pair_stride(cx);
        t.column_sums = s->column_sums + s->n;
    }

    bool last = s->k + length == g->k;
    bool late = g->residual && g->residual_last && g->activation.kind != GRAFT_ACT_NONE;
    const float *residual = last && g->residual ? g->residual + s->n : NULL;
    t.clamp = last && g->activation.kind != GRAFT_ACT_NONE &&
              graft_activation_bounds(&g->activation, &t.low, &t.high);
    /* The tiles share the prefetching of the next strip's weights evenly. */
    t.prefetch = (uintptr_t)(s->next ? s->next : t.b);
    size_t tiles = graft_ceil_div(s->m1 - s->m0, most), runs = 1, run_stride = 0;
    size_t row_bytes = tiling->panel * sizeof(float);
    if (g->narrow) { /* a panel of these lies in a run for each two vectors */
        runs = tiling->panel / (2 * tiling->lanes);
        run_stride = graft_strip_bytes(g->narrow, 2 * tiling->lanes);
        row_bytes = graft_ceil_div(run_stride, g->k);
    }
    if (s->next) t.prefetch_step = graft_round_up(graft_ceil_div(row_bytes * runs, tiles), 2);

    for (size_t m = s->m0, rows, run = 0; m < s->m1; m += rows) {
        rows = graft_tile_height(s->m1 - m, most);
        t.residual = residual && !late ? residual + m * g->ldr : NULL;
        if (g->prefetcher) {
            graft_prefetcher_advance(g->prefetcher, rows * s->columns * length);
        } else if (length >= 128) { /* a shallower tile would end before they came */
            size_t below = GRAFT_MIN(s->m1 - m - rows, most);
            prefetch_rows(t.c + rows * t.ldc, t.ldc, below, s->columns);
            if (residual) prefetch_rows(residual + m * g->ldr, g->ldr, rows, s->columns);
        }
        tile[rows - 1](&t);
        if (last && (late || g->activation.kind > GRAFT_ACT_CLIP))
            finish_tile(cx, g, &t, rows, late ? residual + m * g->ldr : NULL);
        if (t.offsets)
            t.offsets += rows * t.lda;
        else
            t.a += rows * t.lda;
        if (t.start) t.start += rows * t.start_stride;
        t.c += rows * t.ldc;
        t.prefetch += run_stride;
        if (++run == runs) run = 0, t.prefetch += t.prefetch_step * length - runs * run_stride;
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

/* A worker's scaled copy of a block of rows of A, for multiplying in pairs. It may keep all the
 * blocks of k, for its next columns. */
typedef struct pair_buffer {
    size_t m0, m1, ready; /* the rows that it holds, up to this k */
    bool keeps;
    float *rows;
    bool *plain; /* for each row: it is to be multiplied again, plainly */
} pair_buffer;

static void scale_rows(const graft_ctx *cx, const graft_gemm *g, pair_buffer *buffer, strip *s) {
    size_t rows = s->m1 - s->m0, depth = graft_pair_depth(cx, g->k), block = s->k / depth;
    if (s->k == 0 && (!buffer->keeps || buffer->m0 != s->m0 || buffer->m1 != s->m1)) {
        *buffer = (pair_buffer){s->m0, s->m1, 0, buffer->keeps, buffer->rows, buffer->plain};
        memset(buffer->plain, 0, rows);
    }
    s->depth = GRAFT_MIN(depth, g->k - s->k);
    s->column_sums = g->pairs + block * g->n;
    float *scaled = buffer->rows + (buffer->keeps ? block * rows * pair_stride(cx) : 0);
    s->scaled = scaled;
    if (s->k < buffer->ready) return;
    float typical = g->pairs[graft_pairs_size(cx, g->k, g->n) - 1];
    for (size_t r = 0; r < rows; r++) {
        if (r + 2 < rows) prefetch_rows(g->a + (s->m0 + r + 2) * g->lda + s->k, 0, 1, s->depth);
        buffer->plain[r] |= !graft_pairs_kernels(cx)->scale_row(
            scaled + r * pair_stride(cx), g->a + (s->m0 + r) * g->lda + s->k, s->depth, typical);
    }
    buffer->ready = s->k + s->depth;
}

/* The L2 cache holds a block of A in one half, and two strips of B in a quarter. */
static size_t cache_floats(const graft_ctx *cx) {
    return GRAFT_MAX(cx->cpu.l2, 128 << 10) / sizeof(float);
}

static size_t tallest_block(const graft_ctx *cx, size_t depth) {
    return cache_floats(cx) / 2 / GRAFT_MAX(depth, 64);
}

static size_t tallest_paired_block(const graft_ctx *cx, size_t k) {
    return tallest_block(cx, graft_pair_depth(cx, k)) * 2 / graft_pairs_kernels(cx)->share;
}

/* All of k for the strip's rows. `more` tells that rows below them are still to come. */
static void run_rows(const graft_ctx *cx, const graft_gemm *g, strip s, size_t n1, size_t deepest,
                     bool more, pair_buffer *buffer) {
    const graft_gemm_tiling *tiling = &GRAFT_KERNELS(cx, gemm)->tiling;
    size_t n0 = s.n;
    do {
        if (buffer)
            scale_rows(cx, g, buffer, &s);
        else
            set_depth(g, deepest, &s);
        size_t next_k = s.k + s.taps * s.depth;
        bool lengthy = (s.m1 - s.m0) * (n1 - n0) * g->k >= 1 << 20; /* beside reading the clock */
        if (lengthy && graft_should_stop(cx)) return;
        for (s.n = n0; s.n < n1; s.n += tiling->panel) {
            s.columns = GRAFT_MIN(tiling->panel, n1 - s.n);
            s.next = g->ldb ? NULL
                     : s.n + tiling->panel < n1
                         ? part_to_prefetch(tiling, g, s.k, s.n + tiling->panel)
                     : next_k < g->k ? part_to_prefetch(tiling, g, next_k, n0)
                     : more          ? part_to_prefetch(tiling, g, 0, n0)
                     : n1 < g->n     ? part_to_prefetch(tiling, g, 0, n1)
                                     : g->next_b;
            if (s.widened) graft_narrow_widen(cx, g->narrow, s.widened, s.k, s.depth, s.n);
            run_strip(cx, g, &s);
        }
        s.k = next_k;
    } while (s.k < g->k);
}

#define STREAM_ROWS ((size_t)120) /* a whole number of every kind of tile */

/* Whether many dense rows, which come from far away, pass by weights that stay in the cache. */
static bool streams(const graft_ctx *cx, const graft_gemm *g) {
    return !g->offsets && g->a_step <= 1 && g->lda <= g->k && g->ldc == g->n &&
           g->k * g->n <= cache_floats(cx) / 4 && graft_prefetch_pays(cx, g->m * (g->k + g->n));
}

/* To prefetch the rows after [m0, m1) while those are multiplied. */
static graft_prefetcher look_past(const graft_gemm *g, size_t m0, size_t m1) {
    size_t rows = GRAFT_MIN(m1 - m0, g->m - m1);
    graft_prefetcher ahead = graft_prefetcher_over((m1 - m0) * g->n * g->k);
    graft_prefetcher_add(&ahead, g->a, m1 * g->lda, rows * g->lda);
    graft_prefetcher_add(&ahead, g->c, m1 * g->n, rows * g->n);
    if (g->ldr == g->n) graft_prefetcher_add(&ahead, g->residual, m1 * g->n, rows * g->n);
    return ahead;
}

static bool are_points(const graft_ctx *cx, const graft_gemm *g, size_t rows) {
    const size_t many = 64;
    return g->n <= GRAFT_POINT_SIZE && g->k <= GRAFT_POINT_SIZE && g->k && rows >= many &&
           g->lda == g->k && g->ldc == g->n && g->a_step <= 1 && !g->offsets && !g->accumulate &&
           !g->residual && !g->narrow && !g->pairs && GRAFT_KERNELS(cx, gemm_typed)->points;
}

/* Takes one row as far as whole groups of panels go, and returns that column. */
static size_t run_row(const graft_ctx *cx, const graft_gemm *g, size_t m, size_t n, size_t n1) {
    const graft_gemm_kernels *kernels = GRAFT_KERNELS(cx, gemm);
    size_t panel = kernels->tiling.panel, group = GRAFT_ROW_PANELS * panel;
    for (; kernels->row && n + group <= n1; n += group) {
        strip s = {m, m + 1, n, panel, .taps = 1, .depth = g->k};
        graft_gemm_tile t = first_tile(&kernels->tiling, g, &s);
        const float *residual = g->residual ? g->residual + m * g->ldr + n : NULL;
        t.ldb = panel * g->k;
        t.ldc = t.ldr = panel;
        t.residual = g->residual_last ? NULL : residual;
        t.clamp = g->activation.kind != GRAFT_ACT_NONE &&
                  graft_activation_bounds(&g->activation, &t.low, &t.high);
        kernels->row(&t);
        t.columns = group;
        finish_tile(cx, g, &t, 1, g->residual_last ? residual : NULL);
    }
    return n;
}

static void run_block(const graft_ctx *cx, const graft_gemm *g, size_t m0, size_t m1, size_t n0,
                      size_t n1, pair_buffer *buffer, float *widened) {
    const graft_gemm_tiling *tiling = &GRAFT_KERNELS(cx, gemm)->tiling;
    if (are_points(cx, g, m1 - m0)) {
        float *c = g->c + m0 * g->n;
        GRAFT_KERNELS(cx, gemm_typed)->points(g, m0, m1);
        GRAFT_KERNELS(cx, activation)->apply(&g->activation, c, g->n, c, g->n, m1 - m0, g->n);
        return;
    }
    if (m1 - m0 == 1 && !g->offsets && !g->ldb && !buffer && !widened) {
        n0 = run_row(cx, g, m0, n0, n1);
        if (n0 == n1) return;
    }
    size_t height = m1 - m0, deepest = widened ? DEEPEST : SIZE_MAX;
    if (buffer) {
        height = even_part(height, tallest_paired_block(cx, g->k), graft_pairs_kernels(cx)->rows);
    } else if (height > tiling->rows) {
        deepest = GRAFT_MIN(cache_floats(cx) / 8 / tiling->panel, DEEPEST);
        height = even_part(height, tallest_block(cx, even_part(g->k, deepest, 16)), tiling->rows);
    }
    graft_prefetcher ahead;
    graft_gemm streamed;
    if (height > STREAM_ROWS && n1 - n0 == g->n && !widened && streams(cx, g)) {
        height = STREAM_ROWS;
        streamed = *g;
        streamed.prefetcher = &ahead;
        g = &streamed;
    }
    for (size_t m = m0; m < m1; m += height) {
        size_t end = GRAFT_MIN(m + height, m1);
        if (g == &streamed) ahead = look_past(g, m, end);
        run_rows(cx, g, (strip){m, end, n0, .taps = 1, .widened = widened}, n1, deepest, end < m1,
                 buffer);
        for (size_t r = m, last; buffer && r < end; r = last + 1) {
            for (last = r; last < end && buffer->plain[last - m];) last++;
            if (last > r)
                run_rows(cx, g, (strip){r, last, n0, .taps = 1, .widened = widened}, n1, DEEPEST,
                         false, NULL);
        }
    }
}

void graft_gemm_block(const graft_ctx *cx, const graft_gemm *g, size_t m0, size_t m1, size_t n0,
                      size_t n1) {
    run_block(cx, g, m0, m1, n0, n1, NULL, NULL);
}

/* ---- All threads ---- */

/* The items are the slices of each of several bands of rows. */
typedef struct job {
    const graft_ctx *cx;
    const graft_gemm *g;
    size_t band, slices, slice;
    pair_buffer *buffers; /* or NULL */
    float *widened;       /* widened_size for each worker, or NULL */
    size_t widened_size;
} job;

static void multiply_items(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    while (begin < end) {
        size_t first = begin % j->slices, count = GRAFT_MIN(j->slices - first, end - begin);
        size_t bands = count == j->slices ? (end - begin) / j->slices : 1;
        size_t m = begin / j->slices * j->band;
        run_block(j->cx, j->g, m, GRAFT_MIN(m + bands * j->band, j->g->m), first * j->slice,
                  GRAFT_MIN((first + count) * j->slice, j->g->n),
                  j->buffers ? &j->buffers[worker] : NULL,
                  j->widened ? j->widened + (size_t)worker * j->widened_size : NULL);
        begin += count * bands;
    }
}

/* With fewer rows the weights cannot be fetched as fast as they are used anyway. */
static bool suits_pairs(const graft_ctx *cx, const graft_gemm *g) {
    return g->pairs && graft_pairs_kernels(cx) && g->m >= 6 * graft_pairs_kernels(cx)->rows &&
           !g->offsets && !g->ldb && g->a_step <= 1 && !g->accumulate;
}

static pair_buffer *make_buffers(graft_ctx *cx, const graft_gemm *g, bool keep) {
    size_t workers = (size_t)graft_workers(cx), depth = graft_pair_depth(cx, g->k);
    size_t rows = GRAFT_MIN(g->m, tallest_paired_block(cx, g->k) + graft_pairs_kernels(cx)->rows);
    size_t size = rows * pair_stride(cx) * (keep ? graft_ceil_div(g->k, depth) : 1);
    pair_buffer *buffers = graft_scratch(cx, workers, sizeof *buffers);
    for (size_t w = 0; buffers && w < workers; w++)
        buffers[w] = (pair_buffer){.keeps = keep,
                                   .rows = graft_scratch(cx, size, sizeof(float)),
                                   .plain = graft_scratch(cx, rows, sizeof(bool))};
    return buffers;
}

void graft_gemm_parallel(graft_ctx *cx, const graft_gemm *g) {
    size_t workers = (size_t)graft_workers(cx);
    if (!g->m || !g->n) return;
    graft_gemm_tiling tiling = graft_gemm_tiles(cx);
    job j = {cx, g, g->m, 1, g->n, .widened_size = DEEPEST * tiling.panel};
    bool paired = suits_pairs(cx, g);
    /* Threads divide the larger operand, and the rows too if the panels are too few. */
    if (workers > 1) {
        size_t rows = paired ? graft_pairs_kernels(cx)->rows : tiling.rows, bands = 8 * workers;
        if (g->m <= g->n || g->m < bands * rows) {
            j.slice = tiling.panel;
            if (g->m == 1 && GRAFT_KERNELS(cx, gemm)->row) j.slice *= GRAFT_ROW_PANELS;
            j.slices = graft_ceil_div(g->n, j.slice);
            bands = graft_ceil_div(2 * workers, j.slices);
            if (paired && graft_pairs_kernels(cx)->share > 2) /* a worker keeps one small block */
                bands = GRAFT_MAX(bands, graft_ceil_div(g->m, tallest_paired_block(cx, g->k)));
        }
        j.band = GRAFT_MIN(graft_round_up(graft_ceil_div(g->m, bands), rows), g->m);
    }
    graft_mark mark = graft_arena_mark(&cx->scratch);
    if (paired) j.buffers = make_buffers(cx, g, j.slices > 1);
    if (g->narrow) j.widened = graft_scratch(cx, workers * j.widened_size, sizeof(float));
    if (workers == 1 && cx->status == GRAFT_OK)
        run_block(cx, g, 0, g->m, 0, g->n, j.buffers, j.widened);
    else if (cx->status == GRAFT_OK)
        graft_parallel_for(cx, graft_ceil_div(g->m, j.band) * j.slices,
                           graft_grain(GRAFT_MAX(j.band, 4) * g->k * j.slice / 8), multiply_items,
                           &j);
    graft_arena_rewind(&cx->scratch, mark);
}
