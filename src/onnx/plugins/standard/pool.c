#include "window.h"

static graft_status parse_pool(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "kernel_shape");
    graft_set_bool(dst, "ceil_mode", graft_onnx_int(src, "ceil_mode", 0));
    return graft_onnx_parse_window(src, dst);
}

static graft_status parse_max(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "storage_order", graft_onnx_int(src, "storage_order", 0));
    return parse_pool(src, dst);
}

static graft_status parse_average(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "count_include_pad", graft_onnx_int(src, "count_include_pad", 0));
    return parse_pool(src, dst);
}

/* p is a float in opset 1, and an int after. */
static graft_status parse_p(const graft_onnx_node *src, graft_node *dst) {
    graft_set_float(dst, "p",
                    graft_onnx_opset(src) < 2 ? graft_onnx_float(src, "p", 2)
                                              : (double)graft_onnx_int(src, "p", 2));
    return GRAFT_OK;
}

static graft_status parse_lp(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(parse_p(src, dst));
    return parse_pool(src, dst);
}

static graft_status parse_unpool(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "kernel_shape");
    graft_set_from_input(dst, "output_shape", 2);
    return graft_onnx_parse_window(src, dst);
}

const graft_plugin graft_onnx_pool[] = {
    {"ai.onnx::1::MaxPool", .op = "MaxPool", .parse = parse_max},
    {"ai.onnx::1::AveragePool", .op = "AveragePool", .parse = parse_average},
    {"ai.onnx::1::LpPool", .op = "LpPool", .parse = parse_lp},
    {"ai.onnx::1::GlobalMaxPool", .op = "GlobalMaxPool"},
    {"ai.onnx::1::GlobalAveragePool", .op = "GlobalAveragePool"},
    {"ai.onnx::1::GlobalLpPool", .op = "GlobalLpPool", .parse = parse_p},
    {"ai.onnx::9::MaxUnpool", .op = "MaxUnpool", .parse = parse_unpool},
    {0}};
