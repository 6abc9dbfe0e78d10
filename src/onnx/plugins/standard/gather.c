/* The Gather and Scatter families. */
#include <graft/plugin.h>

static graft_status parse_axis(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", 0));
    return GRAFT_OK;
}

const graft_plugin graft_onnx_gather[] = {
    {"ai.onnx::1::Gather", .op = "Gather", .parse = parse_axis}, {0}};
