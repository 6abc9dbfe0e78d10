/* Lets Attention read its heads where they lie and write them where they are wanted. It absorbs the
 * reshapes, transposes, splits, scalings and repeats of shared heads before it, and a Transpose
 * after it. */
#include "passes/match/match.h"
#include "passes/match/view.h"

#define LONGEST_CHAIN 24

static const char *const view_names[] = {"q_view", "k_view", "v_view"};

/* values[0] is the operand, and each is made from the next by one node. */
typedef struct chain {
    graft_value values[LONGEST_CHAIN];
    double scales[LONGEST_CHAIN]; /* of the operand, relative to each */
    int length;
} chain;

static chain follow_back(graft_value value, bool may_scale) {
    chain c = {0};
    for (double scale = 1; value && c.length < LONGEST_CHAIN && isnormal((float)scale);) {
        c.values[c.length] = value;
        c.scales[c.length++] = scale;
        double factor;
        graft_value unscaled = may_scale ? graft_match_scaling(value, &factor) : NULL;
        if (unscaled) scale *= factor;
        value = graft_only_rearranges(value->node) ? graft_input(value->node, 0) : unscaled;
    }
    return c;
}

static bool trace_chain(const chain *c, int source, graft_trace *t) {
    if (!graft_trace_begin(t, &c->values[source]->tensor.shape)) return false;
    for (int i = source - 1; i >= 0; i--)
        if (graft_only_rearranges(c->values[i]->node) && !graft_trace_step(t, c->values[i]))
            return false;
    return true;
}

/* An axis may have one factor. The operator itself repeats each head for neighbouring query heads.
 */
static bool is_view(const graft_trace *t, bool may_repeat) {
    const graft_factor *of_axis[GRAFT_HEAD_AXES] = {0};
    int real = 0;
    for (const graft_factor *f = t->factors; f < t->factors + t->count; f++) {
        int64_t axis = f->in_source.axis;
        if (f->repeats) { /* these come last in a trace */
            if (!may_repeat || axis != GRAFT_HEAD ||
                (of_axis[axis] && of_axis[axis]->place > f->place))
                return false;
            continue;
        }
        real++;
        if (axis >= 0 && of_axis[axis]) return false;
        if (axis >= 0) of_axis[axis] = f;
    }
    return real > 0;
}

static void set_view(graft_node *node, int input, const graft_trace *t) {
    int64_t view[4 * GRAFT_VIEW_FACTORS];
    size_t length = 0;
    for (int i = 0; i < t->count && !t->factors[i].repeats; i++, length += 4)
        memcpy(view + length, &t->factors[i].in_source, sizeof(graft_view_factor));
    graft_set_ints(node, view_names[input], (graft_ints){view, length});
}

/* `query_heads` is their number if keys and values may be shared among them. */
static void absorb_input(graft_node *node, int input, int64_t query_heads) {
    graft_value operand = graft_input(node, input);
    if (graft_rank_of(operand) != 4 || graft_has_attr(node, view_names[input])) return;
    bool is_cached = input != GRAFT_ATTN_Q && (graft_input(node, GRAFT_ATTN_PAST_KEY) ||
                                               graft_get_bool(node, "fixed_cache") ||
                                               (input < node->n_out && node->out[input]->uses));
    double scale = graft_get_float(node, "scale");
    chain c = follow_back(operand, input != GRAFT_ATTN_V && !is_cached && !isnan(scale) &&
                                       !graft_input(node, GRAFT_ATTN_QUERY_TABLE));
    bool may_repeat = input != GRAFT_ATTN_Q && !is_cached && query_heads > 0 &&
                      operand->tensor.shape.dims[GRAFT_HEAD] == query_heads;
    for (int source = c.length - 1; source > 0; source--) {
        graft_trace t;
        if (!trace_chain(&c, source, &t) || !is_view(&t, may_repeat)) continue;
        set_view(node, input, &t);
        if (c.scales[source] != 1) graft_set_float(node, "scale", scale * c.scales[source]);
        graft_bypass(node, input, c.values[source]);
        return;
    }
}

static void absorb_output(graft_node *node) {
    graft_value y = node->out[GRAFT_ATTN_Y];
    graft_node *transpose = graft_sole_consumer(y);
    int64_t perm[GRAFT_MAX_RANK];
    if (graft_rank_of(y) != 4 || graft_has_attr(node, "y_perm") ||
        !graft_match_transpose(transpose, perm) || perm[3] != GRAFT_FEATURE)
        return;
    graft_set_ints(node, "y_perm", (graft_ints){perm, 4});
    y->tensor = transpose->out[0]->tensor;
    y->named = false; /* it no longer holds that tensor */
    graft_replace_node(transpose, y);
}

graft_status graft_pass_attention_views(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph) {
        if (!graft_node_is(node, "Attention") || graft_node_has_pending(node)) continue;
        const graft_shape *q = &graft_input(node, GRAFT_ATTN_Q)->tensor.shape;
        bool has_heads = q->rank == 4 && !graft_has_attr(node, "q_view");
        int64_t query_heads = has_heads ? q->dims[GRAFT_HEAD] : GRAFT_UNKNOWN;
        for (int i = GRAFT_ATTN_Q; i <= GRAFT_ATTN_V; i++) absorb_input(node, i, query_heads);
        absorb_output(node);
    }
    return graft_ctx_status(graph->module->cx);
}
