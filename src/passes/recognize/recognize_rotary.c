/* Recognises x * cos + Concat(-second half of x, first half of x) * sin as RotateHalves. */
#include "passes/match/match.h"
#include "passes/match/view.h"

static int64_t width_of(graft_value value) {
    int rank = graft_rank_of(value);
    return rank > 0 ? value->tensor.shape.dims[rank - 1] : GRAFT_UNKNOWN;
}

/* If a Slice or Split makes `value` of that half of a tensor's last axis: the tensor. */
static graft_value whole_of(graft_value value, int64_t half) {
    if (!graft_produced_by(value, "Slice") && !graft_produced_by(value, "Split")) return NULL;
    graft_value x = graft_input(value->node, 0);
    int64_t width = width_of(value);
    graft_trace t;
    if (width <= 0 || width_of(x) != 2 * width || !graft_only_rearranges(value->node) ||
        !graft_trace_begin(&t, &x->tensor.shape) || !graft_trace_step(&t, value))
        return NULL;
    for (int i = 0; i < t.count - 1; i++)
        if (t.factors[i].in_source.count) return NULL;
    return t.factors[t.count - 1].in_source.start == half * width ? x : NULL;
}

/* If `value` is a tensor with its halves exchanged and the new first one negated: that tensor. */
static graft_value turned_from(graft_value value) {
    const graft_node *concat = graft_produced_by(value, "Concat");
    if (!concat || concat->n_in != 2) return NULL;
    int64_t axis = graft_get_int(concat, "axis");
    const graft_node *neg = graft_produced_by(graft_input(concat, 0), "Neg");
    if (!neg || (axis != -1 && axis != graft_rank_of(value) - 1)) return NULL;
    graft_value x = whole_of(graft_input(concat, 1), 0);
    return x == whole_of(graft_input(neg, 0), 1) ? x : NULL;
}

static bool recognize(graft_node *add, const graft_node *straight, const graft_node *crossed) {
    for (int side = 0; straight && crossed && side < 2; side++) {
        graft_value x = turned_from(graft_input(crossed, side));
        if (!x || (graft_input(straight, 0) != x && graft_input(straight, 1) != x)) continue;
        graft_value cos = graft_other_input(straight, x), sin = graft_input(crossed, !side);
        if (width_of(cos) != width_of(x) || width_of(sin) != width_of(x)) continue;
        graft_builder b = graft_builder_before(add);
        graft_replace_node(add, GRAFT_APPLY(&b, "RotateHalves", x, cos, sin));
        return true;
    }
    return false;
}

graft_status graft_pass_recognize_rotary(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph) {
        if (!graft_node_is(node, "Add") || node->out[0]->tensor.dtype != GRAFT_F32) continue;
        const graft_node *left = graft_produced_by(graft_input(node, 0), "Mul");
        const graft_node *right = graft_produced_by(graft_input(node, 1), "Mul");
        if (!recognize(node, left, right)) recognize(node, right, left);
    }
    return graft_ctx_status(graph->module->cx);
}
