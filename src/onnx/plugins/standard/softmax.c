/* Softmax and LogSoftmax. */
#include <graft/plugin.h>

/* Before opset 13 the input counts as a matrix, whose rows are all the axes from `axis` on. */
static graft_status parse_v1(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", 1));
    graft_set_bool(dst, "flatten", true);
    return GRAFT_OK;
}

static graft_status parse_v13(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", -1));
    return GRAFT_OK;
}

const graft_plugin graft_onnx_softmax[] = {
    {"ai.onnx::1::Softmax", .op = "Softmax", .parse = parse_v1},
    {"ai.onnx::13::Softmax", .op = "Softmax", .parse = parse_v13},
    {"ai.onnx::1::LogSoftmax", .op = "LogSoftmax", .parse = parse_v1},
    {"ai.onnx::13::LogSoftmax", .op = "LogSoftmax", .parse = parse_v13},
    {0}};
