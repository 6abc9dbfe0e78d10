/* Resize, and Upsample, which it replaced. */
#include "../copy.h"
#include "../inputs.h"
#include <string.h>

/* Before opset 11, coordinates are not centred and rounding depends on the direction. */
static void parse_legacy_mode(const graft_onnx_node *src, graft_node *dst) {
    const char *mode = graft_onnx_string(src, "mode", "nearest");
    graft_set_string(dst, "mode", strcmp(mode, "bilinear") == 0 ? "linear" : mode);
    graft_set_string(dst, "coordinate_transformation_mode", "asymmetric");
    graft_set_string(dst, "nearest_mode", "legacy");
}

static graft_status parse_v1(const graft_onnx_node *src, graft_node *dst) {
    parse_legacy_mode(src, dst);
    graft_onnx_require(src, "height_scale");
    graft_onnx_require(src, "width_scale");
    const float scales[] = {1, 1, graft_onnx_float(src, "height_scale", 1),
                            graft_onnx_float(src, "width_scale", 1)};
    graft_set_floats(dst, "scales", (graft_floats){scales, GRAFT_LEN(scales)});
    return GRAFT_OK;
}

static graft_status parse_v7(const graft_onnx_node *src, graft_node *dst) {
    parse_legacy_mode(src, dst);
    graft_onnx_require(src, "scales");
    graft_onnx_copy_floats(src, dst, "scales");
    return GRAFT_OK;
}

static graft_status parse_v9(const graft_onnx_node *src, graft_node *dst) {
    parse_legacy_mode(src, dst);
    return graft_onnx_take_input(src, dst, "scales", 1);
}

static graft_status parse_v11(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_string(src, dst, "mode");
    graft_onnx_copy_string(src, dst, "coordinate_transformation_mode");
    graft_onnx_copy_string(src, dst, "nearest_mode");
    graft_onnx_copy_float(src, dst, "cubic_coeff_a");
    graft_onnx_copy_bool(src, dst, "exclude_outside");
    graft_onnx_copy_float(src, dst, "extrapolation_value");
    graft_set_from_input(dst, "roi", 1);
    graft_set_from_input(dst, "scales", 2);
    graft_set_from_input(dst, "sizes", 3);
    return GRAFT_OK;
}

static graft_status parse_v18(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_bool(src, dst, "antialias");
    graft_onnx_copy_ints(src, dst, "axes");
    graft_onnx_copy_string(src, dst, "keep_aspect_ratio_policy");
    return parse_v11(src, dst);
}

const graft_plugin graft_onnx_resize[] = {
    {"ai.onnx::1::Upsample", .op = "Resize", .parse = parse_v1},
    {"ai.onnx::7::Upsample", .op = "Resize", .parse = parse_v7},
    {"ai.onnx::9::Upsample", .op = "Resize", .parse = parse_v9},
    {"ai.onnx::10::Resize", .op = "Resize", .parse = parse_v9},
    {"ai.onnx::11::Resize", .op = "Resize", .parse = parse_v11},
    {"ai.onnx::18::Resize", .op = "Resize", .parse = parse_v18},
    {0}};
