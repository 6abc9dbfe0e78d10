/* Trilu, Compress, ReverseSequence, Unique, TopK and Hardmax. */
#include "onnx/plugins/inputs.h"

static graft_status parse_trilu(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "upper", graft_onnx_int(src, "upper", 1));
    return GRAFT_OK;
}

static graft_status parse_optional_axis(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", 0));
    graft_set_bool(dst, "flatten", !graft_onnx_has(src, "axis"));
    return GRAFT_OK;
}

static graft_status parse_reverse(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "batch_axis", graft_onnx_int(src, "batch_axis", 1));
    graft_set_int(dst, "time_axis", graft_onnx_int(src, "time_axis", 0));
    return GRAFT_OK;
}

static graft_status parse_unique(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "sorted", graft_onnx_int(src, "sorted", 1));
    return parse_optional_axis(src, dst);
}

static graft_status parse_last_axis(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", -1));
    return GRAFT_OK;
}

static graft_status parse_top_k_v1(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "k");
    graft_set_int(dst, "k", graft_onnx_int(src, "k", 0));
    return parse_last_axis(src, dst);
}

static graft_status parse_top_k_v10(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(graft_onnx_take_input(src, dst, "k", 1));
    return parse_last_axis(src, dst);
}

static graft_status parse_top_k_v11(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_int(src, "sorted", 1); /* 0 allows any order, so the sorted one too */
    graft_set_bool(dst, "largest", graft_onnx_int(src, "largest", 1));
    return parse_top_k_v10(src, dst);
}

static graft_status parse_hardmax_v1(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", 1));
    graft_set_bool(dst, "flatten", true);
    return GRAFT_OK;
}

const graft_plugin graft_onnx_select[] = {
    {"ai.onnx::14::Trilu", .op = "Trilu", .parse = parse_trilu},
    {"ai.onnx::9::Compress", .op = "Compress", .parse = parse_optional_axis},
    {"ai.onnx::10::ReverseSequence", .op = "ReverseSequence", .parse = parse_reverse},
    {"ai.onnx::11::Unique", .op = "Unique", .parse = parse_unique},
    {"ai.onnx::1::TopK", .op = "TopK", .parse = parse_top_k_v1},
    {"ai.onnx::10::TopK", .op = "TopK", .parse = parse_top_k_v10},
    {"ai.onnx::11::TopK", .op = "TopK", .parse = parse_top_k_v11},
    {"ai.onnx::1::Hardmax", .op = "Hardmax", .parse = parse_hardmax_v1},
    {"ai.onnx::13::Hardmax", .op = "Hardmax", .parse = parse_last_axis},
    {0}};
