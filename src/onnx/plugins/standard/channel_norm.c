/* The normalisations whose parameters or windows go by an image's channels. */
#include <graft/plugin.h>

static graft_status parse_epsilon(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_has(src, "consumed_inputs"); /* opset 1: a hint about memory */
    graft_set_float(dst, "epsilon", graft_onnx_float(src, "epsilon", 1e-5F));
    return GRAFT_OK;
}

/* Before opset 14 a node trains if it has the outputs for it. Exporters left is_test at 0. */
static graft_status parse_batch_v1(const graft_onnx_node *src, graft_node *dst) {
    bool statistics = false;
    for (int i = 1; i < graft_onnx_output_count(src); i++)
        statistics |= graft_onnx_has_output(src, i);
    graft_set_bool(dst, "training_mode", !graft_onnx_int(src, "is_test", 0) && statistics);
    graft_set_bool(dst, "spatial", graft_onnx_int(src, "spatial", 1));
    graft_set_float(dst, "momentum", graft_onnx_float(src, "momentum", 0.9F));
    return parse_epsilon(src, dst);
}

static graft_status parse_batch_v14(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "training_mode", graft_onnx_int(src, "training_mode", 0));
    graft_set_float(dst, "momentum", graft_onnx_float(src, "momentum", 0.9F));
    return parse_epsilon(src, dst);
}

static graft_status parse_group(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "num_groups");
    graft_onnx_has(src, "stash_type"); /* statistics are never less precise than float32 */
    graft_set_int(dst, "num_groups", graft_onnx_int(src, "num_groups", 1));
    graft_set_bool(dst, "per_group", graft_onnx_opset(src) < 21);
    return parse_epsilon(src, dst);
}

static graft_status parse_lrn(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "size");
    graft_set_int(dst, "size", graft_onnx_int(src, "size", 1));
    graft_set_float(dst, "alpha", graft_onnx_float(src, "alpha", 1e-4F));
    graft_set_float(dst, "beta", graft_onnx_float(src, "beta", 0.75F));
    graft_set_float(dst, "bias", graft_onnx_float(src, "bias", 1));
    return GRAFT_OK;
}

const graft_plugin graft_onnx_channel_norm[] = {
    {"ai.onnx::1::BatchNormalization", .op = "BatchNormalization", .parse = parse_batch_v1},
    {"ai.onnx::14::BatchNormalization", .op = "BatchNormalization", .parse = parse_batch_v14},
    {"ai.onnx::1::InstanceNormalization", .op = "InstanceNormalization", .parse = parse_epsilon},
    {"ai.onnx::18::GroupNormalization", .op = "GroupNormalization", .parse = parse_group},
    {"ai.onnx::1::LRN", .op = "LRN", .parse = parse_lrn},
    {0}};
