/* Removes nodes that provably move nothing, and merges a Transpose or a Reshape with the one before
 * it. A Reshape whose shape is computed from other shapes gets a constant one where 0 and -1 can
 * say the same, so that the computation dies. Results keep their shapes, so one sweep serves a
 * chain. */
#include "passes/match/match.h"

/* A node whose attributes are a caller's data has to stay as it is, to check them. */
static bool is_predictable(const graft_node *node) {
    for (const graft_attr *attr = node->attr_list; attr; attr = attr->next)
        if (attr->source && !attr->source->value->symbolic) return false;
    return true;
}

static bool is_view(const graft_node *node) {
    return graft_node_has_trait(node, GRAFT_OP_RESHAPES) && is_predictable(node);
}

static bool same_shape(graft_value a, graft_value b) {
    return graft_shape_equal(&a->tensor.shape, &b->tensor.shape);
}

static bool all_equal(graft_ints values, int64_t wanted) {
    for (size_t i = 0; i < values.len; i++)
        if (values.data[i] != wanted) return false;
    return true;
}

/* Whether it passes its input on whenever its output has the same shape. */
static bool only_resizes(const graft_node *node) {
    if (graft_node_has_trait(node, GRAFT_OP_RESIZES))
        return node->n_in == 1 && node->n_out == 1 && is_predictable(node);
    if (graft_node_is(node, "Slice"))
        return !graft_node_has_pending(node) && all_equal(graft_get_ints(node, "steps"), 1);
    return graft_node_is(node, "Pad") && !graft_node_has_pending(node) &&
           all_equal(graft_get_ints(node, "pads"), 0);
}

static bool does_nothing(const graft_node *node) {
    graft_value x = graft_input(node, 0);
    if (graft_node_is(node, "Cast") || graft_node_is(node, "CastLike")) /* 8-bit floats saturate */
        return x->tensor.dtype == node->out[0]->tensor.dtype &&
               graft_dtype_in(x->tensor.dtype, GRAFT_NUMERIC | GRAFT_TYPE(GRAFT_BOOL));
    return graft_node_is(node, "Identity") || (only_resizes(node) && same_shape(x, node->out[0]));
}

static void simplify_transpose(graft_node *node) {
    graft_value x = graft_input(node, 0);
    int rank = graft_rank_of(node->out[0]);
    int64_t perm[GRAFT_MAX_RANK], before[GRAFT_MAX_RANK];
    if (!graft_match_transpose(node, perm) || graft_rank_of(x) != rank) return;
    bool merges = graft_match_transpose(x->node, before), moves = false;
    for (int i = 0; i < rank; i++) {
        if (merges) perm[i] = before[perm[i]];
        moves |= perm[i] != i;
    }
    graft_value source = merges ? graft_input(x->node, 0) : x;
    if (!moves && graft_rank_of(source) == rank) {
        graft_replace_node(node, source);
    } else if (merges) {
        graft_set_ints(node, "perm", (graft_ints){perm, (size_t)rank});
        graft_bypass(node, 0, source);
    }
}

/* The constant shape that takes `x` to `y` at every size, empty ones included. A -1 cannot stand
 * beside a dimension that may be 0, unless it is at `stated`, where the model has it too. */
static bool spell_shape(const graft_shape *x, const graft_shape *y, int stated, int64_t *shape) {
    int open = -1;
    bool copies = false;
    for (int i = 0; i < y->rank; i++) {
        if (y->dims[i] > 0) {
            shape[i] = y->dims[i];
        } else if (i < x->rank && y->dims[i] == x->dims[i]) {
            shape[i] = 0;
            copies = true;
        } else {
            if (open >= 0) return false;
            shape[open = i] = -1;
        }
    }
    return y->rank >= 0 && (open < 0 || !copies || open == stated);
}

/* Where a shape that is still to be computed holds -1, or else -1. */
static int stated_open_axis(const graft_node *reshape) {
    for (const graft_attr *attr = reshape->attr_list; attr; attr = attr->next)
        for (int i = 0; attr->source && i < reshape->out[0]->tensor.shape.rank; i++)
            if (attr->source->value->symbolic[i] == -1) return i;
    return -1;
}

static bool reshape_from(graft_node *node, graft_value source, int stated) {
    const graft_shape *y = &node->out[0]->tensor.shape;
    int64_t shape[GRAFT_MAX_RANK];
    if (!spell_shape(&source->tensor.shape, y, stated, shape)) return false;
    graft_set_ints(node, "shape", (graft_ints){shape, (size_t)y->rank});
    graft_set_bool(node, "allowzero", false);
    graft_bypass(node, 0, source);
    return true;
}

static void simplify_view(graft_node *node) {
    graft_value x = graft_input(node, 0);
    graft_value source = is_view(x->node) ? graft_input(x->node, 0) : NULL;
    if (source && same_shape(source, node->out[0])) {
        graft_replace_node(node, source);
        return;
    }
    if (!graft_node_is(node, "Reshape") || (source && reshape_from(node, source, -1))) return;
    if (graft_node_has_pending(node)) reshape_from(node, x, stated_open_axis(node));
}

graft_status graft_pass_simplify_moves(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph) {
        if (does_nothing(node))
            graft_replace_node(node, graft_input(node, 0));
        else if (graft_node_is(node, "Transpose"))
            simplify_transpose(node);
        else if (is_view(node))
            simplify_view(node);
    }
    return graph->module->cx->status;
}
