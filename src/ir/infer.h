/* Inferring types and shapes, and evaluating nodes, while a graph is optimised. */
#ifndef GRAFT_IR_INFER_H
#define GRAFT_IR_INFER_H

#include "ir/graph.h"

/* Sets what can be known of a node's outputs from its inputs. In the main graph a conflict is an
 * error. In a subgraph, which may never run, it leaves the outputs unknown. */
graft_status graft_infer_node(graft_node *node);

/* The same for every node in order, and so for the graphs inside. */
graft_status graft_infer_graph(graft_graph *graph);

/* Runs an inferred node's reference kernel, if all that it reads is constant and the results fit
 * in `max_bytes`, and replaces its outputs by constants. Returns whether it did. */
bool graft_fold_node(graft_node *node, size_t max_bytes);

#endif
