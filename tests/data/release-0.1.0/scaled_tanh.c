/* A plugin that only expands: example::ScaledTanh is alpha * tanh(beta * x). */
#include <graft/plugin.h>

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    graft_set_float(dst, "alpha", graft_onnx_float(src, "alpha", 1));
    graft_set_float(dst, "beta", graft_onnx_float(src, "beta", 1));
    return GRAFT_OK;
}

static graft_status expand(const graft_node *node, graft_builder *b) {
    graft_value x = graft_data(b, 0);
    graft_value alpha = graft_const_like(b, x, graft_get_float(node, "alpha"));
    graft_value beta = graft_const_like(b, x, graft_get_float(node, "beta"));
    graft_value squashed = GRAFT_APPLY(b, "Tanh", GRAFT_APPLY(b, "Mul", x, beta));
    return graft_yield(b, 0, GRAFT_APPLY(b, "Mul", squashed, alpha));
}

static const graft_plugin plugins[] = {{"example::1::ScaledTanh", .parse = parse, .expand = expand},
                                       {0}};
GRAFT_EXPORT_LIBRARY(plugins, NULL)
