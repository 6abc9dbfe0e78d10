/* PyTorch exports atan2(y, x) for a negative x as Where(y > 0, atan + pi, atan - pi), which gives
 * -pi at y = 0 where PyTorch gives pi. In the first bin of a real signal's STFT, y is always 0.
 *
 * Unless the frame's length is a power of two, ONNX Runtime's transform leaves a rounding error
 * there in place of the zero, and published vocoders depend on it: they were trained on pi. graft's
 * transform is exact, so for such spectra this pass breaks the tie as PyTorch does. The result is
 * that of the graph as written for a y that is too large by less than any rounding. */
#include "passes/match/match.h"

static bool only_picks(const graft_node *node) {
    static const char *const names[] = {"Gather",    "Slice",   "Split",    "Squeeze",
                                        "Unsqueeze", "Reshape", "Transpose"};
    for (size_t i = 0; i < GRAFT_LEN(names); i++)
        if (graft_node_is(node, names[i])) return true;
    return false;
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

/* If `value` is atan(y / x) plus a constant: y. */
static graft_value turned_angle(graft_value value) {
    double turn;
    graft_value angle = graft_match_scalar_op(value, "Add", true, &turn);
    const graft_node *atan = graft_produced_by(angle, "Atan");
    const graft_node *div = atan ? graft_produced_by(graft_input(atan, 0), "Div") : NULL;
    return div ? graft_input(div, 0) : NULL;
}

graft_status graft_pass_spectrum_angle(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph) {
        if (!graft_node_is(node, "Where")) continue;
        double bound;
        graft_value test = graft_input(node, 0),
                    y = graft_match_scalar_op(test, "Greater", false, &bound);
        if (!y || bound != 0 || turned_angle(graft_input(node, 1)) != y ||
            !is_part_of_uneven_stft(y))
            continue;
        graft_builder b = graft_builder_before(node);
        graft_set_input(node, 0, GRAFT_APPLY(&b, "GreaterOrEqual", y, graft_input(test->node, 1)));
    }
    return graft_ctx_status(graph->module->cx);
}
