/* What tools may see of a plan. */
#ifndef GRAFT_RUNTIME_STEP_H
#define GRAFT_RUNTIME_STEP_H

#include "ir/graph.h"

/* Where the planner put a tensor, and the steps of its segment during which it is alive. */
typedef struct graft_placement {
    graft_value value;
    size_t offset, bytes;
    int first_step, last_step;
} graft_placement;

typedef struct graft_step_view {
    const graft_node *node;
    const graft_call *call;
    const char *kernel; /* "reference" unless a faster one was chosen */
    double flops;
} graft_step_view;

/* A run of steps whose shapes are all known before the first. */
typedef struct graft_segment_view {
    const graft_graph *graph;
    const graft_step_view *steps;
    const graft_placement *placements;
    size_t n_steps, n_placements;
    size_t arena_bytes;  /* for tensors that die within the segment */
    size_t output_bytes; /* for those that outlive it */
    size_t live_bytes;   /* the most of the arena that is alive at once */
    bool last;           /* false if the next node's shapes wait for this segment's results */
} graft_segment_view;

/* Either callback may be NULL. What they are given lasts for the call. */
typedef struct graft_observer {
    void (*segment)(void *user, const graft_segment_view *segment); /* before it runs */
    /* After a step, with its times by graft_now. A step that runs a subgraph comes after the steps
     * inside it. Inputs that it overwrote hold the output. */
    void (*step)(void *user, const graft_step_view *step, double start, double end);
    void *user;
} graft_observer;

#endif
