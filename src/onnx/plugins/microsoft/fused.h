/* FusedConv, which the convolution of the layout NCHWc is too but for its weights. */
#ifndef GRAFT_ONNX_PLUGINS_MICROSOFT_FUSED_H
#define GRAFT_ONNX_PLUGINS_MICROSOFT_FUSED_H

#include <graft/plugin.h>

graft_status graft_ms_parse_fused_conv(const graft_onnx_node *src, graft_node *dst);
graft_status graft_ms_fused_conv(const graft_node *node, graft_builder *b, graft_value weights);

#endif
