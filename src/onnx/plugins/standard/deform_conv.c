/* A deformable convolution is sampling, then a pointwise convolution along the flattened image. */
#include "window.h"

enum { X, WEIGHTS, OFFSET, BIAS, MASK };

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_int(src, dst, "offset_group");
    return graft_onnx_parse_conv(src, dst);
}

static graft_status expand(const graft_node *node, graft_builder *b) {
    graft_value weights = graft_data(b, WEIGHTS), offset = graft_data(b, OFFSET);
    graft_node *columns =
        GRAFT_EMIT(b, "DeformColumns", graft_data(b, X), weights, offset, graft_data(b, MASK));
    graft_inherit_attrs(columns, node);
    graft_node *pointwise = GRAFT_EMIT(b, "Reshape", weights);
    graft_set_ints(pointwise, "shape", GRAFT_INTS(0, -1, 1));
    graft_node *conv = GRAFT_EMIT(b, "Conv", graft_output(columns, 0), graft_output(pointwise, 0),
                                  graft_data(b, BIAS));
    graft_set_int(conv, "group", graft_get_int(node, "group"));

    graft_node *image = GRAFT_EMIT(b, "Shape", offset);
    graft_set_int(image, "start", 2);
    graft_node *shape =
        GRAFT_EMIT(b, "Concat", graft_const_ints(b, GRAFT_INTS(0, 0)), graft_output(image, 0));
    graft_set_int(shape, "axis", 0);
    graft_node *y = GRAFT_EMIT(b, "Reshape", graft_output(conv, 0));
    graft_set_from_value(y, "shape", graft_output(shape, 0));
    return graft_yield(b, 0, graft_output(y, 0));
}

const graft_plugin graft_onnx_deform_conv[] = {
    {"ai.onnx::19::DeformConv", .parse = parse, .expand = expand}, {0}};
