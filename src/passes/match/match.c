#include "passes/match/match.h"
#include "ir/edit.h"

void graft_bypass(graft_node *node, int index, graft_value source) {
    graft_node *producer = graft_input(node, index)->node;
    graft_set_input(node, index, source);
    graft_node_prune_into(producer, node);
}

bool graft_has_large_offset(graft_value value) {
    size_t count = graft_is_const(value) ? graft_tensor_count(&value->tensor) : 0;
    for (size_t i = 0; i < count; i++)
        if (graft_is_large_offset(graft_load(&value->tensor, i))) return true;
    return false;
}
