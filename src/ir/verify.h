/* Checks that a graph is well formed. */
#ifndef GRAFT_IR_VERIFY_H
#define GRAFT_IR_VERIFY_H

#include "ir/graph.h"

/* That a node has the inputs and outputs that its operator declares. */
graft_status graft_verify_ports(const graft_node *node);

/* That, in a graph and those inside it, ports are right and every value is defined before its use.
 */
graft_status graft_verify(graft_graph *graph);

#endif
