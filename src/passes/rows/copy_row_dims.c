/* In a graph with attention, turns Reshape(x, [batch, tokens, ...]) into Reshape(x, [0, 0, ...]).
 *
 * Exporters take those two sizes from an earlier tensor, and inference loses sight of them at every
 * broadcast. So here each open size gets the set of first sizes that it is the broadcast of. A size
 * whose set lies within another's is that size or 1, and a 1 would leave the elements no place but
 * among the features, which attention and the weights after it have a fixed number of. */
#include "base/table.h"
#include "passes/rows/rows.h"

typedef struct lineage {
    graft_ctx *cx;
    graft_table sets; /* from a symbol to an entry */
    int roots;
} lineage;

typedef struct entry {
    int64_t symbol;
    uint64_t set;
} entry;

#define UNTRACKED UINT64_MAX /* past the 63 first sizes that a set can tell apart */

static uint64_t record(lineage *l, int64_t symbol, uint64_t set) {
    entry *e = graft_arena_copy(l->cx, &l->cx->scratch, &(entry){symbol, set}, sizeof *e);
    if (e) graft_table_insert(l->cx, &l->cx->scratch, &l->sets, e, sizeof symbol, e);
    return set;
}

static uint64_t set_of(lineage *l, int64_t dim) {
    if (dim >= 0) return dim == 1 ? 0 : UNTRACKED;
    if (!graft_is_symbol(dim) || dim == GRAFT_ANY_VALUE) return UNTRACKED;
    const entry *e = graft_table_find(&l->sets, &dim, sizeof dim);
    return e ? e->set : record(l, dim, l->roots < 63 ? UINT64_C(1) << l->roots++ : UNTRACKED);
}

static void inherit(lineage *l, int64_t dim, uint64_t set) {
    if (dim < 0 && set && !graft_table_find(&l->sets, &dim, sizeof dim)) record(l, dim, set);
}

/* An exporter takes a size from whichever of the tokeniser's outputs it likes. */
static void join_text_inputs(lineage *l, const graft_graph *graph) {
    l->roots = 2;
    for (size_t i = 0; i < graph->inputs.len; i++) {
        const graft_tensor *in = &graph->inputs.at[i]->tensor;
        if (in->shape.rank != 2 || !graft_dtype_in(in->dtype, GRAFT_INDEX)) continue;
        for (int axis = 0; axis < 2; axis++) inherit(l, in->shape.dims[axis], 1U << axis);
    }
}

/* A result that only broadcasts its first `inputs` inputs along its first `axes` axes. */
static void follow_broadcast(lineage *l, const graft_node *node, int inputs, int axes) {
    const graft_shape *y = &node->out[0]->tensor.shape;
    for (int axis = 0; axis < axes; axis++) {
        uint64_t set = 0;
        for (int i = 0; y->dims[axis] < 0 && i < inputs; i++)
            if (graft_input(node, i))
                set |= graft_rank_of(graft_input(node, i)) < 0
                           ? UNTRACKED
                           : set_of(l, graft_aligned_dim(graft_input(node, i), y->rank, axis));
        inherit(l, y->dims[axis], set);
    }
}

/* The masks may enlarge an Attention's batch and queries, but are no source of a model's sizes. */
static void follow_attention(lineage *l, const graft_node *node) {
    const graft_shape *q = &graft_input(node, 0)->tensor.shape, *y = &node->out[0]->tensor.shape;
    int axis = graft_attention_token_axis(node);
    if (!axis || q->rank < 3 || y->rank < 3 || graft_has_attr(node, "q_view")) return;
    inherit(l, y->dims[0], set_of(l, q->dims[0]));
    inherit(l, y->dims[axis], set_of(l, q->dims[q->rank - 2]));
}

static bool stands_for(lineage *l, int64_t asked, int64_t dim, bool zero_copies) {
    if (asked >= 0) return asked == dim || (asked == 0 && zero_copies);
    uint64_t part = set_of(l, asked), whole = set_of(l, dim);
    return asked == dim || (whole != UNTRACKED && part != UNTRACKED && !(part & ~whole));
}

static bool copy_leading_dims(lineage *l, graft_node *node) {
    const graft_shape *x = &graft_input(node, 0)->tensor.shape;
    graft_value request = graft_pending_source(node, "shape");
    graft_shape y = {.rank = graft_rank_of(node->out[0])};
    const int64_t *asked = request ? request->symbolic : graft_get_ints(node, "shape").data;
    if (!asked || x->rank < 3 || y.rank < 3 || (!request && asked[0] != -1 && asked[1] != -1))
        return false;
    int64_t features = graft_shape_product(x, 2, x->rank), rest = features;
    int open = -1; /* the axis of the one -1 */
    for (int i = 0; i < y.rank; i++) {
        y.dims[i] = asked[i];
        if (asked[i] == -1 && open < 0)
            open = i;
        else if (i < 2 ? !stands_for(l, asked[i], x->dims[i], !graft_get_bool(node, "allowzero"))
                       : asked[i] <= 0 || rest % asked[i])
            return false;
        else if (i >= 2)
            rest /= asked[i];
    }
    if (features <= 0 || (open < 2 && rest != 1)) return false;
    if (open >= 2) y.dims[open] = rest;
    graft_open_rows(node, &y);
    return true;
}

graft_status graft_pass_copy_row_dims(graft_graph *graph) {
    bool attends = false, changed = false;
    GRAFT_EACH_NODE (node, graph) attends |= graft_node_is(node, "Attention");
    if (!attends) return GRAFT_OK;
    lineage l = {.cx = graph->module->cx};
    join_text_inputs(&l, graph);
    GRAFT_EACH_NODE (node, graph) {
        if (changed) GRAFT_TRY(graft_infer_node(node));
        int rank = node->n_out ? graft_rank_of(node->out[0]) : GRAFT_UNKNOWN;
        if (graft_node_has_trait(node, GRAFT_OP_ELEMENTWISE | GRAFT_OP_ROWWISE)) {
            follow_broadcast(&l, node, node->n_in, rank - 1);
        } else if (graft_node_is(node, "Attention")) {
            follow_attention(&l, node);
        } else if (graft_node_is(node, "Reshape") && copy_leading_dims(&l, node)) {
            changed = true;
            GRAFT_TRY(graft_infer_node(node));
        }
    }
    return graft_ctx_status(l.cx);
}
