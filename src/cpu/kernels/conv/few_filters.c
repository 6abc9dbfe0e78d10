/* Convolution into a few channels: a blur, a FIR filter, or the last layer of a mask. The weights
 * stay in ONNX's layout. */
#include "cpu/kernels/conv/conv.h"
#include "cpu/kernels/window/planar.h"

static bool serves(const graft_conv_shape *shape) {
    int64_t most_channels = shape->filters <= 2 ? 64 : GRAFT_FEW_CHANNELS;
    return shape->filters <= GRAFT_FEW_CHANNELS && shape->window.channels <= most_channels &&
           graft_planar_serves(&shape->window);
}

static size_t packed_size(const graft_ctx *cx, const graft_conv_shape *shape) {
    (void)cx;
    return (size_t)(shape->filters * shape->window.channels / shape->groups * shape->window.taps);
}

static graft_status pack(graft_ctx *cx, const graft_conv_shape *shape, graft_conv_weights weights,
                         float *packed) {
    size_t count = packed_size(cx, shape), each = count / (size_t)shape->filters;
    for (size_t i = 0; i < count; i++) packed[i] = graft_conv_weight(weights, i, i / each);
    return GRAFT_OK;
}

static graft_status run(graft_ctx *cx, const graft_conv *conv) {
    return graft_planar_run(cx, &(graft_planar){GRAFT_PLANAR_CONV, &conv->shape.window,
                                                conv->shape.groups, conv->shape.filters,
                                                conv->planar, conv->x, conv->y, conv->weights,
                                                conv->bias, .activation = conv->activation});
}

const graft_conv_method graft_conv_few_filters = {
    "conv_few_filters_f32", serves, packed_size, pack, run, .takes_planes = true};
