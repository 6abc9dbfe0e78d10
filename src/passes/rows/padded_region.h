/* The part of a graph that can run on the live rows of a padded batch alone.
 *
 * It starts at one tensor, [batch, tokens, features]. A node joins it if it treats each row by
 * itself, or is an attention with a mask. Then every value that leaves it must be one whose padding
 * nobody sees; with the option skip_padding, it may also be one whose padding the caller sees. */
#ifndef GRAFT_PASSES_ROWS_PADDED_REGION_H
#define GRAFT_PASSES_ROWS_PADDED_REGION_H

#include "ops/attention/live_rows.h"
#include "passes/rows/rows.h"

/* A use of a value outside the region, and what it finds in the rows that were left out. */
typedef struct graft_region_exit {
    graft_use *use;
    double fill;
    bool visible;
} graft_region_exit;

typedef struct graft_region {
    graft_ctx *cx;
    graft_graph *graph;
    graft_value entry;
    int8_t *axes;    /* by a value's id: the axis of its tokens, or 0 outside the region */
    bool *varies;    /* by a value's id: it depends on the contents of the graph's inputs */
    int *row_inputs; /* by a node's id: how many of its inputs have rows; 0 outside the region */
    GRAFT_LIST(graft_node *) nodes;
    GRAFT_LIST(graft_region_exit) exits;
    GRAFT_LIST(graft_node *) early; /* what the evidence needs, last first: it must run before */
    GRAFT_LIST(graft_value) inputs; /* of LiveRows */
    GRAFT_LIST(int64_t) evidence, slices; /* its attributes */
    bool changes_results;
} graft_region;

static inline int graft_region_axis(const graft_region *r, graft_value value) {
    return value && !graft_is_const(value) && value->id >= 0 ? r->axes[value->id] : 0;
}

/* Finds the region, in scratch memory, in which `attention` is the first. It changes no node. */
bool graft_find_region(graft_node *attention, graft_region *r);

/* A mask without the Expand before it, if the attention would broadcast it likewise. `selects`
 * becomes the score of a hidden key if the result is a Where's condition, and is otherwise 0. */
graft_value graft_plain_mask(const graft_node *attention, int input, double *selects);

/* Whether the entry can stand in for a value that is read for its shape alone. */
bool graft_entry_has_shape_for(const graft_region *r, const graft_use *use);

#endif
