/* Where the time of a run goes. */
#ifndef CLI_PROFILE_H
#define CLI_PROFILE_H

#include "report/plan.h"

/* One step over a whole run: one in a loop has the sums over its calls. */
typedef struct cli_timed_step {
    cli_step step;
    size_t calls;
    double seconds; /* the median over the runs, without the steps of its subgraphs */
    double least;
} cli_timed_step;

typedef struct cli_kernel_total {
    const char *name; /* a reference kernel goes by its operator's name too */
    size_t steps;
    double seconds, flops;
} cli_kernel_total;

/* One call of a step. Times count from the start of the run. */
typedef struct cli_event {
    const cli_step *step;
    double start, end;
} cli_event;

typedef struct cli_profile {
    GRAFT_LIST(cli_timed_step) steps;     /* in the order they ran */
    GRAFT_LIST(cli_kernel_total) kernels; /* the slowest first */
    GRAFT_LIST(cli_event) events;         /* of the last run */
    double seconds;                       /* of all steps */
} cli_profile;

/* Runs the model for about `seconds`, and at least once. */
graft_status cli_take_profile(cli_session *s, double seconds, cli_profile *profile);

void cli_print_profile(cli *app, const cli_profile *profile);
json_t *cli_profile_json(cli *app, const cli_profile *profile); /* {"steps", "kernels"} */
json_t *cli_trace_json(cli *app, const cli_profile *profile);   /* Chrome's trace event format */

/* Sorts `samples`. */
double cli_median(double *samples, size_t count);

#endif
