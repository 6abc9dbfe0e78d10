/* Recognises DeBERTa's attention, in which heads are merged into the batch, and two more terms join
 * the scores:
 *
 *     Q K^T / s + Gather(Q Tq^T, Iq) / s + Gather(K Tk^T, Ik)^T / s
 *
 * The tables have a matrix for each head and are tiled over the batch; the indices are shared. */
#include "ops/attention/attention.h"
#include "passes/match/match.h"

typedef struct pattern {
    graft_value in[GRAFT_ATTN_KEY_INDICES + 1];
    graft_value merged[2]; /* Q and K, as [batch * heads, tokens, size] */
    bool transposed[2];    /* their tables are */
    int64_t heads;
    double scale, fill;
} pattern;

static graft_value input_of(graft_value value, const char *op, int index) {
    return graft_input(graft_produced_by(value, op), index);
}

/* Skips a scaling, and multiplies `*scale` by it. */
static graft_value unscaled(graft_value value, double *scale) {
    double factor;
    graft_value x = graft_match_scaling(value, &factor);
    if (x) *scale *= factor;
    return x ? x : value;
}

static graft_value before_swap(graft_value value) {
    int64_t perm[GRAFT_MAX_RANK];
    bool swaps = graft_rank_of(value) == 3 && graft_match_transpose(value->node, perm) &&
                 perm[0] == 0 && perm[1] == 2;
    return swaps ? graft_input(value->node, 0) : NULL;
}

static const graft_node *plain_product(graft_value value) {
    const graft_node *node = graft_produced_by(value, "MatMul");
    return node && !graft_get_bool(node, "transA") && !graft_get_bool(node, "transB") ? node : NULL;
}

/* [batch, heads, tokens, size], from the value in which its first two axes are merged. */
static graft_value before_merge(graft_value merged, int64_t heads) {
    graft_value x = input_of(merged, "Reshape", 0);
    bool fits = graft_rank_of(merged) == 3 && graft_rank_of(x) == 4 &&
                !graft_dims_differ(x->tensor.shape.dims[1], heads);
    for (int i = 1; fits && i < 3; i++)
        fits = !graft_dims_differ(merged->tensor.shape.dims[i], x->tensor.shape.dims[i + 1]);
    return fits ? x : NULL;
}

/* The first `period` matrices of a constant, if the rest repeat them. With static shapes, folding
 * has left that of a Tile or an Expand. */
static graft_value first_period(graft_value value, int64_t period) {
    const graft_tensor *t = graft_rank_of(value) == 3 ? graft_value_constant(value) : NULL;
    if (!t || !graft_tensor_count(t) || t->shape.dims[0] % period) return NULL;
    size_t all = graft_tensor_bytes(t), part = all / (size_t)(t->shape.dims[0] / period);
    if (memcmp(t->data, (const char *)t->data + part, all - part) != 0) return NULL;
    graft_builder b = {.graph = value->graph};
    return graft_const(&b, t->dtype, GRAFT_INTS(period, t->shape.dims[1], t->shape.dims[2]),
                       t->data);
}

/* A constant for each head, tiled along its first axis alone. If that is folded, so is its
 * Transpose. */
static graft_value match_table(graft_value transposed, int64_t heads) {
    if (graft_is_const(transposed)) return first_period(transposed, heads);
    graft_value tiled = before_swap(transposed), table = input_of(tiled, "Tile", 0);
    if (!graft_is_const(table) || graft_rank_of(table) != 3) return NULL;
    const int64_t *own = table->tensor.shape.dims, *all = tiled->tensor.shape.dims;
    return own[0] == heads && own[1] == all[1] && own[2] == all[2] ? table : NULL;
}

static bool match_term(graft_value term, int side, pattern *p) {
    double scale = 1;
    term = unscaled(term, &scale);
    if (side) term = before_swap(term);
    const graft_node *gather = graft_produced_by(term, "GatherElements");
    const graft_node *product = plain_product(graft_input(gather, 0));
    graft_value table = match_table(graft_input(product, 1), p->heads);
    graft_value indices = input_of(graft_input(gather, 1), "Expand", 0);
    if (!indices) indices = first_period(graft_input(gather, 1), 1);
    if (!table || table->tensor.dtype != GRAFT_F32 || graft_input(product, 0) != p->merged[side] ||
        scale != p->scale || graft_rank_of(indices) != 3 || indices->tensor.shape.dims[0] != 1 ||
        indices->tensor.shape.dims[1] == 1 || indices->tensor.shape.dims[2] == 1 ||
        indices->tensor.dtype != GRAFT_I64 || (graft_get_int(gather, "axis") + 3) % 3 != 2)
        return false;
    p->transposed[side] = graft_is_const(graft_input(product, 1));
    p->in[GRAFT_ATTN_QUERY_TABLE + 2 * side] = table;
    p->in[GRAFT_ATTN_QUERY_INDICES + 2 * side] = indices;
    return true;
}

static bool match_scores(graft_value scores, pattern *p) {
    graft_value sum = input_of(scores, "Reshape", 0), terms = input_of(sum, "Add", 1);
    p->scale = 1;
    const graft_node *product = plain_product(unscaled(input_of(sum, "Add", 0), &p->scale));
    p->merged[0] = graft_input(product, 0);
    p->merged[1] = before_swap(unscaled(graft_input(product, 1), &p->scale));
    return p->merged[1] && isnormal((float)p->scale) &&
           match_term(input_of(terms, "Add", 0), 0, p) &&
           match_term(input_of(terms, "Add", 1), 1, p);
}

static void recognize(graft_node *split) {
    const graft_node *mix = plain_product(graft_input(split, 0));
    graft_value weights = input_of(graft_input(mix, 0), "Reshape", 0);
    const graft_node *eraser = graft_produced_by(weights, "Where"); /* older exports have one */
    const graft_node *softmax =
        graft_produced_by(eraser ? graft_input(eraser, 2) : weights, "Softmax");
    const graft_node *where = graft_produced_by(graft_input(softmax, 0), "Where");
    graft_value hidden = graft_input(where, 0);
    pattern p = {.heads = graft_rank_of(weights) == 4 ? weights->tensor.shape.dims[1] : 0};
    double zero;
    if (!graft_const_scalar(graft_input(where, 1), &p.fill) || p.heads <= 0 ||
        graft_rank_of(hidden) != 4 || graft_rank_of(split->out[0]) != 4 ||
        (graft_get_int(softmax, "axis") + 4) % 4 != 3 || !match_scores(graft_input(where, 2), &p) ||
        (eraser && !(graft_input(eraser, 0) == hidden && p.fill < -1e30 &&
                     graft_const_scalar(graft_input(eraser, 1), &zero) && zero == 0)))
        return;
    p.in[GRAFT_ATTN_Q] = before_merge(p.merged[0], p.heads);
    p.in[GRAFT_ATTN_K] = before_merge(p.merged[1], p.heads);
    p.in[GRAFT_ATTN_V] = before_merge(graft_input(mix, 1), p.heads);
    if (!p.in[GRAFT_ATTN_Q] || !p.in[GRAFT_ATTN_K] || !p.in[GRAFT_ATTN_V] ||
        split->out[0]->tensor.shape.dims[1] != p.heads ||
        split->out[0]->tensor.shape.dims[3] != graft_input(mix, 1)->tensor.shape.dims[2])
        return;

    graft_builder b = graft_builder_before(split);
    for (int side = 0; side < 2; side++) {
        graft_value *table = &p.in[GRAFT_ATTN_QUERY_TABLE + 2 * side];
        if (p.transposed[side]) *table = graft_swap_last_axes(&b, *table, 3);
    }
    graft_value seen = input_of(hidden, "Not", 0);
    p.in[GRAFT_ATTN_SECOND_MASK] = seen ? seen : GRAFT_APPLY(&b, "Not", hidden);
    graft_node *attention = graft_emit(&b, "Attention", p.in, GRAFT_LEN(p.in));
    graft_set_float(attention, "scale", p.scale);
    if (!eraser) graft_set_float(attention, "mask_value", p.fill);
    graft_set_bool(attention, "blind_is_nan", !eraser);
    graft_replace_node(split, graft_output(attention, GRAFT_ATTN_Y));
}

graft_status graft_pass_recognize_relative_attention(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph)
        if (graft_node_is(node, "Reshape")) recognize(node);
    return graft_ctx_status(graph->module->cx);
}
