/* Attention, which projects its own queries, keys and values. */
#include "ops/attention/attention.h"
#include "../copy.h"
#include "heads.h"

graft_status graft_ms_parse_attention(const graft_onnx_node *src, graft_node *dst) {
    graft_ctx *cx = graft_onnx_ctx(src);
    GRAFT_TRY(graft_onnx_refuse_int(src, "past_present_share_buffer", 0));
    graft_onnx_copy_bool(src, dst, "do_rotary");
    graft_onnx_copy_int(src, dst, "rotary_embedding_dim");
    graft_ints widths = graft_onnx_ints(src, "qkv_hidden_sizes");
    GRAFT_REQUIRE(cx, widths.len == 0 || (widths.len == 3 && widths.data[0] == widths.data[1]),
                  "attribute 'qkv_hidden_sizes' must have three sizes, the first two equal");
    if (widths.len && widths.data[2] != widths.data[0]) graft_set_ints(dst, "split", widths);
    return graft_ms_parse_masking(src, dst);
}

/* The angles of GPT-NeoX: position * 10000^(-i / pairs) for pair i, as [1, tokens, pairs]. */
static graft_value rotary_angles(const graft_node *node, graft_builder *b, graft_value heads,
                                 graft_value past_key) {
    int64_t turned = graft_get_int(node, "rotary_embedding_dim");
    graft_value size =
        turned ? graft_const_ints(b, GRAFT_INTS(turned)) : graft_emit_dim(b, heads, 3);
    graft_value pairs = GRAFT_APPLY(b, "Div", size, graft_const_int(b, GRAFT_I64, 2));
    graft_value part =
        GRAFT_APPLY(b, "Div", graft_emit_cast(b, graft_emit_count_to(b, pairs), GRAFT_F32),
                    graft_emit_cast(b, pairs, GRAFT_F32));
    graft_value periods = GRAFT_APPLY(b, "Pow", graft_const_float(b, GRAFT_F32, 10000), part);
    graft_value positions = graft_emit_count_to(b, graft_emit_dim(b, heads, 1));
    if (past_key) positions = GRAFT_APPLY(b, "Add", positions, graft_emit_dim(b, past_key, 2));
    positions =
        graft_emit_reshape(b, graft_emit_cast(b, positions, GRAFT_F32), GRAFT_INTS(1, -1, 1));
    return GRAFT_APPLY(b, "Div", positions, periods);
}

static graft_value rotate(const graft_node *node, graft_builder *b, graft_value qkv,
                          graft_value past_key) {
    int64_t heads = graft_get_int(node, "q_num_heads");
    graft_value angles = rotary_angles(
        node, b, graft_emit_reshape(b, qkv, GRAFT_INTS(0, 0, 3 * heads, -1)), past_key);
    graft_value cos = GRAFT_APPLY(b, "CastLike", GRAFT_APPLY(b, "Cos", angles), qkv);
    graft_value sin = GRAFT_APPLY(b, "CastLike", GRAFT_APPLY(b, "Sin", angles), qkv);
    graft_node *rotary = GRAFT_EMIT(b, "RotaryEmbedding", qkv, cos, sin);
    graft_inherit_attrs(rotary, node);
    graft_set_int(rotary, "num_heads", 3 * heads);
    graft_set_int(rotary, "plain_heads", heads);
    return graft_output(rotary, 0);
}

static graft_value change_rank(graft_builder *b, const char *op, graft_value x) {
    graft_node *node = GRAFT_EMIT(b, op, x);
    graft_set_ints(node, "axes", GRAFT_INTS(0));
    return graft_output(node, 0);
}

graft_status graft_ms_attend(const graft_node *node, graft_builder *b, graft_value qkv,
                             graft_value mask_index, graft_value past, graft_value attention_bias) {
    int64_t heads = graft_get_int(node, "q_num_heads");
    bool packed = !graft_has_attr(node, "split");
    graft_value in[GRAFT_ATTN_SECOND_MASK + 1] = {[GRAFT_ATTN_SECOND_MASK] = attention_bias};
    if (past) {
        graft_node *halves = GRAFT_EMIT(b, "Split", past);
        graft_set_output_count(halves, 2);
        for (int i = 0; i < 2; i++)
            in[GRAFT_ATTN_PAST_KEY + i] = change_rank(b, "Squeeze", graft_output(halves, i));
    }
    if (graft_get_bool(node, "do_rotary")) {
        GRAFT_REQUIRE(graft_node_ctx(node), packed, "'do_rotary' needs equal 'qkv_hidden_sizes'");
        qkv = rotate(node, b, qkv, in[GRAFT_ATTN_PAST_KEY]);
    }
    in[GRAFT_ATTN_MASK] = graft_ms_padding_mask(node, b, mask_index, qkv, in[GRAFT_ATTN_PAST_KEY]);
    if (packed) {
        in[0] = in[1] = in[2] = graft_emit_reshape(b, qkv, GRAFT_INTS(0, 0, 3 * heads, -1));
    } else {
        graft_node *parts = GRAFT_EMIT(b, "Split", qkv);
        graft_set_output_count(parts, 3);
        graft_inherit_attrs(parts, node);
        graft_set_int(parts, "axis", 2);
        for (int i = 0; i < 3; i++) in[i] = graft_output(parts, i);
    }
    graft_node *attention = graft_emit(b, "Attention", in, GRAFT_LEN(in));
    graft_inherit_attrs(attention, node);
    graft_yield(b, 0,
                packed ? graft_ms_read_packed(b, attention, heads, heads)
                       : graft_output(attention, 0));
    if (graft_output_count(node) < 2) return graft_ctx_status(graft_node_ctx(node));
    graft_value key = change_rank(b, "Unsqueeze", graft_output(attention, GRAFT_ATTN_PRESENT_KEY));
    graft_value value =
        change_rank(b, "Unsqueeze", graft_output(attention, GRAFT_ATTN_PRESENT_VALUE));
    return graft_yield(b, 1, GRAFT_APPLY(b, "Concat", key, value));
}

static graft_status parse_attention(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(graft_onnx_refuse_input(src, 6, "past_sequence_length"));
    return graft_ms_parse_attention(src, dst);
}

static graft_status expand_attention(const graft_node *node, graft_builder *b) {
    graft_value qkv = GRAFT_APPLY(b, "MatMul", graft_data(b, 0), graft_data(b, 1));
    if (graft_data(b, 2)) qkv = GRAFT_APPLY(b, "Add", qkv, graft_data(b, 2));
    return graft_ms_attend(node, b, qkv, graft_data(b, 3), graft_data(b, 4), graft_data(b, 5));
}

const graft_plugin graft_onnx_ms_attention[] = {
    {"com.microsoft::1::Attention", .parse = parse_attention, .expand = expand_attention}, {0}};
