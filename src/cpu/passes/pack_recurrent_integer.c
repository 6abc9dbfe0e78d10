/* Packs the 8-bit weights of what was a DynamicQuantizeLSTM as they are, before folding would widen
 * them. */
#include "cpu/ops/recurrent_int8.h"
#include "ops/quant/quantize.h"
#include "ops/recurrent/recurrent.h"
#include "passes/match/match.h"

/* A smaller step is over before its state is quantised. */
enum { LEAST_HIDDEN = 128, GREATEST_DEPTH = INT32_MAX / (UINT8_MAX * UINT8_MAX) };

/* (quants - zeros) * scales, with [directions, gates, k] quants. Zeros that are 0 have been
 * simplified away. */
typedef struct weights {
    graft_value quants, zeros, scales;
} weights;

static bool is_by_gate(graft_value parameter, const int64_t *dims) {
    const int64_t *own = parameter->tensor.shape.dims;
    return graft_is_const(parameter) && graft_rank_of(parameter) == 3 && own[0] == dims[0] &&
           (own[1] == 1 || own[1] == dims[1]) && own[2] == 1;
}

static bool match_weights(graft_value value, weights *w) {
    const graft_node *mul = graft_produced_by(value, "Mul"),
                     *sub = graft_produced_by(graft_input(mul, 0), "Sub"),
                     *cast = graft_produced_by(graft_input(sub ? sub : mul, 0), "Cast");
    if (!cast) return false;
    *w = (weights){graft_input(cast, 0), graft_input(sub, 1), graft_input(mul, 1)};
    if (graft_produced_by(w->zeros, "Cast")) w->zeros = graft_input(w->zeros->node, 0);
    const graft_tensor *q = &w->quants->tensor;
    return graft_is_const(w->quants) && graft_dtype_in(q->dtype, GRAFT_BYTES) &&
           q->shape.rank == 3 && q->shape.dims[2] > 0 && q->shape.dims[2] <= GREATEST_DEPTH &&
           (!w->zeros || is_by_gate(w->zeros, q->shape.dims)) &&
           is_by_gate(w->scales, q->shape.dims);
}

static double parameter_at(graft_value parameter, size_t direction, size_t gate) {
    const graft_tensor *tensor = parameter ? graft_value_constant(parameter) : NULL;
    if (!tensor) return 0;
    size_t gates = (size_t)tensor->shape.dims[1];
    return graft_load(tensor, direction * gates + gate % gates);
}

static graft_status pack(graft_node *node, int port, const weights *w) {
    graft_ctx *cx = graft_node_ctx(node);
    const graft_tensor *q = &w->quants->tensor;
    size_t directions = (size_t)q->shape.dims[0], n = (size_t)q->shape.dims[1],
           k = (size_t)q->shape.dims[2], width = graft_recurrent_int8_width(cx, k, n);
    graft_value packed = graft_const_create_packed(
        node->graph, GRAFT_F32, GRAFT_SHAPE((int64_t)directions, (int64_t)k, (int64_t)width));
    int32_t *zeros = graft_scratch(cx, n, sizeof *zeros);
    float *scales = graft_scratch(cx, n, sizeof *scales);
    GRAFT_TRY(graft_ctx_status(cx));
    memset(packed->tensor.data, 0, graft_tensor_bytes(&packed->tensor));
    for (size_t d = 0; d < directions; d++) {
        for (size_t i = 0; i < n; i++) {
            zeros[i] = (int32_t)fmin(fmax(parameter_at(w->zeros, d, i), INT8_MIN), UINT8_MAX);
            scales[i] = (float)parameter_at(w->scales, d, i);
        }
        graft_int8_weights one = {(const uint8_t *)q->data + d * n * k, q->dtype == GRAFT_I8, false,
                                  zeros};
        graft_recurrent_int8_pack(cx, k, n, &one, scales,
                                  (float *)packed->tensor.data + d * k * width);
        if (graft_int8_is_asymmetric(&one, n)) graft_set_bool(node, "asymmetric", true);
    }
    graft_set_input(node, port, packed);
    return GRAFT_OK;
}

static graft_status try_packing(graft_ctx *cx, graft_node *node) {
    weights w[2];
    graft_recurrence r;
    if (!match_weights(graft_input(node, GRAFT_RNN_W), &w[0]) ||
        !match_weights(graft_input(node, GRAFT_RNN_R), &w[1]))
        return GRAFT_OK;
    if (graft_recurrence_read(cx, node->op->variant, node->attrs, &r) != GRAFT_OK)
        return graft_forgive(cx);
    int64_t hidden = w[1].quants->tensor.shape.dims[2];
    if (hidden < LEAST_HIDDEN || !graft_recurrent_has_fast_gates(&r)) return GRAFT_OK;
    for (int i = 0; i < 2; i++) {
        const int64_t *dims = w[i].quants->tensor.shape.dims;
        if (dims[0] != (int64_t)r.directions || dims[1] != r.cell * hidden) return GRAFT_OK;
    }
    for (int i = 0; i < 2; i++) GRAFT_TRY(pack(node, GRAFT_RNN_W + i, &w[i]));
    graft_set_int(node, "panel", (int64_t)graft_gemm_tiles(cx).panel);
    graft_set_bool(node, "has_int8", true);
    return graft_ctx_status(cx);
}

graft_status graft_pass_pack_recurrent_integer(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph)
        if (graft_node_is(node, "LSTM") && graft_get_bool(node, "allows_int8"))
            GRAFT_TRY(try_packing(graft_graph_ctx(graph), node));
    return GRAFT_OK;
}
