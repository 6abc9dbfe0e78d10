/* With the precision "int8", turns a float32 MatMul by constant weights into an integer product:
 * the weights have a scale for each column, and each row of the input gets its own as it runs. */
#include "cpu/kernels/quant/weights.h"
#include "cpu/passes/weights_cache.h"
#include "passes/match/match.h"
#include "passes/quant/choices.h"

/* A smaller product gains nothing, and the sums of a deeper one might not fit 32 bits. */
enum { LEAST_DEPTH = 32, LEAST_COLUMNS = 16, GREATEST_DEPTH = INT32_MAX / (UINT8_MAX * INT8_MAX) };

static bool read_weights(const graft_node *node, graft_matrix *w) {
    graft_value weights = graft_input(node, 1);
    if (!graft_is_const(weights) || weights->tensor.dtype != GRAFT_F32 ||
        graft_rank_of(weights) != 2 || graft_rank_of(graft_input(node, 0)) < 2)
        return false;
    size_t rows = (size_t)weights->tensor.shape.dims[0],
           columns = (size_t)weights->tensor.shape.dims[1];
    *w = graft_get_bool(node, "transB")
             ? (graft_matrix){weights->tensor.data, columns, rows, 1, columns, NULL}
             : (graft_matrix){weights->tensor.data, rows, columns, columns, 1, NULL};
    return w->rows >= LEAST_DEPTH && w->rows <= GREATEST_DEPTH && w->columns >= LEAST_COLUMNS;
}

typedef struct quantized {
    graft_value quants, scales;
} quantized;

/* Without quants if the weights do not suit. */
static quantized quantize_weights(graft_weights_cache *cache, const graft_node *node,
                                  const graft_matrix *w) {
    graft_ctx *cx = graft_node_ctx(node);
    graft_weights_key key = {{w->data}, {w->rows, w->columns, w->row_stride}},
                      scales_key = {{NULL, w->data}, {w->rows, w->columns, w->row_stride}};
    quantized q = {graft_weights_find(cache, node->graph, &key),
                   graft_weights_find(cache, node->graph, &scales_key)};
    if (q.quants || !graft_can_quantize(graft_largest_weight(cx, w->data, w->rows * w->columns)))
        return q;
    q.quants = graft_const_create(node->graph, GRAFT_I8, graft_input(node, 1)->tensor.shape);
    q.scales = graft_const_create(node->graph, GRAFT_F32, GRAFT_SHAPE((int64_t)w->columns));
    if (!q.quants || !q.scales) return (quantized){0};
    graft_quantize_weights(
        cx, w,
        &(graft_weight_quants){8, w->rows, q.quants->tensor.data, q.scales->tensor.data, NULL});
    graft_weights_insert(cache, &key, q.quants);
    graft_weights_insert(cache, &scales_key, q.scales);
    return q;
}

/* Products of one input share its quantised rows. */
static graft_node *quantize_rows(graft_builder *b, graft_value x) {
    GRAFT_EACH_USE (use, x)
        if (graft_node_is(use->node, "QuantizeRows")) return use->node;
    return GRAFT_EMIT(b, "QuantizeRows", x);
}

static graft_status try_quantizing(graft_weights_cache *cache, graft_node *node) {
    graft_matrix w;
    if (!graft_node_is(node, "MatMul") || graft_node_has_pending(node) ||
        !graft_wants_precision(node, "int8") || !read_weights(node, &w))
        return GRAFT_OK;
    quantized q = quantize_weights(cache, node, &w);
    if (!q.quants) return GRAFT_OK;
    graft_builder b = graft_builder_before(node);
    graft_value x = graft_input(node, 0), source = graft_input(node, 1);
    if (graft_get_bool(node, "transA")) x = graft_swap_last_axes(&b, x, graft_rank_of(x));
    graft_node *rows = quantize_rows(&b, x);
    graft_node *product =
        GRAFT_EMIT(&b, "MatMulInteger", graft_output(rows, 0), q.quants, graft_output(rows, 2),
                   NULL, NULL, graft_output(rows, 1), q.scales);
    if (graft_get_bool(node, "transB")) graft_set_bool(product, "transB", true);
    graft_replace_node(node, graft_output(product, 0));
    graft_const_release(source);
    return GRAFT_OK;
}

graft_status graft_pass_quantize_matmul(graft_graph *graph) {
    return graft_pack_nodes(graph, try_quantizing);
}
