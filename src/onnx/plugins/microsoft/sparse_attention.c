/* SparseAttention: GroupQueryAttention under a mask of blocks. The hidden blocks save no time. */
#include "grouped_query.h"

enum { ROW_STARTS = 5, COLUMNS, TOTAL, LENGTHS, COS, SIN };

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    int64_t block = graft_onnx_int(src, "sparse_block_size", 0);
    GRAFT_REQUIRE(graft_onnx_ctx(src), block > 0, "attribute 'sparse_block_size' must be positive");
    graft_set_int(dst, "block", block);
    graft_set_bool(dst, "is_causal", true);
    return graft_ms_parse_grouped(src, dst);
}

/* How often each number below `width` is in each row of `indices`. */
static graft_value count_each(graft_builder *b, graft_value indices, graft_value width) {
    graft_value zeros =
        graft_emit_expand(b, graft_const_int(b, GRAFT_I64, 0),
                          GRAFT_APPLY(b, "Concat", graft_emit_dim(b, indices, 0), width));
    graft_value ones =
        graft_emit_expand(b, graft_const_int(b, GRAFT_I64, 1), GRAFT_APPLY(b, "Shape", indices));
    graft_node *counts = GRAFT_EMIT(b, "ScatterElements", zeros, indices, ones);
    graft_set_int(counts, "axis", 1);
    graft_set_string(counts, "reduction", "add");
    return graft_output(counts, 0);
}

/* From compressed sparse rows to bools, [layouts, blocks + 1, blocks]. The padding of the columns
 * falls into the extra row. */
static graft_value dense_layouts(graft_builder *b) {
    graft_value one = graft_emit_size(b, 1), zero = graft_const_int(b, GRAFT_I64, 0);
    graft_value ends = graft_emit_slice(b, graft_data(b, ROW_STARTS), 1, 1, INT32_MAX);
    graft_value columns =
        GRAFT_APPLY(b, "Max", graft_emit_cast(b, graft_data(b, COLUMNS), GRAFT_I64), zero);
    graft_value blocks = graft_emit_dim(b, ends, 1), entries = graft_emit_dim(b, columns, 1);
    graft_value height = GRAFT_APPLY(b, "Add", blocks, one);
    graft_value rows = count_each(b, ends, GRAFT_APPLY(b, "Add", entries, one));
    rows = GRAFT_APPLY(b, "CumSum", graft_emit_slice_at(b, rows, 1, NULL, entries),
                       graft_const_int(b, GRAFT_I64, 1));
    graft_value cells = GRAFT_APPLY(b, "Add", GRAFT_APPLY(b, "Mul", rows, blocks), columns);
    graft_value counts = count_each(b, cells, GRAFT_APPLY(b, "Mul", height, blocks));
    return GRAFT_RESHAPE_TO(b, GRAFT_APPLY(b, "Greater", counts, zero), graft_emit_dim(b, ends, 0),
                            height, blocks);
}

/* [batch, heads, queries, keys]. Heads take the layouts in turn. */
static graft_value mask(const graft_node *node, graft_builder *b, const graft_value *in) {
    graft_value block = graft_const_int(b, GRAFT_I64, graft_get_int(node, "block"));
    graft_value tokens = graft_emit_dim(b, in[GRAFT_GQA_QUERY], 1), layouts = dense_layouts(b);
    graft_value past =
        GRAFT_APPLY(b, "Sub", GRAFT_APPLY(b, "Max", in[GRAFT_GQA_LENGTHS], tokens), tokens);
    graft_value queries =
        GRAFT_APPLY(b, "Add", graft_emit_unsqueeze(b, past, 1), graft_emit_count_to(b, tokens));
    graft_value keys = graft_emit_count_to(b, graft_emit_cast(b, in[GRAFT_GQA_TOTAL], GRAFT_I64));
    graft_value heads =
        graft_emit_count_to(b, graft_emit_size(b, graft_get_int(node, "q_num_heads")));
    graft_value seen = graft_emit_gather(b, layouts, GRAFT_APPLY(b, "Div", queries, block), 1);
    seen = graft_emit_transpose(b, seen, GRAFT_INTS(1, 0, 2, 3));
    seen = graft_emit_gather(b, seen, GRAFT_APPLY(b, "Div", keys, block), 3);
    return graft_emit_gather(b, seen, GRAFT_APPLY(b, "Mod", heads, graft_emit_dim(b, layouts, 0)),
                             1);
}

static graft_status expand(const graft_node *node, graft_builder *b) {
    graft_value in[GRAFT_GQA_INPUTS] = {[GRAFT_GQA_TOTAL] = graft_data(b, TOTAL),
                                        [GRAFT_GQA_COS] = graft_data(b, COS),
                                        [GRAFT_GQA_SIN] = graft_data(b, SIN)};
    for (int i = 0; i < ROW_STARTS; i++) in[i] = graft_data(b, i);
    in[GRAFT_GQA_LENGTHS] = graft_emit_cast(b, graft_data(b, LENGTHS), GRAFT_I64);
    in[GRAFT_GQA_BIAS] = mask(node, b, in);
    return graft_ms_attend_grouped(node, b, in);
}

const graft_plugin graft_onnx_ms_sparse_attention[] = {
    {"com.microsoft::1::SparseAttention", .parse = parse, .expand = expand}, {0}};
