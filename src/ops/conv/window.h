/* From the attributes of a convolution or pool to its geometry at one input shape. */
#ifndef GRAFT_OPS_CONV_WINDOW_H
#define GRAFT_OPS_CONV_WINDOW_H

#include "cpu/kernels/window/window.h"
#include "ops/ops.h"

/* The first member of an operator's attributes, which lists GRAFT_WINDOW_FIELDS among its fields.
 * All but channels_last have ONNX's meaning, and an empty list is the default. */
typedef struct graft_window_attrs {
    graft_ints kernel_shape, strides, dilations, pads, output_padding, output_shape;
    const char *auto_pad;
    bool ceil_mode;
    bool channels_last; /* of the input and the output; never of the weights */
} graft_window_attrs;

#define GRAFT_WINDOW_FIELDS                                                                       \
    GRAFT_FIELD(graft_window_attrs, kernel_shape), GRAFT_FIELD(graft_window_attrs, strides),      \
        GRAFT_FIELD(graft_window_attrs, dilations), GRAFT_FIELD(graft_window_attrs, pads),        \
        GRAFT_FIELD(graft_window_attrs, output_padding),                                          \
        GRAFT_FIELD(graft_window_attrs, output_shape), GRAFT_FIELD(graft_window_attrs, auto_pad), \
        GRAFT_FIELD(graft_window_attrs, ceil_mode), GRAFT_FIELD(graft_window_attrs, channels_last)

/* Checks the attributes and slides the window over an image of shape `x`, whose rank is known.
 * `kernel` has one size for each spatial axis; NULL means the attribute kernel_shape. Sizes may be
 * open, and so then are those that follow from them. */
graft_status graft_window_resolve(graft_ctx *cx, const graft_window_attrs *attrs, bool transposed,
                                  const graft_shape *x, const int64_t *kernel, graft_window *w);

/* The shape of the output, given its channels. */
graft_shape graft_window_output(const graft_window *w, int64_t channels);

/* Where an element lies in a dense batch of images, in either layout. */
typedef struct graft_image_strides {
    int64_t image, channel, position;
} graft_image_strides;

static inline graft_image_strides graft_image_layout(bool channels_last, int64_t channels,
                                                     int64_t positions) {
    return (graft_image_strides){channels * positions, channels_last ? 1 : positions,
                                 channels_last ? channels : 1};
}

#endif
