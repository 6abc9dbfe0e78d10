/* The Gather and Scatter families. */
#include <graft/plugin.h>

static graft_status parse_axis(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", 0));
    return GRAFT_OK;
}

static graft_status parse_gather_nd(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "batch_dims", graft_onnx_int(src, "batch_dims", 0));
    return GRAFT_OK;
}

static graft_status parse_scatter_nd(const graft_onnx_node *src, graft_node *dst) {
    graft_set_string(dst, "reduction", graft_onnx_string(src, "reduction", "none"));
    return GRAFT_OK;
}

static graft_status parse_scatter_elements(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(parse_axis(src, dst));
    return parse_scatter_nd(src, dst);
}

static graft_status parse_tensor_scatter(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", -2));
    graft_set_string(dst, "mode", graft_onnx_string(src, "mode", "linear"));
    return GRAFT_OK;
}

const graft_plugin graft_onnx_gather[] = {
    {"ai.onnx::1::Gather", .op = "Gather", .parse = parse_axis},
    {"ai.onnx::8::GatherElements", .op = "GatherElements", .parse = parse_axis}, /* for CANN */
    {"ai.onnx::11::GatherElements", .op = "GatherElements", .parse = parse_axis},
    {"ai.onnx::8::GatherND", .op = "GatherND", .parse = parse_gather_nd}, /* for CANN */
    {"ai.onnx::11::GatherND", .op = "GatherND", .parse = parse_gather_nd},
    {"ai.onnx::9::Scatter", .op = "ScatterElements", .parse = parse_axis},
    {"ai.onnx::11::ScatterElements", .op = "ScatterElements", .parse = parse_scatter_elements},
    {"ai.onnx::8::ScatterND", .op = "ScatterND", .parse = parse_scatter_nd}, /* for CANN */
    {"ai.onnx::11::ScatterND", .op = "ScatterND", .parse = parse_scatter_nd},
    {"ai.onnx::24::TensorScatter", .op = "TensorScatter", .parse = parse_tensor_scatter},
    {0}};
