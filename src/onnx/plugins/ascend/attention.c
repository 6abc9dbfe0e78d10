/* The fused attentions, and the softmaxes that go with them. In this dialect a scale defaults to 1,
 * and a mask is true for the keys that are left out. */
#include "ops/attention/attention.h"
#include "dialect.h"

enum { BSH, BNSD, BSND };
enum { MASK_AND_BAND, MASK_ALONE, CAUSAL_TOP_LEFT, CAUSAL_BOTTOM_RIGHT, BAND }; /* sparse_mode */

static graft_status parse_flash(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(graft_onnx_parse_heads(src, dst, "num_heads", "q_num_heads"));
    int64_t shared = graft_onnx_int(src, "num_key_value_heads", 0);
    graft_set_int(dst, "kv_num_heads", shared ? shared : graft_get_int(dst, "q_num_heads"));
    graft_onnx_require(src, "input_layout");
    graft_set_int(
        dst, "layout",
        graft_onnx_choice(src, "input_layout", (const char *const[]){"BSH", "BNSD", "BSND", NULL}));
    graft_set_float(dst, "scale", graft_onnx_float(src, "scale_value", 1));
    return GRAFT_OK;
}

static graft_status parse_prompt(const graft_onnx_node *src, graft_node *dst) {
    int64_t mode = graft_onnx_int(src, "sparse_mode", 0);
    GRAFT_REQUIRE(graft_onnx_ctx(src), mode >= 0 && mode <= BAND, "sparse_mode %lld is not 0 to 4",
                  (long long)mode);
    graft_set_int(dst, "mode", mode);
    graft_onnx_copy_int(src, dst, "pre_tokens");
    graft_onnx_copy_int(src, dst, "next_tokens");
    return parse_flash(src, dst);
}

static graft_value swap_heads(const graft_node *node, graft_builder *b, graft_value x) {
    return graft_get_int(node, "layout") == BSND
               ? graft_emit_transpose(b, x, GRAFT_INTS(0, 2, 1, 3))
               : x;
}

static graft_value tokens_of(const graft_node *node, graft_builder *b, graft_value x) {
    return graft_emit_dim(b, x, graft_get_int(node, "layout") == BNSD ? 2 : 1);
}

static graft_value seen(graft_builder *b, graft_value mask) {
    return GRAFT_APPLY(b, "Not", cast(b, mask, GRAFT_BOOL));
}

static graft_value both(graft_builder *b, graft_value x, graft_value y) {
    return x && y ? GRAFT_APPLY(b, "And", x, y) : x ? x : y;
}

/* A mask or a bias may be larger than the scores. */
static graft_value cut_to(graft_builder *b, graft_value x, graft_value queries, graft_value keys) {
    return graft_emit_slice_at(b, graft_emit_slice_at(b, x, -2, NULL, queries), -1, NULL, keys);
}

static graft_node *attend(const graft_node *node, graft_builder *b, graft_value *in) {
    for (int i = GRAFT_ATTN_Q; i <= GRAFT_ATTN_V; i++) in[i] = swap_heads(node, b, in[i]);
    graft_node *attention = graft_emit(b, "Attention", in, GRAFT_ATTN_SECOND_MASK + 1);
    graft_inherit_attrs(attention, node);
    return attention;
}

/* How far a query sees to each side of its own key. */
typedef struct band {
    int64_t before, after;
    bool from_end; /* the last query stands at the last key, not the first at the first */
} band;

static band band_of(const graft_node *node, bool masked) {
    int64_t mode = graft_get_int(node, "mode"), all = GRAFT_MAX_SIZE;
    if (mode == CAUSAL_TOP_LEFT || mode == CAUSAL_BOTTOM_RIGHT)
        return (band){all, 0, mode == CAUSAL_BOTTOM_RIGHT};
    if (mode == MASK_ALONE || (mode == MASK_AND_BAND && !masked)) return (band){all, all, false};
    return (band){GRAFT_MAX(-all, GRAFT_MIN(graft_get_int(node, "pre_tokens"), all)),
                  GRAFT_MAX(-all, GRAFT_MIN(graft_get_int(node, "next_tokens"), all)),
                  mode == BAND};
}

/* The band and the lengths of the samples, as a mask. */
static graft_value spell_band(graft_builder *b, band w, const graft_value sizes[2],
                              const graft_value given[2]) {
    graft_value i = graft_emit_unsqueeze(b, graft_emit_count_to(b, sizes[0]), 1),
                j = graft_emit_count_to(b, sizes[1]);
    graft_value lengths[2];
    for (int k = 0; k < 2; k++)
        lengths[k] = graft_emit_reshape(b, given[k] ? cast(b, given[k], GRAFT_I64) : sizes[k],
                                        GRAFT_INTS(-1, 1, 1, 1));
    graft_value ahead = GRAFT_APPLY(b, "Sub", j, i);
    if (w.from_end)
        ahead = GRAFT_APPLY(b, "Sub", ahead, GRAFT_APPLY(b, "Sub", lengths[1], lengths[0]));
    graft_value near =
        both(b, GRAFT_APPLY(b, "GreaterOrEqual", ahead, graft_emit_size(b, -w.before)),
             GRAFT_APPLY(b, "LessOrEqual", ahead, graft_emit_size(b, w.after)));
    return both(
        b, near,
        both(b, GRAFT_APPLY(b, "Less", i, lengths[0]), GRAFT_APPLY(b, "Less", j, lengths[1])));
}

static graft_status expand_prompt(const graft_node *node, graft_builder *b) {
    enum { BIAS = 3, MASK, QUERY_LENGTHS, KEY_LENGTHS, FIRST_INT8_SCALE };
    for (int i = FIRST_INT8_SCALE; i < graft_input_count(node); i++)
        if (optional(b, i))
            return graft_fail(graft_node_ctx(node), GRAFT_UNSUPPORTED,
                              "the int8 form, with input %d, is not supported", i);
    graft_value in[GRAFT_ATTN_SECOND_MASK + 1] = {
        graft_output(expect(b, node, 0, "query", FLOATS, NULL), 0), graft_data(b, 1),
        graft_data(b, 2)};
    graft_value sizes[] = {tokens_of(node, b, in[0]), tokens_of(node, b, in[1])},
                mask = optional(b, MASK);
    graft_value lengths[] = {optional(b, QUERY_LENGTHS), optional(b, KEY_LENGTHS)},
                bias = optional(b, BIAS);
    band w = band_of(node, mask);
    if (bias) in[GRAFT_ATTN_MASK] = cut_to(b, bias, sizes[0], sizes[1]);
    if (mask &&
        graft_get_int(node, "mode") <= MASK_ALONE) { /* in the others it is a fixed triangle */
        mask = cut_to(b, seen(b, mask), sizes[0], sizes[1]);
        in[GRAFT_ATTN_SECOND_MASK] =
            GRAFT_RESHAPE_TO(b, mask, graft_const_ints(b, GRAFT_INTS(-1, 1)), sizes[0], sizes[1]);
    }
    bool spelled = lengths[0] || lengths[1] || w.before < 0 || w.after < 0;
    if (spelled)
        in[GRAFT_ATTN_SECOND_MASK] =
            both(b, in[GRAFT_ATTN_SECOND_MASK], spell_band(b, w, sizes, lengths));
    else if (w.from_end)
        in[GRAFT_ATTN_LENGTHS] = expand_to(b, sizes[1], graft_emit_dim(b, in[0], 0));
    graft_node *attention = attend(node, b, in);
    if (!spelled && w.before < GRAFT_MAX_SIZE)
        graft_set_int(attention, "left_window_size", w.before);
    if (!spelled && w.after < GRAFT_MAX_SIZE)
        graft_set_int(attention, "right_window_size", w.after);
    return graft_yield(b, 0, swap_heads(node, b, graft_output(attention, 0)));
}

/* Several pairs of keys and values are one for each sample. */
static graft_status expand_incremental(const graft_node *node, graft_builder *b) {
    int count = graft_input_count(node), pairs = count < 6 ? 1 : (count - 4) / 2;
    GRAFT_REQUIRE(graft_node_ctx(node), pairs == 1 || count % 2 == 0,
                  "it has %d inputs, not as many keys as values", count);
    graft_value q = graft_output(expect(b, node, 0, "query", FLOATS, NULL), 0);
    graft_value shared[] = {q, optional(b, 1 + 2 * pairs), optional(b, 2 + 2 * pairs),
                            optional(b, 3 + 2 * pairs)};
    enum { QUERY, BIAS, MASK, LENGTHS };
    graft_value batch = graft_emit_dim(b, q, 0);
    if (shared[MASK])
        shared[MASK] =
            GRAFT_RESHAPE_TO(b, seen(b, shared[MASK]), graft_emit_dim(b, shared[MASK], 0),
                             graft_const_ints(b, GRAFT_INTS(-1, 1)), last_dim(b, shared[MASK]));
    if (shared[LENGTHS]) shared[LENGTHS] = expand_to(b, cast(b, shared[LENGTHS], GRAFT_I64), batch);
    graft_value *results = graft_scratch(graft_node_ctx(node), (size_t)pairs, sizeof(graft_value));
    for (int i = 0; results && i < pairs; i++) {
        graft_value own[GRAFT_LEN(shared)], keys = tokens_of(node, b, graft_data(b, 1 + i));
        for (size_t k = 0; k < GRAFT_LEN(own); k++) {
            own[k] = shared[k];
            if (own[k] && (k == BIAS || k == MASK))
                own[k] = graft_emit_slice_at(b, own[k], -1, NULL, keys);
            if (!own[k] || pairs == 1) continue;
            graft_value last =
                GRAFT_APPLY(b, "Sub", graft_emit_dim(b, own[k], 0), graft_emit_size(b, 1));
            own[k] =
                graft_emit_gather(b, own[k], GRAFT_APPLY(b, "Min", graft_emit_size(b, i), last), 0);
        }
        graft_value in[] = {own[QUERY],
                            graft_data(b, 1 + i),
                            graft_data(b, 1 + pairs + i),
                            own[BIAS],
                            [GRAFT_ATTN_LENGTHS] = own[LENGTHS],
                            own[MASK]};
        results[i] = swap_heads(node, b, graft_output(attend(node, b, in), 0));
    }
    return graft_yield(b, 0, results ? concat(b, results, (size_t)pairs, 0) : NULL);
}

/* ---- Those of training scripts, without their dropout ---- */

static graft_status refuse_dropout(const graft_onnx_node *src, bool drops) {
    if (!drops) return GRAFT_OK;
    return graft_fail(graft_onnx_ctx(src), GRAFT_UNSUPPORTED,
                      "dropout is refused: the device's random numbers are not specified");
}

static graft_status parse_score(const graft_onnx_node *src, graft_node *dst) {
    static const char *const transposes[] = {"query_transpose",       "key_transpose",
                                             "bmm_score_transpose_a", "bmm_score_transpose_b",
                                             "value_transpose",       "dx_transpose"};
    for (size_t i = 0; i < GRAFT_LEN(transposes); i++)
        GRAFT_TRY(graft_onnx_refuse_int(src, transposes[i], 0));
    graft_set_float(dst, "scale", graft_onnx_float(src, "scale", 1));
    graft_set_int(dst, "qk_matmul_output_mode", 3);
    return refuse_dropout(src, graft_onnx_float(src, "keep_prob", 1) != 1);
}

static graft_value join_heads(graft_builder *b, graft_value y) {
    graft_node *rows = GRAFT_EMIT(b, "Flatten", graft_emit_transpose(b, y, GRAFT_INTS(0, 2, 1, 3)));
    graft_set_int(rows, "axis", 2);
    return graft_output(rows, 0);
}

static graft_status expand_score(const graft_node *node, graft_builder *b) {
    graft_value in[GRAFT_ATTN_SECOND_MASK + 1] = {
        of_rank(expect(b, node, 0, "query", FLOATS, NULL), 4, 4), graft_data(b, 1),
        graft_data(b, 2), optional(b, 3)};
    graft_node *attention = attend(node, b, in);
    graft_yield(b, 1, graft_output(attention, GRAFT_ATTN_SCORES));
    return graft_yield(b, 0, join_heads(b, graft_output(attention, 0)));
}

static graft_status parse_layer(const graft_onnx_node *src, graft_node *dst) {
    static const char *const sizes[] = {"attn_head_num", "attn_dim_per_head", "src_len", "tgt_len"};
    for (size_t i = 0; i < GRAFT_LEN(sizes); i++)
        GRAFT_TRY(graft_onnx_parse_heads(src, dst, sizes[i], sizes[i]));
    return refuse_dropout(src, graft_onnx_float(src, "dropout_prob", 0) != 0);
}

static graft_value linear(graft_builder *b, graft_value x, int weights, int bias) {
    graft_value y =
        GRAFT_APPLY(b, "MatMul", x, GRAFT_APPLY(b, "Transpose", wide(b, graft_data(b, weights))));
    return optional(b, bias) ? GRAFT_APPLY(b, "Add", y, wide(b, optional(b, bias))) : y;
}

static graft_status expand_layer(const graft_node *node, graft_builder *b) {
    enum { WEIGHTS = 3, MASK = 6, OUT_WEIGHTS, BIASES, OUT_BIAS = BIASES + 3, DROPOUT_MASK };
    graft_data(b, DROPOUT_MASK);
    graft_value in[GRAFT_ATTN_SECOND_MASK + 1] = {[GRAFT_ATTN_MASK] = optional(b, MASK)};
    for (int i = GRAFT_ATTN_Q; i <= GRAFT_ATTN_V; i++) {
        graft_ints shape = GRAFT_INTS(-1, graft_get_int(node, i ? "src_len" : "tgt_len"),
                                      graft_get_int(node, "attn_head_num"),
                                      graft_get_int(node, "attn_dim_per_head"));
        graft_value x = linear(b, wide(b, graft_data(b, i)), WEIGHTS + i, BIASES + i);
        in[i] = graft_emit_transpose(b, graft_emit_reshape(b, x, shape), GRAFT_INTS(0, 2, 1, 3));
    }
    return yield_rounded(
        b, 0,
        linear(b, join_heads(b, graft_output(attend(node, b, in), 0)), OUT_WEIGHTS, OUT_BIAS));
}

/* ---- Softmaxes ---- */

static graft_status parse_softmax(const graft_onnx_node *src, graft_node *dst) {
    graft_set_float(dst, "scale", graft_onnx_float(src, graft_onnx_variant(src), 1));
    graft_onnx_copy_bool(src, dst, "fixed_triu_mask");
    return GRAFT_OK;
}

static graft_value scaled_scores(const graft_node *node, graft_builder *b, int most_axes) {
    graft_value x = wide(b, of_rank(expect(b, node, 0, "x", FLOATS, NULL), 4, most_axes));
    return GRAFT_APPLY(b, "Mul", x, real(b, graft_get_float(node, "scale")));
}

static graft_status expand_masked(const graft_node *node, graft_builder *b) {
    graft_value x = scaled_scores(node, b, 4), hidden = optional(b, 1);
    if (graft_get_bool(node, "fixed_triu_mask"))
        hidden = GRAFT_APPLY(
            b, "Less", graft_emit_unsqueeze(b, graft_emit_count_to(b, graft_emit_dim(b, x, 2)), 1),
            graft_emit_count_to(b, graft_emit_dim(b, x, 3)));
    if (hidden) x = GRAFT_APPLY(b, "Where", cast(b, hidden, GRAFT_BOOL), real(b, -10000), x);
    return yield_rounded(b, 0, GRAFT_APPLY(b, "Softmax", x));
}

/* The mask has a matrix for each window, and the windows of all images are in the batch. */
static graft_status expand_windows(const graft_node *node, graft_builder *b) {
    graft_value x = GRAFT_APPLY(b, "Add", scaled_scores(node, b, 5), wide(b, graft_data(b, 2))),
                mask = optional(b, 1);
    if (mask) {
        graft_value shape = GRAFT_APPLY(b, "Shape", graft_data(b, 0)), any = graft_emit_size(b, -1);
        mask = GRAFT_RESHAPE_TO(b, wide(b, mask), graft_const_ints(b, GRAFT_INTS(-1, 1)),
                                graft_emit_slice(b, shape, 0, -2, INT64_MAX));
        x = GRAFT_RESHAPE_TO(b, x, any, graft_emit_dim(b, mask, 0),
                             graft_emit_slice(b, shape, 0, -3, INT64_MAX));
        x = GRAFT_RESHAPE_TO(b, GRAFT_APPLY(b, "Add", x, mask), shape);
    }
    return yield_rounded(b, 0, GRAFT_APPLY(b, "Softmax", x));
}

const graft_plugin graft_onnx_ascend_attention[] = {
    NPU_ROWS("NPUPromptFlashAttention", .parse = parse_prompt, .expand = expand_prompt),
    NPU_ROWS("NPUIncreFlashAttention", .parse = parse_flash, .expand = expand_incremental),
    NPU_ROWS("NPUFusedAttentionScore", .parse = parse_score, .expand = expand_score),
    NPU_ROWS("NPUFusedAttentionScoreFwd", .parse = parse_score, .expand = expand_score),
    NPU_ROWS("NPUMultiHeadAttention", .parse = parse_layer, .expand = expand_layer),
    NPU_ROWS("NPUScaledMaskedSoftmax", .parse = parse_softmax, .expand = expand_masked,
             .variant = "scale"),
    NPU_ROWS("NPUMaskedSoftmaxWithRelPosBias", .parse = parse_softmax, .expand = expand_windows,
             .variant = "scale_value"),
    {0}};
