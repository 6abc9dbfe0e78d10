/* Convolution of a few channels, which may come in planes, as a model's input does. Each patch of
 * the image is copied into padded planes. The weights are a packed [channel][tap] x [filter]. */
#include "cpu/kernels/conv/stem.h"
#include "base/os/pool.h"
#include "cpu/kernels/conv/conv.h"
#include "cpu/kernels/gemm/gemm.h"
#include <string.h>

static bool serves(const graft_conv_shape *shape) {
    const graft_window *w = &shape->window;
    const int64_t most_channels = 12, longest_reach = 256;
    if (!graft_conv_is_flat(shape) || w->axis[GRAFT_DEPTH].in != 1 || shape->groups != 1 ||
        w->channels > most_channels)
        return false;
    for (int i = GRAFT_HEIGHT; i <= GRAFT_WIDTH; i++)
        if (w->axis[i].stride > 2 || (w->axis[i].kernel - 1) * w->axis[i].dilation > longest_reach)
            return false;
    return true;
}

static size_t depth_of(const graft_conv_shape *shape) {
    return (size_t)(shape->window.channels * shape->window.taps);
}

static size_t packed_size(const graft_ctx *cx, const graft_conv_shape *shape) {
    return graft_gemm_packed_size(cx, depth_of(shape), (size_t)shape->filters);
}

static graft_status pack(graft_ctx *cx, const graft_conv_shape *shape, graft_conv_weights weights,
                         float *packed) {
    size_t depth = depth_of(shape);
    graft_gemm_pack(
        cx, &(graft_matrix){weights.data, depth, (size_t)shape->filters, 1, depth, weights.scale},
        packed);
    return GRAFT_OK;
}

/* An item of work is a patch of one image's outputs. */
typedef struct job {
    const graft_ctx *cx;
    const graft_conv *conv;
    const graft_window_axis *h, *w;
    int64_t height, width, down, across; /* of a patch, and the patches of an image */
    int64_t rows, pitch;                 /* of each plane of its input */
    size_t *offsets, workspace_size;
    float *workspace;
} job;

static void copy_row(const job *j, int64_t image, int64_t channel, int64_t row, int64_t left,
                     float *to) {
    const graft_window *window = &j->conv->shape.window;
    int64_t begin = GRAFT_MAX(-left, 0), end = GRAFT_MIN(j->w->in - left, j->pitch);
    if (row < 0 || row >= j->h->in || begin >= end) begin = end = 0;
    memset(to, 0, (size_t)begin * sizeof *to);
    memset(to + end, 0, (size_t)(j->pitch - end) * sizeof *to);
    if (begin == end) return;
    int64_t channels = window->channels, pixel = row * j->w->in + left + begin;
    const float *x = j->conv->x + image * channels * window->inputs;
    if (j->conv->planar || channels == 1)
        memcpy(to + begin, x + channel * window->inputs + pixel,
               (size_t)(end - begin) * sizeof *to);
    else
        for (int64_t i = begin; i < end; i++) to[i] = x[pixel++ * channels + channel];
}

static void convolve_row(const job *j, graft_stem_row row) {
    const graft_stem_kernels *kernels = GRAFT_KERNELS(j->cx, stem);
    const graft_conv *conv = j->conv;
    graft_gemm_tiling tiling = graft_gemm_tiles(j->cx);
    size_t filters = (size_t)conv->shape.filters;
    float *y = row.y;
    bool bounds_suffice = graft_activation_bounds(&conv->activation, &row.low, &row.high);
    for (size_t f = 0; f < filters; f += kernels->filters) {
        size_t panel = f - f % tiling.panel;
        row.weights = conv->weights + panel * row.depth + f % tiling.panel;
        row.weights_step = GRAFT_MIN(tiling.panel, graft_round_up(filters - panel, tiling.lanes));
        row.bias = conv->bias ? conv->bias + f : NULL;
        row.y = y + f;
        row.filters = GRAFT_MIN(kernels->filters, filters - f);
        kernels->convolve(&row);
    }
    if (!bounds_suffice)
        GRAFT_KERNELS(j->cx, activation)
            ->apply(&conv->activation, y, 0, y, 0, 1, row.outputs * filters);
}

static void run_patches(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    const graft_conv_shape *shape = &j->conv->shape;
    float *planes = j->workspace + (size_t)worker * j->workspace_size;
    for (int64_t item = (int64_t)begin; item < (int64_t)end; item++) {
        int64_t image = item / j->across / j->down, top = item / j->across % j->down * j->height,
                left = item % j->across * j->width;
        for (int64_t c = 0; c < shape->window.channels; c++)
            for (int64_t i = 0; i < j->rows; i++)
                copy_row(j, image, c, top * j->h->stride - j->h->before + i,
                         left * j->w->stride - j->w->before, planes + (c * j->rows + i) * j->pitch);
        for (int64_t i = 0; i < j->height && top + i < j->h->out; i++)
            convolve_row(j,
                         (graft_stem_row){
                             planes + i * j->h->stride * j->pitch, j->offsets, depth_of(shape),
                             (size_t)j->w->stride,
                             .y = j->conv->y + ((image * j->h->out + top + i) * j->w->out + left) *
                                                   shape->filters,
                             .y_step = (size_t)shape->filters,
                             .outputs = (size_t)GRAFT_MIN(j->width, j->w->out - left)});
    }
}

static graft_status run(graft_ctx *cx, const graft_conv *conv) {
    const graft_window *window = &conv->shape.window;
    const size_t tallest = 4, widest = 168;
    job j = {cx, conv, &window->axis[GRAFT_HEIGHT], .w = &window->axis[GRAFT_WIDTH]};
    size_t width = (size_t)j.w->out, depth = depth_of(&conv->shape);
    j.height = GRAFT_MIN((int64_t)tallest, j.h->out);
    j.width = (int64_t)graft_round_up(graft_ceil_div(width, graft_ceil_div(width, widest)),
                                      GRAFT_KERNELS(cx, stem)->tile);
    j.down = (j.h->out + j.height - 1) / j.height;
    j.across = (j.w->out + j.width - 1) / j.width;
    j.rows = graft_axis_reach(j.h, j.height);
    j.pitch = graft_axis_reach(j.w, j.width);
    j.workspace_size = graft_round_up((size_t)(window->channels * j.rows * j.pitch), GRAFT_ALIGN);
    j.workspace = graft_scratch(cx, j.workspace_size, (size_t)graft_workers(cx) * sizeof(float));
    j.offsets = graft_scratch(cx, depth, sizeof *j.offsets);
    GRAFT_TRY(graft_ctx_status(cx));
    for (int64_t c = 0, k = 0; c < window->channels; c++)
        for (int64_t y = 0; y < j.h->kernel; y++)
            for (int64_t x = 0; x < j.w->kernel; x++)
                j.offsets[k++] =
                    (size_t)((c * j.rows + y * j.h->dilation) * j.pitch + x * j.w->dilation);
    return graft_parallel_items(cx, (size_t)(window->batch * j.down * j.across),
                                (size_t)(j.height * j.width * conv->shape.filters) * depth / 8,
                                run_patches, &j);
}

const graft_conv_method graft_conv_stem = {"conv_stem_f32",     serves, packed_size, pack, run,
                                           .takes_planes = true};
