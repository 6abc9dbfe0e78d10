/* Computes in float32 what a graph widens to float64 for one step, where that gives the same bits:
 * a comparison, or arithmetic whose result is narrowed again. float64 has more than twice the
 * digits, so rounding to it first changes nothing (Figueroa, "When is double rounding innocuous?",
 * 1995). Expansions, which see no types, leave many such steps. */
#include "passes/match/match.h"
#include <float.h>
#include <math.h>

static bool is_one_of(const graft_node *node, const char *const *names) {
    while (*names && !graft_node_is(node, *names)) names++;
    return *names;
}

/* The float32 value that was widened to `value`, or NULL. */
static graft_value before_widening(graft_value value) {
    graft_value x = graft_input(graft_produced_by(value, "Cast"), 0);
    return x && x->tensor.dtype == GRAFT_F32 && value->tensor.dtype == GRAFT_F64 ? x : NULL;
}

static bool is_float_constant(graft_value value) {
    if (!graft_is_const(value) || value->tensor.dtype != GRAFT_F64) return false;
    for (size_t i = 0, count = graft_tensor_count(&value->tensor); i < count; i++) {
        double x = graft_load(&value->tensor, i);
        if (isfinite(x) && (fabs(x) > FLT_MAX || (float)x != x)) return false;
    }
    return true;
}

/* Puts `step`, in float32, in the place of `last`. */
static void narrow(graft_node *step, graft_node *last) {
    graft_value inputs[2];
    if (step->n_in > 2) return;
    for (int i = 0; i < step->n_in; i++)
        if (!(inputs[i] = before_widening(graft_input(step, i))) &&
            !is_float_constant(graft_input(step, i)))
            return;
    graft_builder b = graft_builder_before(last);
    for (int i = 0; i < step->n_in; i++) {
        if (inputs[i]) continue;
        graft_node *cast = GRAFT_EMIT(&b, "Cast", graft_input(step, i));
        graft_set_dtype(cast, "to", GRAFT_F32);
        inputs[i] = graft_output(cast, 0);
    }
    graft_node *narrowed = graft_emit(&b, step->op->name, inputs, (size_t)step->n_in);
    graft_replace_node(last, graft_output(narrowed, 0));
}

graft_status graft_pass_narrow_doubles(graft_graph *graph) {
    static const char *const tests[] = {"IsNaN", "Equal", "Greater", "Less", NULL};
    static const char *const arithmetic[] = {"Add", "Sub", "Mul", "Div", NULL};
    GRAFT_EACH_NODE (node, graph) {
        graft_value x = graft_input(node, 0);
        if (is_one_of(node, tests))
            narrow(node, node);
        else if (graft_node_is(node, "Cast") && node->out[0]->tensor.dtype == GRAFT_F32 &&
                 graft_sole_consumer(x) && is_one_of(x->node, arithmetic))
            narrow(x->node, node);
    }
    return graft_ctx_status(graph->module->cx);
}
