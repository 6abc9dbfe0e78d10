/* Range, EyeLike and OneHot. */
#include "onnx/plugins/inputs.h"

static graft_status parse_range_v27(const graft_onnx_node *src, graft_node *dst) {
    (void)dst;
    graft_onnx_int(src, "stash_type", 1); /* float64, in which graft counts, covers every choice */
    return GRAFT_OK;
}

static graft_status expand_range(const graft_node *node, graft_builder *b) {
    graft_value start = graft_data(b, 0), limit = graft_data(b, 1), delta = graft_data(b, 2);
    GRAFT_REQUIRE(graft_node_ctx(node), start && limit && delta,
                  "'start', 'limit' and 'delta' must all be given");
    graft_node *range = GRAFT_EMIT(b, "Range", start);
    graft_set_from_value(range, "start", start);
    graft_set_from_value(range, "limit", limit);
    graft_set_from_value(range, "delta", delta);
    return graft_yield(b, 0, graft_output(range, 0));
}

static graft_status parse_eye(const graft_onnx_node *src, graft_node *dst) {
    if (graft_onnx_has(src, "dtype"))
        graft_set_dtype(dst, "dtype", graft_onnx_dtype(src, "dtype", GRAFT_F32));
    graft_set_int(dst, "k", graft_onnx_int(src, "k", 0));
    return GRAFT_OK;
}

static graft_status parse_one_hot_v11(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", -1));
    return graft_onnx_take_input(src, dst, "depth", 1);
}

static graft_status parse_one_hot_v9(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "negative_is_off", true);
    return parse_one_hot_v11(src, dst);
}

const graft_plugin graft_onnx_generate[] = {
    {"ai.onnx::11::Range", .expand = expand_range},
    {"ai.onnx::27::Range", .parse = parse_range_v27, .expand = expand_range},
    {"ai.onnx::8::EyeLike", .op = "EyeLike", .parse = parse_eye}, /* for CANN */
    {"ai.onnx::9::EyeLike", .op = "EyeLike", .parse = parse_eye},
    {"ai.onnx::9::OneHot", .op = "OneHot", .parse = parse_one_hot_v9},
    {"ai.onnx::11::OneHot", .op = "OneHot", .parse = parse_one_hot_v11},
    {0}};
