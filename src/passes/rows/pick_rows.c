/* Moves a Slice or a Gather of a few tokens up through the nodes that treat each token by itself,
 * and into the queries of an Attention. A classifier then computes its last layer for one token.
 *
 * A node is not changed but copied, since its shape may still be asked for. It then stays, and
 * never runs. */
#include "passes/rows/rows.h"

static bool is_read(const graft_use *use) {
    return !graft_reads_shape_only(use) && !(use->node && use->node->mark);
}

static bool has_readers(graft_value value) {
    GRAFT_EACH_USE (use, value)
        if (is_read(use)) return true;
    return false;
}

/* Whether all that read the first `outputs` outputs pick the same tokens, and some do. */
static bool find_common_pick(const graft_node *node, int outputs, graft_pick *pick) {
    bool found = false;
    for (int i = 0; i < outputs; i++)
        GRAFT_EACH_USE (use, node->out[i]) {
            graft_pick own;
            if (!is_read(use)) continue;
            if (!graft_match_pick(use, &own) || own.axis != 1 ||
                (found && (own.start != pick->start || own.end != pick->end)))
                return false;
            *pick = own, found = true;
        }
    return found;
}

/* The first and the last token may also be picked from an axis that turns out to broadcast. */
static bool can_pick(graft_value part, int rank, int axis, int64_t tokens, graft_pick pick) {
    if (!part) return true;
    if (graft_rank_of(part) < 0) return false;
    int64_t dim = graft_aligned_dim(part, rank, axis);
    return dim == tokens || (pick.start == 0 && pick.end == 1) ||
           (pick.start == -1 && pick.end == GRAFT_MAX_SIZE) || dim == 1;
}

static graft_value picked(graft_builder *b, graft_value part, int rank, int axis, graft_pick pick) {
    if (!part || graft_aligned_dim(part, rank, axis) == 1) return part;
    graft_node *slice = GRAFT_EMIT(b, "Slice", part);
    graft_set_ints(slice, "starts", GRAFT_INTS(pick.start));
    graft_set_ints(slice, "ends", GRAFT_INTS(pick.end));
    graft_set_ints(slice, "axes", GRAFT_INTS(axis - rank + graft_rank_of(part)));
    if (graft_infer_node(slice) == GRAFT_OK) slice->mark = NULL;
    return graft_output(slice, 0);
}

/* Where the tokens lie in one input: along `axis` of `rank`, which is 0 if it has none. */
typedef struct place {
    int rank, axis;
} place;

static place place_in_attention(graft_node *node, int input) {
    int rank = graft_rank_of(graft_input(node, input));
    if (input == GRAFT_ATTN_Q)
        return (place){rank, graft_attends_along(node, input, 1, false) ? 1 : 2};
    return input == GRAFT_ATTN_MASK || input == GRAFT_ATTN_SECOND_MASK ? (place){4, 2} : (place){0};
}

static place place_in(graft_node *node, int input, int row_inputs) {
    if (graft_node_is(node, "Attention")) return place_in_attention(node, input);
    if (input >= row_inputs) return (place){0};
    return (place){graft_rank_of(row_inputs == 1 ? graft_input(node, 0) : node->out[0]), 1};
}

static bool queries_stand_alone(graft_node *node) {
    return !graft_node_has_pending(node) && !graft_attention_has_window(node) &&
           !graft_input(node, GRAFT_ATTN_LENGTHS) && !graft_input(node, GRAFT_ATTN_QUERY_TABLE) &&
           graft_attention_token_axis(node) == 1 &&
           !(node->n_out > GRAFT_ATTN_SCORES && node->out[GRAFT_ATTN_SCORES]->uses) &&
           graft_attends_along(node, GRAFT_ATTN_Q, place_in_attention(node, GRAFT_ATTN_Q).axis,
                               false);
}

/* Hands the readers of `old` the value that has only their tokens. */
static void redirect(graft_value old, graft_value few) {
    for (graft_use *use = old->uses, *next; use; use = next) {
        next = use->next;
        if (!is_read(use)) continue;
        graft_node *reader = use->node;
        if (graft_node_is(reader, "Slice")) {
            graft_value_replace(reader->out[0], few);
            graft_node_remove(reader);
            continue;
        }
        graft_use_set(use, few);
        graft_builder b = graft_builder_before(reader);
        graft_ints dims = {graft_input(reader, 1)->tensor.shape.dims,
                           (size_t)graft_rank_of(graft_input(reader, 1))};
        graft_set_input(reader, 1, graft_const(&b, GRAFT_I64, dims, &(int64_t){0}));
    }
}

static graft_status push_through(graft_ctx *cx, graft_node *node) {
    bool attends = graft_node_is(node, "Attention");
    int outputs = attends ? 1 : node->n_out, row_inputs = graft_row_inputs(node, 1);
    graft_pick pick = {0};
    if (!(attends || row_inputs) || graft_rank_of(node->out[0]) < 3 ||
        !find_common_pick(node, outputs, &pick) || (attends && !queries_stand_alone(node)))
        return GRAFT_OK;
    int64_t tokens = node->out[0]->tensor.shape.dims[1];
    if (tokens == 1 || (tokens >= 0 && pick.start >= tokens)) return GRAFT_OK;
    for (int i = 0; i < node->n_in; i++) {
        place p = place_in(node, i, row_inputs);
        if (p.rank && !can_pick(graft_input(node, i), p.rank, p.axis, tokens, pick))
            return GRAFT_OK;
    }

    graft_value *inputs = graft_scratch(cx, (size_t)node->n_in, sizeof(graft_value));
    if (!inputs) return graft_ctx_status(cx);
    graft_builder b = graft_builder_before(node);
    for (int i = 0; i < node->n_in; i++) {
        place p = place_in(node, i, row_inputs);
        inputs[i] =
            p.rank ? picked(&b, graft_input(node, i), p.rank, p.axis, pick) : graft_input(node, i);
    }
    if (attends)
        graft_attends_along(node, GRAFT_ATTN_Q, place_in(node, GRAFT_ATTN_Q, 0).axis, true);
    graft_node *copy = graft_emit(&b, node->op->name, inputs, (size_t)node->n_in);
    if (copy && copy->n_out != node->n_out && graft_node_is(node, "Split"))
        graft_set_output_count(copy, node->n_out);
    graft_inherit_attrs(copy, node);
    graft_open_rows(copy, &node->out[0]->tensor.shape);
    GRAFT_TRY(graft_ctx_status(cx));
    copy->mark = NULL;
    for (int i = 0; i < node->n_out; i++) {
        if (i >= outputs && node->out[i]->uses) graft_value_replace(node->out[i], copy->out[i]);
        if (i < outputs) redirect(node->out[i], copy->out[i]);
    }
    return graft_infer_node(copy);
}

/* A node's mark says that nothing reads its data. */
graft_status graft_pass_pick_rows(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph) node->mark = NULL;
    for (graft_node *node = graph->last, *earlier; node; node = earlier) {
        earlier = node->prev; /* not the copy that is put before it */
        GRAFT_TRY(push_through(graph->module->cx, node));
        node->mark = node;
        for (int i = 0; i < node->n_out; i++)
            if (has_readers(node->out[i])) node->mark = NULL;
    }
    return GRAFT_OK;
}
