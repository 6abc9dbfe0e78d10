/* Packs the constant float32 weights of RNN, GRU and LSTM for the matrix kernels. */
#include "cpu/kernels/gemm/gemm.h"
#include "ops/recurrent/recurrent.h"
#include "passes/passes.h"

static bool is_weight(graft_value value) {
    return graft_is_const(value) && value->tensor.dtype == GRAFT_F32 &&
           value->tensor.shape.rank == 3 && graft_tensor_count(&value->tensor) > 0;
}

/* Inference does not vouch for the nodes of a subgraph, which may never run. */
static bool fits(const graft_recurrence *r, graft_value weights, int64_t hidden) {
    const int64_t *dims = weights->tensor.shape.dims;
    return dims[0] == (int64_t)r->directions && dims[1] == r->cell * hidden;
}

static graft_status pack(graft_ctx *cx, graft_node *node) {
    graft_value w = graft_input(node, GRAFT_RNN_W), r = graft_input(node, GRAFT_RNN_R);
    if (!is_weight(w) || !is_weight(r) || graft_get_int(node, "panel")) return GRAFT_OK;
    graft_recurrence recurrence;
    if (graft_recurrence_read(cx, node->op->variant, node->attrs, &recurrence) != GRAFT_OK)
        return graft_forgive(cx);
    int64_t hidden = r->tensor.shape.dims[2];
    if (!graft_recurrent_has_fast_gates(&recurrence) || !fits(&recurrence, w, hidden) ||
        !fits(&recurrence, r, hidden))
        return GRAFT_OK;
    for (int port = GRAFT_RNN_W; port <= GRAFT_RNN_R; port++) {
        graft_value plain = graft_input(node, port);
        const int64_t *dims = plain->tensor.shape.dims;
        size_t width =
            graft_recurrent_packed_width(cx, &recurrence, port, (size_t)dims[2], (size_t)hidden);
        graft_value packed = graft_const_create_packed(
            node->graph, GRAFT_F32, GRAFT_SHAPE(dims[0], dims[2], (int64_t)width));
        if (!packed) return graft_ctx_status(cx);
        graft_recurrent_pack(cx, &recurrence, port, &plain->tensor, packed->tensor.data);
        graft_set_input(node, port, packed);
        graft_const_release(plain);
    }
    graft_set_int(node, "panel", (int64_t)graft_gemm_tiles(cx).panel);
    return graft_ctx_status(cx);
}

graft_status graft_pass_pack_recurrent(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph)
        if (graft_node_is(node, "RNN") || graft_node_is(node, "GRU") || graft_node_is(node, "LSTM"))
            GRAFT_TRY(pack(graph->module->cx, node));
    return GRAFT_OK;
}
