/* Expand, Tile and ConstantOfShape. */
#include "onnx/plugins/inputs.h"

static graft_status parse_expand(const graft_onnx_node *src, graft_node *dst) {
    return graft_onnx_take_input(src, dst, "shape", 1);
}

static graft_status parse_tile_v6(const graft_onnx_node *src, graft_node *dst) {
    return graft_onnx_take_input(src, dst, "repeats", 1);
}

/* Opset 1 repeats along one axis, which is an input too. */
static graft_status parse_tile_v1(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "partial", true);
    GRAFT_TRY(parse_tile_v6(src, dst));
    return graft_onnx_take_input(src, dst, "axis", 2);
}

static graft_status parse_constant(const graft_onnx_node *src, graft_node *dst) {
    graft_set_tensor(dst, "value", graft_onnx_tensor(src, "value"));
    return graft_onnx_take_input(src, dst, "shape", 0);
}

const graft_plugin graft_onnx_expand[] = {
    {"ai.onnx::8::Expand", .op = "Expand", .parse = parse_expand},
    {"ai.onnx::1::Tile", .op = "Tile", .parse = parse_tile_v1},
    {"ai.onnx::6::Tile", .op = "Tile", .parse = parse_tile_v6},
    {"ai.onnx::8::ConstantOfShape", .op = "ConstantOfShape",
     .parse = parse_constant}, /* for CANN */
    {"ai.onnx::9::ConstantOfShape", .op = "ConstantOfShape", .parse = parse_constant},
    {0}};
