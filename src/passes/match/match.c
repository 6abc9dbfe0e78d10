#include "passes/match/match.h"
#include "ir/edit.h"

void graft_bypass(graft_node *node, int index, graft_value source) {
    graft_node *producer = graft_input(node, index)->node;
    graft_set_input(node, index, source);
    graft_node_prune_into(producer, node);
}
