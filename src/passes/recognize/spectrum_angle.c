/* PyTorch exports atan2(y, x) for a negative x as Where(y > 0, atan + pi, atan - pi), which gives
 * -pi at y = 0 where PyTorch gives pi. In the first bin of a real signal's STFT, y is always 0.
 *
 * Unless the frame's length is a power of two, ONNX Runtime's transform leaves a rounding error
 * there in place of the zero, and published vocoders depend on it: they were trained on pi. graft's
 * transform is exact, so for such spectra this pass breaks the tie as PyTorch does. The result is
 * that of the graph as written for a y that is too large by less than any rounding. */
#include "passes/match/match.h"

static bool only_picks(const graft_node *node) {
    return graft_node_has_trait(node, GRAFT_OP_MOVES) &&
           !(node->op->inputs[0].mask & GRAFT_VARIADIC);
}

static bool is_part_of_uneven_stft(graft_value value) {
    for (int steps = 0; steps < 8 && only_picks(value->node); steps++)
        value = graft_input(value->node, 0);
    const graft_node *stft = graft_produced_by(value, "STFT");
    if (!stft) return false;
    int64_t length = graft_get_int(stft, "frame_length");
    graft_value window = graft_input(stft, 1);
    if (graft_rank_of(window) == 1) length = window->tensor.shape.dims[0];
    return length > 0 && (length & (length - 1)) != 0;
}

/* If `value` is an angle plus `sign` times pi, as its type holds that: the angle. */
static graft_value half_turn_from(graft_value value, double sign) {
    double turn;
    graft_value angle = graft_match_scalar_op(value, "Add", true, &turn);
    if (!angle && (angle = graft_match_scalar_op(value, "Sub", false, &turn))) turn = -turn;
    double error = graft_dtype_size(value->tensor.dtype) == 2 ? 1e-3 : 1e-6;
    return angle && fabs(turn - sign * M_PI) < error ? angle : NULL;
}

/* If `where` is a Where whose condition is op(x, 0): x. */
static graft_value sign_tested_by(const graft_node *where, const char *op) {
    double bound;
    if (!graft_node_is(where, "Where")) return NULL;
    graft_value x = graft_match_scalar_op(graft_input(where, 0), op, false, &bound);
    return x && bound == 0 ? x : NULL;
}

/* If `turned` is the inner Where of Where(x < 0, Where(y > 0, a + pi, a - pi), a), with a =
 * atan(y / x): y. */
static graft_value match_atan2(const graft_node *turned) {
    graft_value y = sign_tested_by(turned, "Greater");
    if (!y) return NULL;
    const graft_node *whole = graft_sole_consumer(turned->out[0]);
    graft_value x = sign_tested_by(whole, "Less"), angle = x ? graft_input(whole, 2) : NULL;
    const graft_node *atan = graft_produced_by(angle, "Atan");
    const graft_node *div = atan ? graft_produced_by(graft_input(atan, 0), "Div") : NULL;
    bool matches = div && graft_input(div, 0) == y && graft_input(div, 1) == x &&
                   half_turn_from(graft_input(turned, 1), 1) == angle &&
                   half_turn_from(graft_input(turned, 2), -1) == angle;
    return matches ? y : NULL;
}

graft_status graft_pass_spectrum_angle(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph) {
        graft_value y = match_atan2(node), test = graft_input(node, 0);
        if (!y || !is_part_of_uneven_stft(y)) continue;
        graft_builder b = graft_builder_before(node);
        graft_set_input(node, 0, GRAFT_APPLY(&b, "GreaterOrEqual", y, graft_input(test->node, 1)));
    }
    return graft_ctx_status(graph->module->cx);
}
