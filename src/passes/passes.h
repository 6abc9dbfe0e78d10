/* The rewrites between lowering and running. A file in passes/ defines one,
 * `graft_status graft_pass_NAME(graft_graph *)`, and has its place in passes.def.
 *
 * A pass rewrites the one graph that it is given; the pipeline brings it each subgraph too. It
 * finds types and shapes inferred as far as they can be, and no dead nodes. If it changes anything,
 * the pipeline infers again, folds constants and removes dead nodes after it. A pass that needs the
 * shape of a node it has just made calls graft_infer_node. */
#ifndef GRAFT_PASSES_PASSES_H
#define GRAFT_PASSES_PASSES_H

#include "ir/builder.h"
#include "ir/infer/infer.h"

#define PASS(name) graft_status graft_pass_##name(graft_graph *graph);
#define REQUIRED_PASS PASS
#include "passes/passes.def"
#undef PASS
#undef REQUIRED_PASS

/* Runs the pipeline, or at -O0 just its required passes, and readies the module to be run. */
graft_status graft_optimize(graft_module *module);

/* The pipeline's last step: aligns the constants that kernels need aligned, numbers and verifies.
 */
graft_status graft_make_ready(graft_module *module);

/* The passes that the option "disable_passes" may name; NULL past the last. */
const char *graft_pass_name(size_t index);

/* Checks a value of that option, in which a pass may also have a name from an earlier release. */
graft_status graft_check_pass_names(graft_ctx *cx, const char *list);

#endif
