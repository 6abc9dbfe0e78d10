/* Folds a Transpose of the last two axes into the MatMul that reads it. */
#include "passes/match/match.h"

static void fold(graft_node *product, int index, const char *flag) {
    const graft_node *transpose = graft_input(product, index)->node;
    int64_t perm[GRAFT_MAX_RANK];
    if (!graft_match_transpose(transpose, perm)) return;
    int rank = graft_rank_of(transpose->out[0]);
    if (rank < 2 || perm[rank - 1] != rank - 2 || perm[rank - 2] != rank - 1) return;
    for (int i = 0; i < rank - 2; i++)
        if (perm[i] != i) return;
    graft_set_bool(product, flag, !graft_get_bool(product, flag));
    graft_bypass(product, index, graft_input(transpose, 0));
}

graft_status graft_pass_transpose_into_matmul(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph) {
        if (!graft_node_is(node, "MatMul") || graft_node_has_pending(node)) continue;
        fold(node, 0, "transA");
        fold(node, 1, "transB");
    }
    return graft_ctx_status(graph->module->cx);
}
