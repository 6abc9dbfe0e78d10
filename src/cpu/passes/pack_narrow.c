/* Turns a float32 MatMul by quantised, float16 or bfloat16 constants into NarrowMatMul, before
 * folding would widen them; with the precision "bf16" or "int4", one by float32 constants too.
 * pack_matmul later fuses what follows it. */
#include "cpu/kernels/gemm/gemm_pairs.h"
#include "cpu/passes/narrow_weights.h"
#include "cpu/passes/weights_cache.h"

enum { WEIGHTS, PAIRS, ROW_SCALES, PARTS }; /* what packing makes; all but the first may be NULL */

static graft_weights_key key_of(const graft_narrow_weights *w, size_t part) {
    const graft_narrow_matrix *m = &w->matrix;
    const graft_weight_source *s = &w->source;
    graft_weights_key k = {.numbers = {part, m->format, m->k, m->n, m->rounds_a, m->scale_size,
                                       m->zero_size, s->dtype, s->k_stride, s->n_stride, s->block,
                                       s->scales.block_stride, s->scales.column_stride}};
    for (size_t i = 0; i < GRAFT_LEN(w->constants); i++)
        k.sources[i] = w->constants[i] ? w->constants[i]->tensor.data : NULL;
    return k;
}

static graft_value measure_pairs(graft_graph *graph, const graft_narrow_matrix *m) {
    graft_ctx *cx = graft_graph_ctx(graph);
    size_t size = graft_pairs_size(cx, m->k, m->n);
    if (!size || !cx->options->winograd || graft_narrow_rounds(cx, m)) return NULL;
    graft_value pairs = graft_const_create(graph, GRAFT_F32, GRAFT_SHAPE((int64_t)size));
    return pairs && graft_pairs_measure_narrow(cx, m, pairs->tensor.data) ? pairs : NULL;
}

static graft_status pack(graft_weights_cache *cache, graft_graph *graph, graft_narrow_weights *w,
                         graft_value *made) {
    graft_ctx *cx = graft_graph_ctx(graph);
    graft_weights_key keys[PARTS];
    for (size_t i = 0; i < PARTS; i++) {
        keys[i] = key_of(w, i);
        made[i] = graft_weights_find(cache, graph, &keys[i]);
    }
    if (made[WEIGHTS]) return GRAFT_OK;
    if (graft_awaits_quantizing(w)) {
        made[ROW_SCALES] = graft_const_create(graph, GRAFT_F32, GRAFT_SHAPE((int64_t)w->matrix.k));
        if (!made[ROW_SCALES]) return cx->status;
        GRAFT_TRY(graft_quantize_narrow_weights(cx, w, made[ROW_SCALES]->tensor.data));
    }
    int64_t size = (int64_t)graft_narrow_bytes(cx, &w->matrix);
    made[WEIGHTS] = graft_const_create_packed(graph, GRAFT_U8, GRAFT_SHAPE(size));
    if (!made[WEIGHTS]) return cx->status;
    graft_narrow_pack(cx, &w->matrix, &w->source, made[WEIGHTS]->tensor.data);
    w->matrix.data = made[WEIGHTS]->tensor.data;
    made[PAIRS] = measure_pairs(graph, &w->matrix);
    for (size_t i = 0; i < PARTS; i++) graft_weights_insert(cache, &keys[i], made[i]);
    return cx->status;
}

static graft_status rewrite(graft_weights_cache *cache, graft_node *node, graft_narrow_weights *w) {
    const graft_narrow_matrix *m = &w->matrix;
    graft_builder b = graft_builder_before(node);
    graft_value x = graft_input(node, 0);
    if (graft_get_bool(node, "transA")) x = graft_swap_last_axes(&b, x, graft_rank_of(x));
    if (w->source.order) {
        graft_node *sorted =
            GRAFT_EMIT(&b, "Gather", x, graft_const_ints(&b, (graft_ints){w->source.order, m->k}));
        graft_set_int(sorted, "axis", -1);
        x = graft_output(sorted, 0);
    }
    graft_value made[PARTS];
    GRAFT_TRY(pack(cache, node->graph, w, made));
    if (made[ROW_SCALES]) x = GRAFT_APPLY(&b, "Mul", x, made[ROW_SCALES]);
    graft_node *product =
        GRAFT_EMIT(&b, "NarrowMatMul", x, made[WEIGHTS], NULL, NULL, NULL, made[PAIRS]);
    graft_set_int(product, "k", (int64_t)m->k);
    graft_set_int(product, "n", (int64_t)m->n);
    graft_set_string(product, "format", graft_weight_format_name(m->format));
    graft_set_int(product, "group", (int64_t)m->group);
    if (m->scale_size) graft_set_int(product, "scale_size", (int64_t)m->scale_size);
    if (m->zero_size) graft_set_int(product, "zero_size", (int64_t)m->zero_size);
    if (m->rounds_a) graft_set_bool(product, "rounds_x", true);
    graft_replace_node(node, graft_output(product, 0));
    for (size_t i = 0; i < GRAFT_LEN(w->constants); i++) graft_const_release(w->constants[i]);
    return GRAFT_OK;
}

static bool is_candidate(const graft_node *node) {
    if (!graft_node_is(node, "MatMul") || node->out[0]->tensor.dtype != GRAFT_F32 ||
        graft_node_has_pending(node))
        return false;
    return !graft_get_bool(node, "transA") || graft_rank_of(graft_input(node, 0)) >= 2;
}

/* Reordering the columns of x would hide that it has too many. */
static bool has_columns(const graft_node *node, size_t k) {
    const graft_shape *x = &graft_input(node, 0)->tensor.shape;
    return x->rank > 0 && x->dims[x->rank - 1] == (int64_t)k;
}

static graft_status try_packing(graft_weights_cache *cache, graft_node *node) {
    graft_narrow_weights w;
    bool matches = is_candidate(node) && graft_match_narrow_weights(node, &w) &&
                   (!w.source.order || has_columns(node, w.matrix.k));
    return matches ? rewrite(cache, node, &w) : GRAFT_OK;
}

graft_status graft_pass_pack_narrow(graft_graph *graph) {
    graft_ctx *cx = graft_graph_ctx(graph);
    if (!graph->parent && graft_asks_bf16(cx->options) && !graft_cpu_has(&cx->cpu, GRAFT_BF16_DOT))
        graft_warn(cx,
                   "the precision bf16 needs a bfloat16 dot product, which is not available with "
                   "%s on this processor; computing in float32",
                   graft_features_text(&cx->cpu).text);
    return graft_pack_nodes(graph, try_packing);
}
