/* Turns a float32 MatMul by quantised, float16 or bfloat16 constants into NarrowMatMul, before
 * folding would widen them; with the precision "bf16", one by float32 constants too. pack_matmul
 * later fuses what follows it. Weights are packed once, however many graphs use them. */
#include "base/table.h"
#include "cpu/kernels/gemm/gemm_pairs.h"
#include "cpu/passes/narrow_weights.h"

typedef struct packer {
    graft_ctx *cx;
    bool as_bf16;
    graft_arena arena;
    graft_table packed; /* by key */
} packer;

/* All that decides the packed bytes. It has no padding. */
typedef struct key {
    const void *constants[4];
    size_t numbers[12];
} key;

static key key_of(const graft_narrow_weights *w) {
    const graft_narrow_matrix *m = &w->matrix;
    const graft_weight_source *s = &w->source;
    key k = {.numbers = {m->format, m->k, m->n, m->rounds_a, m->scale_size, m->zero_size, s->dtype,
                         s->k_stride, s->n_stride, s->block, s->scales.block_stride,
                         s->scales.column_stride}};
    for (size_t i = 0; i < GRAFT_LEN(k.constants); i++)
        k.constants[i] = w->constants[i] ? w->constants[i]->tensor.data : NULL;
    return k;
}

typedef struct packed {
    graft_value weights, pairs;
} packed;

static graft_value measure_pairs(graft_graph *graph, const graft_narrow_matrix *m) {
    graft_ctx *cx = graft_graph_ctx(graph);
    size_t size = graft_pairs_size(cx, m->k, m->n);
    if (!size || !cx->options->winograd || graft_narrow_rounds(cx, m)) return NULL;
    graft_value pairs = graft_const_create(graph, GRAFT_F32, GRAFT_SHAPE((int64_t)size));
    return pairs && graft_pairs_measure_narrow(cx, m, pairs->tensor.data) ? pairs : NULL;
}

static graft_value share(graft_graph *graph, graft_value constant) {
    return constant ? graft_const_share(graph, constant, constant->tensor.shape) : NULL;
}

static packed pack(packer *p, graft_graph *graph, graft_narrow_weights *w) {
    key k = key_of(w);
    const packed *earlier = graft_table_find(&p->packed, &k, sizeof k);
    if (earlier) return (packed){share(graph, earlier->weights), share(graph, earlier->pairs)};
    int64_t size = (int64_t)graft_narrow_bytes(p->cx, &w->matrix);
    packed made = {.weights = graft_const_create_packed(graph, GRAFT_U8, GRAFT_SHAPE(size))};
    if (!made.weights) return made;
    graft_narrow_pack(p->cx, &w->matrix, &w->source, made.weights->tensor.data);
    w->matrix.data = made.weights->tensor.data;
    made.pairs = measure_pairs(graph, &w->matrix);
    const void *kept_key = graft_arena_copy(p->cx, &p->arena, &k, sizeof k);
    const void *kept = graft_arena_copy(p->cx, &p->arena, &made, sizeof made);
    if (kept_key && kept)
        graft_table_insert(p->cx, &p->arena, &p->packed, kept_key, sizeof k, kept);
    return made;
}

static graft_status rewrite(packer *p, graft_node *node, graft_narrow_weights *w) {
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
    packed made = pack(p, node->graph, w);
    graft_node *product =
        GRAFT_EMIT(&b, "NarrowMatMul", x, made.weights, NULL, NULL, NULL, made.pairs);
    graft_set_int(product, "k", (int64_t)m->k);
    graft_set_int(product, "n", (int64_t)m->n);
    graft_set_string(product, "format", graft_weight_format_name(m->format));
    graft_set_int(product, "group", (int64_t)m->group);
    if (m->scale_size) graft_set_int(product, "scale_size", (int64_t)m->scale_size);
    if (m->zero_size) graft_set_int(product, "zero_size", (int64_t)m->zero_size);
    if (m->rounds_a) graft_set_bool(product, "rounds_x", true);
    graft_replace_node(node, graft_output(product, 0));
    for (size_t i = 0; i < GRAFT_LEN(w->constants); i++) graft_const_release(w->constants[i]);
    return graft_ctx_status(p->cx);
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

static graft_status pack_graph(graft_graph *graph, void *arg) {
    packer *p = arg;
    graft_mark mark = graft_arena_mark(&p->cx->scratch);
    GRAFT_EACH_NODE (node, graph) {
        graft_narrow_weights w;
        if (is_candidate(node) && graft_match_narrow_weights(node, p->as_bf16, &w) &&
            (!w.source.order || has_columns(node, w.matrix.k)))
            GRAFT_TRY(rewrite(p, node, &w));
        graft_arena_rewind(&p->cx->scratch, mark);
    }
    return graft_ctx_status(p->cx);
}

/* Does all the graphs when it is given the main one, since branches share weights. */
graft_status graft_pass_pack_narrow(graft_graph *graph) {
    if (graph->parent) return GRAFT_OK;
    graft_ctx *cx = graft_graph_ctx(graph);
    bool asked = graft_asks_bf16(cx->options);
    bool present = graft_cpu_has(&cx->cpu, GRAFT_AVX512_BF16);
    if (asked && !present)
        graft_warn(
            cx,
            "the precision bf16 needs AVX-512's bfloat16 dot product, which is not available with "
            "%s on this processor; computing in float32",
            graft_features_text(&cx->cpu).text);
    packer p = {cx, .as_bf16 = asked && present};
    graft_status status = graft_graph_visit(graph, pack_graph, &p);
    graft_arena_free(&p.arena);
    return status;
}
