/* For the passes that pack weights for the matrix kernel. */
#ifndef GRAFT_CPU_PASSES_PAIRS_H
#define GRAFT_CPU_PASSES_PAIRS_H

#include "cpu/kernels/gemm/gemm_pairs.h"
#include "passes/passes.h"

/* Gives a node, whose second input is a packed k x n matrix, what it needs to multiply in pairs as
 * another input, if the weights qualify. */
static inline void graft_add_pairs(graft_node *node, int input, size_t k, size_t n) {
    graft_ctx *cx = graft_node_ctx(node);
    size_t size = cx->options->winograd ? graft_pairs_size(cx, k, n) : 0;
    if (!size) return;
    graft_value pairs = graft_const_create(node->graph, GRAFT_F32, GRAFT_SHAPE((int64_t)size));
    if (pairs &&
        graft_pairs_measure(cx, graft_input(node, 1)->tensor.data, k, n, pairs->tensor.data))
        graft_set_input(node, input, pairs);
}

#endif
