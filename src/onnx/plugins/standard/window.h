/* The attributes that convolutions and pools share. */
#ifndef GRAFT_ONNX_PLUGINS_WINDOW_H
#define GRAFT_ONNX_PLUGINS_WINDOW_H

#include <graft/plugin.h>

/* Copies a list of ints if the node has it. */
static inline void graft_onnx_copy_ints(const graft_onnx_node *src, graft_node *dst,
                                        const char *name) {
    if (graft_onnx_has(src, name)) graft_set_ints(dst, name, graft_onnx_ints(src, name));
}

/* kernel_shape, strides, dilations, pads and auto_pad. */
graft_status graft_onnx_parse_window(const graft_onnx_node *src, graft_node *dst);

/* Those and group. */
graft_status graft_onnx_parse_conv(const graft_onnx_node *src, graft_node *dst);

#endif
