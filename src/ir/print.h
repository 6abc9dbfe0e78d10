/* A graph as text. */
#ifndef GRAFT_IR_PRINT_H
#define GRAFT_IR_PRINT_H

#include "ir/graph.h"
#include <stdio.h>

/* One line a node, with subgraphs indented under theirs. Control characters in names are escaped.
 */
void graft_print_graph(FILE *out, const graft_graph *graph);

const char *graft_format_name(graft_format format);

#endif
