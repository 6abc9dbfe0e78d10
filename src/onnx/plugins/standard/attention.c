/* Attention and RotaryEmbedding. */
#include <graft/plugin.h>

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_has(src, "softmax_precision"); /* never less precise than float32 or the inputs */
    graft_set_bool(dst, "is_causal", graft_onnx_int(src, "is_causal", 0));
    graft_set_int(dst, "q_num_heads", graft_onnx_int(src, "q_num_heads", 0));
    graft_set_int(dst, "kv_num_heads", graft_onnx_int(src, "kv_num_heads", 0));
    graft_set_int(dst, "qk_matmul_output_mode", graft_onnx_int(src, "qk_matmul_output_mode", 0));
    graft_set_int(dst, "left_window_size", graft_onnx_int(src, "left_window_size", -1));
    graft_set_int(dst, "right_window_size", graft_onnx_int(src, "right_window_size", -1));
    graft_set_float(dst, "softcap", graft_onnx_float(src, "softcap", 0));
    if (graft_onnx_has(src, "scale"))
        graft_set_float(dst, "scale", graft_onnx_float(src, "scale", 1));
    graft_set_bool(dst, "pad_mask", true);
    return GRAFT_OK;
}

static graft_status parse_rotary(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "interleaved", graft_onnx_int(src, "interleaved", 0));
    graft_set_int(dst, "num_heads", graft_onnx_int(src, "num_heads", 0));
    graft_set_int(dst, "rotary_embedding_dim", graft_onnx_int(src, "rotary_embedding_dim", 0));
    return GRAFT_OK;
}

const graft_plugin graft_onnx_attention[] = {
    {"ai.onnx::23::Attention", .op = "Attention", .parse = parse},
    {"ai.onnx::23::RotaryEmbedding", .op = "RotaryEmbedding", .parse = parse_rotary},
    {0}};
