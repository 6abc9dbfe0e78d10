/* ONNX Runtime's operators for weights that are quantised in blocks. */
#include <graft/plugin.h>

static graft_status parse_matmul(const graft_onnx_node *src, graft_node *dst) {
    if (graft_onnx_int(src, "weight_prepacked", 0))
        return graft_fail(graft_onnx_ctx(src), GRAFT_UNSUPPORTED,
                          "the weights are laid out for a GPU; quantise with weight_prepacked=0");
    graft_onnx_require(src, "K");
    graft_onnx_require(src, "N");
    graft_onnx_require(src, "block_size");
    graft_set_int(dst, "k", graft_onnx_int(src, "K", 0));
    graft_set_int(dst, "n", graft_onnx_int(src, "N", 0));
    graft_set_int(dst, "block_size", graft_onnx_int(src, "block_size", 0));
    graft_set_int(dst, "bits", graft_onnx_int(src, "bits", 4));
    /* Levels 2 and 3 allow 16-bit floats, which are no faster here. */
    graft_set_bool(dst, "allows_int8", graft_onnx_int(src, "accuracy_level", 0) == 4);
    return GRAFT_OK;
}

static graft_status expand_matmul(const graft_node *node, graft_builder *b) {
    graft_node *weights = GRAFT_EMIT(b, "DequantizeBlocks", graft_data(b, 1), graft_data(b, 2),
                                     graft_data(b, 3), graft_data(b, 4));
    graft_inherit_attrs(weights, node);
    graft_node *product = GRAFT_EMIT(b, "MatMul", graft_data(b, 0), graft_output(weights, 0));
    graft_set_bool(product, "transB", true);
    graft_value y = graft_output(product, 0), bias = graft_data(b, 5);
    return graft_yield(b, 0, bias ? GRAFT_APPLY(b, "Add", y, bias) : y);
}

static graft_status parse_gather(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "gather_axis", graft_onnx_int(src, "gather_axis", 0));
    graft_set_int(dst, "quantize_axis", graft_onnx_int(src, "quantize_axis", 1));
    graft_set_int(dst, "block_size", graft_onnx_int(src, "block_size", 128));
    graft_set_int(dst, "bits", graft_onnx_int(src, "bits", 4));
    return GRAFT_OK;
}

const graft_plugin graft_onnx_n_bits[] = {
    {"com.microsoft::1::MatMulNBits", .parse = parse_matmul, .expand = expand_matmul},
    {"com.microsoft::1::GatherBlockQuantized", .op = "GatherBlockQuantized", .parse = parse_gather},
    {0}};
