/* Recognises layer and RMS normalisation over trailing axes, spelled out in element-wise operators,
 * and takes in the constant scale and bias after any LayerNormalization that has none. */
#include "passes/match/channel_affine.h"
#include "passes/match/match.h"

/* If `value` is the mean of x over its axes from some one on, kept as ones: x, and that axis. */
static graft_value mean_of(graft_value value, int *axis) {
    const graft_node *node = graft_produced_by(value, "ReduceMean");
    if (!node || graft_node_has_pending(node) || !graft_get_bool(node, "keep_dims")) return NULL;
    graft_ints axes = graft_get_ints(node, "axis");
    int rank = graft_rank_of(graft_input(node, 0)),
        count = (int)GRAFT_MIN(axes.len, GRAFT_MAX_RANK);
    graft_axes from_end = 0;
    for (size_t i = 0; i < axes.len; i++) {
        int64_t a = axes.data[i];
        if (a >= 0 && a >= rank) return NULL;
        if (a >= 0) a -= rank;
        if (a < -count) return NULL;
        from_end |= (graft_axes)1 << (-1 - a);
    }
    *axis = -count;
    return count && from_end == graft_all_axes(count) ? graft_input(node, 0) : NULL;
}

static graft_value power_of(graft_value value, double wanted) {
    double exponent;
    graft_value x = graft_match_scalar_op(value, "Pow", false, &exponent);
    return x && exponent == wanted ? x : NULL;
}

static graft_value square_of(graft_value value) {
    const graft_node *mul = graft_produced_by(value, "Mul");
    if (mul && graft_input(mul, 0) == graft_input(mul, 1)) return graft_input(mul, 0);
    return power_of(value, 2);
}

static graft_value root_of(graft_value value) {
    const graft_node *root = graft_produced_by(value, "Sqrt");
    return root ? graft_input(root, 0) : power_of(value, 0.5);
}

static graft_value inverse_root_of(graft_value value) {
    const graft_node *inverse = graft_produced_by(value, "Reciprocal");
    const graft_node *div = graft_produced_by(value, "Div");
    double one;
    if (inverse) return root_of(graft_input(inverse, 0));
    if (div && graft_const_scalar(graft_input(div, 0), &one) && one == 1 &&
        graft_rank_of(graft_input(div, 0)) <= 1)
        return root_of(graft_input(div, 1));
    return power_of(value, -0.5);
}

/* Replaces `node`, which is x / sqrt(spread), if the spread is x's mean square plus a constant. */
static graft_node *recognize(graft_node *node, graft_value x, graft_value spread) {
    double epsilon;
    int axis, centre_axis;
    graft_value variance = graft_match_scalar_op(spread, "Add", true, &epsilon);
    if (!variance || square_of(mean_of(variance, &axis)) != x ||
        !graft_dtype_in(x->tensor.dtype, GRAFT_FLOAT))
        return NULL;
    const graft_node *sub = graft_produced_by(x, "Sub");
    bool centred = sub && mean_of(graft_input(sub, 1), &centre_axis) == graft_input(sub, 0) &&
                   centre_axis == axis;
    graft_builder b = graft_builder_before(node);
    graft_node *norm = GRAFT_EMIT(&b, "LayerNormalization", centred ? graft_input(sub, 0) : x);
    graft_set_int(norm, "axis", axis);
    graft_set_float(norm, "epsilon", epsilon);
    graft_set_bool(norm, "rms", !centred);
    graft_replace_node(node, graft_output(norm, 0));
    return norm;
}

static graft_node *as_normalization(graft_node *node) {
    graft_value left = graft_input(node, 0), right = graft_input(node, 1);
    if (graft_node_is(node, "Div")) return recognize(node, left, root_of(right));
    if (!graft_node_is(node, "Mul")) return graft_node_is(node, "LayerNormalization") ? node : NULL;
    graft_node *norm = recognize(node, left, inverse_root_of(right));
    return norm ? norm : recognize(node, right, inverse_root_of(left));
}

static graft_status take_affine(graft_node *norm) {
    graft_value y = norm->out[0];
    int last = graft_rank_of(y) - 1;
    if (graft_input(norm, 1) || graft_input(norm, 2) || y->tensor.dtype != GRAFT_F32 || last < 0 ||
        y->tensor.shape.dims[last] <= 0)
        return GRAFT_OK;
    const graft_node *reader = graft_sole_consumer(y);
    if (!reader || !graft_is_const(graft_other_input(reader, y))) return GRAFT_OK;
    graft_affine affine;
    GRAFT_TRY(graft_follow_affine(y, last, &affine));
    if (affine.result == y) return GRAFT_OK;
    graft_builder b = graft_builder_before(norm);
    int64_t length = y->tensor.shape.dims[last];
    graft_set_input(norm, 1, graft_const(&b, GRAFT_F32, GRAFT_INTS(length), affine.scale));
    graft_set_input(norm, 2, graft_const(&b, GRAFT_F32, GRAFT_INTS(length), affine.shift));
    y->named = false; /* it no longer holds that tensor */
    graft_replace_node(affine.result->node, y);
    return GRAFT_OK;
}

graft_status graft_pass_recognize_layer_norm(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph) {
        graft_node *norm = as_normalization(node);
        if (norm) GRAFT_TRY(take_affine(norm));
    }
    return graft_ctx_status(graph->module->cx);
}
