#include "ops/activation.h"
#include <string.h>

static const char *const names[GRAFT_ACT_COUNT] = {
    [GRAFT_ACT_NONE] = "",
    [GRAFT_ACT_RELU] = "Relu",
    [GRAFT_ACT_CLIP] = "Clip",
    [GRAFT_ACT_LEAKY_RELU] = "LeakyRelu",
    [GRAFT_ACT_SIGMOID] = "Sigmoid",
    [GRAFT_ACT_TANH] = "Tanh",
    [GRAFT_ACT_SWISH] = "Swish",
    [GRAFT_ACT_HARD_SIGMOID] = "HardSigmoid",
    [GRAFT_ACT_HARD_SWISH] = "HardSwish",
    [GRAFT_ACT_GELU] = "Gelu",
    [GRAFT_ACT_GELU_TANH] = "GeluTanh",
    [GRAFT_ACT_MISH] = "Mish",
    [GRAFT_ACT_ELU] = "Elu",
    [GRAFT_ACT_SOFTPLUS] = "Softplus",
};

const char *graft_activation_name(graft_activation_kind kind) { return names[kind]; }

graft_activation graft_activation_named(graft_ctx *cx, const char *name, double alpha,
                                        double beta) {
    if (!name) return (graft_activation){0};
    for (int kind = 0; kind < GRAFT_ACT_COUNT; kind++)
        if (!strcmp(name, names[kind])) return (graft_activation){kind, (float)alpha, (float)beta};
    graft_fail(cx, GRAFT_INVALID, "unknown activation '%s'", name);
    return (graft_activation){0};
}

void graft_set_activation(graft_node *node, const graft_activation *activation) {
    graft_set_string(node, "activation", names[activation->kind]);
    graft_set_float(node, "activation_alpha", activation->alpha);
    graft_set_float(node, "activation_beta", activation->beta);
}

graft_activation graft_get_activation(const graft_node *node) {
    return graft_activation_named(graft_node_ctx(node), graft_get_string(node, "activation"),
                                  graft_get_float(node, "activation_alpha"),
                                  graft_get_float(node, "activation_beta"));
}
