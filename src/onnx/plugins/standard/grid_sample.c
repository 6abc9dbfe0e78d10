/* GridSample and AffineGrid. */
#include "../copy.h"
#include "../inputs.h"
#include <string.h>

static graft_status parse_sample(const graft_onnx_node *src, graft_node *dst) {
    const char *mode = graft_onnx_string(src, "mode", "linear");
    /* Before opset 20 the modes were "bilinear" and "bicubic". */
    graft_set_string(dst, "mode", strncmp(mode, "bi", 2) == 0 ? mode + 2 : mode);
    graft_onnx_copy_string(src, dst, "padding_mode");
    graft_onnx_copy_bool(src, dst, "align_corners");
    return GRAFT_OK;
}

static graft_status parse_affine(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_bool(src, dst, "align_corners");
    return graft_onnx_take_input(src, dst, "size", 1);
}

const graft_plugin graft_onnx_grid_sample[] = {
    {"ai.onnx::16::GridSample", .op = "GridSample", .parse = parse_sample},
    {"ai.onnx::20::AffineGrid", .op = "AffineGrid", .parse = parse_affine},
    {"com.microsoft::1::GridSample", .op = "GridSample", .parse = parse_sample},
    {0}};
