/* The clean-up that follows every pass that changes something. */
#ifndef GRAFT_PASSES_SETTLE_H
#define GRAFT_PASSES_SETTLE_H

#include "ir/graph.h"

/* Infers types and shapes in all graphs and removes what is dead; with `fold`, folds constants on
 * the way. */
graft_status graft_settle(graft_module *module, bool fold);

#endif
