/* GroupQueryAttention and RotaryEmbedding. */
#include "../copy.h"
#include "heads.h"
#include "ops/attention/attention.h"

enum { QUERY, KEY, VALUE, PAST_KEY, PAST_VALUE, SEQLENS_K, TOTAL, COS, SIN, POSITIONS, BIAS };

static graft_status refuse_the_rest(const graft_onnx_node *src) {
    static const char *const inputs[] = {"head_sink",     "k_scale",       "v_scale",
                                         "q_norm_weight", "k_norm_weight", "query_seqlens"};
    static const char *const unquantised[] = {"NONE", NULL};
    for (size_t i = 0; i < GRAFT_LEN(inputs); i++)
        GRAFT_TRY(graft_ms_refuse_input(src, BIAS + 1 + (int)i, inputs[i]));
    if (graft_onnx_int(src, "smooth_softmax", 0) != -1) /* an older spelling of "off" */
        GRAFT_TRY(graft_ms_refuse_int(src, "smooth_softmax", 0));
    GRAFT_TRY(graft_ms_refuse_int(src, "sliding_window_cache", 0));
    GRAFT_TRY(graft_ms_refuse_int(src, "kv_cache_bit_width", 0));
    graft_onnx_choice(src, "k_quant_type", unquantised);
    graft_onnx_choice(src, "v_quant_type", unquantised);
    graft_onnx_has(src, "qk_norm_epsilon"); /* these go with inputs that are refused */
    graft_onnx_has(src, "q_norm_epsilon");
    graft_onnx_has(src, "k_norm_epsilon");
    return graft_ms_refuse_int(src, "qk_output", 0);
}

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    graft_ctx *cx = graft_onnx_ctx(src);
    GRAFT_TRY(refuse_the_rest(src));
    GRAFT_TRY(graft_ms_parse_heads(src, dst, "num_heads", "q_num_heads"));
    GRAFT_TRY(graft_ms_parse_heads(src, dst, "kv_num_heads", "kv_num_heads"));
    graft_ms_parse_scale(src, dst);
    graft_onnx_copy_float(src, dst, "softcap");
    bool causal = graft_onnx_int(src, "causal", 1), rotary = graft_onnx_int(src, "do_rotary", 0);
    int64_t window = graft_onnx_int(src, "local_window_size", -1); /* counts the query's own key */
    GRAFT_REQUIRE(cx, window == -1 || (window > 0 && causal),
                  "attribute 'local_window_size' must be -1, or positive and causal");
    if (window > 0) graft_set_int(dst, "left_window_size", window - 1);
    graft_set_bool(dst, "is_causal", causal);
    graft_set_bool(dst, "do_rotary", rotary);
    graft_set_bool(dst, "interleaved", graft_onnx_int(src, "rotary_interleaved", 0));
    GRAFT_REQUIRE(cx, graft_onnx_has_input(src, KEY) == graft_onnx_has_input(src, VALUE),
                  "'key' and 'value' must come together");
    GRAFT_REQUIRE(cx, graft_onnx_has_input(src, SEQLENS_K) && graft_onnx_has_input(src, TOTAL),
                  "'seqlens_k' and 'total_sequence_length' must be given");
    GRAFT_REQUIRE(cx, !rotary || (graft_onnx_has_input(src, COS) && graft_onnx_has_input(src, SIN)),
                  "'do_rotary' needs 'cos_cache' and 'sin_cache'");
    return GRAFT_OK;
}

/* A first prompt, whose tokens are all that there are, counts on from the first position given. */
static graft_value given_positions(graft_builder *b) {
    graft_value given = graft_data(b, POSITIONS);
    graft_value tokens = graft_ms_dim(b, graft_data(b, QUERY), 1);
    graft_value total = graft_ms_cast(b, graft_data(b, TOTAL), GRAFT_I64);
    graft_value first = graft_ms_slice(b, graft_ms_slice(b, given, 0, 0, 1), 1, 0, 1);
    return GRAFT_APPLY(b, "Where", GRAFT_APPLY(b, "Equal", tokens, total),
                       GRAFT_APPLY(b, "Add", first, graft_ms_count_to(b, tokens)), given);
}

static graft_value rotate(const graft_node *node, graft_builder *b, graft_value x, int64_t heads,
                          int64_t plain_heads, graft_value lengths) {
    graft_value cos = graft_data(b, COS), sin = graft_data(b, SIN), ids = graft_data(b, POSITIONS);
    if (!graft_get_bool(node, "do_rotary")) return x;
    graft_node *rotary =
        GRAFT_EMIT(b, "RotaryEmbedding", x, cos, sin, ids ? given_positions(b) : lengths);
    graft_inherit_attrs(rotary, node);
    graft_set_int(rotary, "num_heads", heads);
    graft_set_int(rotary, "plain_heads", plain_heads);
    graft_set_bool(rotary, "sized_by_cache", true);
    graft_set_string(rotary, "run", ids ? "" : "ends");
    return graft_output(rotary, 0);
}

static graft_status expand(const graft_node *node, graft_builder *b) {
    int64_t heads = graft_get_int(node, "q_num_heads"),
            shared = graft_get_int(node, "kv_num_heads");
    graft_value last = graft_ms_cast(b, graft_data(b, SEQLENS_K), GRAFT_I64);
    graft_value lengths = graft_ms_reshape(
        b, GRAFT_APPLY(b, "Add", last, graft_const_int(b, GRAFT_I64, 1)), GRAFT_INTS(-1));
    graft_value q = graft_data(b, QUERY), k = graft_data(b, KEY), v = graft_data(b, VALUE);
    bool packed = !k;
    if (packed) {
        q = rotate(node, b, q, heads + 2 * shared, shared, lengths);
        q = k = v = graft_ms_reshape(b, q, GRAFT_INTS(0, 0, heads + 2 * shared, -1));
    } else {
        q = rotate(node, b, q, heads, 0, lengths);
        k = rotate(node, b, k, shared, 0, lengths);
    }
    graft_node *attention = GRAFT_EMIT(b, "Attention", q, k, v, graft_data(b, BIAS),
                                       graft_data(b, PAST_KEY), graft_data(b, PAST_VALUE), lengths);
    graft_inherit_attrs(attention, node);
    graft_set_bool(attention, "pad_mask", true);
    graft_set_bool(attention, "fixed_cache", true);
    graft_set_from_value(attention, "total_length", graft_data(b, TOTAL));
    graft_yield(b, 1, graft_output(attention, GRAFT_ATTN_PRESENT_KEY));
    graft_yield(b, 2, graft_output(attention, GRAFT_ATTN_PRESENT_VALUE));
    return graft_yield(b, 0,
                       packed ? graft_ms_read_packed(b, attention, heads, shared)
                              : graft_output(attention, GRAFT_ATTN_Y));
}

static graft_status parse_rotary(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(graft_ms_refuse_int(src, "is_packed_batching", 0));
    if (graft_onnx_float(src, "scale", 1) != 1)
        return graft_fail(graft_onnx_ctx(src), GRAFT_UNSUPPORTED,
                          "attribute 'scale' is supported only as 1");
    GRAFT_REQUIRE(graft_onnx_ctx(src), graft_onnx_has_input(src, 1),
                  "input 'position_ids' is missing");
    graft_onnx_copy_bool(src, dst, "interleaved");
    graft_onnx_copy_int(src, dst, "num_heads");
    graft_onnx_copy_int(src, dst, "rotary_embedding_dim");
    graft_set_bool(dst, "sized_by_cache", true);
    graft_set_string(dst, "run", "starts");
    return GRAFT_OK;
}

static graft_status expand_rotary(const graft_node *node, graft_builder *b) {
    graft_node *rotary = GRAFT_EMIT(b, "RotaryEmbedding", graft_data(b, 0), graft_data(b, 2),
                                    graft_data(b, 3), graft_data(b, 1));
    graft_inherit_attrs(rotary, node);
    return graft_yield(b, 0, graft_output(rotary, 0));
}

const graft_plugin graft_onnx_ms_group_query_attention[] = {
    {"com.microsoft::1::GroupQueryAttention", .parse = parse, .expand = expand},
    {"com.microsoft::1::RotaryEmbedding", .parse = parse_rotary, .expand = expand_rotary},
    {0}};
