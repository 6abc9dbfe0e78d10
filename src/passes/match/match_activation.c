#include "passes/match/match_activation.h"
#include <float.h>

static bool constant_bound(graft_value bound, float fallback, float *value) {
    double number = fallback;
    if (bound && !graft_const_scalar(bound, &number)) return false;
    *value = (float)number;
    return !isnan(number);
}

bool graft_match_activation(const graft_node *node, graft_activation *activation) {
    if (!node || !node->op || graft_node_has_pending(node)) return false;
    if (!graft_node_is(node, "Clip")) return graft_op_activation(node->op, node->attrs, activation);
    activation->kind = GRAFT_ACT_CLIP;
    return constant_bound(graft_input(node, 1), -FLT_MAX, &activation->alpha) &&
           constant_bound(graft_input(node, 2), FLT_MAX, &activation->beta);
}
