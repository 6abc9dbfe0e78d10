/* ONNX Runtime's normalisations, with the sums and look-ups that it joins to them. */
#include "onnx/plugins/emit.h"

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    graft_set_float(dst, "epsilon", graft_onnx_float(src, "epsilon", 1e-12F));
    return GRAFT_OK;
}

static graft_status normalize_sum(const graft_node *node, graft_builder *b, graft_value beta,
                                  graft_value bias, bool rms) {
    graft_value x = bias ? GRAFT_APPLY(b, "Add", graft_data(b, 0), bias) : graft_data(b, 0);
    graft_value sum = GRAFT_APPLY(b, "Add", x, graft_data(b, 1));
    graft_node *norm = GRAFT_EMIT(b, "LayerNormalization", sum, graft_data(b, 2), beta);
    graft_inherit_attrs(norm, node);
    graft_set_bool(norm, "rms", rms);
    for (int i = 0; i < 3; i++) graft_yield(b, i, graft_output(norm, i));
    return graft_yield(b, 3, sum);
}

static graft_status expand_skip(const graft_node *node, graft_builder *b) {
    return normalize_sum(node, b, graft_data(b, 3), graft_data(b, 4), false);
}

static graft_status expand_skip_rms(const graft_node *node, graft_builder *b) {
    return normalize_sum(node, b, NULL, graft_data(b, 3), true);
}

enum { IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, MASK, POSITION_IDS };

static graft_status parse_embed(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_has(src, "mask_index_type"); /* only tells shape inference whether that is wanted */
    GRAFT_REQUIRE(graft_onnx_ctx(src),
                  graft_onnx_has_input(src, SEGMENT_IDS) == graft_onnx_has_input(src, SEGMENTS),
                  "'segment_ids' and 'segment_embedding' must come together");
    return parse(src, dst);
}

/* The ones in each row of the mask; with no mask, 0. */
static graft_value count_tokens(graft_builder *b) {
    graft_value mask = graft_data(b, MASK), ids = graft_data(b, IDS);
    graft_value counted = mask ? GRAFT_APPLY(b, "Equal", mask, graft_const_like(b, mask, 1))
                               : GRAFT_APPLY(b, "Less", ids, ids);
    graft_node *sum = GRAFT_EMIT(b, "ReduceSum", graft_emit_cast(b, counted, GRAFT_I32));
    graft_set_ints(sum, "axis", GRAFT_INTS(1));
    return graft_output(sum, 0);
}

/* A table's rows, or all of it if `ids` is NULL. QEmbedLayerNormalization has a scale for each
 * table, and then a zero point for each. */
static graft_value look_up(graft_builder *b, int table, graft_value ids) {
    graft_value rows = graft_data(b, table);
    if (ids) rows = GRAFT_APPLY(b, "Gather", rows, ids);
    if (!graft_builder_variant(b)) return rows;
    int scale = MASK + 1 + table - WORDS, tables = BETA + 1 - WORDS;
    return GRAFT_APPLY(b, "DequantizeLinear", rows, graft_data(b, scale),
                       graft_data(b, scale + tables));
}

static graft_status expand_embed(const graft_node *node, graft_builder *b) {
    graft_value ids = graft_data(b, IDS),
                positions = graft_builder_variant(b) ? NULL : graft_data(b, POSITION_IDS);
    if (!positions) positions = graft_emit_count_to(b, graft_emit_dim(b, ids, 1));
    graft_value sum =
        GRAFT_APPLY(b, "Add", look_up(b, WORDS, ids), look_up(b, POSITIONS, positions));
    if (graft_data(b, SEGMENTS))
        sum = GRAFT_APPLY(b, "Add", sum, look_up(b, SEGMENTS, graft_data(b, SEGMENT_IDS)));
    graft_node *norm =
        GRAFT_EMIT(b, "LayerNormalization", sum, look_up(b, GAMMA, NULL), look_up(b, BETA, NULL));
    graft_inherit_attrs(norm, node);
    graft_yield(b, 0, graft_output(norm, 0));
    graft_yield(b, 1, count_tokens(b));
    return graft_yield(b, 2, sum);
}

static graft_status parse_group(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "groups");
    graft_onnx_require(src, "activation");
    int64_t activation = graft_onnx_int(src, "activation", 0);
    GRAFT_REQUIRE(graft_onnx_ctx(src), activation == 0 || activation == 1,
                  "attribute 'activation' must be 0 or 1");
    graft_set_bool(dst, "silu", activation);
    graft_set_int(dst, "num_groups", graft_onnx_int(src, "groups", 1));
    graft_set_bool(dst, "channels_last", graft_onnx_int(src, "channels_last", 1));
    graft_set_float(dst, "epsilon", graft_onnx_float(src, "epsilon", 1e-5F));
    return GRAFT_OK;
}

static graft_status expand_group(const graft_node *node, graft_builder *b) {
    graft_node *norm =
        GRAFT_EMIT(b, "GroupNormalization", graft_data(b, 0), graft_data(b, 1), graft_data(b, 2));
    graft_inherit_attrs(norm, node);
    graft_value y = graft_output(norm, 0);
    return graft_yield(b, 0, graft_get_bool(node, "silu") ? GRAFT_APPLY(b, "Swish", y) : y);
}

const graft_plugin graft_onnx_ms_layer_norm[] = {
    {"com.microsoft::1::SkipLayerNormalization", .parse = parse, .expand = expand_skip},
    {"com.microsoft::1::SkipSimplifiedLayerNormalization", .parse = parse,
     .expand = expand_skip_rms},
    {"com.microsoft::1::EmbedLayerNormalization", .parse = parse_embed, .expand = expand_embed},
    {"com.microsoft::1::QEmbedLayerNormalization", .parse = parse_embed, .expand = expand_embed,
     .variant = "quantized"},
    {"com.microsoft::1::GroupNorm", .parse = parse_group, .expand = expand_group},
    {0}};
