/* A graph as a picture. */
#ifndef CLI_DRAW_H
#define CLI_DRAW_H

#include "report/plan.h"
#include <stdio.h>

/* In Graphviz's language. With a `plan`, which may be NULL, each node shows its kernel. */
graft_status cli_write_dot(cli *app, FILE *out, const graft_graph *graph, const cli_plan *plan);

/* The same, laid out by Graphviz's dot. */
graft_status cli_write_svg(cli *app, FILE *out, const graft_graph *graph, const cli_plan *plan);

#endif
