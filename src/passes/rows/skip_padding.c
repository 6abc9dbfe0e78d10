/* Runs a transformer on the live tokens of a padded batch alone. passes/rows/padded_region.h finds
 * where that is right, and ops/attention/live_rows.h describes the operators. Where it changes a
 * result, it waits for the option skip_padding. */
#include "passes/rows/padded_region.h"

static graft_node *emit_on_rows(graft_builder *b, const char *op, graft_value x,
                                const graft_node *live, int axis) {
    graft_node *node = GRAFT_EMIT(b, op, x, graft_output(live, 0), graft_output(live, 1));
    graft_set_int(node, "axis", axis);
    return node;
}

/* A value that the pass has made is not in the region's tables. */
static graft_value unnumbered(const graft_node *node) {
    graft_value value = graft_output(node, 0);
    if (value) value->id = -1;
    return value;
}

static graft_value pack(graft_builder *b, graft_value x, const graft_node *live, int rank,
                        int axis) {
    graft_node *node = emit_on_rows(b, "PackRows", x, live, axis);
    graft_set_int(node, "rank", rank);
    return unnumbered(node);
}

static graft_node *emit_live_rows(const graft_region *r) {
    graft_node *first = r->nodes.at[0];
    for (size_t i = r->early.len; i-- > 0;) {
        graft_node *node = r->early.at[i];
        for (int k = 0; k < node->n_in; k++)
            if (graft_input(node, k) && graft_entry_has_shape_for(r, node->uses[k]))
                graft_set_input(node, k, r->entry);
        graft_node_move_before(node, first);
    }
    graft_builder b = graft_builder_before(first);
    graft_node *live = graft_emit(&b, "LiveRows", r->inputs.at, r->inputs.len);
    graft_set_ints(live, "evidence", (graft_ints){r->evidence.at, r->evidence.len});
    graft_set_ints(live, "slices", (graft_ints){r->slices.at, r->slices.len});
    return live;
}

static void unpack_exit(const graft_region *r, graft_region_exit exit, const graft_node *live) {
    graft_value value = exit.use->value;
    if (value == r->entry) return; /* an early node, which now reads that */
    graft_node *node = NULL;
    GRAFT_EACH_USE (use, value)
        if (graft_node_is(use->node, "UnpackRows") &&
            graft_get_float(use->node, "fill") == exit.fill &&
            graft_get_bool(use->node, "fills_padding") == exit.visible)
            node = use->node;
    graft_builder b = graft_builder_after(value->node);
    if (!node) node = emit_on_rows(&b, "UnpackRows", value, live, graft_region_axis(r, value));
    graft_set_float(node, "fill", exit.fill);
    graft_set_bool(node, "fills_padding", exit.visible);
    if (!node) return;
    if (!exit.use->node) graft_value_set_name(node->out[0], value->name);
    graft_use_set(exit.use, unnumbered(node));
}

static void make_ragged(const graft_region *r, graft_node *old, const graft_node *live) {
    graft_value in[GRAFT_ATTN_ROWS + 1] = {
        [GRAFT_ATTN_LIVE] = graft_output(live, 0), [GRAFT_ATTN_ROWS] = graft_output(live, 1)};
    double fill = graft_get_float(old, "mask_value");
    for (int i = 0; i < old->n_in; i++) {
        double selects = 0;
        bool is_mask = i == GRAFT_ATTN_MASK || i == GRAFT_ATTN_SECOND_MASK;
        in[i] = is_mask ? graft_plain_mask(old, i, &selects) : graft_input(old, i);
        if (selects) fill = selects;
    }
    graft_builder b = graft_builder_before(old);
    graft_node *node = graft_emit(&b, "RaggedAttention", in, GRAFT_LEN(in));
    graft_inherit_attrs(node, old);
    graft_set_float(node, "mask_value", fill);
    graft_set_bool(node, "packed_queries", graft_region_axis(r, old->out[0]));
    if (node) node->out[0]->tensor = old->out[0]->tensor, node->out[0]->id = old->out[0]->id;
    graft_replace_node(old, graft_output(node, 0));
}

static void pack_inputs(const graft_region *r, graft_node *node, const graft_node *live,
                        graft_value packed_entry) {
    bool attends = graft_node_is(node, "Attention");
    int rank = graft_rank_of(node->out[0]), axis = graft_region_axis(r, node->out[0]);
    graft_builder b = graft_builder_before(node);
    for (int i = 0; i < r->row_inputs[node->id]; i++) {
        graft_value in = graft_input(node, i);
        int own = graft_region_axis(r, in);
        if (own && attends) graft_attends_along(node, i, own, true);
        if (in == r->entry)
            graft_set_input(node, i, packed_entry);
        else if (in && !own && !attends &&
                 (graft_aligned_dim(in, rank, 0) != 1 || graft_aligned_dim(in, rank, axis) != 1))
            graft_set_input(node, i, pack(&b, in, live, rank, axis));
    }
    graft_open_rows(node, &node->out[0]->tensor.shape);
    for (int i = 0; i < node->n_out; i++) node->out[i]->named = false;
}

static graft_status rewrite(const graft_region *r) {
    graft_node *live = emit_live_rows(r);
    graft_builder b = graft_builder_before(r->nodes.at[0]);
    graft_value packed_entry = pack(&b, r->entry, live, 3, 1);
    for (size_t i = 0; i < r->nodes.len && !r->cx->status; i++)
        pack_inputs(r, r->nodes.at[i], live, packed_entry);
    for (size_t i = 0; i < r->exits.len && !r->cx->status; i++)
        unpack_exit(r, r->exits.at[i], live);
    for (size_t i = 0; i < r->nodes.len && !r->cx->status; i++)
        if (graft_node_is(r->nodes.at[i], "Attention")) make_ragged(r, r->nodes.at[i], live);
    GRAFT_TRY(r->cx->status);
    return graft_infer_graph(r->graph);
}

graft_status graft_pass_skip_padding(graft_graph *graph) {
    graft_ctx *cx = graph->module->cx;
    int attempts = 8; /* each reads the whole graph, and a later layer seldom does better */
    GRAFT_EACH_NODE (node, graph) {
        if (!graft_node_is(node, "Attention") || attempts-- <= 0) continue;
        graft_mark mark = graft_arena_mark(&cx->scratch);
        graft_region r;
        if (graft_find_region(node, &r)) {
            if (!r.changes_results || cx->options->skip_padding)
                GRAFT_TRY(rewrite(&r));
            else
                graph->module->could_skip_padding = true;
        }
        graft_arena_rewind(&cx->scratch, mark);
    }
    return graft_ctx_status(cx);
}
