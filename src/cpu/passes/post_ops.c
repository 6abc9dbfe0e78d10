#include "cpu/passes/post_ops.h"

bool graft_take_activation(graft_post_ops *ops) {
    const graft_node *next = graft_sole_consumer(ops->result);
    graft_activation activation;
    if (ops->activation.kind || !graft_match_activation(next, &activation) ||
        graft_input(next, 0) != ops->result)
        return false;
    ops->activation = activation;
    ops->result = next->out[0];
    return true;
}

static bool suits(graft_value residual, graft_value result, graft_residual_kind kind) {
    graft_fit fit = graft_broadcast_fit(residual, result);
    bool alike = fit.within && !fit.repeats && graft_rank_of(residual) == graft_rank_of(result);
    switch (kind) {
    case GRAFT_RESIDUAL_EQUAL: return alike && fit.certain;
    case GRAFT_RESIDUAL_ALIKE: return alike;
    case GRAFT_RESIDUAL_BROADCAST: return fit.within;
    default: return false;
    }
}

bool graft_take_residual(graft_post_ops *ops, graft_residual_kind kind) {
    const graft_node *add = graft_sole_consumer(ops->result);
    if (ops->residual || !graft_node_is(add, "Add")) return false;
    graft_value other = graft_other_input(add, ops->result);
    if (!suits(other, ops->result, kind) || graft_has_large_offset(other)) return false;
    *ops = (graft_post_ops){add->out[0], other, ops->activation,
                            ops->activation.kind != GRAFT_ACT_NONE};
    return true;
}

graft_post_ops graft_match_post_ops(graft_value value, graft_residual_kind kind) {
    graft_post_ops ops = {.result = value};
    graft_take_residual(&ops, kind);
    if (graft_take_activation(&ops)) graft_take_residual(&ops, kind);
    return ops;
}

void graft_fuse_post_ops(graft_node *fused, const graft_post_ops *ops) {
    if (ops->residual_last) graft_set_bool(fused, "residual_last", true);
    if (ops->activation.kind != GRAFT_ACT_NONE) graft_set_activation(fused, &ops->activation);
    graft_replace_node(ops->result->node, fused->out[0]);
}
