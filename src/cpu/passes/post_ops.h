/* Matches the epilogue of a kernel: the nodes after it that it can apply before it stores. */
#ifndef GRAFT_CPU_PASSES_POST_OPS_H
#define GRAFT_CPU_PASSES_POST_OPS_H

#include "passes/match/match.h"
#include "passes/match/match_activation.h"

/* Starts as {value}. `result` is the output of the last node that has been taken. */
typedef struct graft_post_ops {
    graft_value result, residual;
    graft_activation activation;
    bool residual_last; /* it is added after the activation */
} graft_post_ops;

/* The residuals that an operator takes. */
typedef enum graft_residual_kind {
    GRAFT_RESIDUAL_NONE,
    GRAFT_RESIDUAL_EQUAL,    /* of the result's shape, for certain */
    GRAFT_RESIDUAL_ALIKE,    /* of that shape, unless an open size turns out to be 1 */
    GRAFT_RESIDUAL_BROADCAST /* of any shape that seems to leave the result's alone */
} graft_residual_kind;

/* Each takes the only reader of the result, if that is such a node and `ops` has none yet. */
bool graft_take_activation(graft_post_ops *ops);
bool graft_take_residual(graft_post_ops *ops, graft_residual_kind kind);

/* An activation and a residual, in either order, as far as they follow `value`. */
graft_post_ops graft_match_post_ops(graft_value value, graft_residual_kind kind);

/* Gives `fused`, which has the residual as an input, the attributes of `ops`, and puts it in the
 * place of their last node. */
void graft_fuse_post_ops(graft_node *fused, const graft_post_ops *ops);

#endif
