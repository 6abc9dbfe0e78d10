/* With the option "own_cache", lets each Attention keep the keys and values that come in through a
 * graph input and go out, longer, through a graph output. Those then have no features. The past is
 * the operator's own, or a Concat before it. Runs after attention_views. */
#include "ops/attention/attention.h"
#include "passes/match/match.h"

typedef struct cache {
    graft_value past, fresh, present;
    graft_node *concat; /* or NULL */
} cache;

static const char *const view_names[] = {"k_view", "v_view"};

/* Whether only `reader`, the caller and Shape nodes see it. */
static bool is_private(graft_value value, const graft_node *reader, int input) {
    GRAFT_EACH_USE (use, value)
        if (use->node ? !(use->node == reader && use->index == input) &&
                            !graft_node_is(use->node, "Shape")
                      : !value->node)
            return false;
    return true;
}

static bool reads_whole(const graft_node *attention, int which, const graft_shape *shape) {
    graft_ints view = graft_get_ints(attention, view_names[which]);
    int64_t axis = -1;
    for (size_t i = 0; i + 4 <= view.len; i += 4) {
        graft_view_factor f;
        memcpy(&f, view.data + i, sizeof f);
        if (f.axis <= axis || f.count || (f.size != -1 - f.axis && f.size != shape->dims[f.axis]))
            return false;
        axis = f.axis;
    }
    return true;
}

/* A past of its own would move the queries among the keys. */
static bool places_queries(const graft_node *attention) {
    return graft_get_bool(attention, "is_causal") || graft_input(attention, GRAFT_ATTN_LENGTHS) ||
           graft_get_int(attention, "left_window_size") >= 0 ||
           graft_get_int(attention, "right_window_size") >= 0;
}

static bool match_concat(const graft_node *attention, int which, cache *k) {
    k->present = k->fresh;
    k->concat = graft_produced_by(k->present, "Concat");
    if (!k->concat || k->concat->n_in != 2 || graft_rank_of(k->present) != GRAFT_HEAD_AXES ||
        (graft_get_int(k->concat, "axis") + GRAFT_HEAD_AXES) % GRAFT_HEAD_AXES != GRAFT_TOKEN)
        return false;
    k->past = graft_input(k->concat, 0);
    k->fresh = graft_input(k->concat, 1);
    return !places_queries(attention) && !attention->out[GRAFT_ATTN_PRESENT_KEY + which]->uses &&
           reads_whole(attention, which, &k->present->tensor.shape) &&
           is_private(k->past, k->concat, 0) &&
           is_private(k->present, attention, GRAFT_ATTN_K + which);
}

static bool is_output(graft_value value) {
    GRAFT_EACH_USE (use, value)
        if (!use->node) return true;
    return false;
}

static bool match_cache(const graft_node *attention, int which, cache *k) {
    *k = (cache){graft_input(attention, GRAFT_ATTN_PAST_KEY + which),
                 graft_input(attention, GRAFT_ATTN_K + which),
                 attention->out[GRAFT_ATTN_PRESENT_KEY + which], NULL};
    bool found = k->past ? is_private(k->past, attention, GRAFT_ATTN_PAST_KEY + which) &&
                               is_private(k->present, NULL, 0)
                         : match_concat(attention, which, k);
    return found && is_output(k->present) && !k->past->node && !graft_is_const(k->past) &&
           graft_rank_of(k->past) == GRAFT_HEAD_AXES &&
           k->present->tensor.shape.dims[GRAFT_FEATURE] > 0;
}

static graft_value slice(graft_builder *b, graft_value x, int64_t axis, int64_t start,
                         int64_t end) {
    graft_node *node = GRAFT_EMIT(b, "Slice", x);
    graft_set_ints(node, "starts", GRAFT_INTS(start));
    graft_set_ints(node, "ends", GRAFT_INTS(end));
    graft_set_ints(node, "axes", GRAFT_INTS(axis));
    return graft_output(node, 0);
}

/* Each Shape of it goes on giving the number of features that the model means. */
static void keep_shapes(graft_value value, int64_t features) {
    graft_ctx *cx = graft_graph_ctx(value->graph);
    GRAFT_LIST(graft_node *) shapes = {0};
    GRAFT_EACH_USE (use, value)
        if (graft_node_is(use->node, "Shape"))
            (void)GRAFT_PUSH(cx, &cx->scratch, shapes, use->node);
    for (size_t i = 0; i < shapes.len && cx->status == GRAFT_OK; i++) {
        graft_node *old = shapes.at[i];
        graft_builder b = graft_builder_before(old);
        graft_node *first = GRAFT_EMIT(&b, "Shape", value);
        graft_set_int(first, "end", GRAFT_FEATURE);
        graft_node *all = GRAFT_EMIT(&b, "Concat", graft_output(first, 0),
                                     graft_const_ints(&b, GRAFT_INTS(features)));
        graft_set_int(all, "axis", 0);
        graft_replace_node(old, slice(&b, graft_output(all, 0), 0, graft_get_int(old, "start"),
                                      graft_get_int(old, "end")));
    }
}

static void hollow_out(graft_node *attention, int which, const cache *k) {
    int64_t features = k->present->tensor.shape.dims[GRAFT_FEATURE];
    keep_shapes(k->past, features);
    keep_shapes(k->present, features);
    k->past->tensor.shape.dims[GRAFT_FEATURE] = GRAFT_UNKNOWN;
    k->present->tensor.shape.dims[GRAFT_FEATURE] = 0;
    if (!k->concat) return;
    graft_builder b = graft_builder_before(k->concat);
    graft_set_input(k->concat, 0, slice(&b, k->past, GRAFT_FEATURE, 0, 0));
    graft_set_input(k->concat, 1, slice(&b, k->fresh, GRAFT_FEATURE, 0, 0));
    graft_set_input(attention, GRAFT_ATTN_K + which, k->fresh);
    graft_set_input(attention, GRAFT_ATTN_PAST_KEY + which, k->past);
    graft_set_ints(attention, view_names[which], (graft_ints){0});
}

graft_status graft_pass_own_cache(graft_graph *graph) {
    graft_ctx *cx = graft_graph_ctx(graph);
    if (!cx->options->own_cache || graph->parent) return GRAFT_OK;
    bool found = false;
    GRAFT_EACH_NODE (node, graph) {
        cache k[2];
        if (!graft_node_is(node, "Attention") || !match_cache(node, 0, &k[0]) ||
            !match_cache(node, 1, &k[1]))
            continue;
        for (int which = 0; which < 2; which++) hollow_out(node, which, &k[which]);
        graft_set_bool(node, "owns_cache", true);
        found = true;
    }
    if (!found) graft_warn(cx, "own_cache has no effect: no attention has a cache of a known form");
    return graft_ctx_status(cx);
}
