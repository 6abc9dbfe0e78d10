/* Tells the bundled BeamSearch which inputs of its decoder only ever serve as an Attention's keys
 * or values. Those broadcast along the batch, so the beams of one sample need no copies of them. */
#include "ir/edit.h"
#include "ops/attention/attention.h"
#include "passes/match/match.h"

static bool broadcasts(const graft_use *use) {
    const graft_node *node = use->node;
    return graft_node_is(node, "Attention") &&
           (use->index == GRAFT_ATTN_K || use->index == GRAFT_ATTN_V) &&
           !graft_has_attr(node, "k_view") && !graft_has_attr(node, "v_view") &&
           !graft_get_bool(node, "fixed_cache") && !graft_input(node, GRAFT_ATTN_PAST_KEY) &&
           !graft_output_wanted(node, GRAFT_ATTN_PRESENT_KEY) &&
           !graft_output_wanted(node, GRAFT_ATTN_PRESENT_VALUE);
}

static void list_inputs(graft_node *search, const graft_graph *decoder) {
    size_t count = (size_t)graft_graph_input_count(decoder);
    int64_t *shared = graft_scratch(graft_node_ctx(search), count, sizeof *shared);
    for (size_t i = 0; shared && i < count; i++) {
        shared[i] = true;
        GRAFT_EACH_USE (use, decoder->inputs.at[i]) shared[i] &= broadcasts(use);
    }
    if (shared) graft_set_ints(search, "broadcast_inputs", (graft_ints){shared, count});
}

graft_status graft_pass_share_among_beams(graft_graph *graph) {
    graft_node *owner = graph->owner;
    const graft_attr *decoder = owner ? graft_find_attr(owner, "decoder") : NULL;
    if (decoder && decoder->kind == GRAFT_ATTR_GRAPH && decoder->as.graph == graph &&
        graft_find_field(owner->op, "broadcast_inputs"))
        list_inputs(owner, graph);
    return graft_ctx_status(graft_graph_ctx(graph));
}
