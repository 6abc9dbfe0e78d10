/* What the options "precision", "keep_float" and "ranges" say of the layers of a graph. */
#ifndef GRAFT_PASSES_QUANT_CHOICES_H
#define GRAFT_PASSES_QUANT_CHOICES_H

#include "ir/graph.h"

/* Whether `node` is to run at this precision: that is set, and "keep_float" does not name it. */
bool graft_wants_precision(const graft_node *node, const char *precision);

/* Fails if "keep_float" names a node that the graph, as it was lowered, does not have. */
graft_status graft_check_kept_nodes(graft_graph *graph);

/* What calibration saw in a value, in scratch memory: the least element, the greatest, and perhaps
 * the greatest of each channel. It is empty unless "ranges" lists the value. */
graft_floats graft_calibrated_range(graft_value value);

/* Checks a value of "ranges": "a:-1.5,2;b:0,6,6,0.5", with a backslash before a name's semicolons.
 */
graft_status graft_check_ranges(graft_ctx *cx, const char *list);

#endif
