/* Transpose, DepthToSpace and SpaceToDepth. */
#include <graft/plugin.h>

static graft_status parse_transpose(const graft_onnx_node *src, graft_node *dst) {
    graft_set_ints(dst, "perm", graft_onnx_ints(src, "perm"));
    return GRAFT_OK;
}

static graft_status parse_blocks(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "blocksize");
    graft_set_int(dst, "blocksize", graft_onnx_int(src, "blocksize", 0));
    graft_set_string(dst, "mode", graft_onnx_string(src, "mode", "DCR"));
    return GRAFT_OK;
}

const graft_plugin graft_onnx_transpose[] = {
    {"ai.onnx::1::Transpose", .op = "Transpose", .parse = parse_transpose},
    {"ai.onnx::1::DepthToSpace", .op = "DepthToSpace", .parse = parse_blocks},
    {"ai.onnx::1::SpaceToDepth", .op = "SpaceToDepth", .parse = parse_blocks},
    {0}};
