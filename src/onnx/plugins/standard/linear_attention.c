/* LinearAttention, and CausalConvWithState, which comes before it in a layer. */
#include "../copy.h"

/* The IR operator tells the rule by its inputs. */
static graft_status parse_attention(const graft_onnx_node *src, graft_node *dst) {
    static const char *const rules[] = {"gated_delta", "delta", "gated", "linear", NULL};
    int rule = graft_onnx_choice(src, "update_rule", rules);
    bool decays = rule % 2 == 0, corrects = rule < 2;
    GRAFT_REQUIRE(graft_onnx_ctx(src),
                  decays == graft_onnx_has_input(src, 4) &&
                      corrects == graft_onnx_has_input(src, 5),
                  "the rule '%s' takes %s'decay' and %s'beta'", rules[rule], decays ? "" : "no ",
                  corrects ? "" : "no ");
    graft_onnx_has(src, "chunk_size"); /* a hint */
    graft_onnx_copy_int(src, dst, "q_num_heads");
    graft_onnx_copy_int(src, dst, "kv_num_heads");
    graft_onnx_copy_int(src, dst, "v_num_heads");
    graft_onnx_copy_float(src, dst, "scale");
    return GRAFT_OK;
}

static graft_status parse_conv(const graft_onnx_node *src, graft_node *dst) {
    static const char *const activations[] = {"none", "silu", "swish", NULL};
    graft_set_bool(dst, "swish", graft_onnx_choice(src, "activation", activations));
    graft_onnx_copy_int(src, dst, "dilation");
    return GRAFT_OK;
}

const graft_plugin graft_onnx_linear_attention[] = {
    {"ai.onnx::27::LinearAttention", .op = "LinearAttention", .parse = parse_attention},
    {"ai.onnx::27::CausalConvWithState", .op = "CausalConvWithState", .parse = parse_conv},
    {0}};
