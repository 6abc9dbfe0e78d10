/* Chooses how to multiply by narrow weights, and cuts the work into tiles for the threads. */
#include "base/pool.h"
#include "kernels/gemm_tile.h"
#include "kernels/narrow_tile.h"
#include <stdalign.h>

/* With more tiles of rows than this, widening the weights once costs less than doing so in each. */
#define MOST_WIDENING_TILES 4
/* How far ahead of a lone tile its weights are fetched, in bytes. */
#define PREFETCH_DISTANCE 4096

bool graft_narrow_rounds(const graft_ctx *cx, const graft_narrow_matrix *w) {
    bool has_dot = w->format == GRAFT_WEIGHTS_BF16 ? cx->cpu.bf16 : cx->cpu.vnni;
    return w->rounds_a && (has_dot || cx->cpu.isa != GRAFT_AVX512) &&
           GRAFT_KERNELS(cx, gemm_rounded)->rounded[w->format].rows;
}

/* NULL for the float32 microkernel. */
static const graft_narrow_method *choose(const graft_ctx *cx, const graft_narrow_matrix *w,
                                         size_t m) {
    if (graft_narrow_rounds(cx, w)) return &GRAFT_KERNELS(cx, gemm_rounded)->rounded[w->format];
    const graft_narrow_method *exact = &GRAFT_KERNELS(cx, gemm_narrow)->exact[w->format];
    return m <= MOST_WIDENING_TILES * exact->rows ? exact : NULL;
}

const char *graft_narrow_kernel_name(const graft_ctx *cx, const graft_narrow_matrix *w, size_t m) {
    const graft_narrow_method *method = choose(cx, w, m);
    return method ? method->name : "gemm_f32_widened";
}

void graft_narrow_widen(const graft_ctx *cx, const graft_narrow_matrix *w, float *panel, size_t k,
                        size_t depth, size_t n) {
    GRAFT_KERNELS(cx, gemm_narrow)->widen(w, panel, k, depth, n);
}

/* The items are the strips of each of several bands of tiles. */
typedef struct job {
    const graft_ctx *cx;
    const graft_gemm *g;
    const graft_narrow_method *method;
    graft_narrow_rows all;
    size_t row_bytes, row_terms;
    size_t tiles, height, taller; /* the first `taller` tiles have a row more than `height` */
    size_t band, strips, width, strip_bytes;
} job;

static size_t first_row(const job *j, size_t tile) {
    return tile * j->height + GRAFT_MIN(tile, j->taller);
}

static graft_narrow_rows rows_of(const job *j, size_t tile) {
    size_t m = first_row(j, tile);
    return (graft_narrow_rows){j->all.values + m * j->row_bytes, j->all.terms + m * j->row_terms,
                               j->height + (tile < j->taller)};
}

static void lay_out_tiles(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    for (size_t tile = begin; tile < end; tile++) {
        graft_narrow_rows rows = rows_of(j, tile);
        const float *a = j->g->a + first_row(j, tile) * j->g->lda;
        for (size_t r = 0; r < rows.count; r++)
            j->method->lay_out(j->g->narrow, a + r * j->g->lda, &rows, r);
    }
}

static void finish(const job *j, const float *sums, size_t m, size_t rows, size_t n) {
    const graft_gemm *g = j->g;
    bool activates = g->activation.kind != GRAFT_ACT_NONE;
    bool late = g->residual && g->residual_last && activates;
    size_t columns = GRAFT_MIN(j->width, g->n - n);
    float *c = g->c + m * g->ldc + n;
    GRAFT_KERNELS(j->cx, gemm_narrow)->store(g, sums, m, rows, n, g->residual && !late);
    if (activates)
        GRAFT_KERNELS(j->cx, activation)
            ->apply(&g->activation, c, g->ldc, c, g->ldc, rows, columns);
    if (late)
        GRAFT_KERNELS(j->cx, gemm)
            ->add(c, g->ldc, g->residual + m * g->ldr + n, g->ldr, rows, columns);
}

/* The tiles share the fetching of the next strip evenly. */
static void multiply_items(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    const graft_narrow_matrix *w = j->g->narrow;
    alignas(GRAFT_ALIGN) float sums[GRAFT_NARROW_ROWS * GRAFT_WIDEST_STRIP];
    size_t chunks = graft_round_up(w->k, w->group) / GRAFT_CHUNK;
    for (size_t item = begin; item < end; item++) {
        size_t strip = item % j->strips, first = item / j->strips * j->band;
        size_t count = GRAFT_MIN(j->band, j->tiles - first);
        graft_narrow_tile t = {w, .strip = w->data + strip * j->strip_bytes, .sums = sums,
                               .prefetch_step = graft_ceil_div(j->strip_bytes, chunks * count)};
        t.prefetch = (uintptr_t)t.strip + (count == 1 ? PREFETCH_DISTANCE : j->strip_bytes);
        for (size_t tile = first; tile < first + count; tile++) {
            t.a = rows_of(j, tile);
            j->method->tile[t.a.count - 1](&t);
            finish(j, sums, first_row(j, tile), t.a.count, strip * j->width);
            t.prefetch += t.prefetch_step * chunks;
        }
    }
}

/* A band fills at most a third of the second cache, and there are items enough for the threads. */
static size_t tiles_in_band(const job *j) {
    size_t room = GRAFT_MAX(j->cx->cpu.l2, 128 << 10) / 3;
    size_t fitting = graft_ceil_div(room, j->row_bytes * j->method->rows);
    size_t for_threads = graft_ceil_div(2 * (size_t)graft_workers(j->cx), j->strips);
    return graft_ceil_div(j->tiles, GRAFT_MAX(graft_ceil_div(j->tiles, fitting), for_threads));
}

void graft_gemm_narrow(graft_ctx *cx, const graft_gemm *g) {
    const graft_narrow_matrix *w = g->narrow;
    job j = {cx, g, choose(cx, w, g->m), .width = graft_strip_width(cx)};
    if (!j.method || !g->m) {
        graft_gemm_parallel(cx, g);
        return;
    }
    size_t groups = graft_ceil_div(w->k, w->group);
    j.row_bytes = groups * w->group * j.method->element_size;
    j.row_terms = w->scale_size ? groups : 0;
    j.tiles = graft_ceil_div(g->m, j.method->rows);
    j.height = g->m / j.tiles;
    j.taller = g->m % j.tiles;
    j.strips = graft_ceil_div(w->n, j.width);
    j.strip_bytes = graft_strip_bytes(w, j.width);
    j.band = tiles_in_band(&j);
    graft_mark mark = graft_arena_mark(&cx->scratch);
    j.all.values = graft_scratch(cx, g->m, j.row_bytes);
    j.all.terms = graft_scratch(cx, g->m * j.row_terms + 1, sizeof *j.all.terms);
    if (cx->status == GRAFT_OK) {
        graft_parallel_for(cx, j.tiles, graft_grain(4 * j.height * w->k), lay_out_tiles, &j);
        graft_parallel_for(cx, graft_ceil_div(j.tiles, j.band) * j.strips,
                           graft_grain(j.band * j.height * j.strip_bytes), multiply_items, &j);
    }
    graft_arena_rewind(&cx->scratch, mark);
}
