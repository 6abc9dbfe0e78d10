/* Reductions, the index of an extreme, and running totals. */
#include "../copy.h"

static graft_status parse_attribute(const graft_onnx_node *src, graft_node *dst) {
    graft_set_ints(dst, "axis", graft_onnx_ints(src, "axes"));
    graft_set_bool(dst, "keep_dims", graft_onnx_int(src, "keepdims", 1));
    graft_onnx_copy_bool(src, dst, "noop_with_empty_axes"); /* CANN reads it at any opset */
    return GRAFT_OK;
}

static graft_status parse_input(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_REQUIRE(graft_onnx_ctx(src), !graft_onnx_has(src, "axes"),
                  "'axes' is an input at opset %d, not an attribute", graft_onnx_opset(src));
    GRAFT_TRY(parse_attribute(src, dst));
    graft_set_from_input(dst, "axis", 1);
    return GRAFT_OK;
}

static graft_status parse_axis(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", 0));
    return GRAFT_OK;
}

static graft_status parse_arg(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "keep_dims", graft_onnx_int(src, "keepdims", 1));
    graft_set_bool(dst, "select_last_index", graft_onnx_int(src, "select_last_index", 0));
    return parse_axis(src, dst);
}

static graft_status parse_running(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "exclusive", graft_onnx_int(src, "exclusive", 0));
    graft_set_bool(dst, "reverse", graft_onnx_int(src, "reverse", 0));
    return GRAFT_OK;
}

/* clang-format off */
/* `version` is the one in which the axes became an input. */
#define REDUCTION(name, version, op) \
    {"ai.onnx::1::" name, op, .parse = parse_attribute}, \
    {"ai.onnx::" #version "::" name, op, .parse = parse_input}
#define SAME_NAME(name, version) REDUCTION(name, version, name)

const graft_plugin graft_onnx_reduce[] = {
    SAME_NAME("ReduceSum", 13),
    SAME_NAME("ReduceMean", 18),
    SAME_NAME("ReduceProd", 18),
    SAME_NAME("ReduceMax", 18),
    SAME_NAME("ReduceMin", 18),
    SAME_NAME("ReduceL1", 18),
    SAME_NAME("ReduceL2", 18),
    SAME_NAME("ReduceLogSum", 18),
    SAME_NAME("ReduceLogSumExp", 18),
    REDUCTION("ReduceSumSquare", 18, "SquareSumV1"),
    {"ai.onnx::1::ArgMax", "ArgMax", .parse = parse_arg},
    {"ai.onnx::1::ArgMin", "ArgMin", .parse = parse_arg},
    {"ai.onnx::8::CumSum", "CumSum", .parse = parse_running}, /* for CANN */
{"ai.onnx::11::CumSum", "CumSum", .parse = parse_running},
    {"ai.onnx::26::CumProd", "CumProd", .parse = parse_running},
    {"ai.onnx::29::LogCumSumExp", "LogCumSumExp", .parse = parse_axis},
    {0}};
/* clang-format on */
