/* Which method suits a convolution. */
#include "kernels/conv.h"
#include <string.h>

bool graft_conv_is_pointwise(const graft_conv_shape *shape) {
    const graft_window *w = &shape->window;
    for (int i = 0; i < w->rank; i++)
        if (w->axis[i].kernel != 1 || w->axis[i].stride != 1 || w->axis[i].before ||
            w->axis[i].after)
            return false;
    return shape->groups == 1 && !w->transposed;
}

/* Tiles of m x m outputs in the batch. An open size counts as a usual one for a layer so wide. */
static double tile_count(const graft_conv_shape *shape, int64_t m) {
    const graft_window *w = &shape->window;
    double tiles = (double)GRAFT_MAX(w->batch, 1) * (double)GRAFT_MAX(w->axis[GRAFT_DEPTH].out, 1);
    for (int i = GRAFT_HEIGHT; i <= GRAFT_WIDTH; i++) {
        int64_t dilation = w->axis[i].dilation, span = m * dilation;
        int64_t out =
            w->axis[i].out >= 0 ? w->axis[i].out : GRAFT_MAX(8192 / shape->filters, 16) * dilation;
        tiles *= (double)(out / span * dilation + GRAFT_MIN(out % span, dilation));
    }
    return tiles;
}

/* In multiply-adds; m is 1 for the direct method. The constants are measured on Zen 4. */
static double cost(const graft_conv_shape *shape, int64_t m) {
    const double per_weight_read = 12, per_transformed_value = 40;
    double channels = (double)shape->window.channels,
           filters = (double)graft_round_up((size_t)shape->filters, 16);
    double points = m == 1 ? 9 : (double)((m + 2) * (m + 2)), tiles = tile_count(shape, m);
    double transforms = m == 1 ? 0 : tiles * (channels + filters) * per_transformed_value;
    return points * (channels * filters * (tiles + per_weight_read) + transforms);
}

static const graft_conv_method *choose_3x3(const graft_conv_shape *shape) {
    double direct = cost(shape, 1), two = cost(shape, 2), four = cost(shape, 4);
    if (direct <= two && direct <= four) return &graft_conv_direct;
    return two <= four ? &graft_conv_winograd2 : &graft_conv_winograd4;
}

const graft_conv_method *graft_conv_choose(const graft_ctx *cx, const graft_conv_shape *shape,
                                           bool once) {
    if (shape->window.channels <= 0 || shape->filters <= 0 || shape->window.taps <= 0) return NULL;
    if (shape->groups > 1 && shape->filters / shape->groups < 16 &&
        graft_conv_depthwise.serves(shape))
        return &graft_conv_depthwise;
    if (once && cx->options->winograd && graft_conv_winograd4.serves(shape))
        return choose_3x3(shape);
    if (graft_conv_direct.serves(shape)) return &graft_conv_direct;
    return graft_conv_transposed.serves(shape) ? &graft_conv_transposed : NULL;
}

const graft_conv_method *graft_conv_method_named(const char *name, const graft_conv_shape *shape) {
    static const graft_conv_method *const methods[] = {&graft_conv_direct, &graft_conv_transposed,
                                                       &graft_conv_depthwise, &graft_conv_winograd2,
                                                       &graft_conv_winograd4};
    for (size_t i = 0; name && i < GRAFT_LEN(methods); i++)
        if (strcmp(name, methods[i]->name) == 0 && methods[i]->serves(shape)) return methods[i];
    return NULL;
}
