/* Inferring types and shapes, and evaluating nodes, while a graph is optimised. */
#ifndef GRAFT_IR_INFER_INFER_H
#define GRAFT_IR_INFER_INFER_H

#include "ir/graph.h"

/* Sets what can be known of a node's outputs from its inputs. In the main graph a conflict is an
 * error. In a subgraph, which may never run, it leaves the outputs unknown. */
graft_status graft_infer_node(graft_node *node);

/* The same for every node in order, and so for the graphs inside. */
graft_status graft_infer_graph(graft_graph *graph);

/* Gives each open dimension of the main graph's inputs a symbol of its own. Their names are not
 * trusted to mean equal sizes. */
void graft_infer_inputs(graft_graph *graph);

/* Replaces an inferred node by constants, if its results are known and worth storing. A node that
 * fails is left to fail when it runs. Returns whether the node is gone. */
bool graft_fold_node(graft_node *node);

#endif
