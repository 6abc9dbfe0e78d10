/* What the passes that leave out rows ask of a graph. A tensor's rows lie along one axis, which has
 * the batch before it and the features after it. */
#ifndef GRAFT_PASSES_ROWS_ROWS_H
#define GRAFT_PASSES_ROWS_ROWS_H

#include "ops/attention/attention.h"
#include "passes/match/match.h"

/* If the node treats each index of the axes up to `axis` by itself, and leaves those axes as they
 * are: how many of its inputs, from the first, hold or broadcast over them. Otherwise 0. */
int graft_row_inputs(const graft_node *node, int axis);

/* Lets such a node take any number of rows, if it is a Reshape that names its sizes. */
void graft_open_rows(graft_node *node, const graft_shape *result);

/* The size that `part` has where it broadcasts to `axis` of `rank` axes. */
static inline int64_t graft_aligned_dim(graft_value part, int rank, int axis) {
    int own = axis - rank + graft_rank_of(part);
    return own < 0 ? 1 : part->tensor.shape.dims[own];
}

/* The indices along one axis that a Slice or a Gather reads, as Slice has them. */
typedef struct graft_pick {
    int axis;
    int64_t start, end;
} graft_pick;
bool graft_match_pick(const graft_use *use, graft_pick *pick);

static inline bool graft_reads_shape_only(const graft_use *use) {
    return use->node && use->index < use->node->n_in &&
           (graft_port_at(use->node->op->inputs, use->index)->mask & GRAFT_SHAPE_ONLY);
}

/* Whether an Attention takes the batch of its Q, K or V from the input's first axis, and the tokens
 * from `axis`. With `open`, its view is then made to hold for any number of both. */
bool graft_attends_along(graft_node *attention, int input, int axis, bool open);

/* The axis of an Attention's result that has the tokens, or 0 if the batch is not first. */
int graft_attention_token_axis(const graft_node *attention);

/* Whether what a query sees depends on its place, apart from the masks. */
bool graft_attention_has_window(const graft_node *attention);

#endif
