/* What a model declares of a graph's inputs and outputs. The importer answers. */
#ifndef GRAFT_ONNX_PLUGINS_DECLARED_H
#define GRAFT_ONNX_PLUGINS_DECLARED_H

#include <graft/plugin.h>

/* Of the graph attribute `name`. Type and shape are unknown if there is no such port. */
graft_tensor graft_onnx_declared_input(const graft_onnx_node *src, const char *name, int index);
graft_tensor graft_onnx_declared_output(const graft_onnx_node *src, const char *name, int index);

/* Of the node's own output, if that is an output of its graph too. */
graft_tensor graft_onnx_declared_result(const graft_onnx_node *src, int index);

#endif
