#include "../copy.h"

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "equation");
    graft_onnx_copy_string(src, dst, "equation");
    return GRAFT_OK;
}

const graft_plugin graft_onnx_einsum[] = {
    {"ai.onnx::8::Einsum", .op = "Einsum", .parse = parse}, /* for CANN */
    {"ai.onnx::12::Einsum", .op = "Einsum", .parse = parse},
    {0}};
