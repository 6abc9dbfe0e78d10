#include "passes/match/match.h"
#include "ir/edit.h"

void graft_bypass(graft_node *node, int index, graft_value source) {
    graft_node *producer = graft_input(node, index)->node;
    graft_set_input(node, index, source);
    graft_node_prune_into(producer, node);
}

graft_fit graft_broadcast_fit(graft_value part, graft_value whole) {
    const graft_shape *own = &part->tensor.shape, *other = &whole->tensor.shape;
    if (own->rank < 0) return (graft_fit){0};
    graft_fit fit = {.within = own->rank <= GRAFT_MAX(other->rank, 0), .certain = true};
    for (int axis = 0, at = own->rank - other->rank; axis < other->rank; axis++, at++) {
        int64_t dim = at < 0 ? 1 : own->dims[at], wanted = other->dims[axis];
        fit.varies |= (graft_axes)(dim != 1) << axis;
        fit.repeats |= (graft_axes)(dim == 1 && wanted != 1) << axis;
        fit.within &= dim == 1 || wanted != 1;
        fit.certain &= dim == 1 || (dim == wanted && dim != GRAFT_UNKNOWN);
    }
    fit.certain &= fit.within;
    return fit;
}

bool graft_has_large_offset(graft_value value) {
    size_t count = graft_is_const(value) ? graft_tensor_count(&value->tensor) : 0;
    for (size_t i = 0; i < count; i++)
        if (graft_is_large_offset(graft_load(&value->tensor, i))) return true;
    return false;
}
