/* Recognises MatMul, scale, soft cap, masks, Softmax, NaN guard, MatMul as one Attention. What lies
 * before and after, such as the splitting into heads, is left to attention_views. */
#include "ops/attention/attention.h"
#include "passes/match/match.h"

#define LONGEST_CHAIN 10 /* of nodes between the first product and the softmax */

typedef struct pattern {
    const graft_node *product; /* of queries and keys */
    double scale, softcap, fill;
    graft_value masks[GRAFT_ATTENTION_MASKS]; /* the last to apply comes first */
    bool inverted[GRAFT_ATTENTION_MASKS];
    int mask_count;
    bool selects;
} pattern;

static graft_shape without_leading_ones(graft_shape shape) {
    int ones = 0;
    while (ones < shape.rank && shape.dims[ones] == 1) ones++;
    shape.rank -= ones;
    for (int i = 0; i < shape.rank; i++) shape.dims[i] = shape.dims[i + ones];
    return shape;
}

/* Whether a node only adds or drops leading axes of length 1, which broadcasting ignores. */
static bool only_pads_rank(const graft_node *node) {
    if (!graft_node_has_trait(node, GRAFT_OP_RESHAPES)) return false;
    graft_shape from = without_leading_ones(graft_input(node, 0)->tensor.shape);
    graft_shape to = without_leading_ones(node->out[0]->tensor.shape);
    return from.rank >= 2 && graft_shape_equal(&from, &to);
}

/* Masks are not scaled or capped, so they must come after that. */
static bool add_mask(pattern *p, graft_value mask, bool inverted) {
    if (p->mask_count == GRAFT_ATTENTION_MASKS || p->scale != 1 || p->softcap != 0) return false;
    const graft_shape *shape = &mask->tensor.shape;
    if (shape->rank < 0 || (shape->rank > 4 && (!graft_shape_is_static(shape) ||
                                                without_leading_ones(*shape).rank > 4)))
        return false;
    p->inverted[p->mask_count] = inverted;
    p->masks[p->mask_count++] = mask;
    return true;
}

/* The scores that a Where passes on, if the rest is a constant. */
static graft_value through_where(const graft_node *where, pattern *p) {
    for (int side = 1; side <= 2; side++) {
        graft_value constant = graft_input(where, 3 - side), scores = graft_input(where, side);
        double fill;
        if (!graft_const_scalar(constant, &fill) ||
            graft_rank_of(constant) > graft_rank_of(scores) || (p->selects && fill != p->fill))
            continue;
        p->selects = true;
        p->fill = fill;
        return add_mask(p, graft_input(where, 0), side == 2) ? scores : NULL;
    }
    return NULL;
}

/* What `scores` are made from, one node back. */
static graft_value step_back(graft_value scores, pattern *p) {
    const graft_node *node = scores->node;
    double factor;
    graft_value unscaled = graft_match_scaling(scores, &factor);
    if (unscaled) {
        p->scale *= factor;
        return unscaled;
    }
    if (graft_node_is(node, "Tanh") && p->softcap == 0 && p->scale > 0) {
        p->softcap = p->scale; /* cap * tanh(x) is the soft cap of cap * x */
        return graft_input(node, 0);
    }
    if (graft_node_is(node, "Where")) return through_where(node, p);
    return only_pads_rank(node) ? graft_input(node, 0) : NULL;
}

/* Walks back to the product. Either input of an Add may hold the scores: bit i of `sides` tells
 * which does in the Add that gives mask i. */
static bool match_scores(graft_value scores, unsigned sides, pattern *p) {
    *p = (pattern){.scale = 1};
    for (int i = 0; i < LONGEST_CHAIN && scores && graft_sole_consumer(scores); i++) {
        const graft_node *node = scores->node;
        if (graft_node_is(node, "MatMul")) {
            p->product = node;
            return isnormal((float)p->scale) && (p->softcap == 0 || isnormal((float)p->softcap));
        }
        if (!graft_node_is(node, "Add")) {
            scores = step_back(scores, p);
            continue;
        }
        int side = (int)(sides >> p->mask_count & 1);
        scores = add_mask(p, graft_input(node, !side), false) ? graft_input(node, side) : NULL;
    }
    return false;
}

/* The result of Where(IsNaN(weights), 0, weights), if nothing else reads the weights. */
static graft_value after_nan_guard(graft_value weights) {
    const graft_node *where = NULL, *test = NULL;
    int uses = 0;
    GRAFT_EACH_USE (use, weights) {
        uses++;
        if (graft_node_is(use->node, "IsNaN")) test = use->node;
        if (graft_node_is(use->node, "Where") && use->index == 2) where = use->node;
    }
    double zero;
    bool guards = uses == 2 && where && test && graft_sole_consumer(test->out[0]) == where &&
                  graft_const_scalar(graft_input(where, 1), &zero) && zero == 0 &&
                  graft_rank_of(where->out[0]) == graft_rank_of(weights);
    return guards ? where->out[0] : NULL;
}

static bool has_heads(const graft_node *product) {
    if (graft_node_has_pending(product)) return false;
    for (int i = 0; i < 2; i++) {
        int rank = graft_rank_of(graft_input(product, i));
        if (rank < 2 || rank > 4) return false;
    }
    return true;
}

/* Adds or drops leading axes of length 1. */
static graft_value change_rank(graft_builder *b, graft_value x, int from, int to) {
    int64_t leading[GRAFT_MAX_RANK];
    for (int i = 0; i < GRAFT_MAX_RANK; i++) leading[i] = i;
    if (from == to) return x;
    graft_node *node = GRAFT_EMIT(b, from < to ? "Unsqueeze" : "Squeeze", x);
    graft_set_ints(node, "axes",
                   (graft_ints){leading, (size_t)(from < to ? to - from : from - to)});
    return graft_output(node, 0);
}

static graft_value as_heads(graft_builder *b, graft_value x, bool swap) {
    int rank = graft_rank_of(x);
    return change_rank(b, swap ? graft_swap_last_axes(b, x, rank) : x, rank, 4);
}

static graft_value as_mask(graft_builder *b, const pattern *p, int which) {
    graft_value mask = p->masks[which];
    int rank = graft_rank_of(mask);
    if (p->inverted[which]) mask = GRAFT_APPLY(b, "Not", mask);
    return change_rank(b, mask, rank, GRAFT_MIN(rank, 4));
}

static void replace(graft_node *mix, const pattern *p, bool guarded) {
    graft_builder b = graft_builder_before(mix);
    graft_value in[GRAFT_ATTN_SECOND_MASK + 1] = {
        as_heads(&b, graft_input(p->product, 0), graft_get_bool(p->product, "transA"))};
    in[GRAFT_ATTN_K] =
        as_heads(&b, graft_input(p->product, 1), !graft_get_bool(p->product, "transB"));
    in[GRAFT_ATTN_V] = as_heads(&b, graft_input(mix, 1), graft_get_bool(mix, "transB"));
    if (p->mask_count > 0) in[GRAFT_ATTN_MASK] = as_mask(&b, p, p->mask_count - 1);
    if (p->mask_count > 1) in[GRAFT_ATTN_SECOND_MASK] = as_mask(&b, p, 0);
    graft_node *attention = graft_emit(&b, "Attention", in, GRAFT_LEN(in));
    graft_set_bool(attention, "broadcast", true);
    graft_set_float(attention, "scale", p->scale);
    graft_set_bool(attention, guarded ? "nan_is_zero" : "blind_is_nan", true);
    if (p->softcap != 0) graft_set_float(attention, "softcap", p->softcap);
    if (p->selects) graft_set_float(attention, "mask_value", p->fill);
    int rank = graft_rank_of(mix->out[0]);
    graft_replace_node(mix, change_rank(&b, graft_output(attention, GRAFT_ATTN_Y), 4, rank));
}

static void recognize(const graft_node *softmax) {
    graft_value weights = softmax->out[0], guarded = after_nan_guard(weights);
    int64_t axis = graft_get_int(softmax, "axis");
    if (weights->tensor.dtype != GRAFT_F32 || (axis != -1 && axis != graft_rank_of(weights) - 1))
        return;
    if (guarded) weights = guarded;
    graft_node *mix = graft_sole_consumer(weights);
    if (!graft_node_is(mix, "MatMul") || graft_input(mix, 0) != weights || !has_heads(mix) ||
        graft_get_bool(mix, "transA"))
        return;
    pattern p;
    for (unsigned sides = 0; sides < 1U << GRAFT_ATTENTION_MASKS; sides++) {
        if (!match_scores(graft_input(softmax, 0), sides, &p) || !has_heads(p.product)) continue;
        replace(mix, &p, guarded);
        return;
    }
}

graft_status graft_pass_recognize_attention(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph)
        if (graft_node_is(node, "Softmax") && !graft_node_has_pending(node)) recognize(node);
    return graft_ctx_status(graph->module->cx);
}
