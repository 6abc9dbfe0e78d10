/* GroupQueryAttention. */
#include "../copy.h"
#include "grouped_query.h"
#include "ops/attention/attention.h"

enum { QUERY, KEY, VALUE, PAST_KEY, PAST_VALUE, LENGTHS, TOTAL, COS, SIN, POSITIONS, BIAS, SINKS };
enum { K_SCALE = SINKS + 1, V_SCALE, Q_NORM, K_NORM, QUERY_LENGTHS };

static const char *const epsilons[] = {"q_norm_epsilon", "k_norm_epsilon"};

static graft_status refuse_the_rest(const graft_onnx_node *src) {
    static const char *const unquantised[] = {"NONE", NULL};
    GRAFT_TRY(graft_onnx_refuse_input(src, K_SCALE, "k_scale"));
    GRAFT_TRY(graft_onnx_refuse_input(src, V_SCALE, "v_scale"));
    GRAFT_TRY(graft_onnx_refuse_input(src, QUERY_LENGTHS, "query_seqlens"));
    GRAFT_TRY(graft_onnx_refuse_int(src, "sliding_window_cache", 0));
    graft_onnx_choice(src, "k_quant_type", unquantised);
    graft_onnx_choice(src, "v_quant_type", unquantised);
    return graft_onnx_refuse_int(src, "kv_cache_bit_width", 0);
}

graft_status graft_ms_parse_grouped(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(graft_onnx_parse_heads(src, dst, "num_heads", "q_num_heads"));
    GRAFT_TRY(graft_onnx_parse_heads(src, dst, "kv_num_heads", "kv_num_heads"));
    graft_ms_parse_scale(src, dst);
    graft_set_bool(dst, "do_rotary", graft_onnx_int(src, "do_rotary", 0));
    graft_set_bool(dst, "interleaved", graft_onnx_int(src, "rotary_interleaved", 0));
    GRAFT_REQUIRE(graft_onnx_ctx(src),
                  graft_onnx_has_input(src, KEY) == graft_onnx_has_input(src, VALUE),
                  "'key' and 'value' must come together");
    return GRAFT_OK;
}

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    graft_ctx *cx = graft_onnx_ctx(src);
    GRAFT_TRY(refuse_the_rest(src));
    graft_onnx_copy_float(src, dst, "softcap");
    bool causal = graft_onnx_int(src, "causal", 1);
    int64_t window = graft_onnx_int(src, "local_window_size", -1); /* counts the query's own key */
    GRAFT_REQUIRE(cx, window == -1 || (window > 0 && causal),
                  "attribute 'local_window_size' must be -1, or positive and causal");
    if (window > 0) graft_set_int(dst, "left_window_size", window - 1);
    graft_set_bool(dst, "is_causal", causal);
    if (graft_onnx_int(src, "smooth_softmax", 0) == 1 && !graft_onnx_has_input(src, SINKS))
        graft_set_floats(dst, "sinks", (graft_floats){&(float){0}, 1});
    int64_t shown = graft_onnx_int(src, "qk_output", 0);
    GRAFT_REQUIRE(cx, shown >= 0 && shown <= 2, "attribute 'qk_output' must be 0, 1 or 2");
    if (shown) graft_set_int(dst, "qk_matmul_output_mode", shown + 1);
    float epsilon = graft_onnx_float(src, "qk_norm_epsilon", 1e-6F);
    for (int i = QUERY; i <= KEY; i++)
        graft_set_float(dst, epsilons[i], graft_onnx_float(src, epsilons[i], epsilon));
    GRAFT_REQUIRE(cx, graft_onnx_has_input(src, Q_NORM) == graft_onnx_has_input(src, K_NORM),
                  "'q_norm_weight' and 'k_norm_weight' must come together");
    GRAFT_REQUIRE(cx, graft_onnx_has_input(src, LENGTHS) && graft_onnx_has_input(src, TOTAL),
                  "'seqlens_k' and 'total_sequence_length' must be given");
    return graft_ms_parse_grouped(src, dst);
}

/* A first prompt, whose tokens are all that there are, counts on from the first position given. */
static graft_value given_positions(graft_builder *b, const graft_value *in) {
    graft_value tokens = graft_emit_dim(b, in[QUERY], 1);
    graft_value total = graft_emit_cast(b, in[TOTAL], GRAFT_I64);
    graft_value first = graft_emit_slice(b, graft_emit_slice(b, in[POSITIONS], 0, 0, 1), 1, 0, 1);
    return GRAFT_APPLY(b, "Where", GRAFT_APPLY(b, "Equal", tokens, total),
                       GRAFT_APPLY(b, "Add", first, graft_emit_count_to(b, tokens)), in[POSITIONS]);
}

static graft_value rotate(const graft_node *node, graft_builder *b, const graft_value *in,
                          int which, int64_t heads, int64_t plain_heads) {
    if (!graft_get_bool(node, "do_rotary")) return in[which];
    graft_node *rotary = GRAFT_EMIT(b, "RotaryEmbedding", in[which], in[COS], in[SIN],
                                    in[POSITIONS] ? given_positions(b, in) : in[LENGTHS]);
    graft_inherit_attrs(rotary, node);
    graft_set_int(rotary, "num_heads", heads);
    graft_set_int(rotary, "plain_heads", plain_heads);
    graft_set_bool(rotary, "sized_by_cache", true);
    graft_set_string(rotary, "run", in[POSITIONS] ? "" : "ends");
    return graft_output(rotary, 0);
}

/* Before the softmax, a hidden key shows the score 0. */
static graft_value shown_scores(const graft_node *node, graft_builder *b, graft_value scores,
                                graft_value total) {
    scores = graft_emit_slice_at(b, scores, 3, NULL, graft_emit_reshape(b, total, GRAFT_INTS(1)));
    if (graft_get_int(node, "qk_matmul_output_mode") != 2) return scores;
    return GRAFT_APPLY(b, "Where", GRAFT_APPLY(b, "IsInf", scores), graft_const_like(b, scores, 0),
                       scores);
}

graft_status graft_ms_attend_grouped(const graft_node *node, graft_builder *b,
                                     const graft_value *in) {
    int64_t heads = graft_get_int(node, "q_num_heads"),
            shared = graft_get_int(node, "kv_num_heads");
    GRAFT_REQUIRE(graft_node_ctx(node), !graft_get_bool(node, "do_rotary") || (in[COS] && in[SIN]),
                  "'do_rotary' needs 'cos_cache' and 'sin_cache'");
    graft_value q, k, v = in[VALUE];
    bool packed = !in[KEY];
    if (packed) {
        q = rotate(node, b, in, QUERY, heads + 2 * shared, shared);
        q = k = v = graft_emit_reshape(b, q, GRAFT_INTS(0, 0, heads + 2 * shared, -1));
    } else {
        q = rotate(node, b, in, QUERY, heads, 0);
        k = rotate(node, b, in, KEY, shared, 0);
    }
    graft_value sinks = in[SINKS] ? graft_emit_cast(b, in[SINKS], GRAFT_F32) : NULL;
    graft_node *attention =
        GRAFT_EMIT(b, "Attention", q, k, v, in[BIAS], in[PAST_KEY], in[PAST_VALUE], in[LENGTHS]);
    graft_inherit_attrs(attention, node);
    graft_set_bool(attention, "pad_mask", true);
    graft_set_bool(attention, "fixed_cache", true);
    graft_set_from_value(attention, "total_length", in[TOTAL]);
    graft_set_from_value(attention, "sinks", sinks);
    graft_yield(b, 1, graft_output(attention, GRAFT_ATTN_PRESENT_KEY));
    graft_yield(b, 2, graft_output(attention, GRAFT_ATTN_PRESENT_VALUE));
    if (graft_has_attr(node, "qk_matmul_output_mode"))
        graft_yield(b, 3,
                    shown_scores(node, b, graft_output(attention, GRAFT_ATTN_SCORES), in[TOTAL]));
    return graft_yield(b, 0,
                       packed ? graft_ms_read_packed(b, attention, heads, shared)
                              : graft_output(attention, GRAFT_ATTN_Y));
}

/* An RMS normalisation of each head of the queries and the keys. */
static void normalize_heads(const graft_node *node, graft_builder *b, graft_value *in) {
    int64_t heads = graft_get_int(node, "q_num_heads"),
            shared = graft_get_int(node, "kv_num_heads");
    graft_value packed =
        in[KEY] ? NULL : graft_emit_reshape(b, in[QUERY], GRAFT_INTS(0, 0, heads + 2 * shared, -1));
    for (int i = QUERY; i <= VALUE; i++) {
        int64_t first = i ? heads + (i - 1) * shared : 0, count = i ? shared : heads;
        graft_value x = packed ? graft_emit_slice(b, packed, 2, first, first + count)
                               : graft_emit_reshape(b, in[i], GRAFT_INTS(0, 0, count, -1));
        if (i != VALUE)
            x = graft_emit_rms_norm(b, x, graft_data(b, Q_NORM + i),
                                    graft_get_float(node, epsilons[i]));
        in[i] = graft_emit_reshape(b, x, GRAFT_INTS(0, 0, -1));
    }
}

static graft_status expand(const graft_node *node, graft_builder *b) {
    graft_value in[GRAFT_GQA_INPUTS];
    for (int i = 0; i < GRAFT_GQA_INPUTS; i++) in[i] = graft_data(b, i);
    graft_value last = graft_emit_cast(b, in[LENGTHS], GRAFT_I64);
    in[LENGTHS] = graft_emit_reshape(
        b, GRAFT_APPLY(b, "Add", last, graft_const_int(b, GRAFT_I64, 1)), GRAFT_INTS(-1));
    if (graft_data(b, Q_NORM)) normalize_heads(node, b, in);
    return graft_ms_attend_grouped(node, b, in);
}

const graft_plugin graft_onnx_ms_group_query_attention[] = {
    {"com.microsoft::1::GroupQueryAttention", .parse = parse, .expand = expand}, {0}};
