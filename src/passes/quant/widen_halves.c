/* Computes float16 and bfloat16 arithmetic in float32, where the tuned kernels and the patterns of
 * the later passes are. Results pass from one such node to the next unrounded.
 *
 * A value is still rounded where the model can tell: at a Cast to a 16-bit type, at the edges of a
 * graph, around the addition of a large number, and ahead of an operator that is not continuous,
 * such as a comparison, IsInf or Floor.
 * Data that is only moved stays narrow, so an embedding table or a cache keeps its size. */
#include "passes/match/match.h"

/* A narrow value's mark. */
typedef struct forms {
    graft_value unrounded; /* what its producer now gives, if that was widened */
    graft_value widened;   /* its own bits in float32, once something has needed them */
} forms;

static bool is_half(graft_value value) {
    return value && (value->tensor.dtype == GRAFT_F16 || value->tensor.dtype == GRAFT_BF16);
}

static graft_value unrounded(graft_value value) {
    return value->mark ? ((const forms *)value->mark)->unrounded : NULL;
}

static forms *forms_of(graft_value value) {
    graft_ctx *cx = graft_graph_ctx(value->graph);
    if (!value->mark) value->mark = GRAFT_NEW(cx, &cx->scratch, forms, 1);
    return value->mark;
}

static graft_value cast(graft_builder b, graft_value x, graft_dtype to) {
    graft_node *node = GRAFT_EMIT(&b, "Cast", x);
    graft_set_dtype(node, "to", to);
    if (!node || graft_infer_node(node) != GRAFT_OK) return NULL;
    node->out[0]->mark = NULL;
    return node->out[0];
}

static graft_value widened(graft_node *reader, graft_value value) {
    forms *f = forms_of(value);
    if (f && !f->widened) f->widened = cast(graft_builder_before(reader), value, GRAFT_F32);
    return f ? f->widened : NULL;
}

static uint64_t mask_of(const graft_node *node, int input) {
    return graft_port_at(node->op->inputs, input)->mask;
}

static bool only_moves(const graft_node *node) {
    return (mask_of(node, 0) & GRAFT_CARRIES) ||
           graft_node_has_trait(node, GRAFT_OP_ACCESSES_TABLE);
}

static bool tells_rounding(const graft_node *node) {
    for (int i = 0; i < node->n_out; i++)
        if (is_half(node->out[i])) return graft_node_has_trait(node, GRAFT_OP_DISCONTINUOUS);
    return true;
}

/* Whether float32 operands mean the same to the operator. The types of its results will tell too.
 */
static bool may_widen(const graft_node *node) {
    if (graft_node_is_random(node) || graft_node_has_trait(node, GRAFT_OP_TYPE_DEPENDENT))
        return false;
    for (const graft_attr *attr = node->attr_list; attr; attr = attr->next)
        if (attr->kind == GRAFT_ATTR_GRAPH) return false;
    for (int i = 0; i < node->n_out; i++)
        if (graft_dtype_in(node->out[i]->tensor.dtype, GRAFT_CONTAINER)) return false;
    bool any = false, any_wide = false, all_wide = true;
    for (int i = 0; i < node->n_in; i++) {
        graft_value in = graft_input(node, i);
        if (!is_half(in)) continue;
        if (!(mask_of(node, i) & GRAFT_TYPE(GRAFT_F32))) return false;
        any = true;
        any_wide |= unrounded(in) != NULL;
        all_wide &= unrounded(in) || graft_is_const(in);
    }
    return any && (!only_moves(node) || (any_wide && all_wide));
}

static bool results_are_widened(const graft_node *node, const graft_dtype *before) {
    bool typed = false;
    for (int i = 0; i < node->n_out; i++) {
        bool was_half = before[i] == GRAFT_F16 || before[i] == GRAFT_BF16;
        if (node->out[i]->tensor.dtype != (was_half ? GRAFT_F32 : before[i])) return false;
        typed |= before[i] != GRAFT_UNDEFINED;
    }
    return typed;
}

/* Whether it adds a number so large that the narrow sum is a whole number, or nearly so. */
static bool rounds_by_offset(const graft_node *node) {
    double offset;
    bool adds = graft_node_is(node, "Add") || graft_node_is(node, "Sub");
    for (int i = 0; adds && i < 2; i++)
        if (graft_const_scalar(graft_input(node, i), &offset) && fabs(offset) >= 128) return true;
    return false;
}

/* The result's readers get it rounded, until they too are widened, or `for_good`. */
static void round_result(graft_node *node, graft_value result, graft_dtype dtype, bool for_good) {
    graft_value rounded = cast(graft_builder_after(node), result, dtype);
    forms *f = rounded ? forms_of(rounded) : NULL;
    if (!f) return;
    graft_value_replace(result, rounded);
    graft_set_input(rounded->node, 0, result);
    result->named = false;
    f->unrounded = for_good ? NULL : result;
}

static graft_status widen(graft_node *node) {
    graft_ctx *cx = graft_node_ctx(node);
    graft_value *inputs = GRAFT_NEW(cx, &cx->scratch, graft_value, (size_t)node->n_in);
    graft_dtype *types = GRAFT_NEW(cx, &cx->scratch, graft_dtype, (size_t)node->n_out);
    GRAFT_TRY(cx->status);
    for (int i = 0; i < node->n_out; i++) types[i] = node->out[i]->tensor.dtype;
    bool rounds = rounds_by_offset(node), tells = rounds || tells_rounding(node);
    for (int i = 0; i < node->n_in; i++) {
        graft_value in = inputs[i] = graft_input(node, i);
        if (!is_half(in)) continue;
        bool skips = unrounded(in) && (!tells || (mask_of(node, i) & GRAFT_SHAPE_ONLY));
        graft_set_input(node, i, skips ? unrounded(in) : widened(node, in));
    }
    GRAFT_TRY(cx->status);
    if (graft_infer_node(node) != GRAFT_OK || !results_are_widened(node, types)) {
        GRAFT_TRY(graft_forgive(cx));
        for (int i = 0; i < node->n_in; i++) graft_set_input(node, i, inputs[i]);
        return graft_infer_node(node);
    }
    for (int i = 0; i < node->n_out; i++)
        if (types[i] != node->out[i]->tensor.dtype)
            round_result(node, node->out[i], types[i], rounds);
    return cx->status;
}

/* A model's own Cast to float32 asks for precision, not for rounding. */
static void skip_rounding(graft_node *node) {
    graft_value in = graft_input(node, 0);
    if (is_half(in) && unrounded(in) && node->out[0]->tensor.dtype == GRAFT_F32)
        graft_set_input(node, 0, unrounded(in));
}

graft_status graft_pass_widen_halves(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph) {
        for (int i = 0; i < node->n_in; i++)
            if (graft_input(node, i)) graft_input(node, i)->mark = NULL;
    }
    GRAFT_EACH_NODE (node, graph) {
        if (graft_node_is(node, "Cast"))
            skip_rounding(node);
        else if (may_widen(node))
            GRAFT_TRY(widen(node));
    }
    return graft_ctx_status(graft_graph_ctx(graph));
}
