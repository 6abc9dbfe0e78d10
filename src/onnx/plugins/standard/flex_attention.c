#include "../copy.h"

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    if (graft_onnx_has(src, "score_mod"))
        graft_set_graph(dst, "score_mod", graft_onnx_graph(src, "score_mod"));
    if (graft_onnx_has(src, "prob_mod"))
        graft_set_graph(dst, "prob_mod", graft_onnx_graph(src, "prob_mod"));
    if (graft_onnx_has(src, "softmax_precision"))
        graft_set_dtype(dst, "softmax_precision",
                        graft_onnx_dtype(src, "softmax_precision", GRAFT_F32));
    graft_onnx_copy_float(src, dst, "scale");
    return GRAFT_OK;
}

const graft_plugin graft_onnx_flex_attention[] = {
    {"ai.onnx.preview::1::FlexAttention", .op = "FlexAttention", .parse = parse}, {0}};
