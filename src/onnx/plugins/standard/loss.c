/* NegativeLogLikelihoodLoss and SoftmaxCrossEntropyLoss. */
#include "../copy.h"

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_string(src, dst, "reduction");
    graft_onnx_copy_int(src, dst, "ignore_index");
    graft_set_bool(dst, "ignores", graft_onnx_has(src, "ignore_index"));
    return GRAFT_OK;
}

static graft_status expand_cross_entropy(const graft_node *node, graft_builder *b) {
    graft_node *softmax = GRAFT_EMIT(b, "LogSoftmax", graft_data(b, 0));
    graft_set_int(softmax, "axis", 1);
    graft_value log_prob = graft_output(softmax, 0);
    graft_node *loss =
        GRAFT_EMIT(b, "NegativeLogLikelihoodLoss", log_prob, graft_data(b, 1), graft_data(b, 2));
    graft_inherit_attrs(loss, node);
    graft_yield(b, 1, log_prob);
    return graft_yield(b, 0, graft_output(loss, 0));
}

const graft_plugin graft_onnx_loss[] = {
    {"ai.onnx::12::NegativeLogLikelihoodLoss", .op = "NegativeLogLikelihoodLoss", .parse = parse},
    {"ai.onnx::12::SoftmaxCrossEntropyLoss", .parse = parse, .expand = expand_cross_entropy},
    {0}};
