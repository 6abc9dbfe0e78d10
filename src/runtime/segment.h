/* The plan of one segment: a run of nodes, for the shapes and values that it was prepared with. */
#ifndef GRAFT_RUNTIME_SEGMENT_H
#define GRAFT_RUNTIME_SEGMENT_H

#include "ir/infer/site.h"
#include "runtime/step.h"

typedef struct graft_step {
    graft_site site;
    graft_tensor *captures; /* by use, from the first past the inputs; only if it has subgraphs */
} graft_step;

/* A value from before the segment, as it was. Its data is set only if a shape came from it. */
typedef struct graft_condition {
    int value;
    graft_tensor tensor;
} graft_condition;

/* Memory outside the arena, for a tensor that outlives the segment and those that lie within it. */
typedef struct graft_export {
    int value;
    size_t bytes;
    int output; /* the graph output that it is, or -1 */
    int over;   /* the graph input that it may be written over, or -1 */
} graft_export;

/* Before the steps run, `*pointer` becomes `offset` past the data of the value `base`. */
typedef struct graft_fixup {
    void **pointer;
    int base;
    size_t offset;
} graft_fixup;
#define GRAFT_IN_ARENA (-1)

/* A value that later segments or the caller read. */
typedef struct graft_result {
    int value;
    const graft_tensor *tensor;
    int holder; /* the value whose buffer it lies in, if that is this segment's; else -1 */
} graft_result;

typedef struct graft_segment {
    struct graft_segment *older; /* in the cache */
    graft_arena arena;           /* holds all of this, the segment included */
    uint64_t selection;          /* of the schedule that it was planned for */
    int end;                     /* the first node that is not in it */
    GRAFT_LIST(graft_condition) conditions;
    GRAFT_LIST(graft_export) exports;
    GRAFT_LIST(graft_fixup) fixups;
    GRAFT_LIST(graft_result) results;
    graft_step **steps;
    graft_segment_view view;
} graft_segment;

/* What a frame knows of its graph, for any shapes. The arrays go by id. */
typedef struct graft_schedule {
    const graft_graph *graph;
    const graft_node **nodes;     /* NULL for one that no selected output needs */
    uint64_t selection;           /* a hash of which outputs are selected; 0 for all */
    int *last_use;                /* the last node that reads a value; n_nodes for an output */
    struct graft_entry **entries; /* for the planner: all NULL between its calls */
} graft_schedule;

/* Plans as many nodes from `start` on as the values so far, `slots`, allow. It takes `arena` over,
 * for the plan, and frees it on failure. */
graft_segment *graft_plan_segment(graft_ctx *cx, const graft_schedule *schedule, int start,
                                  const graft_tensor *slots, graft_arena arena);

#endif
