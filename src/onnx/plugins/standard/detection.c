/* The operators on a detector's boxes: RoiAlign, MaxRoiPool and NonMaxSuppression. */
#include "../copy.h"

static graft_status parse_align(const graft_onnx_node *src, graft_node *dst) {
    const char *transform = "coordinate_transformation_mode";
    if (graft_onnx_opset(src) < 16)
        graft_set_string(dst, transform, "output_half_pixel");
    else
        graft_onnx_copy_string(src, dst, transform);
    graft_onnx_copy_string(src, dst, "mode");
    graft_onnx_copy_int(src, dst, "output_height");
    graft_onnx_copy_int(src, dst, "output_width");
    graft_onnx_copy_int(src, dst, "sampling_ratio");
    graft_onnx_copy_float(src, dst, "spatial_scale");
    return GRAFT_OK;
}

static graft_status parse_pool(const graft_onnx_node *src, graft_node *dst) {
    graft_ints shape = graft_onnx_ints(src, "pooled_shape");
    GRAFT_REQUIRE(graft_onnx_ctx(src), shape.len == 2, "'pooled_shape' has %zu values, not 2",
                  shape.len);
    graft_set_int(dst, "output_height", shape.data[0]);
    graft_set_int(dst, "output_width", shape.data[1]);
    graft_onnx_copy_float(src, dst, "spatial_scale");
    return GRAFT_OK;
}

static graft_status parse_suppression(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_bool(src, dst, "center_point_box");
    return GRAFT_OK;
}

const graft_plugin graft_onnx_detection[] = {
    {"ai.onnx::8::RoiAlign", .op = "RoiAlign", .parse = parse_align}, /* for CANN */
    {"ai.onnx::10::RoiAlign", .op = "RoiAlign", .parse = parse_align},
    {"ai.onnx::1::MaxRoiPool", .op = "MaxRoiPool", .parse = parse_pool},
    {"ai.onnx::10::NonMaxSuppression", .op = "NonMaxSuppression", .parse = parse_suppression},
    {0}};
