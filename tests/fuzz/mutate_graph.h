/* Changes to the graph that a compiled model stores. */
#ifndef GRAFT_FUZZ_MUTATE_GRAPH_H
#define GRAFT_FUZZ_MUTATE_GRAPH_H

#include "fuzz.h"
#include "ir/graph.h"

/* Changes an optimised graph as no pass would: attributes, operators, edges and constants. */
void fuzz_mutate_graph(fuzz *f, graft_graph *graph);

#endif
