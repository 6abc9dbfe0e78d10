/* The gates and mixers of recent decoders, which ONNX Runtime fuses and graft takes apart. Those
 * that it computes in float32 do so here. */
#include "onnx/plugins/emit.h"

static graft_value wide(graft_builder *b, int input) {
    return graft_data(b, input) ? graft_emit_cast(b, graft_data(b, input), GRAFT_F32) : NULL;
}

/* With the type and the shape of an input. */
static graft_status yield_like(graft_builder *b, int output, graft_value y, int input) {
    graft_value like = graft_data(b, input);
    y = GRAFT_RESHAPE_TO(b, y, GRAFT_APPLY(b, "Shape", like));
    return graft_yield(b, output, GRAFT_APPLY(b, "CastLike", y, like));
}

static graft_status expand_gated_add(const graft_node *node, graft_builder *b) {
    (void)node;
    graft_value gated = GRAFT_APPLY(b, "Mul", graft_data(b, 1), graft_data(b, 2));
    return graft_yield(b, 0, GRAFT_APPLY(b, "Add", graft_data(b, 0), gated));
}

static graft_status parse_scaled_silu(const graft_onnx_node *src, graft_node *dst) {
    graft_set_float(dst, "alpha", graft_onnx_float(src, "alpha", 1));
    return GRAFT_OK;
}

static graft_status expand_scaled_silu(const graft_node *node, graft_builder *b) {
    graft_value scale = graft_data(b, 1)
                            ? wide(b, 1)
                            : graft_const_float(b, GRAFT_F32, graft_get_float(node, "alpha"));
    return yield_like(b, 0, GRAFT_APPLY(b, "Swish", GRAFT_APPLY(b, "Mul", wide(b, 0), scale)), 0);
}

static graft_status expand_attention_gate(const graft_node *node, graft_builder *b) {
    (void)node;
    graft_value step = GRAFT_APPLY(b, "Softplus", GRAFT_APPLY(b, "Add", wide(b, 0), wide(b, 1)));
    if (graft_data(b, 3)) graft_yield(b, 1, GRAFT_APPLY(b, "Sigmoid", graft_data(b, 3)));
    return yield_like(b, 0, GRAFT_APPLY(b, "Mul", step, wide(b, 2)), 0);
}

static graft_status parse_epsilon(const graft_onnx_node *src, graft_node *dst) {
    graft_set_float(dst, "epsilon", graft_onnx_float(src, "epsilon", 1e-5F));
    return GRAFT_OK;
}

static graft_value normalize(const graft_node *node, graft_builder *b, graft_value x,
                             graft_value scale) {
    x = graft_emit_rms_norm(b, x, NULL, graft_get_float(node, "epsilon"));
    return scale ? GRAFT_APPLY(b, "Mul", x, scale) : x;
}

static graft_status parse_gated_norm(const graft_onnx_node *src, graft_node *dst) {
    static const char *const activations[] = {"silu", "swish", "sigmoid", NULL};
    graft_set_string(dst, "gate",
                     graft_onnx_choice(src, "activation", activations) < 2 ? "Swish" : "Sigmoid");
    return parse_epsilon(src, dst);
}

static graft_status expand_gated_norm(const graft_node *node, graft_builder *b) {
    graft_value scale = wide(b, 1), any = graft_emit_size(b, -1),
                size = graft_emit_dim(b, scale, 0);
    graft_value x = normalize(node, b, GRAFT_RESHAPE_TO(b, wide(b, 0), any, size), scale);
    graft_value gate =
        GRAFT_APPLY(b, graft_get_string(node, "gate"), GRAFT_RESHAPE_TO(b, wide(b, 2), any, size));
    return yield_like(b, 0, GRAFT_APPLY(b, "Mul", x, gate), 0);
}

static graft_status expand_engram_gate(const graft_node *node, graft_builder *b) {
    graft_value key = normalize(node, b, wide(b, 0), wide(b, 3));
    graft_value terms = GRAFT_APPLY(b, "Mul", key, normalize(node, b, wide(b, 1), wide(b, 4)));
    graft_value root =
        GRAFT_APPLY(b, "Sqrt", graft_emit_cast(b, graft_emit_dim(b, key, -1), GRAFT_F32));
    graft_value dot = GRAFT_APPLY(b, "Div", graft_emit_sum(b, terms, -1, true), root);
    graft_value size =
        GRAFT_APPLY(b, "Max", GRAFT_APPLY(b, "Abs", dot), graft_const_float(b, GRAFT_F32, 1e-6));
    graft_value gate =
        GRAFT_APPLY(b, "Mul", GRAFT_APPLY(b, "Sign", dot), GRAFT_APPLY(b, "Sqrt", size));
    graft_value y = GRAFT_APPLY(b, "Mul", GRAFT_APPLY(b, "Sigmoid", gate),
                                graft_emit_unsqueeze(b, wide(b, 2), 2));
    if (graft_data(b, 5)) yield_like(b, 1, normalize(node, b, y, wide(b, 5)), 0);
    return yield_like(b, 0, y, 0);
}

/* ---- Hyper-connections: a residual stream in several branches ---- */

static graft_status parse_branches(const graft_onnx_node *src, graft_node *dst) {
    int64_t branches = graft_onnx_int(src, "num_branches", 0);
    GRAFT_REQUIRE(graft_onnx_ctx(src), branches >= 0, "attribute 'num_branches' is negative");
    graft_set_int(dst, "branches", branches);
    graft_set_float(dst, "factor", graft_onnx_float(src, "reduction_scale", 1));
    return parse_epsilon(src, dst);
}

/* The dimensions before the branches. */
static graft_value token_dims(const graft_node *node, graft_builder *b) {
    graft_value shape = GRAFT_APPLY(b, "Shape", graft_data(b, 0));
    return graft_emit_slice(b, shape, 0, 0, graft_get_int(node, "branches") ? -1 : -2);
}

/* An input as [..., branches, features or 1]. */
static graft_value by_branch(const graft_node *node, graft_builder *b, int input) {
    int64_t branches = graft_get_int(node, "branches");
    graft_value count =
        branches ? graft_emit_size(b, branches) : graft_emit_dim(b, graft_data(b, 0), -2);
    return GRAFT_RESHAPE_TO(b, wide(b, input), token_dims(node, b), count, graft_emit_size(b, -1));
}

static graft_status expand_branch_norm(const graft_node *node, graft_builder *b) {
    graft_value x = by_branch(node, b, 0), scale = wide(b, 1);
    if (scale) scale = GRAFT_RESHAPE_TO(b, scale, graft_emit_size(b, -1), graft_emit_dim(b, x, -1));
    return yield_like(b, 0, normalize(node, b, x, scale), 0);
}

static graft_status expand_pre_mix(const graft_node *node, graft_builder *b) {
    graft_value y = GRAFT_APPLY(b, "Mul", by_branch(node, b, 0), by_branch(node, b, 1));
    y = GRAFT_APPLY(b, "Mul", graft_emit_sum(b, y, -2, false),
                    graft_const_float(b, GRAFT_F32, graft_get_float(node, "factor")));
    return graft_yield(b, 0, GRAFT_APPLY(b, "CastLike", y, graft_data(b, 0)));
}

static graft_status expand_post_mix(const graft_node *node, graft_builder *b) {
    graft_value streams = by_branch(node, b, 0);
    if (graft_data(b, 3)) {
        graft_node *mix = GRAFT_EMIT(b, "MatMul", wide(b, 3), streams);
        graft_set_bool(mix, "transA", true);
        streams = graft_output(mix, 0);
    }
    graft_value injected =
        GRAFT_APPLY(b, "Mul", by_branch(node, b, 2), graft_emit_unsqueeze(b, wide(b, 1), -2));
    return yield_like(b, 0, GRAFT_APPLY(b, "Add", streams, injected), 0);
}

#define KEY(op) "com.microsoft::1::" op

const graft_plugin graft_onnx_ms_gates[] = {
    {KEY("BranchwiseRMSNorm"), .parse = parse_branches, .expand = expand_branch_norm},
    {KEY("EngramGate"), .parse = parse_epsilon, .expand = expand_engram_gate},
    {KEY("GatedAdd"), .expand = expand_gated_add},
    {KEY("GatedRMSNorm"), .parse = parse_gated_norm, .expand = expand_gated_norm},
    {KEY("HyperConnectionPostMix"), .parse = parse_branches, .expand = expand_post_mix},
    {KEY("HyperConnectionPreMix"), .parse = parse_branches, .expand = expand_pre_mix},
    {KEY("LinearAttentionGate"), .expand = expand_attention_gate},
    {KEY("ScaledSiLU"), .parse = parse_scaled_silu, .expand = expand_scaled_silu},
    {0}};
