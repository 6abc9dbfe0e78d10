/* The gated linear units. A row's variant names the gate's activation. */
#include "../copy.h"

static graft_status parse_swish(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_float(src, dst, "alpha");
    return GRAFT_OK;
}

static graft_status parse_gelu(const graft_onnx_node *src, graft_node *dst) {
    graft_set_string(dst, "approximate", graft_onnx_string(src, "approximate", "none"));
    return GRAFT_OK;
}

static graft_status expand(const graft_node *node, graft_builder *b) {
    graft_node *gate = GRAFT_EMIT(b, graft_builder_variant(b), graft_data(b, 0));
    graft_inherit_attrs(gate, node);
    return graft_yield(b, 0, GRAFT_APPLY(b, "Mul", graft_output(gate, 0), graft_data(b, 1)));
}

const graft_plugin graft_onnx_glu[] = {
    {"ai.onnx::28::SwiGLU", .parse = parse_swish, .expand = expand, .variant = "Swish"},
    {"ai.onnx::29::GeGLU", .parse = parse_gelu, .expand = expand, .variant = "Gelu"},
    {0}};
