/* The layout NCHWc, in which ONNX Runtime saves an optimised model. A tensor keeps the shape NCHW,
 * with its channels padded to whole blocks, and its memory is [N, C / block, H, W, block].
 *
 * Here tensors keep the padding but stay in plain order, and each Conv puts its weights back in
 * order. The file does not state the block, which is a vector of the processor that saved it.
 * Unless the option "nchwc_block" does, graft takes its own processor's, like ONNX Runtime. */
#include "../standard/window.h"
#include "fused.h"
#include "ir/graph.h"
#include "onnx/plugins/emit.h"

#define HOW_TO_SAY "set nchwc_block to 16 for AVX-512 or Arm, and else to 8"

static int64_t block_size(const graft_node *node) {
    int64_t given = graft_node_ctx(node)->options->nchwc_block;
    if (given) return given;
    return graft_processor_has(GRAFT_AVX512) || graft_processor_has(GRAFT_NEON) ? 16 : 8;
}

static graft_status parse_reorder(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "channels_last", graft_onnx_int(src, "channels_last", 0));
    graft_set_int(dst, "channels", graft_onnx_int(src, "channels", 0));
    return GRAFT_OK;
}

static graft_status expand_input(const graft_node *node, graft_builder *b) {
    graft_value x = graft_data(b, 0);
    if (graft_get_bool(node, "channels_last"))
        x = graft_emit_transpose(b, x, GRAFT_INTS(0, 3, 1, 2));
    graft_value missing = GRAFT_APPLY(b, "Mod", GRAFT_APPLY(b, "Neg", graft_emit_dim(b, x, 1)),
                                      graft_emit_size(b, block_size(node)));
    graft_value pads = GRAFT_APPLY(b, "Concat", graft_emit_size(b, 0), missing);
    graft_node *pad = GRAFT_EMIT(b, "Pad", x);
    graft_set_ints(pad, "axes", GRAFT_INTS(1));
    graft_set_from_value(pad, "pads", pads);
    return graft_yield(b, 0, graft_output(pad, 0));
}

static graft_status expand_output(const graft_node *node, graft_builder *b) {
    int64_t channels = graft_get_int(node, "channels");
    GRAFT_REQUIRE(graft_node_ctx(node), channels > 0, "attribute 'channels' must be positive");
    if (!graft_node_ctx(node)->options->nchwc_block)
        graft_warn(graft_node_ctx(node),
                   "the file does not state its block of channels, and %d is assumed. If another "
                   "kind of processor saved it, the numbers are wrong: " HOW_TO_SAY,
                   (int)block_size(node));
    graft_value y = graft_emit_slice(b, graft_data(b, 0), 1, 0, channels);
    if (graft_get_bool(node, "channels_last"))
        y = graft_emit_transpose(b, y, GRAFT_INTS(0, 2, 3, 1));
    return graft_yield(b, 0, y);
}

/* Weights lie as [O / block, I / block, H, W, block of I, block of O]. With fewer inputs than a
 * block, as in a first or a depthwise layer, they lie as [O / block, I, H, W, block of O]. */
static graft_status expand_conv(const graft_node *node, graft_builder *b) {
    graft_value w = graft_data(b, 1);
    GRAFT_REQUIRE(graft_node_ctx(node), graft_is_const(w) && w->tensor.shape.rank == 4,
                  "the weights must be a constant of rank 4");
    const graft_shape shape = w->tensor.shape;
    int64_t block = block_size(node), inner = shape.dims[1] < block ? 1 : block;
    GRAFT_REQUIRE(graft_node_ctx(node), shape.dims[0] % block == 0 && shape.dims[1] % inner == 0,
                  "the weights are not in blocks of %d channels, so another kind of processor "
                  "saved them: " HOW_TO_SAY,
                  (int)block);
    w = graft_emit_reshape(
        b, w, GRAFT_INTS(shape.dims[0] / block, shape.dims[1] / inner, -1, inner, block));
    w = graft_emit_transpose(b, w, GRAFT_INTS(0, 4, 1, 3, 2));
    return graft_ms_fused_conv(node, b, graft_emit_reshape(b, w, (graft_ints){shape.dims, 4}));
}

static graft_status parse_pool(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "kernel_shape");
    graft_onnx_copy_bool(src, dst, "ceil_mode");
    graft_onnx_copy_bool(src, dst, "count_include_pad");
    return graft_onnx_parse_window(src, dst);
}

static graft_status parse_upsample(const graft_onnx_node *src, graft_node *dst) {
    graft_ints scales = graft_onnx_ints(src, "scales");
    float factors[4];
    GRAFT_REQUIRE(graft_onnx_ctx(src), scales.len == 4,
                  "attribute 'scales' must have four numbers");
    for (int i = 0; i < 4; i++) factors[i] = (float)scales.data[i];
    graft_set_floats(dst, "scales", (graft_floats){factors, 4});
    graft_set_string(dst, "mode", graft_onnx_string(src, "mode", "nearest"));
    graft_set_string(dst, "nearest_mode", "floor");
    graft_set_string(dst, "coordinate_transformation_mode",
                     graft_onnx_string(src, "coordinate_transformation_mode", "asymmetric"));
    return GRAFT_OK;
}

#define KEY(op) "com.microsoft.nchwc::1::" op

const graft_plugin graft_onnx_ms_nchwc[] = {
    {KEY("ReorderInput"), .parse = parse_reorder, .expand = expand_input},
    {KEY("ReorderOutput"), .parse = parse_reorder, .expand = expand_output},
    {KEY("Conv"), .parse = graft_ms_parse_fused_conv, .expand = expand_conv},
    {KEY("MaxPool"), "MaxPool", .parse = parse_pool},
    {KEY("AveragePool"), "AveragePool", .parse = parse_pool},
    {KEY("GlobalMaxPool"), .op = "GlobalMaxPool"},
    {KEY("GlobalAveragePool"), .op = "GlobalAveragePool"},
    {KEY("Upsample"), "Resize", .parse = parse_upsample},
    {0}};
