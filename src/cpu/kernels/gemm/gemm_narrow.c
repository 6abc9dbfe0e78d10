/* Chooses how to multiply by narrow weights, and cuts the work into tiles for the threads. */
#include "base/os/pool.h"
#include "cpu/kernels/gemm/gemm_tile.h"
#include "cpu/kernels/gemm/narrow_tile.h"
#include <stdalign.h>

/* With more rows than four tiles hold, widening the weights once costs less than in each tile. */
static bool are_few(const graft_narrow_method *exact, size_t m) { return m <= 4 * exact->rows; }

/* NULL if A may not be rounded, or the processor has no use for that. */
static const graft_narrow_method *rounding_method(const graft_ctx *cx,
                                                  const graft_narrow_matrix *w) {
    if (!w->rounds_a) return NULL;
    if (w->format == GRAFT_WEIGHTS_BF16)
        return graft_cpu_has(&cx->cpu, GRAFT_BF16_DOT) ? GRAFT_KERNELS(cx, gemm_bf16) : NULL;
    const graft_narrow_method *method = &GRAFT_DOT_KERNELS(cx, gemm_rounded)->rounded[w->format];
    return method->rows ? method : NULL;
}

bool graft_narrow_rounds(const graft_ctx *cx, const graft_narrow_matrix *w) {
    return rounding_method(cx, w) != NULL;
}

/* NULL for the float32 microkernel. */
static const graft_narrow_method *choose(const graft_ctx *cx, const graft_narrow_matrix *w,
                                         size_t m) {
    const graft_narrow_method *digits = &GRAFT_DOT_KERNELS(cx, gemm_rounded)->by_digits[w->format];
    const graft_narrow_method *exact = &GRAFT_KERNELS(cx, gemm_narrow)->exact[w->format];
    if (graft_narrow_rounds(cx, w)) return rounding_method(cx, w);
    if (!are_few(exact, m)) return NULL;
    return digits->rows ? digits : exact;
}

const char *graft_narrow_kernel_name(const graft_ctx *cx, const graft_narrow_matrix *w, size_t m) {
    const graft_narrow_method *method = choose(cx, w, m);
    return method ? method->name : "gemm_f32_widened";
}

void graft_narrow_widen(const graft_ctx *cx, const graft_narrow_matrix *w, float *panel, size_t k,
                        size_t depth, size_t n) {
    GRAFT_KERNELS(cx, gemm_narrow)->widen(w, panel, k, depth, n);
}

/* A worker's copy of one band of A, laid out. */
typedef struct buffer {
    alignas(GRAFT_ALIGN) size_t band; /* that it holds, plus one */
    graft_narrow_rows rows;
    float *gathered;
} buffer;

/* The items are the strips of each of several bands of tiles. */
typedef struct job {
    const graft_ctx *cx;
    const graft_gemm *g;
    const graft_row_source *source; /* or NULL */
    const graft_narrow_method *method;
    buffer *buffers;
    size_t row_bytes, row_terms;
    size_t tiles, height, taller; /* the first `taller` tiles have a row more than `height` */
    size_t band, strips, width, strip_bytes;
} job;

static size_t first_row(const job *j, size_t tile) {
    return tile * j->height + GRAFT_MIN(tile, j->taller);
}

static graft_narrow_rows rows_of(const job *j, const buffer *own, size_t first, size_t tile) {
    size_t m = first_row(j, tile) - first_row(j, first);
    return (graft_narrow_rows){own->rows.values + m * j->row_bytes,
                               own->rows.terms + m * j->row_terms, j->height + (tile < j->taller)};
}

static void lay_out_band(const job *j, const buffer *own, size_t first, size_t end) {
    for (size_t tile = first, m = first_row(j, first); tile < end; tile++) {
        graft_narrow_rows rows = rows_of(j, own, first, tile);
        for (size_t r = 0; r < rows.count; r++, m++) {
            const float *a = j->source ? j->source->row(j->source->arg, m, own->gathered)
                                       : j->g->a + m * j->g->lda;
            j->method->lay_out(j->g->narrow, a, &rows, r);
        }
    }
}

static void prefetch_tile(const float *row, size_t stride, size_t rows, size_t columns) {
    for (; rows; rows--, row += stride)
        for (size_t i = 0; i < columns; i += GRAFT_ALIGN / sizeof *row) __builtin_prefetch(row + i);
}

static void multiply_tile(const job *j, const graft_narrow_tile *t, size_t m, size_t n) {
    const graft_gemm *g = j->g;
    float low, high;
    bool apart = !graft_activation_bounds(&g->activation, &low, &high);
    bool late = g->residual && g->residual_last && g->activation.kind != GRAFT_ACT_NONE;
    size_t rows = t->a.count, columns = GRAFT_MIN(j->width, g->n - n);
    float *c = g->c + m * g->ldc + n;
    const float *residual = g->residual ? g->residual + m * g->ldr + n : NULL;
    prefetch_tile(c, g->ldc, rows, columns);
    if (residual) prefetch_tile(residual, g->ldr, rows, columns);
    j->method->tile[rows - 1](t);
    GRAFT_KERNELS(j->cx, gemm_narrow)->store(g, t->sums, m, rows, n, residual && !late);
    if (apart)
        GRAFT_KERNELS(j->cx, activation)
            ->apply(&g->activation, c, g->ldc, c, g->ldc, rows, columns);
    if (late) GRAFT_KERNELS(j->cx, gemm)->add(c, g->ldc, residual, g->ldr, rows, columns);
}

/* Tiles share the fetching of the next strip evenly. A lone one reads a plain stream. AMD's
 * processors with AVX-512 fetch that best by themselves; Intel's stop at each page, and gain half
 * as much again if it is fetched this far ahead. */
#define STREAM_AHEAD 8192

static void multiply_items(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    buffer *own = &j->buffers[worker];
    const graft_narrow_matrix *w = j->g->narrow;
    alignas(GRAFT_ALIGN) float sums[GRAFT_NARROW_ROWS * GRAFT_WIDEST_STRIP];
    size_t chunks = graft_round_up(w->k, w->group) / GRAFT_CHUNK;
    for (size_t item = begin; item < end; item++) {
        size_t strip = item % j->strips, band = item / j->strips, first = band * j->band;
        size_t count = GRAFT_MIN(j->band, j->tiles - first);
        if (own->band != band + 1) lay_out_band(j, own, first, first + count);
        own->band = band + 1;
        graft_narrow_tile t = {w, .strip = w->data + strip * j->strip_bytes, .sums = sums};
        t.prefetch = (uintptr_t)w->data + (strip + 1) % j->strips * j->strip_bytes;
        if (count == 1) t.prefetch = (uintptr_t)t.strip + STREAM_AHEAD;
        if (count > 1 || !graft_cpu_has(&j->cx->cpu, GRAFT_SPARE_ADDERS) ||
            !graft_cpu_has(&j->cx->cpu, GRAFT_AVX512))
            t.prefetch_step = graft_ceil_div(j->strip_bytes, chunks * count);
        for (size_t tile = first; tile < first + count; tile++) {
            t.a = rows_of(j, own, first, tile);
            multiply_tile(j, &t, first_row(j, tile), strip * j->width);
            t.prefetch += t.prefetch_step * chunks;
        }
    }
}

/* A band fills at most a third of the second cache, and its part of C not much more. Workers that
 * share a band each lay it out, so they have their own while those stay tall enough to be worth a
 * pass over the weights. */
static size_t tiles_in_band(const job *j) {
    const size_t least_rows = 24, cache = GRAFT_MAX(j->cx->cpu.l2, 128 << 10);
    size_t rows =
        GRAFT_MIN(cache / 3 / j->row_bytes, GRAFT_MAX(cache / 4 / (j->g->n * sizeof(float)), 256));
    size_t bands =
        graft_ceil_div(j->tiles, graft_ceil_div(GRAFT_MAX(rows, least_rows), j->method->rows));
    size_t shared = graft_round_up(bands, (size_t)graft_workers(j->cx));
    size_t most = j->g->m / (j->strips < shared ? j->method->rows : least_rows);
    return graft_ceil_div(j->tiles, GRAFT_MAX(bands, GRAFT_MIN(shared, most)));
}

static buffer *make_buffers(graft_ctx *cx, const job *j) {
    size_t workers = (size_t)graft_workers(cx), rows = j->band * j->method->rows;
    buffer *buffers = graft_scratch(cx, workers, sizeof *buffers);
    for (size_t w = 0; buffers && w < workers; w++) {
        buffers[w] = (buffer){.rows.values = graft_scratch(cx, rows, j->row_bytes)};
        buffers[w].rows.terms =
            graft_scratch(cx, rows * j->row_terms + 1, sizeof(graft_group_terms));
        if (j->source) buffers[w].gathered = graft_scratch(cx, j->g->k, sizeof(float));
    }
    return buffers;
}

/* The methods for a few rows take the zero point off after they have summed a group, and one holds
 * A in fixed point. In both an outlier swamps its group, whatever weight it meets. */
static bool has_outliers(const graft_ctx *cx, const graft_gemm *g) {
    if (!g->narrow->scale_size || graft_narrow_rounds(cx, g->narrow)) return false;
    for (size_t m = 0; m < g->m; m++)
        if (!GRAFT_KERNELS(cx, gemm_narrow)->is_even(g->a + m * g->lda, g->k)) return true;
    return false;
}

void graft_gemm_narrow(graft_ctx *cx, const graft_gemm *g, const graft_row_source *source) {
    const graft_narrow_matrix *w = g->narrow;
    job j = {cx, g, source, choose(cx, w, source ? 1 : g->m), .width = graft_strip_width(cx)};
    if (!j.method || !g->m || (!source && has_outliers(cx, g))) {
        graft_gemm_parallel(cx, g);
        return;
    }
    size_t groups = graft_ceil_div(w->k, w->group);
    j.row_bytes = groups * w->group * j.method->element_size;
    j.row_terms = w->scale_size ? groups * j.method->digits : 0;
    j.tiles = graft_ceil_div(g->m, j.method->rows);
    j.height = g->m / j.tiles;
    j.taller = g->m % j.tiles;
    j.strips = graft_ceil_div(w->n, j.width);
    j.strip_bytes = graft_strip_bytes(w, j.width);
    j.band = tiles_in_band(&j);
    graft_mark mark = graft_arena_mark(&cx->scratch);
    j.buffers = make_buffers(cx, &j);
    if (cx->status == GRAFT_OK)
        graft_parallel_items(cx, graft_ceil_div(j.tiles, j.band) * j.strips,
                             j.band * j.height * j.strip_bytes, multiply_items, &j);
    graft_arena_rewind(&cx->scratch, mark);
}
