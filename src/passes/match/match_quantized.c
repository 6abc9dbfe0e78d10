#include "passes/match/match_quantized.h"

/* The ratio of two scales, times a quantised value, then stays finite. */
#define LEAST_SCALE 1e-15
#define GREATEST_SCALE 1e15

bool graft_match_quant_params(const graft_node *node, const char *op, graft_quant_params *params) {
    if (!graft_node_is(node, op) || graft_node_has_pending(node)) return false;
    bool encodes = graft_node_is(node, "QuantizeLinear");
    graft_value x = graft_input(node, 0), y = node->out[0], scale = graft_input(node, 1);
    graft_dtype precision = encodes ? graft_get_dtype(node, "precision") : GRAFT_F32;
    double step, zero = 0;
    if ((encodes ? x : y)->tensor.dtype != GRAFT_F32 || scale->tensor.dtype != GRAFT_F32 ||
        (precision && precision != GRAFT_F32) || !graft_const_scalar(scale, &step) ||
        (graft_input(node, 2) && !graft_const_scalar(graft_input(node, 2), &zero)))
        return false;
    graft_dtype dtype = (encodes ? y : x)->tensor.dtype;
    if (!graft_dtype_in(dtype, GRAFT_BYTES)) return false;
    *params = (graft_quant_params){dtype, (float)step, (int)zero};
    return step >= LEAST_SCALE && step <= GREATEST_SCALE;
}

int graft_filter_axis(const graft_node *product) {
    const graft_shape *y = &product->out[0]->tensor.shape;
    bool is_conv = graft_node_is(product, "ConvInteger");
    if (y->rank < 1 || graft_rank_of(graft_input(product, GRAFT_INT_W)) < 2) return -1;
    int axis = is_conv && !graft_get_bool(product, "channels_last") ? 1 : y->rank - 1;
    return y->dims[axis] > 0 ? axis : -1;
}
