/* Turns a float32 MatMul by constant weights into PackedMatMul, with the constant scale and bias,
 * the residual and the activation that follow it. Weights are packed straight from where they lie,
 * once however many graphs use them, and the source is given back at once. */
#include "cpu/passes/pairs.h"
#include "cpu/passes/post_ops.h"
#include "cpu/passes/weights_cache.h"
#include "passes/match/channel_affine.h"

enum { X, WEIGHTS, BIAS, RESIDUAL, NEXT, PAIRS };

/* Smaller weights are likely to be in a cache already. */
#define WORTH_PREFETCHING ((size_t)64 << 10)

/* The weights of a product, if they are one constant matrix. */
static bool read_weights(const graft_node *node, graft_matrix *w) {
    graft_value weights = graft_input(node, 1);
    if (!graft_is_const(weights) || weights->tensor.dtype != GRAFT_F32) return false;
    const graft_shape *shape = &weights->tensor.shape;
    int rank = shape->rank, x_rank = graft_rank_of(graft_input(node, 0));
    if (rank < 2 || graft_shape_product(shape, 0, rank - 2) != 1 || (rank > 2 && x_rank < rank) ||
        (graft_get_bool(node, "transA") && x_rank < 2))
        return false;
    size_t rows = (size_t)shape->dims[rank - 2], columns = (size_t)shape->dims[rank - 1];
    *w = graft_get_bool(node, "transB")
             ? (graft_matrix){weights->tensor.data, columns, rows, 1, columns, NULL}
             : (graft_matrix){weights->tensor.data, rows, columns, columns, 1, NULL};
    return w->rows && w->columns > 1; /* one column is faster as a dot product with each row */
}

static graft_value pack(graft_weights_cache *cache, graft_graph *graph, const graft_matrix *w) {
    graft_ctx *cx = graft_graph_ctx(graph);
    graft_weights_key key = {{w->data}, {w->rows, w->columns, w->row_stride}};
    graft_value packed = w->column_scale ? NULL : graft_weights_find(cache, graph, &key);
    if (packed) return packed;
    size_t size = graft_gemm_packed_size(cx, w->rows, w->columns);
    packed = graft_const_create_packed(graph, GRAFT_F32, GRAFT_SHAPE((int64_t)size));
    if (packed) graft_gemm_pack_parallel(cx, w, packed->tensor.data);
    if (!w->column_scale) graft_weights_insert(cache, &key, packed);
    return packed;
}

static bool all_equal(const float *values, size_t count, float value) {
    while (count && values[count - 1] == value) count--;
    return count == 0;
}

static graft_status rewrite(graft_weights_cache *cache, graft_node *node, graft_matrix w) {
    graft_value x = graft_input(node, 0), source = graft_input(node, 1), y = node->out[0];
    graft_affine affine = {.result = y};
    if (graft_rank_of(y) > 0) GRAFT_TRY(graft_follow_affine(y, graft_rank_of(y) - 1, &affine));
    bool is_affine = affine.result != y;
    if (is_affine && !all_equal(affine.scale, w.columns, 1)) w.column_scale = affine.scale;
    graft_post_ops e = graft_match_post_ops(affine.result, GRAFT_RESIDUAL_BROADCAST);

    graft_builder b = graft_builder_before(e.result->node);
    b.source = node;
    if (graft_get_bool(node, "transA")) x = graft_swap_last_axes(&b, x, graft_rank_of(x));
    graft_value bias = NULL;
    if (is_affine && !all_equal(affine.shift, w.columns, 0))
        bias = graft_const(&b, GRAFT_F32, GRAFT_INTS((int64_t)w.columns), affine.shift);
    graft_node *fused =
        GRAFT_EMIT(&b, "PackedMatMul", x, pack(cache, node->graph, &w), bias, e.residual);
    GRAFT_TRY(graft_ctx_status(graft_node_ctx(node)));
    fused->name = node->name;
    graft_add_pairs(fused, PAIRS, w.rows, w.columns);
    graft_set_int(fused, "k", (int64_t)w.rows);
    graft_set_int(fused, "n", (int64_t)w.columns);
    graft_fuse_post_ops(fused, &e);
    graft_const_release(source);
    return GRAFT_OK;
}

/* A constant that `value` is added to and that has one element for each of its n columns. */
static graft_value match_bias(graft_value value, int64_t n) {
    const graft_node *add = graft_sole_consumer(value);
    graft_value bias = graft_node_is(add, "Add") ? graft_other_input(add, value) : NULL;
    int rank = graft_rank_of(bias);
    return graft_is_const(bias) && !graft_has_large_offset(bias) && rank > 0 &&
                   rank <= GRAFT_MAX(graft_rank_of(value), 1) &&
                   bias->tensor.shape.dims[rank - 1] == n &&
                   graft_tensor_count(&bias->tensor) == (size_t)n
               ? bias
               : NULL;
}

/* Narrow weights were packed before what follows them was recognised. */
static void fuse_narrow(graft_node *node) {
    graft_value y = node->out[0], bias = match_bias(y, graft_get_int(node, "n"));
    graft_post_ops e =
        graft_match_post_ops(bias ? graft_sole_consumer(y)->out[0] : y, GRAFT_RESIDUAL_BROADCAST);
    if (e.result == y) return;
    graft_builder b = graft_builder_before(e.result->node);
    b.source = node;
    graft_node *fused =
        GRAFT_EMIT(&b, "NarrowMatMul", graft_input(node, X), graft_input(node, WEIGHTS), bias,
                   e.residual, NULL, graft_input(node, PAIRS));
    if (!fused) return;
    graft_inherit_attrs(fused, node);
    fused->name = node->name;
    graft_fuse_post_ops(fused, &e);
}

static bool is_bare_narrow(const graft_node *node) {
    return graft_node_is(node, "NarrowMatMul") && !graft_input(node, BIAS) &&
           !graft_input(node, RESIDUAL) && !graft_has_attr(node, "activation");
}

static void link_prefetches(graft_graph *graph) {
    graft_node *previous = NULL;
    GRAFT_EACH_NODE (node, graph) {
        if (!graft_node_is(node, "PackedMatMul")) continue;
        graft_value weights = graft_input(node, WEIGHTS);
        if (previous && graft_tensor_bytes(&weights->tensor) >= WORTH_PREFETCHING)
            graft_set_input(previous, NEXT, weights);
        previous = node;
    }
}

static graft_status try_packing(graft_weights_cache *cache, graft_node *node) {
    graft_matrix w;
    if (graft_node_is(node, "MatMul") && node->out[0]->tensor.dtype == GRAFT_F32 &&
        !graft_node_has_pending(node) && read_weights(node, &w))
        return rewrite(cache, node, w);
    if (is_bare_narrow(node)) fuse_narrow(node);
    return GRAFT_OK;
}

graft_status graft_pass_pack_matmul(graft_graph *graph) {
    GRAFT_TRY(graft_pack_nodes(graph, try_packing));
    link_prefetches(graph);
    return GRAFT_OK;
}
