/* For passes that fold an activation into the node before it. */
#ifndef GRAFT_PASSES_MATCH_MATCH_ACTIVATION_H
#define GRAFT_PASSES_MATCH_MATCH_ACTIVATION_H

#include "ir/graph.h"
#include "ops/activation.h"

/* Whether `node`, which may be NULL, is an activation of its first input, and which. Its other
 * inputs, if any, are then constants. The caller checks the element type. */
bool graft_match_activation(const graft_node *node, graft_activation *activation);

#endif
