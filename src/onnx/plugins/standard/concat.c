/* Concat, Split and Slice. */
#include "onnx/plugins/inputs.h"

static graft_status parse_concat_v1(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", 1));
    return GRAFT_OK;
}

static graft_status parse_concat_v4(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "axis");
    return parse_concat_v1(src, dst);
}

static graft_status parse_split_v2(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", 0));
    graft_set_ints(dst, "split", graft_onnx_ints(src, "split"));
    return GRAFT_OK;
}

static graft_status parse_split_v13(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", 0));
    graft_set_from_input(dst, "split", 1);
    return GRAFT_OK;
}

/* Opset 1 takes the lengths either way. */
static graft_status parse_split_v1(const graft_onnx_node *src, graft_node *dst) {
    return graft_onnx_has(src, "split") ? parse_split_v2(src, dst) : parse_split_v13(src, dst);
}

static graft_status parse_split_v18(const graft_onnx_node *src, graft_node *dst) {
    if (graft_onnx_has(src, "num_outputs")) {
        int64_t count = graft_onnx_int(src, "num_outputs", 0);
        GRAFT_REQUIRE(graft_onnx_ctx(src), count > 0, "'num_outputs' must be positive");
        GRAFT_REQUIRE(graft_onnx_ctx(src), !graft_onnx_has_input(src, 1),
                      "'split' and 'num_outputs' cannot both be given");
        graft_set_int(dst, "num_outputs", count);
    }
    return parse_split_v13(src, dst);
}

static graft_status parse_slice_v1(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "starts");
    graft_onnx_require(src, "ends");
    graft_set_ints(dst, "starts", graft_onnx_ints(src, "starts"));
    graft_set_ints(dst, "ends", graft_onnx_ints(src, "ends"));
    graft_set_ints(dst, "axes", graft_onnx_ints(src, "axes"));
    return GRAFT_OK;
}

static graft_status parse_slice_v10(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(graft_onnx_take_input(src, dst, "starts", 1));
    GRAFT_TRY(graft_onnx_take_input(src, dst, "ends", 2));
    graft_set_from_input(dst, "axes", 3);
    graft_set_from_input(dst, "steps", 4);
    return GRAFT_OK;
}

const graft_plugin graft_onnx_concat[] = {
    {"ai.onnx::1::Concat", .op = "Concat", .parse = parse_concat_v1},
    {"ai.onnx::4::Concat", .op = "Concat", .parse = parse_concat_v4},
    {"ai.onnx::1::Split", .op = "Split", .parse = parse_split_v1},
    {"ai.onnx::2::Split", .op = "Split", .parse = parse_split_v2},
    {"ai.onnx::13::Split", .op = "Split", .parse = parse_split_v13},
    {"ai.onnx::18::Split", .op = "Split", .parse = parse_split_v18},
    {"ai.onnx::1::Slice", .op = "Slice", .parse = parse_slice_v1},
    {"ai.onnx::10::Slice", .op = "Slice", .parse = parse_slice_v10},
    {0}};
