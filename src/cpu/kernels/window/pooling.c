#include "cpu/kernels/window/pooling.h"
#include "base/os/pool.h"
#include "cpu/kernels/reduce/reduce.h"
#include "cpu/kernels/window/planar.h"
#include "cpu/kernels/window/sweep.h"

/* ---- Windows ---- */

bool graft_pooling_serves(const graft_window *w) {
    const int64_t most_taps = 65536;
    if (w->rank != GRAFT_SPATIAL_AXES || w->taps > most_taps || w->inputs == 0) return false;
    for (const graft_window_axis *a = w->axis; a < w->axis + w->rank; a++)
        if (a->dilation > a->in || !graft_axis_taps(a, 0, 0, a->in).count ||
            !graft_axis_taps(a, a->out - 1, 0, a->in).count)
            return false;
    return true;
}

/* An item of work is a piece of one output row. */
typedef struct window_job {
    const graft_channels_kernels *kernels;
    const graft_pooling *p;
    int64_t piece, pieces, lines;
    graft_tap_run *runs;
    size_t runs_size;
} window_job;

static int64_t divisor(const graft_pooling *p, int axis, int64_t out) {
    const graft_window_axis *a = &p->window.axis[axis];
    return (p->count_include_pad ? graft_axis_taps(a, out, -a->before, a->in + a->after)
                                 : graft_axis_taps(a, out, 0, a->in))
        .count;
}

/* Turns sums into means, for each stretch of outputs that share a divisor. */
static void divide(const window_job *j, const graft_sweep *s, int64_t line) {
    int64_t height = j->p->window.axis[GRAFT_HEIGHT].out;
    int64_t rows =
        divisor(j->p, GRAFT_DEPTH, line / height) * divisor(j->p, GRAFT_HEIGHT, line % height);
    for (int64_t begin = s->begin, end = begin; begin < s->end; begin = end) {
        int64_t columns = divisor(j->p, GRAFT_WIDTH, begin);
        while (++end < s->end && divisor(j->p, GRAFT_WIDTH, end) == columns) {
        }
        graft_divide_all(j->kernels, s->y + (size_t)begin * s->channels,
                         (size_t)(end - begin) * s->channels, (size_t)(rows * columns));
    }
}

static void pool_pieces(void *arg, size_t begin, size_t end, int worker) {
    const window_job *j = arg;
    const graft_window *w = &j->p->window;
    const graft_window_axis *a = &w->axis[GRAFT_WIDTH];
    int64_t width = a->out, length = graft_pool_run_length(j->kernels, a->kernel, a->stride,
                                                           a->dilation, (size_t)w->channels);
    for (int64_t item = (int64_t)begin; item < (int64_t)end; item++) {
        int64_t row = item / j->pieces, line = row % j->lines;
        graft_rows x = {j->p->x + row / j->lines * w->inputs * w->channels, INT64_MAX};
        graft_sweep s = graft_sweep_row(w->axis, (size_t)w->channels, x, line, NULL, length,
                                        j->runs + (size_t)worker * j->runs_size);
        s.begin = item % j->pieces * j->piece;
        s.end = GRAFT_MIN(s.begin + j->piece, width);
        s.y = j->p->y + row * width * w->channels;
        (j->p->average ? j->kernels->total : j->kernels->maximum)(&s);
        if (j->p->average) divide(j, &s, line);
    }
}

static bool covers_image(const graft_window *w) {
    for (const graft_window_axis *a = w->axis; a < w->axis + w->rank; a++)
        if (a->kernel != a->in || a->out != 1 || a->before || a->dilation != 1) return false;
    return true;
}

graft_status graft_pool_windows(graft_ctx *cx, const graft_pooling *p) {
    const graft_window *w = &p->window;
    if (covers_image(w)) return graft_pool_images(cx, p);
    if (w->channels <= GRAFT_FEW_CHANNELS && w->axis[GRAFT_WIDTH].out > w->channels &&
        graft_planar_serves(w))
        return graft_planar_run(cx,
                                &(graft_planar){p->average ? GRAFT_PLANAR_MEAN : GRAFT_PLANAR_MAX,
                                                w, w->channels, w->channels, .x = p->x, .y = p->y,
                                                .count_include_pad = p->count_include_pad});
    int64_t width = w->axis[GRAFT_WIDTH].out,
            piece = GRAFT_MIN(graft_sweep_piece((size_t)w->channels), width);
    window_job j = {GRAFT_KERNELS(cx, channels),
                    p,
                    piece,
                    (width + piece - 1) / piece,
                    w->outputs / width,
                    .runs_size = graft_round_up((size_t)w->taps, 8)};
    j.runs = graft_scratch(cx, j.runs_size, (size_t)graft_workers(cx) * sizeof *j.runs);
    if (!j.runs) return graft_ctx_status(cx);
    return graft_parallel_items(cx, (size_t)(w->batch * j.lines * j.pieces),
                                (size_t)(piece * w->channels * w->taps), pool_pieces, &j);
}

/* ---- Whole images, in chunks of pixels whose size does not depend on the threads ---- */

typedef struct chunks {
    const graft_channels_kernels *kernels;
    const float *x;
    size_t pixels, channels; /* of an image */
    size_t size, count;      /* of the chunks of an image */
    float *first, *second;   /* results for each chunk and channel */
} chunks;

/* A chunk fits the first cache, unless that would leave it too few pixels to be worth a result. */
static chunks cut_into_chunks(graft_ctx *cx, const float *x, size_t batch, size_t pixels,
                              size_t channels) {
    size_t size = GRAFT_MAX(4096 / channels, 64), count = graft_ceil_div(pixels, size);
    return (chunks){GRAFT_KERNELS(cx, channels),
                    x,
                    pixels,
                    channels,
                    size,
                    count,
                    graft_scratch(cx, batch * count, channels * sizeof(float)),
                    graft_scratch(cx, batch * count, channels * sizeof(float))};
}

static size_t chunk_offset(const chunks *c, size_t i) {
    return (i / c->count * c->pixels + i % c->count * c->size) * c->channels;
}
static size_t chunk_pixels(const chunks *c, size_t i) {
    return GRAFT_MIN(c->size, c->pixels - i % c->count * c->size);
}

typedef struct image_job {
    chunks c;
    void (*fold)(float *result, const float *x, size_t pixels, size_t channels);
} image_job;

static void fold_chunks(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const image_job *j = arg;
    const chunks *c = &j->c;
    for (size_t i = begin; i < end; i++)
        j->fold(c->first + i * c->channels, c->x + chunk_offset(c, i), chunk_pixels(c, i),
                c->channels);
}

graft_status graft_pool_images(graft_ctx *cx, const graft_pooling *p) {
    size_t batch = (size_t)p->window.batch, channels = (size_t)p->window.channels;
    if (channels <= GRAFT_FEW_CHANNELS) {
        graft_shape shape = GRAFT_SHAPE(p->window.batch, p->window.inputs, p->window.channels);
        GRAFT_TRY(graft_reduce(cx, p->average ? GRAFT_FOLD_SUM : GRAFT_FOLD_MAX, GRAFT_F32, p->y,
                               p->x, &shape, 1 << 1));
        if (p->average)
            graft_divide_all(GRAFT_KERNELS(cx, channels), p->y, batch * channels,
                             (size_t)p->window.inputs);
        return GRAFT_OK;
    }
    chunks c = cut_into_chunks(cx, p->x, batch, (size_t)p->window.inputs, channels);
    GRAFT_TRY(graft_ctx_status(cx));
    image_job j = {c, p->average ? c.kernels->sum : c.kernels->greatest};
    graft_parallel_for(cx, batch * c.count, graft_grain(c.size * channels), fold_chunks, &j);
    for (size_t n = 0; n < batch; n++)
        j.fold(p->y + n * channels, c.first + n * c.count * channels, c.count, channels);
    if (p->average) graft_divide_all(c.kernels, p->y, batch * channels, c.pixels);
    return GRAFT_OK;
}

/* Each chunk's means, and its squared deviations from them. */
static void measure_chunks(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const chunks *c = arg;
    for (size_t i = begin; i < end; i++) {
        const float *x = c->x + chunk_offset(c, i);
        float *means = c->first + i * c->channels;
        c->kernels->sum(means, x, chunk_pixels(c, i), c->channels);
        graft_divide_all(c->kernels, means, c->channels, chunk_pixels(c, i));
        c->kernels->spread(c->second + i * c->channels, x, chunk_pixels(c, i), c->channels, means);
    }
}

typedef struct norm_job {
    const graft_ctx *cx;
    const graft_group_norm *norm;
    chunks c;
    float *means, *scale; /* for each image and channel */
} norm_job;

/* The variance of a group is that within its chunks and channels plus that between them. */
static void settle_groups(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const norm_job *j = arg;
    const chunks *c = &j->c;
    size_t width = c->channels / j->norm->groups;
    for (size_t item = begin; item < end; item++) {
        size_t image = item / j->norm->groups, channel = item % j->norm->groups * width;
        size_t origin = image * c->count * c->channels + channel;
        double count = (double)(c->pixels * width), pivot = c->first[origin], sum = 0, squares = 0;
        for (size_t i = 0; i < c->count; i++) {
            double pixels = (double)chunk_pixels(c, i);
            for (size_t k = 0, at = origin + i * c->channels; k < width; k++, at++) {
                double offset = c->first[at] - pivot;
                sum += offset * pixels;
                squares += c->second[at] + offset * offset * pixels;
            }
        }
        double inverse = 1 / sqrt((squares - sum * sum / count) / count + j->norm->epsilon);
        for (size_t k = 0; k < width; k++) {
            j->means[item * width + k] = (float)(pivot + sum / count);
            j->scale[item * width + k] = (float)(j->norm->scale[channel + k] * inverse);
        }
    }
}

static void normalize_chunks(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const norm_job *j = arg;
    const chunks *c = &j->c;
    for (size_t i = begin; i < end; i++) {
        size_t offset = chunk_offset(c, i), pixels = chunk_pixels(c, i),
               image = i / c->count * c->channels;
        float *y = j->norm->y + offset;
        c->kernels->standardize(y, c->x + offset, pixels, c->channels, j->means + image,
                                j->scale + image, j->norm->bias);
        if (j->norm->activation.kind != GRAFT_ACT_NONE)
            GRAFT_KERNELS(j->cx, activation)
                ->apply(&j->norm->activation, y, 0, y, 0, 1, pixels * c->channels);
    }
}

graft_status graft_normalize_groups(graft_ctx *cx, const graft_group_norm *norm) {
    size_t values = norm->batch * norm->channels;
    norm_job j = {cx, norm, cut_into_chunks(cx, norm->x, norm->batch, norm->pixels, norm->channels),
                  graft_scratch(cx, values, sizeof(float)),
                  graft_scratch(cx, values, sizeof(float))};
    GRAFT_TRY(graft_ctx_status(cx));
    size_t count = norm->batch * j.c.count, grain = graft_grain(j.c.size * norm->channels);
    graft_parallel_for(cx, count, grain, measure_chunks, &j.c);
    graft_parallel_for(cx, norm->batch * norm->groups,
                       graft_grain(16 * j.c.count * norm->channels / norm->groups), settle_groups,
                       &j);
    graft_parallel_for(cx, count, grain, normalize_chunks, &j);
    return GRAFT_OK;
}
