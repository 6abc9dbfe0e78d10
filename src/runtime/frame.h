/* Running a graph. A frame is one runner's state for one graph: its plans, arena and results. */
#ifndef GRAFT_RUNTIME_FRAME_H
#define GRAFT_RUNTIME_FRAME_H

#include "runtime/step.h"

typedef struct graft_frame graft_frame;

/* What all the frames of a runner share. It outlives them. */
typedef struct graft_engine {
    graft_ctx *cx;
    const graft_observer *observer;
} graft_engine;

/* The caller's memory for an output. If it is only offered, the output is never copied there. */
typedef struct graft_binding {
    void *data;
    size_t capacity;
    bool offered;
} graft_binding;

/* The graph must be ready (graft_make_ready). NULL on failure. */
graft_frame *graft_frame_create(graft_engine *engine, const graft_graph *graph, uint64_t seed);
void graft_frame_free(graft_frame *frame);

/* Later runs compute only the outputs for which `selected`, which is borrowed, is true; NULL is
 * all. The others are left absent. */
void graft_frame_select(graft_frame *frame, const bool *selected);

/* Frees plans and buffers. Random streams keep their places. */
void graft_frame_trim(graft_frame *frame);

/* `inputs` has a tensor for each graph input, and may point into the latest results. `bound` is
 * NULL, or has a buffer for each output, with NULL data where the frame is to use its own. */
graft_status graft_frame_run(graft_frame *frame, const graft_tensor *inputs,
                             const graft_binding *bound);

/* Plans the first segment and makes its arena, without running it. */
graft_status graft_frame_prepare(graft_frame *frame, const graft_tensor *inputs);

/* One for each graph output, until the next run. */
const graft_tensor *graft_frame_outputs(const graft_frame *frame);

#endif
