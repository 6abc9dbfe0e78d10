#include "heads.h"
#include "ops/attention/attention.h"

void graft_ms_parse_scale(const graft_onnx_node *src, graft_node *dst) {
    float scale = graft_onnx_float(src, "scale", 0);
    if (scale != 0) graft_set_float(dst, "scale", scale);
}

graft_status graft_ms_parse_masking(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(graft_onnx_parse_heads(src, dst, "num_heads", "q_num_heads"));
    graft_set_int(dst, "kv_num_heads", graft_get_int(dst, "q_num_heads"));
    graft_set_bool(dst, "is_causal", graft_onnx_int(src, "unidirectional", 0));
    graft_set_float(dst, "fill", graft_onnx_float(src, "mask_filter_value", -10000));
    graft_ms_parse_scale(src, dst);
    return GRAFT_OK;
}

graft_value graft_ms_padding_mask(const graft_node *node, graft_builder *b, graft_value mask,
                                  graft_value keys, graft_value past) {
    if (!mask) return NULL;
    graft_node *bias = GRAFT_EMIT(b, "PaddingMask", mask, keys, past);
    graft_inherit_attrs(bias, node);
    return graft_output(bias, 0);
}

graft_value graft_ms_read_packed(graft_builder *b, graft_node *attention, int64_t heads,
                                 int64_t kv_heads) {
    static const char *const views[] = {"q_view", "k_view", "v_view"};
    for (int i = GRAFT_ATTN_Q; i <= GRAFT_ATTN_V; i++) {
        int64_t first = i ? heads + (i - 1) * kv_heads : 0, count = i ? kv_heads : heads;
        /* clang-format off */
        graft_set_ints(attention, views[i], GRAFT_INTS(-1, GRAFT_BATCH, 0, 0,
                                                       -2, GRAFT_TOKEN, 0, 0,
                                                       -3, GRAFT_HEAD, first, count,
                                                       -4, GRAFT_FEATURE, 0, 0));
        /* clang-format on */
    }
    graft_set_ints(attention, "y_perm", GRAFT_INTS(0, 2, 1, 3));
    return graft_emit_reshape(b, graft_output(attention, GRAFT_ATTN_Y), GRAFT_INTS(0, 0, -1));
}
