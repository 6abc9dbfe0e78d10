/* Recognises GroupNormalization as PyTorch's exporters spell it: a Reshape to [n, groups, -1], an
 * InstanceNormalization, a Reshape back, then a Mul and an Add by channel. */
#include "passes/match/channel_affine.h"
#include "passes/match/match.h"

/* Whether a Reshape gives its input the shape of `x`. */
static bool restores(const graft_node *reshape, graft_value x) {
    const graft_node *shape = graft_produced_by(graft_pending_source(reshape, "shape"), "Shape");
    if (shape && graft_input(shape, 0) == x &&
        reshape->out[0]->tensor.shape.rank == x->tensor.shape.rank)
        return true;
    graft_shape a = x->tensor.shape, b = reshape->out[0]->tensor.shape;
    if (graft_shape_product(&a, 1, a.rank) > 0) a.dims[0] = b.dims[0] = 1; /* the sizes settle it */
    return graft_shape_equal(&a, &b);
}

/* Whether a Reshape of `x` gives [n, groups, anything]. */
static bool groups_channels(const graft_shape *x, const graft_shape *grouped) {
    if (x->rank < 3 || grouped->rank != 3 || x->dims[1] <= 0 || grouped->dims[1] <= 0) return false;
    int64_t image = graft_shape_product(x, 1, x->rank);
    return x->dims[1] % grouped->dims[1] == 0 &&
           (graft_shape_equal(&GRAFT_SHAPE(x->dims[0]), &GRAFT_SHAPE(grouped->dims[0])) ||
            (image > 0 && image == graft_shape_product(grouped, 1, 3)));
}

static graft_status recognize(graft_node *norm) {
    graft_node *split = graft_produced_by(graft_input(norm, 0), "Reshape");
    graft_node *join = graft_sole_consumer(norm->out[0]);
    graft_value scale = graft_input(norm, 1), bias = graft_input(norm, 2);
    if (!split || !graft_node_is(join, "Reshape") || !graft_is_const(scale) ||
        !graft_is_const(bias) || graft_has_large_offset(bias))
        return GRAFT_OK;
    graft_value x = graft_input(split, 0);
    if (x->tensor.dtype != GRAFT_F32 || norm->out[0]->tensor.shape.rank != 3 ||
        !groups_channels(&x->tensor.shape, &split->out[0]->tensor.shape) || !restores(join, x))
        return GRAFT_OK;
    int64_t channels = x->tensor.shape.dims[1], groups = split->out[0]->tensor.shape.dims[1];
    if (join->out[0]->tensor.shape.dims[1] != channels) return GRAFT_OK;

    graft_affine after;
    GRAFT_TRY(graft_follow_affine(join->out[0], 1, &after));
    for (int64_t i = 0; i < channels; i++) {
        size_t group = (size_t)(i / (channels / groups));
        after.shift[i] += after.scale[i] * (float)graft_load(&bias->tensor, group);
        after.scale[i] *= (float)graft_load(&scale->tensor, group);
    }
    graft_builder b = graft_builder_before(norm);
    graft_node *whole = GRAFT_EMIT(&b, "GroupNormalization", x,
                                   graft_const(&b, GRAFT_F32, GRAFT_INTS(channels), after.scale),
                                   graft_const(&b, GRAFT_F32, GRAFT_INTS(channels), after.shift));
    graft_set_int(whole, "num_groups", groups);
    graft_set_float(whole, "epsilon", graft_get_float(norm, "epsilon"));
    GRAFT_TRY(graft_ctx_status(graft_node_ctx(norm)));
    GRAFT_TRY(graft_infer_node(whole));
    graft_replace_node(after.result->node, whole->out[0]);
    return GRAFT_OK;
}

graft_status graft_pass_recognize_group_norm(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph)
        if (graft_node_is(node, "InstanceNormalization")) GRAFT_TRY(recognize(node));
    return graft_ctx_status(graph->module->cx);
}
