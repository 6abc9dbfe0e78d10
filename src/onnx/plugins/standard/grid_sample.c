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

/* CANN's form, in which x may have its channels last. */
static graft_status parse_second(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_bool(src, dst, "channel_last");
    return parse_sample(src, dst);
}

static graft_status expand_second(const graft_node *node, graft_builder *b) {
    graft_value x = graft_data(b, 0);
    if (graft_get_bool(node, "channel_last")) {
        graft_node *first = GRAFT_EMIT(b, "Einsum", x);
        graft_set_string(first, "equation", "n...c->nc...");
        x = graft_output(first, 0);
    }
    graft_node *sample = GRAFT_EMIT(b, "GridSample", x, graft_data(b, 1));
    graft_inherit_attrs(sample, node);
    return graft_yield(b, 0, graft_output(sample, 0));
}

static graft_status parse_affine(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_bool(src, dst, "align_corners");
    return graft_onnx_take_input(src, dst, "size", 1);
}

const graft_plugin graft_onnx_grid_sample[] = {
    {"ai.onnx::11::GridSample", .op = "GridSample",
     .parse = parse_sample}, /* these three for CANN */
    {"ai.onnx::11::GridSample3D", .op = "GridSample", .parse = parse_sample},
    {"ai.onnx::11::GridSampleV2", .parse = parse_second, .expand = expand_second},
    {"ai.onnx::16::GridSample", .op = "GridSample", .parse = parse_sample},
    {"ai.onnx::8::AffineGrid", .op = "AffineGrid", .parse = parse_affine}, /* for CANN */
    {"ai.onnx::20::AffineGrid", .op = "AffineGrid", .parse = parse_affine},
    {"com.microsoft::1::GridSample", .op = "GridSample", .parse = parse_sample},
    {0}};
