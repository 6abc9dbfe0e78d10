/* The attributes that convolutions and pools share. */
#ifndef GRAFT_ONNX_PLUGINS_STANDARD_WINDOW_H
#define GRAFT_ONNX_PLUGINS_STANDARD_WINDOW_H

#include "../copy.h"

/* kernel_shape, strides, dilations, pads and auto_pad. */
graft_status graft_onnx_parse_window(const graft_onnx_node *src, graft_node *dst);

/* Those and group. */
graft_status graft_onnx_parse_conv(const graft_onnx_node *src, graft_node *dst);

#endif
