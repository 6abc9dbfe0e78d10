#include "cpu/kernels/quant/weights.h"
#include "base/os/pool.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TILE GRAFT_WEIGHTS_TILE
#define TOGETHER ((size_t)8)

typedef struct job {
    const graft_weights_kernels *kernels;
    graft_matrix w;
    graft_weight_quants to;
    float *tiles; /* one for each worker */
} job;

static void quantize_block(const job *j, float *tile, size_t first, size_t column) {
    const graft_matrix w = j->w;
    size_t rows = GRAFT_MIN(j->to.block, w.rows - first),
           columns = GRAFT_MIN(TILE, w.columns - column);
    size_t start = first * w.row_stride + column * w.column_stride;
    const char *from = (const char *)w.data + start * sizeof *tile;
    if (columns < TILE) memset(tile, 0, rows * TILE * sizeof *tile);
    for (size_t r = 0; r < rows; r++)
        for (size_t c = 0; c < columns; c++)
            memcpy(tile + r * TILE + c,
                   from + (r * w.row_stride + c * w.column_stride) * sizeof *tile, sizeof *tile);
    for (size_t r = 0; j->to.row_scales && r < rows; r++) {
        float inverse = 1 / j->to.row_scales[first + r];
        for (size_t c = 0; c < TILE; c++) tile[r * TILE + c] *= inverse;
    }
    float scales[TILE];
    j->kernels->quantize(tile, rows, j->to.bits, scales);
    memcpy(j->to.scales + first / j->to.block * w.columns + column, scales,
           columns * sizeof *scales);
    int8_t *to = j->to.quants + start;
    for (size_t r = 0; r < rows; r++)
        for (size_t c = 0; c < columns; c++)
            to[r * w.row_stride + c * w.column_stride] = (int8_t)tile[r * TILE + c];
}

static void quantize_tiles(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    for (size_t i = begin; i < end; i++)
        for (size_t first = 0; first < j->w.rows; first += j->to.block)
            quantize_block(j, j->tiles + (size_t)worker * j->to.block * TILE, first, i * TILE);
}

graft_status graft_quantize_weights(graft_ctx *cx, const graft_matrix *w,
                                    const graft_weight_quants *to) {
    job j = {GRAFT_KERNELS(cx, weights), *w, *to,
             graft_scratch(cx, (size_t)graft_workers(cx) * to->block, TILE * sizeof(float))};
    GRAFT_TRY(graft_ctx_status(cx));
    graft_parallel_for(cx, graft_ceil_div(w->columns, TILE), graft_grain(w->rows * TILE),
                       quantize_tiles, &j);
    return GRAFT_OK;
}

static int by_value(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* Sums the squares of some rows, a few at a time so that their sums do not wait for each other. */
static void measure_rows(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    const graft_matrix w = j->w;
    for (size_t first = begin; first < end; first += TOGETHER) {
        size_t rows = GRAFT_MIN(end - first, TOGETHER);
        float sums[TOGETHER] = {0}, x;
        for (size_t c = 0; c < w.columns; c++)
            for (size_t r = 0; r < rows; r++) {
                size_t at = (first + r) * w.row_stride + c * w.column_stride;
                memcpy(&x, (const char *)w.data + at * sizeof x, sizeof x);
                sums[r] += x * x;
            }
        memcpy(j->to.scales + first, sums, rows * sizeof x);
    }
}

graft_status graft_find_row_scales(graft_ctx *cx, const graft_matrix *w, float *scales) {
    const float least = 1.0F / 16;
    graft_parallel_for(cx, w->rows, graft_grain(w->columns), measure_rows,
                       &(job){.w = *w, .to.scales = scales});
    float *sorted = graft_scratch(cx, w->rows, sizeof *sorted);
    if (!sorted) return graft_ctx_status(cx);
    qsort(memcpy(sorted, scales, w->rows * sizeof *sorted), w->rows, sizeof *sorted, by_value);
    float median = sorted[w->rows / 2];
    for (size_t r = 0; r < w->rows; r++)
        scales[r] = scales[r] < median ? fmaxf(sqrtf(scales[r] / median), least) : 1;
    return GRAFT_OK;
}

float graft_largest_weight(graft_ctx *cx, const void *weights, size_t count) {
    return GRAFT_KERNELS(cx, weights)->largest(weights, count);
}
