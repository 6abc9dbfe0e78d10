/* Pad and CenterCropPad. */
#include "onnx/plugins/inputs.h"

/* Before opset 11 the pads, whose name is the variant, and the value are attributes. */
static graft_status parse_v1(const graft_onnx_node *src, graft_node *dst) {
    const char *pads = graft_onnx_variant(src);
    graft_onnx_require(src, pads);
    graft_set_ints(dst, "pads", graft_onnx_ints(src, pads));
    graft_set_string(dst, "mode", graft_onnx_string(src, "mode", "constant"));
    graft_set_float(dst, "value", graft_onnx_float(src, "value", 0));
    return GRAFT_OK;
}

static graft_status expand_v1(const graft_node *node, graft_builder *b) {
    graft_value data = graft_data(b, 0);
    double value = graft_get_float(node, "value");
    graft_node *pad =
        GRAFT_EMIT(b, "Pad", data, value == 0 ? NULL : graft_const_like(b, data, value));
    graft_inherit_attrs(pad, node);
    return graft_yield(b, 0, graft_output(pad, 0));
}

static graft_status parse_v11(const graft_onnx_node *src, graft_node *dst) {
    graft_set_string(dst, "mode", graft_onnx_string(src, "mode", "constant"));
    return graft_onnx_take_input(src, dst, "pads", 1);
}

static graft_status parse_v18(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(parse_v11(src, dst));
    graft_set_from_input(dst, "axes", 3);
    return GRAFT_OK;
}

static graft_status parse_center(const graft_onnx_node *src, graft_node *dst) {
    graft_set_ints(dst, "axes", graft_onnx_ints(src, "axes"));
    return graft_onnx_take_input(src, dst, "shape", 1);
}

const graft_plugin graft_onnx_pad[] = {
    {"ai.onnx::1::Pad", .parse = parse_v1, .expand = expand_v1, .variant = "paddings"},
    {"ai.onnx::2::Pad", .parse = parse_v1, .expand = expand_v1, .variant = "pads"},
    {"ai.onnx::11::Pad", .op = "Pad", .parse = parse_v11},
    {"ai.onnx::18::Pad", .op = "Pad", .parse = parse_v18},
    {"ai.onnx::18::CenterCropPad", .op = "CenterCropPad", .parse = parse_center},
    {0}};
