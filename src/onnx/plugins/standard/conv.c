#include "window.h"

graft_status graft_onnx_parse_window(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_ints(src, dst, "kernel_shape");
    graft_onnx_copy_ints(src, dst, "strides");
    graft_onnx_copy_ints(src, dst, "dilations");
    graft_onnx_copy_ints(src, dst, "pads");
    if (graft_onnx_has(src, "auto_pad"))
        graft_set_string(dst, "auto_pad", graft_onnx_string(src, "auto_pad", "NOTSET"));
    return GRAFT_OK;
}

graft_status graft_onnx_parse_conv(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "group", graft_onnx_int(src, "group", 1));
    return graft_onnx_parse_window(src, dst);
}

static graft_status parse_transposed(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_ints(src, dst, "output_padding");
    graft_onnx_copy_ints(src, dst, "output_shape");
    return graft_onnx_parse_conv(src, dst);
}

const graft_plugin graft_onnx_conv[] = {
    {"ai.onnx::1::Conv", .op = "Conv", .parse = graft_onnx_parse_conv},
    {"ai.onnx::1::ConvTranspose", .op = "ConvTranspose", .parse = parse_transposed},
    {0}};
