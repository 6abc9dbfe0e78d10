/* The Gelu family, and BiasAdd. */
#include <graft/plugin.h>

static graft_value with_bias(graft_builder *b) {
    graft_value x = graft_data(b, 0), bias = graft_data(b, 1);
    return bias ? GRAFT_APPLY(b, "Add", x, bias) : x;
}

/* A row's variant is ONNX's attribute `approximate`. */
static graft_status expand_gelu(const graft_node *node, graft_builder *b) {
    (void)node;
    graft_node *gelu = GRAFT_EMIT(b, "Gelu", with_bias(b));
    graft_set_string(gelu, "approximate", graft_builder_variant(b));
    return graft_yield(b, 0, graft_output(gelu, 0));
}

static graft_status parse_quick(const graft_onnx_node *src, graft_node *dst) {
    graft_set_float(dst, "alpha", graft_onnx_float(src, "alpha", 1.702F));
    return GRAFT_OK;
}

static graft_status expand_split(const graft_node *node, graft_builder *b) {
    (void)node;
    graft_node *halves = GRAFT_EMIT(b, "Split", with_bias(b));
    graft_set_output_count(halves, 2);
    graft_set_int(halves, "axis", -1);
    graft_value gate = GRAFT_APPLY(b, "Gelu", graft_output(halves, 1));
    return graft_yield(b, 0, GRAFT_APPLY(b, "Mul", graft_output(halves, 0), gate));
}

static graft_status expand_add(const graft_node *node, graft_builder *b) {
    (void)node;
    return graft_yield(b, 0, GRAFT_APPLY(b, "Add", with_bias(b), graft_data(b, 2)));
}

const graft_plugin graft_onnx_ms_gelu[] = {
    {"com.microsoft::1::Gelu", .op = "Gelu"},
    {"com.microsoft::1::BiasGelu", .expand = expand_gelu, .variant = "none"},
    {"com.microsoft::1::FastGelu", .expand = expand_gelu, .variant = "tanh"},
    {"com.microsoft::1::QuickGelu", .op = "Swish", .parse = parse_quick},
    {"com.microsoft::1::BiasSplitGelu", .expand = expand_split},
    {"com.microsoft::1::BiasAdd", .expand = expand_add},
    {0}};
