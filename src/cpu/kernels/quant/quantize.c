#include "cpu/kernels/quant/quantize.h"
#include "base/os/pool.h"

#define GRAIN ((size_t)16 << 10) /* elements: a microsecond or two, and whole cache lines */

typedef struct job {
    const graft_quantize_kernels *kernels;
    const void *how, *x, *other;
    void *y;
    bool is_signed;
} job;

static void quantize_part(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    j->kernels->quantize(j->how, (uint8_t *)j->y + begin, (const float *)j->x + begin, end - begin);
}

void graft_quantize(graft_ctx *cx, const graft_quantizer *q, uint8_t *y, const float *x,
                    size_t count) {
    graft_parallel_for(cx, count, GRAIN, quantize_part,
                       &(job){GRAFT_KERNELS(cx, quantize), q, x, .y = y});
}

static void dequantize_part(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    const graft_dequantization *d = j->how;
    for (size_t count; begin < end; begin += count) {
        size_t at = begin / d->inner % d->length;
        int zero = !d->zeros ? 0 : d->is_signed ? (d->zeros[at] ^ 128) - 128 : d->zeros[at];
        count = GRAFT_MIN(end - begin, d->inner - begin % d->inner);
        j->kernels->dequantize(d->y + begin, d->x + begin, d->is_signed, zero, d->scales[at],
                               count);
    }
}

void graft_dequantize(graft_ctx *cx, const graft_dequantization *d) {
    graft_parallel_for(cx, d->count, GRAIN, dequantize_part,
                       &(job){GRAFT_KERNELS(cx, quantize), .how = d});
}

#define RANGE_STRIDE (GRAFT_ALIGN / sizeof(float))

static void range_part(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    j->kernels->range((const float *)j->x + begin, end - begin,
                      (float *)j->y + (size_t)worker * RANGE_STRIDE);
}

graft_status graft_find_range(graft_ctx *cx, const float *x, size_t count, float range[2]) {
    size_t workers = (size_t)graft_workers(cx);
    float *ranges = graft_scratch(cx, workers, GRAFT_ALIGN);
    if (!ranges) return graft_ctx_status(cx);
    for (size_t i = 0; i < workers; i++)
        ranges[i * RANGE_STRIDE] = range[0], ranges[i * RANGE_STRIDE + 1] = range[1];
    graft_parallel_for(cx, count, GRAIN, range_part,
                       &(job){GRAFT_KERNELS(cx, quantize), .x = x, .y = ranges});
    for (size_t i = 0; i < workers; i++) {
        range[0] = GRAFT_MIN(range[0], ranges[i * RANGE_STRIDE]);
        range[1] = GRAFT_MAX(range[1], ranges[i * RANGE_STRIDE + 1]);
    }
    return GRAFT_OK;
}

static void add_part(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    j->kernels->add(j->how, (uint8_t *)j->y + begin, (const uint8_t *)j->x + begin,
                    (const uint8_t *)j->other + begin, end - begin);
}

void graft_quantized_add(graft_ctx *cx, const graft_epilogue *e, uint8_t *y, const uint8_t *x,
                         const uint8_t *other, size_t count) {
    graft_parallel_for(cx, count, GRAIN, add_part,
                       &(job){GRAFT_KERNELS(cx, quantize), e, x, other, .y = y});
}

static void pool_rows(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    for (size_t row = begin; row < end; row++)
        j->kernels->max_pool_row(j->how, j->is_signed, j->y, j->x, (int64_t)row);
}

void graft_max_pool_quantized(graft_ctx *cx, const graft_window *widened, bool is_signed,
                              uint8_t *y, const uint8_t *x) {
    const graft_window *w = widened;
    int64_t width = w->axis[GRAFT_WIDTH].out;
    graft_parallel_for(cx, (size_t)(w->batch * w->outputs / width),
                       graft_grain((size_t)(width * w->channels)), pool_rows,
                       &(job){GRAFT_KERNELS(cx, quantize), w, x, .y = y, .is_signed = is_signed});
}

typedef struct rows_job {
    const graft_quantize_kernels *kernels;
    graft_quantized_rows y;
    const float *x;
    size_t length;
} rows_job;

static void quantize_some_rows(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const rows_job *j = arg;
    j->kernels->quantize_rows(j->y.quants + begin * j->length, j->y.scales + begin,
                              j->y.zeros + begin, j->x + begin * j->length, end - begin, j->length);
}

void graft_quantize_rows(graft_ctx *cx, const graft_quantized_rows *y, const float *x, size_t rows,
                         size_t length) {
    graft_parallel_for(cx, rows, graft_grain(length), quantize_some_rows,
                       &(rows_job){GRAFT_KERNELS(cx, quantize), *y, x, length});
}
