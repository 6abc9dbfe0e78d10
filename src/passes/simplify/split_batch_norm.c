/* Turns a BatchNormalization with constant statistics into a Mul and an Add. Those then fold into
 * the weights before them, or join an element-wise chain. Needs the input's rank. A mean of many
 * deviations is subtracted first, by a Sub of its own. */
#include "passes/match/match.h"
#include <math.h>

enum { X, SCALE, BIAS, MEAN, VARIANCE };

static bool is_fixed(const graft_node *node) {
    const graft_tensor *x = &graft_input(node, X)->tensor;
    if (x->dtype != GRAFT_F32 || x->shape.rank < 2 || graft_get_bool(node, "training_mode") ||
        !graft_get_bool(node, "spatial"))
        return false;
    for (int i = 1; i < node->n_out; i++)
        if (node->out[i]->uses) return false;
    for (int i = SCALE; i <= VARIANCE; i++) {
        graft_value parameter = graft_input(node, i);
        if (!graft_is_const(parameter) || x->shape.dims[1] < 0 ||
            graft_tensor_count(&parameter->tensor) != (size_t)x->shape.dims[1])
            return false;
    }
    return true;
}

static double parameter(const graft_node *node, int which, size_t channel) {
    return graft_load(&graft_input(node, which)->tensor, channel);
}

static double factor(const graft_node *node, size_t channel) {
    double variance = parameter(node, VARIANCE, channel) + graft_get_float(node, "epsilon");
    return parameter(node, SCALE, channel) / sqrt(variance);
}

static void split(graft_node *node) {
    graft_value x = graft_input(node, X);
    graft_shape shape = {x->tensor.shape.rank - 1, {x->tensor.shape.dims[1]}};
    for (int i = 1; i < shape.rank; i++) shape.dims[i] = 1;
    graft_value scale = graft_const_create(node->graph, GRAFT_F32, shape);
    graft_value shift = graft_const_create(node->graph, GRAFT_F32, shape);
    if (!scale || !shift) return;
    size_t channels = (size_t)shape.dims[0];
    bool centres = false;
    for (size_t i = 0; i < channels; i++) {
        if (!isfinite((float)factor(node, i))) return;
        centres |= graft_is_large_offset(parameter(node, MEAN, i) * factor(node, i));
    }
    if (centres && graft_input(node, MEAN)->tensor.dtype != GRAFT_F32) return;
    for (size_t i = 0; i < channels; i++) {
        double offset = centres ? 0 : parameter(node, MEAN, i) * factor(node, i);
        graft_store(&scale->tensor, i, factor(node, i));
        graft_store(&shift->tensor, i, parameter(node, BIAS, i) - offset);
    }
    graft_builder b = graft_builder_before(node);
    if (centres)
        x = GRAFT_APPLY(&b, "Sub", x,
                        graft_const_share(node->graph, graft_input(node, MEAN), shape));
    graft_replace_node(node, GRAFT_APPLY(&b, "Add", GRAFT_APPLY(&b, "Mul", x, scale), shift));
}

graft_status graft_pass_split_batch_norm(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph)
        if (graft_node_is(node, "BatchNormalization") && is_fixed(node)) split(node);
    return graft_ctx_status(graph->module->cx);
}
