/* A convolution as a bfloat16 matrix multiply, whose rows are the windows of the output pixels. */
#include "cpu/kernels/conv/pointwise.h"
#include "cpu/kernels/gemm/gemm_narrow.h"

static bool serves(const graft_conv_shape *shape) {
    return shape->groups == 1 && !shape->window.transposed &&
           shape->window.rank == GRAFT_SPATIAL_AXES;
}

bool graft_conv_prefers_bf16(const graft_ctx *cx, const graft_conv_method *chosen,
                             const graft_conv_shape *shape) {
    /* Winograd's large tiles save more than bfloat16 does, and thin layers wait for memory. */
    const int64_t least_width = 64;
    return graft_cpu_has(&cx->cpu, GRAFT_BF16_DOT) && serves(shape) &&
           (chosen == &graft_conv_direct || chosen == &graft_conv_winograd2 ||
            chosen == &graft_conv_winograd4_lean) &&
           shape->filters >= least_width &&
           shape->window.channels * shape->window.taps >= least_width;
}

static graft_narrow_matrix matrix_of(const graft_conv_shape *shape, const void *data) {
    return (graft_narrow_matrix){
        GRAFT_WEIGHTS_BF16,     (size_t)(shape->window.taps * shape->window.channels),
        (size_t)shape->filters, GRAFT_CHUNK,
        .rounds_a = true,       .data = data};
}

static size_t packed_size(const graft_ctx *cx, const graft_conv_shape *shape) {
    graft_narrow_matrix w = matrix_of(shape, NULL);
    return graft_narrow_bytes(cx, &w) / sizeof(float);
}

static graft_status pack(graft_ctx *cx, const graft_conv_shape *shape, graft_conv_weights weights,
                         float *packed) {
    graft_narrow_matrix w = matrix_of(shape, NULL);
    size_t channels = (size_t)shape->window.channels, taps = (size_t)shape->window.taps;
    graft_mark mark = graft_arena_mark(&cx->scratch);
    float *by_tap = graft_scratch(cx, w.k * w.n, sizeof *by_tap);
    if (!by_tap) return cx->status;
    for (size_t f = 0, from = 0; f < w.n; f++)
        for (size_t c = 0; c < channels; c++)
            for (size_t t = 0; t < taps; t++)
                by_tap[f * w.k + t * channels + c] = graft_conv_weight(weights, from++, f);
    graft_narrow_pack(
        cx, &w, &(graft_weight_source){by_tap, GRAFT_F32, .k_stride = 1, .n_stride = w.k}, packed);
    graft_arena_rewind(&cx->scratch, mark);
    return GRAFT_OK;
}

static const float *gather_window(const void *arg, size_t pixel, float *workspace) {
    const graft_conv *conv = arg;
    const graft_window *w = &conv->shape.window;
    const graft_window_axis *depth = &w->axis[GRAFT_DEPTH], *height = &w->axis[GRAFT_HEIGHT],
                            *width = &w->axis[GRAFT_WIDTH];
    int64_t line = (int64_t)pixel / width->out, plane = line / height->out;
    int64_t x = (int64_t)pixel % width->out, y = line % height->out, z = plane % depth->out;
    const float *image = conv->x + plane / depth->out * w->inputs * w->channels;
    size_t bytes = (size_t)w->channels * sizeof *workspace;
    float *to = workspace;
    for (int64_t i = 0; i < depth->kernel; i++) {
        int64_t from_z = graft_axis_source(depth, false, z, i);
        for (int64_t j = 0; j < height->kernel; j++) {
            int64_t from_y = graft_axis_source(height, false, y, j);
            for (int64_t k = 0; k < width->kernel; k++, to += w->channels) {
                int64_t from_x = graft_axis_source(width, false, x, k);
                if (from_z < 0 || from_y < 0 || from_x < 0) {
                    memset(to, 0, bytes);
                    continue;
                }
                const float *from =
                    image + ((from_z * height->in + from_y) * width->in + from_x) * w->channels;
                if (w->taps == 1) return from;
                memcpy(to, from, bytes);
            }
        }
    }
    return workspace;
}

static graft_status run(graft_ctx *cx, const graft_conv *conv) {
    const graft_window *window = &conv->shape.window;
    graft_narrow_matrix w = matrix_of(&conv->shape, conv->weights);
    graft_gemm g =
        graft_pointwise_gemm(conv, conv->x, conv->y, 0, (size_t)(window->batch * window->outputs));
    g.k = w.k;
    g.narrow = &w;
    graft_gemm_narrow(
        cx, &g,
        graft_conv_is_pointwise(&conv->shape) ? NULL : &(graft_row_source){gather_window, conv});
    return cx->status;
}

const graft_conv_method graft_conv_bf16 = {"conv_bf16", serves, packed_size,
                                           pack,        run,    .takes_residual = true};
