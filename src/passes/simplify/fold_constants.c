/* Until here, folding leaves alone what would widen a constant, so that the passes for quantised
 * and float16 weights can see them. From here on everything within the limit is folded. */
#include "passes/passes.h"

graft_status graft_pass_fold_constants(graft_graph *graph) {
    graph->module->folds_all = true;
    graph->module->changes++; /* the clean-up does the folding */
    return GRAFT_OK;
}
