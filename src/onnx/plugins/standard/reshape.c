/* Identity, Reshape, Flatten, Squeeze, Unsqueeze, Shape and Size. */
#include "onnx/plugins/inputs.h"

static graft_status parse_reshape_v1(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_has(src, "consumed_inputs"); /* a hint with no meaning here */
    graft_set_ints(dst, "shape", graft_onnx_ints(src, "shape"));
    return GRAFT_OK;
}

static graft_status parse_reshape_v5(const graft_onnx_node *src, graft_node *dst) {
    return graft_onnx_take_input(src, dst, "shape", 1);
}

static graft_status parse_reshape_v14(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "allowzero", graft_onnx_int(src, "allowzero", 0));
    return parse_reshape_v5(src, dst);
}

static graft_status parse_flatten(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", 1));
    return GRAFT_OK;
}

static graft_status parse_squeeze_v1(const graft_onnx_node *src, graft_node *dst) {
    graft_set_ints(dst, "axes", graft_onnx_ints(src, "axes"));
    return GRAFT_OK;
}

static graft_status parse_squeeze_v13(const graft_onnx_node *src, graft_node *dst) {
    graft_set_from_input(dst, "axes", 1);
    graft_set_bool(dst, "noop_with_empty_axes", graft_onnx_has_input(src, 1));
    return GRAFT_OK;
}

static graft_status parse_unsqueeze_v1(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "axes");
    return parse_squeeze_v1(src, dst);
}

static graft_status parse_unsqueeze_v13(const graft_onnx_node *src, graft_node *dst) {
    return graft_onnx_take_input(src, dst, "axes", 1);
}

static graft_status parse_shape_v15(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "start", graft_onnx_int(src, "start", 0));
    if (graft_onnx_has(src, "end")) graft_set_int(dst, "end", graft_onnx_int(src, "end", 0));
    return GRAFT_OK;
}

const graft_plugin graft_onnx_reshape[] = {
    {"ai.onnx::1::Identity", .op = "Identity"},
    {"ai.onnx::1::Reshape", .op = "Reshape", .parse = parse_reshape_v1},
    {"ai.onnx::5::Reshape", .op = "Reshape", .parse = parse_reshape_v5},
    {"ai.onnx::14::Reshape", .op = "Reshape", .parse = parse_reshape_v14},
    {"ai.onnx::1::Flatten", .op = "Flatten", .parse = parse_flatten},
    {"ai.onnx::1::Squeeze", .op = "Squeeze", .parse = parse_squeeze_v1},
    {"ai.onnx::13::Squeeze", .op = "Squeeze", .parse = parse_squeeze_v13},
    {"ai.onnx::1::Unsqueeze", .op = "Unsqueeze", .parse = parse_unsqueeze_v1},
    {"ai.onnx::13::Unsqueeze", .op = "Unsqueeze", .parse = parse_unsqueeze_v13},
    {"ai.onnx::1::Shape", .op = "Shape"},
    {"ai.onnx::15::Shape", .op = "Shape", .parse = parse_shape_v15},
    {"ai.onnx::1::Size", .op = "Size"},
    {0}};
