/* Turns each channels-last float32 convolution with constant weights into a PackedConv. A constant
 * scale and shift after it go into the weights and the bias as they are packed; a residual, an
 * activation and a squeeze-and-excite gate go into the kernel. Runs after the layout pass. */
#include "cpu/ops/packed_conv.h"
#include "cpu/passes/layout.h"
#include "cpu/passes/pairs.h"
#include "cpu/passes/post_ops.h"
#include "cpu/passes/weights_cache.h"
#include "passes/match/channel_affine.h"
#include "passes/quant/choices.h"

/* Takes over a Mul of the input by one factor for each channel of each image. */
static void fuse_gate(graft_node *conv) {
    graft_value gated = graft_input(conv, GRAFT_CONV_X);
    graft_node *mul = graft_produced_by(gated, "Mul");
    for (int side = 0; mul && graft_sole_consumer(gated) && side < 2; side++) {
        graft_value x = graft_input(mul, side), gate = graft_input(mul, 1 - side);
        graft_shape wanted = x->tensor.shape;
        for (int i = 1; i < wanted.rank - 1; i++) wanted.dims[i] = 1;
        if (wanted.rank < 3 || !graft_shape_equal(&wanted, &gate->tensor.shape)) continue;
        graft_set_input(conv, GRAFT_CONV_X, x);
        graft_set_input(conv, GRAFT_CONV_GATE, gate);
        graft_node_absorb(conv, mul);
        return;
    }
}

/* Reads the input where it was before its channels were moved last. */
static void read_planes(graft_node *conv) {
    graft_value x = graft_input(conv, GRAFT_CONV_X);
    int64_t perm[GRAFT_MAX_RANK];
    int rank = graft_rank_of(x);
    if (!graft_match_transpose(x->node, perm)) return;
    for (int i = 0; i < rank; i++)
        if (perm[graft_axis_in_last(rank, i)] != i) return;
    graft_set_input(conv, GRAFT_CONV_X, graft_input(x->node, 0));
    graft_set_bool(conv, "planar", true);
}

static graft_value fold_bias(graft_builder *b, graft_value bias, const graft_affine *affine,
                             int64_t filters) {
    for (size_t f = 0; bias && f < (size_t)filters; f++)
        affine->shift[f] += affine->scale[f] * (float)graft_load(&bias->tensor, f);
    return graft_const(b, GRAFT_F32, GRAFT_INTS(filters), affine->shift);
}

static graft_value pack_weights(graft_weights_cache *cache, graft_value weights, const float *scale,
                                const graft_conv_method *method, const graft_conv_shape *shape) {
    graft_ctx *cx = graft_graph_ctx(weights->graph);
    graft_weights_key key = {
        {weights->tensor.data, method},
        {(size_t)shape->groups, (size_t)shape->filters, (size_t)shape->window.channels}};
    for (int i = 0; i < shape->window.rank; i++) {
        key.numbers[3 + 2 * i] = (size_t)shape->window.axis[i].kernel;
        key.numbers[4 + 2 * i] = (size_t)shape->window.axis[i].stride;
    }
    bool shareable = !scale && !shape->window.transposed;
    graft_value packed = shareable ? graft_weights_find(cache, weights->graph, &key) : NULL;
    if (packed) return packed;
    int64_t size = (int64_t)method->packed_size(cx, shape);
    packed = graft_const_create_packed(weights->graph, GRAFT_F32, GRAFT_SHAPE(size));
    if (!packed) return NULL;
    method->pack(cx, shape, (graft_conv_weights){weights->tensor.data, scale}, packed->tensor.data);
    if (shareable) graft_weights_insert(cache, &key, packed);
    return packed;
}

static graft_status pack(graft_weights_cache *cache, graft_node *node,
                         const graft_conv_shape *shape, const graft_conv_method *method) {
    graft_value weights = graft_input(node, 1), bias = graft_input(node, 2), y = node->out[0];
    graft_affine affine = {.result = y};
    if (!bias || (graft_is_const(bias) && !graft_has_large_offset(bias)))
        GRAFT_TRY(graft_follow_affine(y, y->tensor.shape.rank - 1, &affine));
    bool folds = affine.result != y;
    graft_post_ops e = graft_match_post_ops(
        affine.result, method->takes_residual ? GRAFT_RESIDUAL_ALIKE : GRAFT_RESIDUAL_NONE);

    graft_builder b = graft_builder_before(e.result->node);
    b.source = node;
    graft_node *packed =
        GRAFT_EMIT(&b, "PackedConv", graft_input(node, 0),
                   pack_weights(cache, weights, folds ? affine.scale : NULL, method, shape),
                   folds ? fold_bias(&b, bias, &affine, shape->filters) : bias, e.residual);
    graft_inherit_attrs(packed, node);
    graft_set_ints(packed, "weights_shape",
                   (graft_ints){weights->tensor.shape.dims, (size_t)weights->tensor.shape.rank});
    graft_set_string(packed, "method", method->name);
    if (shape->window.transposed) graft_set_bool(packed, "transposed", true);
    GRAFT_TRY(graft_ctx_status(graft_node_ctx(node)));
    packed->name = node->name;
    graft_fuse_post_ops(packed, &e);
    if (method == &graft_conv_direct && graft_conv_is_pointwise(shape)) {
        fuse_gate(packed);
        graft_add_pairs(packed, GRAFT_CONV_PAIRS, (size_t)shape->window.channels,
                        (size_t)shape->filters);
    }
    if (method->takes_planes) read_planes(packed);
    graft_const_release(weights);
    return GRAFT_OK;
}

static graft_status try_packing(graft_weights_cache *cache, graft_node *node) {
    if (!graft_node_is(node, "Conv") && !graft_node_is(node, "ConvTranspose")) return GRAFT_OK;
    graft_ctx *cx = graft_node_ctx(node);
    graft_value weights = graft_input(node, 1);
    const graft_tensor *y = &node->out[0]->tensor;
    if (!graft_is_const(weights) || y->dtype != GRAFT_F32 || y->shape.rank < 0 ||
        !graft_get_bool(node, "channels_last") || graft_tensor_count(&weights->tensor) == 0)
        return GRAFT_OK;
    const graft_shape *dims = &weights->tensor.shape;
    graft_packed_conv_attrs attrs = {*(const graft_conv_attrs *)node->attrs,
                                     graft_node_is(node, "ConvTranspose"),
                                     .weights_shape = {dims->dims, (size_t)dims->rank}};
    graft_conv_shape shape;
    GRAFT_TRY(graft_packed_conv_shape(cx, &attrs, &graft_input(node, 0)->tensor.shape, &shape));
    const graft_conv_method *method = graft_conv_choose(cx, &shape, true);
    const graft_conv_method *plain = graft_conv_choose(cx, &shape, false);
    if (method != plain && !graft_winograd_suits(cx, &shape, weights->tensor.data)) method = plain;
    if (graft_wants_precision(node, "bf16") && graft_conv_prefers_bf16(cx, method, &shape))
        method = &graft_conv_bf16;
    return method ? pack(cache, node, &shape, method) : GRAFT_OK;
}

graft_status graft_pass_pack_conv(graft_graph *graph) {
    return graft_pack_nodes(graph, try_packing);
}
