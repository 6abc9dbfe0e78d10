/* What the attention operators of ONNX Runtime's domain share. */
#ifndef GRAFT_ONNX_PLUGINS_MICROSOFT_HEADS_H
#define GRAFT_ONNX_PLUGINS_MICROSOFT_HEADS_H

#include "onnx/plugins/emit.h"

/* `scale`, where 0 leaves it to the size of a head. */
void graft_ms_parse_scale(const graft_onnx_node *src, graft_node *dst);

/* The heads, the scale and the masking of an operator whose queries have a head of keys each. */
graft_status graft_ms_parse_masking(const graft_onnx_node *src, graft_node *dst);
/* An integer mask as numbers to add to the scores; NULL if it is NULL. */
graft_value graft_ms_padding_mask(const graft_node *node, graft_builder *b, graft_value mask,
                                  graft_value keys, graft_value past);

/* For an Attention whose Q, K and V are one tensor, [batch, tokens, heads + 2 * kv_heads, size].
 * Returns its result as [batch, tokens, heads * size]. */
graft_value graft_ms_read_packed(graft_builder *b, graft_node *attention, int64_t heads,
                                 int64_t kv_heads);

/* Attention and QAttention. They differ only in how they project their input to `qkv`, which is
 * [batch, tokens, the widths of Q, K and V]. The other values may be NULL. Yields both outputs. */
graft_status graft_ms_parse_attention(const graft_onnx_node *src, graft_node *dst);
graft_status graft_ms_attend(const graft_node *node, graft_builder *b, graft_value qkv,
                             graft_value mask_index, graft_value past, graft_value attention_bias);

#endif
