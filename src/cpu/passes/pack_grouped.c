/* Turns a float32 GroupedMatMul by constant weights into PackedGroupedMatMul. Weights that are
 * 16-bit floats or quantised in blocks stay narrow, so it must run before folding would widen them.
 */
#include "cpu/passes/narrow_weights.h"
#include "cpu/passes/weights_cache.h"
#include "ops/matrix/grouped_matmul.h"

/* Describes the first group. The others follow it, in the data and in the blocks' values. */
static bool match_weights(const graft_node *node, graft_narrow_weights *w) {
    graft_value weights = graft_input(node, GRAFT_GROUPED_WEIGHTS);
    const graft_shape *shape = &weights->tensor.shape;
    bool flip = graft_get_bool(node, "transB");
    if (shape->rank != 3 || shape->dims[0] <= 0 || shape->dims[1] <= 0 || shape->dims[2] <= 0)
        return false;
    size_t k = (size_t)shape->dims[1 + flip], n = (size_t)shape->dims[2 - flip];
    *w = (graft_narrow_weights){.matrix = {.k = k, .n = n, .group = GRAFT_CHUNK},
                                .source = {.k_stride = flip ? 1 : n, .n_stride = flip ? k : 1}};
    while (graft_produced_by(weights, "Reshape")) weights = graft_input(weights->node, 0);
    if (graft_produced_by(weights, "DequantizeBlocks")) {
        w->matrix.n *= (size_t)shape->dims[0];
        bool matches = flip && weights->tensor.shape.dims[1] == (int64_t)k &&
                       graft_match_block_weights(weights->node, w) && !w->source.order;
        w->matrix.n = n;
        return matches;
    }
    if (graft_produced_by(weights, "Cast")) weights = graft_input(weights->node, 0);
    graft_dtype dtype = w->source.dtype = weights->tensor.dtype;
    w->constants[0] = weights;
    w->source.data = weights->tensor.data;
    w->matrix.format = dtype == GRAFT_BF16 ? GRAFT_WEIGHTS_BF16 : GRAFT_WEIGHTS_F16;
    return graft_is_const(weights) &&
           (dtype == GRAFT_F32 || dtype == GRAFT_F16 || dtype == GRAFT_BF16);
}

static void step_to_next_group(graft_narrow_weights *w) {
    graft_weight_source *s = &w->source;
    const graft_narrow_matrix *m = &w->matrix;
    size_t bytes = s->dense_bits ? m->n * s->n_stride * graft_weight_bits(m->format) / 8
                                 : m->n * m->k * graft_dtype_size(s->dtype);
    s->data = (const char *)s->data + bytes;
    if (!s->dense_bits) return;
    s->scales.data += m->n * s->scales.column_stride;
    s->zeros.data += m->n * s->zeros.column_stride;
}

static graft_value pack(graft_graph *graph, graft_narrow_weights w, int64_t groups) {
    graft_ctx *cx = graft_graph_ctx(graph);
    const graft_narrow_matrix *m = &w.matrix;
    const graft_weight_source *s = &w.source;
    bool wide = s->dtype == GRAFT_F32;
    size_t length = wide ? graft_gemm_packed_size(cx, m->k, m->n) : graft_narrow_bytes(cx, m);
    graft_value packed = graft_const_create_packed(graph, wide ? GRAFT_F32 : GRAFT_U8,
                                                   GRAFT_SHAPE(groups, (int64_t)length));
    for (size_t i = 0; packed && i < (size_t)groups; i++, step_to_next_group(&w)) {
        if (wide)
            graft_gemm_pack_parallel(
                cx, &(graft_matrix){s->data, m->k, m->n, s->k_stride, s->n_stride, NULL},
                (float *)packed->tensor.data + i * length);
        else
            graft_narrow_pack(cx, m, s, (char *)packed->tensor.data + i * length);
    }
    return packed;
}

static graft_status try_packing(graft_weights_cache *cache, graft_node *node) {
    graft_narrow_weights w;
    if (!graft_node_is(node, "GroupedMatMul") || node->out[0]->tensor.dtype != GRAFT_F32 ||
        !match_weights(node, &w))
        return GRAFT_OK;
    const graft_narrow_matrix *m = &w.matrix;
    int64_t groups = graft_input(node, GRAFT_GROUPED_WEIGHTS)->tensor.shape.dims[0];
    graft_weights_key key = {.numbers = {(size_t)groups, m->k, m->n, m->format, m->rounds_a,
                                         m->scale_size, m->zero_size, w.source.dtype,
                                         w.source.k_stride, w.source.block}};
    for (size_t i = 0; i < GRAFT_LEN(w.constants); i++)
        key.sources[i] = w.constants[i] ? w.constants[i]->tensor.data : NULL;
    graft_value packed = graft_weights_find(cache, node->graph, &key);
    if (!packed) graft_weights_insert(cache, &key, packed = pack(node->graph, w, groups));

    graft_builder b = graft_builder_before(node);
    graft_node *product =
        GRAFT_EMIT(&b, "PackedGroupedMatMul", graft_input(node, GRAFT_GROUPED_X), packed,
                   graft_input(node, GRAFT_GROUPED_INDICES), graft_input(node, GRAFT_GROUPED_BIAS));
    graft_set_int(product, "groups", groups);
    graft_set_int(product, "k", (int64_t)m->k);
    graft_set_int(product, "n", (int64_t)m->n);
    if (w.source.dtype != GRAFT_F32) {
        graft_set_int(product, "format", m->format);
        graft_set_int(product, "group", (int64_t)m->group);
        graft_set_int(product, "scale_size", (int64_t)m->scale_size);
        graft_set_int(product, "zero_size", (int64_t)m->zero_size);
        graft_set_bool(product, "rounds_x", m->rounds_a);
    }
    graft_replace_node(node, graft_output(product, 0));
    for (size_t i = 0; i < GRAFT_LEN(w.constants); i++) graft_const_release(w.constants[i]);
    return GRAFT_OK;
}

graft_status graft_pass_pack_grouped(graft_graph *graph) {
    return graft_pack_nodes(graph, try_packing);
}
