/* IR nodes as the commands show them. */
#ifndef CLI_NODES_H
#define CLI_NODES_H

#include "formats/json.h"

/* "Gemm", from "ai.onnx::13::Gemm". */
const char *cli_origin_operator(const graft_origin *origin);

/* "Conv+BatchNormalization+Relu": the ONNX operators that a node stands for. */
const char *cli_origin_text(cli *app, const graft_node *node);

/* The node's name, type, original_type, and the ONNX nodes that it stands for. */
json_t *cli_node_json(cli *app, const graft_node *node);

/* A graph's inputs, outputs and nodes, with subgraphs among their nodes' attributes. */
json_t *cli_graph_json(cli *app, const graft_graph *graph);

#endif
