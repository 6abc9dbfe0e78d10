/* Runs convolutions, and the nodes between them, with the channels last. Needs known ranks.
 * Afterwards a value whose format is GRAFT_NHWC, at any rank, holds its ONNX tensor that way. */
#include "cpu/passes/layout.h"
#include "passes/match/match_quantized.h"

static bool is_image_rank(int rank) { return rank >= 3 && rank <= 5; }

int64_t graft_axis_in_last(int rank, int64_t axis) {
    if (axis < -rank || axis >= rank) return axis; /* still an error when the node is inferred */
    if (axis < 0) axis += rank;
    return axis == 0 ? 0 : axis == 1 ? rank - 1 : axis - 1;
}

graft_value graft_held_last(graft_value value) {
    int64_t perm[GRAFT_MAX_RANK];
    int rank = graft_rank_of(value);
    if (!is_image_rank(rank) || !graft_match_transpose(value->node, perm)) return NULL;
    for (int i = 0; i < rank; i++)
        if (perm[i] != graft_axis_in_last(rank, i)) return NULL;
    return graft_input(value->node, 0);
}

graft_value graft_emit_with_list(graft_builder *b, const char *op, graft_value value,
                                 const char *name, const int64_t *list, int length) {
    graft_node *node = GRAFT_EMIT(b, op, value);
    graft_set_ints(node, name, (graft_ints){list, (size_t)length});
    if (node) graft_infer_node(node);
    return graft_output(node, 0);
}

graft_value graft_transposed(graft_builder *b, graft_value value, const int64_t *perm, int rank) {
    int64_t inner[GRAFT_MAX_RANK], whole[GRAFT_MAX_RANK];
    bool merges = graft_rank_of(value) == rank && graft_match_transpose(value->node, inner),
         moves = false;
    for (int i = 0; i < rank; i++) {
        whole[i] = merges ? inner[perm[i]] : perm[i];
        moves |= whole[i] != i;
    }
    if (merges) value = graft_input(value->node, 0);
    return moves ? graft_emit_with_list(b, "Transpose", value, "perm", whole, rank) : value;
}

static void mark_last(graft_value value) {
    if (!value) return;
    value->format = GRAFT_NHWC;
    value->origin_format = GRAFT_NCHW;
}

graft_value graft_to_first(graft_builder *b, graft_value value, int rank) {
    int64_t perm[GRAFT_MAX_RANK];
    for (int i = 0; i < rank; i++) perm[i] = graft_axis_in_last(rank, i);
    mark_last(value);
    return graft_emit_with_list(b, "Transpose", value, "perm", perm, rank);
}

/* Moves the quantised values under a DequantizeLinear instead: they are smaller, and a reader may
 * take them.
 */
static graft_value transposed_quants(graft_builder *b, const graft_node *dequantizer,
                                     const int64_t *perm, int rank) {
    graft_node *node = GRAFT_EMIT(b, "DequantizeLinear",
                                  graft_transposed(b, graft_input(dequantizer, 0), perm, rank),
                                  graft_input(dequantizer, 1), graft_input(dequantizer, 2));
    graft_infer_node(node);
    return graft_output(node, 0);
}

/* Readers that transpose one value each make a node; merging common subexpressions joins them. */
graft_value graft_to_last(graft_node *reader, graft_value value, int rank) {
    const graft_shape *shape = &value->tensor.shape;
    if (graft_shape_product(shape, 0, shape->rank) == 1 && shape->rank < rank) return value;
    graft_builder b = graft_builder_before(reader);
    if (shape->rank >= 0 && shape->rank < rank)
        value = graft_emit_with_list(&b, "Unsqueeze", value, "axes",
                                     (const int64_t[]){0, 1, 2, 3, 4}, rank - shape->rank);
    int64_t perm[GRAFT_MAX_RANK];
    for (int i = 0; i < rank; i++) perm[graft_axis_in_last(rank, i)] = i;
    graft_quant_params params;
    if (graft_match_quant_params(value ? value->node : NULL, "DequantizeLinear", &params))
        return transposed_quants(&b, value->node, perm, rank);
    return graft_transposed(&b, value, perm, rank);
}

void graft_layout_input(graft_node *node, int index, int rank) {
    graft_value value = graft_input(node, index);
    if (value) graft_set_input(node, index, graft_to_last(node, value, rank));
}

/* Inferring again would give open sizes new symbols, which later nodes could not tell equal. */
void graft_layout_outputs(graft_node *node) {
    for (int i = 0; i < node->n_out; i++) {
        graft_value last = node->out[i];
        graft_shape shape = last->tensor.shape;
        if (!last->uses) continue;
        for (int axis = 0; axis < shape.rank; axis++)
            last->tensor.shape.dims[graft_axis_in_last(shape.rank, axis)] = shape.dims[axis];
        last->symbolic = NULL;
        graft_builder b = graft_builder_after(node);
        graft_value first = graft_to_first(&b, last, shape.rank);
        if (!first) return;
        graft_value_replace(last, first);
        graft_set_input(first->node, 0, last);
    }
}

/* Marks each node from which a path of nodes with rules leads to one that gains from the layout.
 * Returns whether any node leads. */
static bool mark_paths(graft_graph *graph) {
    bool leads = false;
    for (graft_node *node = graph->last; node; node = node->prev) {
        const graft_layout_rule *rule = graft_layout_rule_for(node);
        node->mark = rule && rule->preference >= GRAFT_LAYOUT_GAINS ? node : NULL;
        if (!rule) continue;
        leads |= rule->preference == GRAFT_LAYOUT_LEADS && !(rule->manages && rule->manages(node));
        for (int i = 0; i < node->n_out; i++)
            GRAFT_EACH_USE (use, node->out[i])
                if (use->node && use->node->mark) node->mark = node;
    }
    return leads;
}

/* The rank of the node's images if the rule is worth applying, else 0. */
static int rank_to_rewrite(const graft_node *node, const graft_layout_rule *rule) {
    if (rule->preference == GRAFT_LAYOUT_ON_THE_WAY && !node->mark) return 0;
    int images = rule->any_input ? node->n_in : 1, rank = GRAFT_UNKNOWN;
    for (int i = 0; i < images; i++) {
        graft_value input = graft_input(node, i);
        if (input && input->tensor.shape.rank < 0 && rule->any_input) return 0;
        if (input) rank = GRAFT_MAX(rank, input->tensor.shape.rank);
    }
    if (rank < 0 && rule->preference == GRAFT_LAYOUT_LEADS) rank = node->out[0]->tensor.shape.rank;
    if (!is_image_rank(rank)) return 0;
    for (int i = 0; i < node->n_out; i++)
        if (node->out[i]->uses && node->out[i]->tensor.shape.rank < 0) return 0;
    for (int i = 0; i < images; i++)
        if (graft_held_last(graft_input(node, i)) &&
            graft_input(node, i)->tensor.shape.rank == rank)
            return rank;
    return rule->preference == GRAFT_LAYOUT_LEADS ? rank : 0;
}

graft_status graft_pass_layout(graft_graph *graph) {
    graft_ctx *cx = graph->module->cx;
    if (!mark_paths(graph)) return GRAFT_OK;
    GRAFT_EACH_NODE (node, graph) {
        const graft_layout_rule *rule = graft_layout_rule_for(node);
        int rank = rule ? rank_to_rewrite(node, rule) : 0;
        if (rank) rule->rewrite(node, rank);
        GRAFT_TRY(graft_ctx_status(cx));
    }
    return GRAFT_OK;
}
