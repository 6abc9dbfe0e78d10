/* Sequences and optionals. An empty one has no element type in the IR. */
#include <graft/plugin.h>

static graft_status parse_empty(const graft_onnx_node *src, graft_node *dst) {
    (void)dst;
    graft_onnx_dtype(src, "dtype", GRAFT_F32);
    GRAFT_REQUIRE(graft_onnx_ctx(src), graft_onnx_input_count(src) == 0, "takes no inputs");
    return GRAFT_OK;
}

static graft_status parse_optional(const graft_onnx_node *src, graft_node *dst) {
    (void)dst;
    GRAFT_REQUIRE(graft_onnx_ctx(src), graft_onnx_has(src, "type") || graft_onnx_has_input(src, 0),
                  "needs an input or the attribute 'type'");
    return GRAFT_OK;
}

static graft_status parse_split(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", 0));
    graft_set_bool(dst, "keepdims", graft_onnx_int(src, "keepdims", 1));
    return GRAFT_OK;
}

static graft_status parse_concat(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "axis");
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", 0));
    graft_set_bool(dst, "new_axis", graft_onnx_int(src, "new_axis", 0));
    return GRAFT_OK;
}

const graft_plugin graft_onnx_container[] = {
    {"ai.onnx::11::SequenceEmpty", .op = "SequenceConstruct", .parse = parse_empty},
    {"ai.onnx::11::SequenceConstruct", .op = "SequenceConstruct"},
    {"ai.onnx::11::SequenceAt", .op = "SequenceAt"},
    {"ai.onnx::11::SequenceInsert", .op = "SequenceInsert"},
    {"ai.onnx::11::SequenceErase", .op = "SequenceErase"},
    {"ai.onnx::11::SequenceLength", .op = "SequenceLength"},
    {"ai.onnx::11::SplitToSequence", .op = "SplitToSequence", .parse = parse_split},
    {"ai.onnx::11::ConcatFromSequence", .op = "ConcatFromSequence", .parse = parse_concat},
    {"ai.onnx::15::Optional", .op = "Optional", .parse = parse_optional},
    {"ai.onnx::15::OptionalHasElement", .op = "OptionalHasElement"},
    {"ai.onnx::15::OptionalGetElement", .op = "OptionalGetElement"},
    {0}};
