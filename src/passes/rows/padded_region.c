#include "passes/rows/padded_region.h"

#define PUSH(r, list, ...) \
    (GRAFT_PUSH((r)->cx, &(r)->cx->scratch, (r)->list, __VA_ARGS__) == GRAFT_OK)

static bool varies(const graft_region *r, graft_value value) {
    return value && !graft_is_const(value) && r->varies[value->id];
}

static bool add_evidence(graft_region *r, graft_value value, graft_row_evidence kind) {
    for (size_t i = 0; i < r->evidence.len; i++)
        if (r->inputs.at[i + 1] == value && r->evidence.at[i] == kind) return true;
    return PUSH(r, inputs, value) && PUSH(r, evidence, kind);
}

/* ---- Attention ---- */

static graft_value without_expand(graft_value mask) {
    graft_value source = graft_input(graft_produced_by(mask, "Expand"), 0);
    int rank = graft_rank_of(source);
    return rank > 0 && source->tensor.shape.dims[rank - 1] != 1 ? source : mask;
}

graft_value graft_plain_mask(const graft_node *attention, int input, double *selects) {
    graft_value mask = without_expand(graft_input(attention, input));
    graft_value other = graft_input(attention, GRAFT_ATTN_MASK + GRAFT_ATTN_SECOND_MASK - input);
    const graft_node *where = graft_produced_by(mask, "Where");
    double zero, hidden;
    *selects = 0;
    /* Adding so large a number replaces the score. */
    if (!graft_const_scalar(graft_input(where, 1), &zero) || zero != 0 ||
        !graft_const_scalar(graft_input(where, 2), &hidden) || !(hidden < -1e30) ||
        graft_rank_of(graft_input(where, 0)) != graft_rank_of(mask) ||
        (other && other->tensor.dtype == GRAFT_BOOL))
        return mask;
    *selects = hidden;
    return without_expand(graft_input(where, 0));
}

/* One mask must come from the inputs. Another may be a bias that does not. */
static bool add_masks(graft_region *r, const graft_node *node, graft_row_evidence kind) {
    static const int ports[] = {GRAFT_ATTN_MASK, GRAFT_ATTN_SECOND_MASK};
    graft_value masks[2];
    for (int i = 0; i < 2; i++) {
        double selects;
        masks[i] = graft_plain_mask(node, ports[i], &selects);
        if (!masks[i]) continue;
        bool hides = selects || graft_get_float(node, "mask_value") <= GRAFT_HIDING_SCORE;
        graft_dtype dtype = masks[i]->tensor.dtype;
        if (graft_rank_of(masks[i]) < 0 ||
            !(dtype == GRAFT_F32 || (dtype == GRAFT_BOOL && hides && varies(r, masks[i]))))
            return false;
    }
    int padding = varies(r, masks[1]);
    return varies(r, masks[0]) != varies(r, masks[1]) && add_evidence(r, masks[padding], kind) &&
           (!masks[!padding] || add_evidence(r, masks[!padding], GRAFT_ROWS_BIAS));
}

static bool join_attention(graft_region *r, graft_node *node) {
    const graft_attention_attrs *a = node->attrs;
    bool own_queries = graft_region_axis(r, graft_input(node, GRAFT_ATTN_Q));
    bool local = graft_attention_has_window(node);
    if (graft_node_has_pending(node) || a->fixed_cache || graft_input(node, GRAFT_ATTN_PAST_KEY) ||
        graft_input(node, GRAFT_ATTN_LENGTHS) ||
        ((local || graft_input(node, GRAFT_ATTN_QUERY_TABLE)) && !own_queries) ||
        !graft_attention_token_axis(node))
        return false;
    for (int i = GRAFT_ATTN_Y + 1; i < node->n_out; i++)
        if (node->out[i]->uses) return false;
    for (int i = GRAFT_ATTN_Q; i <= GRAFT_ATTN_V; i++) {
        int axis = graft_region_axis(r, graft_input(node, i));
        if (graft_input(node, i)->tensor.dtype != GRAFT_F32 ||
            (axis ? !graft_attends_along(node, i, axis, false) : i != GRAFT_ATTN_Q))
            return false;
    }
    graft_row_evidence kind = local ? GRAFT_ROWS_LOCAL_MASK : GRAFT_ROWS_MASK;
    if (!add_masks(r, node, own_queries ? kind : GRAFT_ROWS_FOREIGN_MASK)) return false;
    if (own_queries) r->axes[node->out[0]->id] = (int8_t)graft_attention_token_axis(node);
    return true;
}

/* ---- Growing the region ---- */

/* How many of the node's inputs have rows if it joins, else 0. */
static int join(graft_region *r, graft_node *node) {
    graft_value first = NULL;
    for (int i = node->n_in; i-- > 0;)
        if (graft_region_axis(r, graft_input(node, i))) first = graft_input(node, i);
    int axis = graft_region_axis(r, first);
    int64_t perm[GRAFT_MAX_RANK];
    if (!axis) return 0;
    if (graft_node_is(node, "Attention")) return join_attention(r, node) ? GRAFT_ATTN_V + 1 : 0;
    if (graft_node_is(node, "QuantizeRange")) return r->changes_results = true;
    if (graft_match_transpose(node, perm)) {
        int to = 0;
        while (perm[to] != axis) to++;
        return perm[0] == 0 && (r->axes[node->out[0]->id] = (int8_t)to);
    }
    int count = graft_row_inputs(node, axis);
    if (count > 1 && graft_rank_of(first) != graft_rank_of(node->out[0])) return 0;
    for (int i = 0; i < node->n_in; i++) {
        graft_value in = graft_input(node, i);
        int own = graft_region_axis(r, in);
        if (own ? i >= count || own != axis || graft_rank_of(in) != graft_rank_of(first)
                : in && i < count && !graft_dtype_in(in->tensor.dtype, GRAFT_SCALAR_TYPES))
            return 0;
    }
    for (int i = 0; i < node->n_out; i++) r->axes[node->out[i]->id] = (int8_t)axis;
    return count;
}

/* ---- Leaving it ---- */

/* Whether a Mul or a Where by a mask made the value, so that it is a constant where that is off. */
static bool is_masked(graft_region *r, graft_value value, double *fill) {
    const graft_node *node = value->node;
    if (graft_rank_of(value) != 3 || graft_region_axis(r, value) != 1) return false;
    graft_row_evidence kind = GRAFT_ROWS_WANTED;
    graft_value mask = graft_input(node, 0);
    if (graft_node_is(node, "Mul")) {
        mask = graft_input(node, graft_region_axis(r, mask) != 0);
    } else if (graft_node_is(node, "Where") && value->tensor.dtype == GRAFT_F32) {
        if (graft_const_scalar(graft_input(node, 1), fill))
            kind = GRAFT_ROWS_UNWANTED;
        else if (!graft_const_scalar(graft_input(node, 2), fill))
            return false;
    } else {
        return false;
    }
    while (graft_produced_by(mask, "Expand") ||
           (graft_produced_by(mask, "Cast") && kind == GRAFT_ROWS_WANTED &&
            graft_dtype_in(graft_input(mask->node, 0)->tensor.dtype,
                           GRAFT_NUMERIC | GRAFT_TYPE(GRAFT_BOOL))))
        mask = graft_input(mask->node, 0);
    return !graft_region_axis(r, mask) && graft_rank_of(mask) >= 2 && varies(r, mask) &&
           add_evidence(r, mask, kind);
}

static bool leads_out(const graft_use *use) {
    if (!use->node) return !use->value->graph->parent;
    if (!graft_node_has_trait(use->node, GRAFT_OP_RESHAPES) || use->index) return false;
    GRAFT_EACH_USE (next, use->node->out[0])
        if (next->node || next->value->graph->parent) return false;
    return true;
}

static bool add_exit(graft_region *r, graft_use *use) {
    graft_region_exit exit = {.use = use};
    graft_pick pick;
    if (!graft_dtype_in(use->value->tensor.dtype, GRAFT_SCALAR_TYPES)) return false;
    if (graft_match_pick(use, &pick) && pick.axis == graft_region_axis(r, use->value)) {
        if (!PUSH(r, slices, pick.start) || !PUSH(r, slices, pick.end)) return false;
    } else if (!graft_reads_shape_only(use) && !is_masked(r, use->value, &exit.fill)) {
        if (!leads_out(use)) return false;
        exit = (graft_region_exit){use, 0, true};
        r->changes_results = true;
    }
    return PUSH(r, exits, exit);
}

static bool add_exits(graft_region *r, const graft_node *node) {
    for (int i = 0; i < node->n_out; i++) {
        if (!graft_region_axis(r, node->out[i])) continue;
        GRAFT_EACH_USE (use, node->out[i])
            if (!(use->node && use->index < r->row_inputs[use->node->id]) && !add_exit(r, use))
                return false;
    }
    return true;
}

/* ---- What must be known before it ---- */

bool graft_entry_has_shape_for(const graft_region *r, const graft_use *use) {
    const graft_shape *shape = &use->value->tensor.shape;
    return graft_reads_shape_only(use) && graft_region_axis(r, use->value) == 1 &&
           shape->rank == 3 && use->value->tensor.dtype == GRAFT_F32 &&
           (graft_node_is(use->node, "PaddingMask") ||
            (shape->dims[2] > 0 && shape->dims[2] == r->entry->tensor.shape.dims[2]));
}

static bool list_early_nodes(graft_region *r) {
    for (graft_node *node = r->graph->first; node; node = node->next) node->mark = NULL;
    for (size_t i = 1; i < r->inputs.len; i++)
        if (r->inputs.at[i]->node) r->inputs.at[i]->node->mark = r;
    for (graft_node *node = r->graph->last; node != r->nodes.at[0]->prev; node = node->prev) {
        if (!node->mark) continue;
        if (r->row_inputs[node->id] || !PUSH(r, early, node)) return false;
        for (int i = 0; i < node->n_uses; i++) {
            graft_value in = node->uses[i]->value;
            if (in && in->node && !graft_entry_has_shape_for(r, node->uses[i])) in->node->mark = r;
        }
    }
    return true;
}

/* ---- The whole ---- */

/* The tensor that the keys are projected from. */
static graft_value find_entry(const graft_node *attention) {
    graft_value entry = NULL, value = graft_input(attention, GRAFT_ATTN_K);
    for (int steps = 0; value && steps < 16; steps++, value = graft_input(value->node, 0)) {
        if (graft_rank_of(value) == 3 && value->tensor.dtype == GRAFT_F32) entry = value;
        const graft_node *node = value->node;
        bool mixes = graft_node_is(node, "LayerNormalization") ||
                     (graft_node_is(node, "Add") && !graft_is_const(graft_input(node, 1)));
        if (!node || mixes || (graft_rank_of(value) == 3 && !graft_row_inputs(node, 1))) break;
    }
    return graft_is_const(entry) ? NULL : entry;
}

static void *zeroed(graft_ctx *cx, int count, size_t size) {
    return graft_arena_alloc(cx, &cx->scratch, (size_t)count, size);
}

static void trace_inputs(graft_region *r) {
    for (size_t i = 0; i < r->graph->inputs.len; i++) r->varies[r->graph->inputs.at[i]->id] = true;
    GRAFT_EACH_NODE (node, r->graph) {
        bool reads = false;
        for (int i = 0; i < node->n_uses; i++)
            reads |= varies(r, node->uses[i]->value) && !graft_reads_shape_only(node->uses[i]);
        for (int i = 0; i < node->n_out; i++) r->varies[node->out[i]->id] = reads;
    }
}

bool graft_find_region(graft_node *attention, graft_region *r) {
    graft_graph *graph = attention->graph;
    graft_ctx *cx = graph->module->cx;
    graft_graph_number(graph);
    *r = (graft_region){cx,
                        graph,
                        find_entry(attention),
                        zeroed(cx, graph->n_values, sizeof *r->axes),
                        zeroed(cx, graph->n_values, sizeof *r->varies),
                        .row_inputs = zeroed(cx, graph->n_nodes, sizeof *r->row_inputs)};
    if (!r->entry || !PUSH(r, inputs, r->entry) || graft_ctx_status(cx) != GRAFT_OK) return false;
    trace_inputs(r);
    r->axes[r->entry->id] = 1;
    GRAFT_EACH_NODE (node, graph)
        if ((r->row_inputs[node->id] = join(r, node)) && !PUSH(r, nodes, node)) return false;
    if (!r->row_inputs[attention->id]) return false;
    for (size_t i = 0; i < r->nodes.len; i++)
        if (!add_exits(r, r->nodes.at[i])) return false;
    return list_early_nodes(r);
}
