/* Follows where a tensor's elements go through nodes that only rearrange them. The source is cut
 * into factors, and each axis of the result is a run of factors, in any order. */
#ifndef GRAFT_PASSES_MATCH_VIEW_H
#define GRAFT_PASSES_MATCH_VIEW_H

#include "ops/attention/attention.h"

/* Its `axis` is the result's, or -1 once one index has been picked. */
typedef struct graft_factor {
    graft_view_factor in_source;
    int64_t length; /* a number above 1, or a symbol */
    int place;      /* in the result's order, outermost first */
    bool repeats;   /* made by Expand: no part of the source */
} graft_factor;

typedef struct graft_trace {
    graft_factor factors[GRAFT_VIEW_FACTORS]; /* in the source's order */
    int count;
} graft_trace;

/* These are false if the elements cannot be followed. */
bool graft_trace_begin(graft_trace *t, const graft_shape *source);
/* To `value`, from the first input of its producer. */
bool graft_trace_step(graft_trace *t, graft_value value);

/* Whether graft_trace_step knows the operator. */
bool graft_only_rearranges(const graft_node *node);

#endif
