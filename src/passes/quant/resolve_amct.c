/* Spells out what an AMCT deploy model leaves implicit, so it runs at -O0 too. A Conv,
 * ConvTranspose, Gemm or MatMul on int8 becomes an integer product whose zero point is the offset
 * of the AscendQuant upstream, and an AscendDequant takes its channel axis from that product.
 *
 * The mark of an int8 value is the AscendQuant that it comes from, or the node at which the trail
 * was lost; that of an int32 value is the product that it comes from. */
#include "ops/quant/integer.h"
#include "passes/match/match.h"

static bool is_any(const graft_node *node, const char *const *ops) {
    while (*ops && !graft_node_is(node, *ops)) ops++;
    return *ops != NULL;
}

static bool only_moves(const graft_node *node) {
    return graft_node_has_trait(node, GRAFT_OP_MOVES) || graft_node_is(node, "MaxPool") ||
           graft_node_is(node, "Pad");
}

static graft_dtype type_of(graft_value value) {
    return value ? value->tensor.dtype : GRAFT_UNDEFINED;
}

static graft_node *source_of(graft_value value) {
    return value && !graft_is_const(value) ? value->mark : NULL;
}

/* NaN if the trail was lost. */
static double offset_of(graft_value value) {
    const graft_node *source = source_of(value);
    if (!source) return 0;
    return graft_node_is(source, "AscendQuant") ? graft_get_float(source, "offset") : NAN;
}

/* A Pad's constant counts as one more input: zeros are right only if the offset is 0. */
static graft_node *trace_quants(graft_node *node) {
    if (graft_node_is(node, "AscendQuant")) return node;
    bool shifted = false, agree = true;
    double first = offset_of(graft_input(node, 0)), fill = 0;
    for (int i = 0; i < node->n_uses; i++) {
        graft_value in = node->uses[i]->value;
        if (type_of(in) != GRAFT_I8) continue;
        shifted |= offset_of(in) != 0;
        agree &= offset_of(in) == first;
    }
    if (graft_node_is(node, "Pad"))
        agree = graft_const_scalar(graft_input(node, 1), &fill) && fill == first;
    if (!shifted) return NULL;
    return only_moves(node) && agree ? source_of(graft_input(node, 0)) : node;
}

static graft_node *trace_sums(graft_node *node) {
    static const char *const products[] = {"ConvInteger", "MatMulInteger", NULL};
    static const char *const keep_axes[] = {"Add", "Identity", NULL};
    if (is_any(node, products)) return node;
    for (int i = 0; i < node->n_in && is_any(node, keep_axes); i++)
        if (type_of(graft_input(node, i)) == GRAFT_I32 && source_of(graft_input(node, i)))
            return source_of(graft_input(node, i));
    return NULL;
}

static graft_value zero_point_of(graft_builder *b, graft_value quants) {
    graft_ctx *cx = graft_graph_ctx(b->graph);
    const graft_node *source = source_of(quants);
    double offset = offset_of(quants);
    if (source && !graft_node_is(source, "AscendQuant"))
        graft_fail(cx, GRAFT_UNSUPPORTED,
                   "its zero point is that of an AscendQuant, which cannot be followed through "
                   "node '%s'",
                   source->name);
    else if (source && !(offset == rint(offset) && offset >= INT8_MIN && offset <= INT8_MAX))
        graft_fail(cx, GRAFT_INVALID, "the offset %g of node '%s' is no int8 zero point", offset,
                   source->name);
    return offset != 0 && cx->status == GRAFT_OK ? graft_const_float(b, GRAFT_I8, offset) : NULL;
}

static graft_status make_integer(graft_node *node) {
    graft_ctx *cx = graft_node_ctx(node);
    graft_value x = graft_input(node, 0), w = graft_input(node, 1);
    bool is_gemm = graft_node_is(node, "Gemm"),
         is_matrix = is_gemm || graft_node_is(node, "MatMul");
    graft_builder b = graft_builder_before(node);
    graft_value x_zero = zero_point_of(&b, x), w_zero = zero_point_of(&b, w);
    GRAFT_TRY(graft_ctx_status(cx));
    bool scaled = is_gemm && (graft_get_float(node, "alpha") != 1 ||
                              (graft_get_float(node, "beta") != 1 && graft_input(node, 2)));
    bool swaps = is_matrix && graft_get_bool(node, "transA") && graft_rank_of(x) != 1;
    int rank = is_gemm ? 2 : graft_rank_of(x);
    if (scaled || (swaps && rank < 0)) {
        if (!x_zero && !w_zero) return GRAFT_OK; /* it is right as it stands */
        return graft_fail(cx, GRAFT_UNSUPPORTED, "with a zero point, %s",
                          scaled ? "alpha and beta must be 1" : "transA needs a known rank");
    }
    if (swaps) x = graft_swap_last_axes(&b, x, rank);
    graft_node *product = GRAFT_EMIT(&b, is_matrix ? "MatMulInteger" : "ConvInteger", x, w, x_zero,
                                     w_zero, graft_input(node, 2));
    graft_inherit_attrs(product, node);
    if (graft_node_is(node, "ConvTranspose")) graft_set_bool(product, "transposed", true);
    GRAFT_TRY(graft_ctx_status(cx));
    product->out[0]->mark = product;
    graft_replace_node(node, product->out[0]);
    return GRAFT_OK;
}

graft_status graft_pass_resolve_amct(graft_graph *graph) {
    static const char *const layers[] = {"Conv", "ConvTranspose", "Gemm", "MatMul", NULL};
    graft_ctx *cx = graft_graph_ctx(graph);
    for (size_t i = 0; i < graph->inputs.len; i++) {
        graft_value in = graph->inputs.at[i];
        in->mark = in->capture ? source_of(in->capture->value) : NULL;
    }
    GRAFT_EACH_NODE (node, graph) {
        for (int i = 0; i < node->n_out; i++)
            node->out[i]->mark = type_of(node->out[i]) == GRAFT_I8    ? trace_quants(node)
                                 : type_of(node->out[i]) == GRAFT_I32 ? trace_sums(node)
                                                                      : NULL;
        graft_value x = graft_input(node, 0);
        if (graft_node_is(node, "AscendDequant") && type_of(x) == GRAFT_I32 && source_of(x))
            graft_set_int(node, "axis", graft_node_is(source_of(x), "ConvInteger") ? 1 : -1);
        if (type_of(x) == GRAFT_I8 && is_any(node, layers) && make_integer(node) != GRAFT_OK)
            return graft_blame(cx, node);
    }
    return graft_ctx_status(cx);
}
