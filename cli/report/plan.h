/* A lasting copy of what a runner shows of its plans. It points into the session's model. */
#ifndef CLI_PLAN_H
#define CLI_PLAN_H

#include "formats/json.h"
#include "support/session.h"

typedef struct cli_step {
    const graft_node *node;
    const char *kernel;
    const char *output; /* the first one's type and shape */
    double flops, bytes;
    bool moves; /* it only copies elements, which its one kernel does at full speed */
} cli_step;

typedef struct cli_segment {
    const graft_graph *graph;
    const cli_step *steps;
    const graft_placement *placements;
    size_t n_steps, n_placements;
    size_t arena_bytes, output_bytes, live_bytes;
} cli_segment;

typedef struct cli_plan {
    GRAFT_LIST(cli_segment) segments; /* each once, however often a loop runs it */
    size_t n_steps, arena_bytes, output_bytes, live_bytes;
    double flops;
    bool partial;        /* some of the model is not in it */
    const char *stopped; /* the error of the run that would have shown the rest, or NULL */
} cli_plan;

/* Subgraphs, and nodes after a shape that depends on data, are planned only as they run. */
typedef enum cli_planning { CLI_NEVER_RUN, CLI_RUN_IF_NEEDED } cli_planning;

/* Plans for the inputs that are set. */
graft_status cli_make_plan(cli_session *s, cli_planning planning, cli_plan *plan);

cli_step cli_copy_step(cli *app, const graft_step_view *view);
bool cli_is_reference(const cli_step *step);
/* Likewise, but for steps that only move data, whose one kernel is fast. */
bool cli_is_plain(const cli_step *step);

/* The step's name, type, original_type, kernel, output, flops and bytes. */
json_t *cli_step_json(cli *app, const cli_step *step);

#endif
