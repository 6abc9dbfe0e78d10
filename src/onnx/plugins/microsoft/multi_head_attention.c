/* MultiHeadAttention, and DecoderMaskedMultiHeadAttention, which has its inputs in another order.
 */
#include "heads.h"
#include "ops/attention/attention.h"

enum {
    QUERY,
    KEY,
    VALUE,
    BIAS,
    MASK,
    ATTENTION_BIAS,
    PAST_KEY,
    PAST_VALUE,
    PAST_LENGTH,
    INDIRECTION,
    INPUTS
};

static graft_status parse_multi_head(const graft_onnx_node *src, graft_node *dst) {
    bool has_key = graft_onnx_has_input(src, KEY), has_value = graft_onnx_has_input(src, VALUE);
    GRAFT_REQUIRE(graft_onnx_ctx(src), has_key || !has_value, "input 'value' needs 'key'");
    if (!has_value) GRAFT_TRY(graft_onnx_refuse_input(src, BIAS, "bias"));
    graft_set_bool(dst, "lone_query_is_last", true);
    graft_set_int(dst, "qk_matmul_output_mode", 2);
    return graft_ms_parse_masking(src, dst);
}

/* Adds the part of the bias from `start` on. Keys and values that come in
 * heads, at rank 4, are from a cache and have their bias already. */
static graft_value add_bias(graft_builder *b, graft_value x, graft_value biases,
                            graft_value start) {
    graft_value end = GRAFT_APPLY(b, "Add", start, graft_emit_dim(b, x, -1));
    graft_node *part = GRAFT_EMIT(b, "Slice", biases);
    graft_set_from_value(part, "starts", start);
    graft_set_from_value(part, "ends", end);
    graft_value rank = GRAFT_APPLY(b, "Size", GRAFT_APPLY(b, "Shape", x));
    graft_value is_flat = GRAFT_APPLY(b, "Equal", rank, graft_const_int(b, GRAFT_I64, 3));
    graft_value bias = graft_output(part, 0);
    return GRAFT_APPLY(b, "Add", x,
                       GRAFT_APPLY(b, "Where", is_flat, bias, graft_const_like(b, bias, 0)));
}

/* One of the parts of a packed input, which is [batch, tokens, heads, parts, size]. */
static graft_value unpack(graft_builder *b, graft_value packed, int64_t part) {
    graft_node *pick = GRAFT_EMIT(b, "Gather", packed, graft_const_int(b, GRAFT_I64, part));
    graft_set_int(pick, "axis", 3);
    return graft_emit_reshape(b, graft_output(pick, 0), GRAFT_INTS(0, 0, -1));
}

static graft_value split_heads(graft_builder *b, graft_value x, int64_t heads) {
    x = graft_emit_reshape(b, x, GRAFT_INTS(0, 0, heads, -1));
    return graft_emit_transpose(b, x, GRAFT_INTS(0, 2, 1, 3));
}

/* Beams share their past: `indirection`, [samples, beams, capacity], names the beam that holds each
 * old token. Gives the first `total` tokens of each beam's own history, as rows of the whole cache.
 */
static graft_value find_history(graft_builder *b, graft_value cache, graft_value indirection,
                                graft_value past, graft_value total) {
    graft_value beams = graft_emit_dim(b, indirection, 1), heads = graft_emit_dim(b, cache, 1);
    graft_value own = graft_emit_count_to(b, graft_emit_dim(b, cache, 0));
    own = graft_emit_reshape(b, own, GRAFT_INTS(-1, 1, 1));
    graft_value first = GRAFT_APPLY(b, "Sub", own, GRAFT_APPLY(b, "Mod", own, beams));
    graft_value holder =
        graft_emit_cast(b, graft_emit_slice_at(b, indirection, 2, NULL, total), GRAFT_I64);
    holder = GRAFT_RESHAPE_TO(b, holder, graft_emit_dim(b, cache, 0), graft_emit_size(b, 1), total);
    graft_value tokens = graft_emit_count_to(b, total);
    holder = GRAFT_APPLY(b, "Where", GRAFT_APPLY(b, "Less", tokens, past),
                         GRAFT_APPLY(b, "Add", first, holder), own);
    graft_value head = GRAFT_APPLY(b, "Add", GRAFT_APPLY(b, "Mul", holder, heads),
                                   graft_emit_unsqueeze(b, graft_emit_count_to(b, heads), 1));
    return GRAFT_APPLY(b, "Add", GRAFT_APPLY(b, "Mul", head, graft_emit_dim(b, cache, 2)), tokens);
}

/* The caches keep their size, and the new tokens are written after `past_sequence_length`. */
static graft_status attend_in_cache(const graft_node *node, graft_builder *b,
                                    const graft_value *in) {
    int64_t heads = graft_get_int(node, "q_num_heads");
    graft_value past =
        graft_emit_cast(b, graft_emit_reshape(b, in[PAST_LENGTH], GRAFT_INTS(1)), GRAFT_I64);
    graft_value total = GRAFT_APPLY(b, "Add", past, graft_emit_dim(b, in[KEY], 1));
    graft_value batch = graft_emit_dim(b, in[QUERY], 0), starts = graft_emit_expand(b, past, batch);
    graft_value rows =
        in[INDIRECTION] ? find_history(b, in[PAST_KEY], in[INDIRECTION], past, total) : NULL;
    graft_value cache[2];
    for (int i = 0; i < 2; i++) {
        cache[i] = GRAFT_APPLY(b, "TensorScatter", in[PAST_KEY + i],
                               split_heads(b, in[KEY + i], heads), starts);
        graft_yield(b, GRAFT_ATTN_PRESENT_KEY + i, cache[i]);
        if (rows) cache[i] = GRAFT_APPLY(b, "Gather", graft_emit_flatten(b, cache[i], 3), rows);
    }
    graft_value mask = graft_ms_padding_mask(node, b, in[MASK], cache[0], NULL);
    if (mask) mask = graft_emit_slice_at(b, mask, 3, NULL, total);
    if (in[ATTENTION_BIAS]) {
        graft_value bias = graft_emit_slice_at(b, in[ATTENTION_BIAS], 3, NULL, total);
        mask = mask ? GRAFT_APPLY(b, "Add", GRAFT_APPLY(b, "CastLike", mask, bias), bias) : bias;
    }
    graft_node *attention = GRAFT_EMIT(b, "Attention", in[QUERY], cache[0], cache[1], mask, NULL,
                                       NULL, graft_emit_expand(b, total, batch));
    graft_inherit_attrs(attention, node);
    graft_set_bool(attention, "pad_mask", true);
    if (graft_output_count(node) > GRAFT_ATTN_SCORES)
        graft_yield(
            b, GRAFT_ATTN_SCORES,
            graft_emit_slice_at(b, graft_output(attention, GRAFT_ATTN_SCORES), 3, NULL, total));
    return graft_yield(b, 0, graft_output(attention, GRAFT_ATTN_Y));
}

static graft_status attend(const graft_node *node, graft_builder *b, graft_value *in) {
    graft_value width = in[BIAS] ? graft_emit_dim(b, in[QUERY], -1) : NULL;
    for (int i = QUERY; in[BIAS] && i <= VALUE; i++)
        in[i] = add_bias(b, in[i], in[BIAS],
                         GRAFT_APPLY(b, "Mul", width, graft_const_int(b, GRAFT_I64, i)));
    if (in[PAST_KEY] && in[PAST_LENGTH]) return attend_in_cache(node, b, in);
    graft_value mask = graft_ms_padding_mask(node, b, in[MASK], in[KEY], in[PAST_KEY]);
    graft_node *attention = GRAFT_EMIT(b, "Attention", in[QUERY], in[KEY], in[VALUE], mask,
                                       in[PAST_KEY], in[PAST_VALUE], NULL, in[ATTENTION_BIAS]);
    graft_inherit_attrs(attention, node);
    for (int i = GRAFT_ATTN_PRESENT_KEY; i <= GRAFT_ATTN_SCORES; i++)
        graft_yield(b, i, graft_output(attention, i));
    return graft_yield(b, 0, graft_output(attention, GRAFT_ATTN_Y));
}

static graft_status expand_multi_head(const graft_node *node, graft_builder *b) {
    graft_value in[INPUTS];
    for (int i = 0; i < INPUTS; i++) in[i] = graft_data(b, i);
    if (!in[VALUE]) {
        int first = in[KEY] ? KEY : QUERY;
        graft_value packed = in[first];
        for (int i = first; i <= VALUE; i++) in[i] = unpack(b, packed, i - first);
    }
    return attend(node, b, in);
}

static graft_status parse_decoder(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_has(src, "output_qk"); /* the outputs and the inputs tell of these */
    graft_onnx_has(src, "past_present_share_buffer");
    graft_set_int(dst, "qk_matmul_output_mode", 2);
    return graft_ms_parse_masking(src, dst);
}

static graft_status expand_decoder(const graft_node *node, graft_builder *b) {
    enum { BEAM_WIDTH = INPUTS }; /* the shape of the indirection tells it too */
    static const int order[] = {QUERY,          KEY,         VALUE,      MASK,
                                ATTENTION_BIAS, PAST_KEY,    PAST_VALUE, PAST_LENGTH,
                                BEAM_WIDTH,     INDIRECTION, BIAS};
    graft_value in[GRAFT_LEN(order)];
    for (size_t i = 0; i < GRAFT_LEN(order); i++) in[order[i]] = graft_data(b, (int)i);
    if (!in[KEY]) {
        graft_node *parts = GRAFT_EMIT(b, "Split", in[QUERY]);
        graft_set_output_count(parts, 3);
        graft_set_int(parts, "axis", 2);
        for (int i = QUERY; i <= VALUE; i++) in[i] = graft_output(parts, i);
    }
    return attend(node, b, in);
}

const graft_plugin graft_onnx_ms_multi_head_attention[] = {
    {"com.microsoft::1::MultiHeadAttention", .parse = parse_multi_head,
     .expand = expand_multi_head},
    {"com.microsoft::1::DecoderMaskedMultiHeadAttention", .parse = parse_decoder,
     .expand = expand_decoder},
    {0}};
