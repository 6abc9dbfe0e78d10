/* MatMul, Gemm and GroupedMatMul. */
#include <graft/plugin.h>

/* ONNX's MatMul has no attributes, but Ascend's tools give it Gemm's two transposes. */
static graft_status parse_matmul(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "transA", graft_onnx_int(src, "transA", 0));
    graft_set_bool(dst, "transB", graft_onnx_int(src, "transB", 0));
    return GRAFT_OK;
}

static graft_status parse_gemm(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_has(src, "broadcast"); /* before opset 7, C only broadcast when asked to */
    graft_set_float(dst, "alpha", graft_onnx_float(src, "alpha", 1));
    graft_set_float(dst, "beta", graft_onnx_float(src, "beta", 1));
    if (graft_onnx_opset(src) >= 29) graft_set_bool(dst, "batched", true);
    return parse_matmul(src, dst);
}

static graft_status parse_grouped(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "transB", graft_onnx_int(src, "transB", 0));
    return GRAFT_OK;
}

const graft_plugin graft_onnx_matmul[] = {
    {"ai.onnx::1::MatMul", .op = "MatMul", .parse = parse_matmul},
    {"ai.onnx::1::Gemm", .op = "Gemm", .parse = parse_gemm},
    {"ai.onnx::29::GroupedMatMul", .op = "GroupedMatMul", .parse = parse_grouped},
    {0}};
