/* The inside of a frame, for frame.c, cache.c and execute.c. */
#ifndef GRAFT_RUNTIME_STATE_H
#define GRAFT_RUNTIME_STATE_H

#include "runtime/frame.h"
#include "runtime/segment.h"

/* Memory for a tensor that outlives its segment. When a result comes back as an input, the two
 * buffers change places, so that it is not overwritten while it is read. */
typedef struct graft_holder {
    graft_buffer buffer, spare;
} graft_holder;

typedef struct graft_node_state {
    graft_segment *plans; /* of the segments that start here, the latest used first */
    graft_frame *children;
    uint64_t seed, draws;
    graft_buffer memory[GRAFT_NODE_BUFFERS];
} graft_node_state;

struct graft_frame {
    graft_engine *engine;
    graft_schedule schedule;
    graft_frame *sibling; /* for another graph of the same node */
    graft_arena memory;   /* holds the arrays here */
    graft_buffer arena;

    graft_node_state *nodes;
    graft_tensor *slots;  /* by value: the inputs, and what segments have left for later ones */
    int *holders;         /* by value: the store that it lies in, or -1 */
    graft_holder *stores; /* one for each value, then one for each output that has to be copied */

    graft_tensor *outputs;
    int *output_stores; /* by output, as `holders`, for the latest run */
    const graft_binding *bound;
    const bool *selected; /* by output; NULL for all */
};

/* The plan for the segment at `start` and the frame's present slots: cached, or new. */
graft_segment *graft_frame_plan(graft_frame *frame, int start);
void graft_drop_plans(graft_segment *plans);

/* The frame for a graph attribute of one of this frame's nodes; made on first use. */
graft_frame *graft_frame_child(graft_frame *frame, const graft_graph *graph);

/* What the frame's kernels call back into. */
extern const graft_host graft_frame_host;

#endif
