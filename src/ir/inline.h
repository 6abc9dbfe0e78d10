/* Moving a subgraph into the graph around it. */
#ifndef GRAFT_IR_INLINE_H
#define GRAFT_IR_INLINE_H

#include "ir/graph.h"

/* Puts a subgraph in place of the node that owns it. The subgraph has no inputs but its captures,
 * and an output for each of the node's. GRAFT_EACH_NODE goes on from the node to the moved ones. */
void graft_graph_inline(graft_graph *inner);

#endif
