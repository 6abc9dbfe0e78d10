/* Gives an integer product the bias and the scales that follow it as nodes of their own: the Cast
 * and Mul of a dynamically quantised model, or the Add and AscendDequant of an AMCT one. The
 * results keep their bits. */
#include "ops/quant/amct.h"
#include "passes/match/match_quantized.h"

typedef struct product {
    graft_node *node;
    graft_shape shape; /* of its result */
    int axis;          /* of the filters */
} product;

/* A constant that lies along the filters, as a vector with an element for each. */
static graft_value by_filter(const product *p, graft_value constant, graft_dtype dtype) {
    const graft_tensor *from = &constant->tensor;
    int64_t filters = p->shape.dims[p->axis];
    graft_value vector = graft_const_create(p->node->graph, dtype, GRAFT_SHAPE(filters));
    for (size_t f = 0; vector && f < (size_t)filters; f++) {
        size_t at = graft_is_single(from) ? 0 : f;
        graft_store(&vector->tensor, f,
                    from->dtype == GRAFT_U64 ? graft_deq_scale(from, at) : graft_load(from, at));
    }
    return vector;
}

/* The product now does the work of `last` and of the nodes before that. */
static void absorb(const product *p, graft_node *last, int input, graft_value value) {
    graft_value y = p->node->out[0];
    graft_node *reader = graft_sole_consumer(y);
    if (!value) return;
    graft_set_input(p->node, input, value);
    graft_node_move_before(p->node, last);
    if (reader != last) graft_node_move_before(reader, last);
    y->tensor.dtype = last->out[0]->tensor.dtype;
    y->named = false; /* it no longer holds that tensor */
    graft_replace_node(last, y);
}

static void take_bias(const product *p) {
    graft_node *add = graft_sole_consumer(p->node->out[0]);
    if (!graft_node_is(add, "Add") || graft_input(p->node, GRAFT_INT_BIAS)) return;
    graft_value bias = graft_other_input(add, p->node->out[0]);
    if (graft_is_const(bias) && graft_lies_along(bias, p->node->out[0], p->axis))
        absorb(p, add, GRAFT_INT_BIAS, by_filter(p, bias, GRAFT_I32));
}

/* The Cast may be followed by a Mul by the product of the two scales, or by one number. */
static void take_cast(const product *p, graft_node *cast) {
    graft_node *mul = graft_sole_consumer(cast->out[0]);
    graft_value factor = graft_node_is(mul, "Mul") ? graft_other_input(mul, cast->out[0]) : NULL;
    const graft_node *scales = graft_produced_by(factor, "Mul");
    for (int side = 0; scales && side < 2; side++) {
        graft_value x_scale = graft_input(scales, side), w_scale = graft_input(scales, !side);
        if (!graft_is_const(w_scale) || !graft_lies_along(w_scale, p->node->out[0], p->axis) ||
            !graft_lies_along(x_scale, p->node->out[0], -1))
            continue;
        graft_set_input(p->node, GRAFT_INT_X_SCALE, x_scale);
        absorb(p, mul, GRAFT_INT_W_SCALE, by_filter(p, w_scale, GRAFT_F32));
        return;
    }
    graft_builder b = graft_builder_before(cast);
    if (factor && graft_lies_along(factor, p->node->out[0], -1))
        absorb(p, mul, GRAFT_INT_X_SCALE, factor);
    else
        absorb(p, cast, GRAFT_INT_X_SCALE, graft_const_float(&b, GRAFT_F32, 1));
}

static void take_dequantizer(const product *p, graft_node *node) {
    graft_value scale = graft_input(node, 1), zero = graft_input(node, 2);
    int64_t axis = graft_get_int(node, "axis");
    double zero_point = 0;
    if (!graft_is_const(scale) || (zero && !graft_const_scalar(zero, &zero_point)) ||
        zero_point != 0)
        return;
    if (graft_is_single(&scale->tensor) ||
        ((axis == p->axis || axis == p->axis - p->shape.rank) && graft_rank_of(scale) == 1 &&
         scale->tensor.shape.dims[0] == p->shape.dims[p->axis] &&
         (graft_node_is(node, "AscendDequant") || !graft_get_int(node, "block_size"))))
        absorb(p, node, GRAFT_INT_W_SCALE, by_filter(p, scale, GRAFT_F32));
}

static graft_status take_scales(const product *p) {
    graft_node *next = graft_sole_consumer(p->node->out[0]);
    if (!next || graft_node_has_pending(next) || graft_input(next, 0) != p->node->out[0] ||
        next->n_out != 1 || next->out[0]->tensor.dtype != GRAFT_F32)
        return GRAFT_OK;
    bool is_ascend = graft_node_is(next, "AscendDequant");
    if (is_ascend)
        GRAFT_TRY(graft_check_deq_scale(graft_node_ctx(next), &graft_input(next, 1)->tensor));
    if (graft_node_is(next, "Cast"))
        take_cast(p, next);
    else if (is_ascend || graft_node_is(next, "DequantizeLinear"))
        take_dequantizer(p, next);
    return GRAFT_OK;
}

/* From the end, because a product moves down to the last node that it absorbs. */
graft_status graft_pass_scale_integer(graft_graph *graph) {
    graft_ctx *cx = graft_graph_ctx(graph);
    for (graft_node *node = graph->last, *before; node; node = before) {
        before = node->prev;
        while (before && !graft_node_is(before, "MatMulInteger") &&
               !graft_node_is(before, "ConvInteger"))
            before = before->prev;
        if ((!graft_node_is(node, "MatMulInteger") && !graft_node_is(node, "ConvInteger")) ||
            graft_node_has_pending(node) || node->out[0]->tensor.dtype != GRAFT_I32)
            continue;
        product p = {node, node->out[0]->tensor.shape, graft_filter_axis(node)};
        if (p.axis < 0) continue;
        take_bias(&p);
        if (take_scales(&p) != GRAFT_OK) return graft_blame(cx, node);
    }
    return graft_ctx_status(cx);
}
