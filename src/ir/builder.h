/* Adding nodes in place of another: for expand steps and for passes, with graft_emit and the other
 * builder calls of graft/plugin.h. */
#ifndef GRAFT_IR_BUILDER_H
#define GRAFT_IR_BUILDER_H

#include "ir/graph.h"
#include "ir/registry.h"

struct graft_builder {
    graft_graph *graph;
    graft_node *before;       /* NULL: at the end */
    const graft_node *source; /* whose name and origin the new nodes take */
    const graft_row *row;     /* in an expansion */
    graft_value *yields;      /* likewise */
};

/* Builds just before, or just after, `node`. */
graft_builder graft_builder_before(graft_node *node);
graft_builder graft_builder_after(graft_node *node);

/* The last step of a rewrite. `value` takes over all uses of `old`'s first output, and its
 * producer takes `old`'s name if it is new. Then `old` goes, with whatever fed only it; the
 * producer absorbs the origins of the nodes that go. */
void graft_replace_node(graft_node *old, graft_value value);

/* Lowering one node. The importer makes it, with all its inputs and outputs, between `begin` and
 * `finish` runs the parse step, and takes the values that stand for the outputs from `results`.
 * `finish` runs the expand step, if the node has no operator, and checks the ports. An output of
 * the node that is not `wanted` may be left NULL. */
graft_status graft_lower_begin(graft_node *node);
graft_status graft_lower_finish(graft_node *node, const graft_row *row, const bool *wanted,
                                graft_value *results);

#endif
