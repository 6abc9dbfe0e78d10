/* The thread pool behind graft_parallel_for. Any threads may share one: who finds it busy works
 * alone. Its threads start on first use, and again in a forked child, and sleep when idle. */
#ifndef GRAFT_BASE_OS_POOL_H
#define GRAFT_BASE_OS_POOL_H

#include "base/ctx.h"

graft_pool *graft_pool_create(graft_ctx *cx, int threads);
/* The process's one pool of that size. Each who gets it frees it. */
graft_pool *graft_pool_share(graft_ctx *cx, int threads);
void graft_pool_free(graft_pool *pool);

/* The operations, on scalars or vectors, between two questions whether to stop: milliseconds. */
#define GRAFT_PATIENCE (1 << 25)

/* graft_parallel_for over items that may cost up to `cost` operations each. Each worker goes a
 * slice at a time, and leaves the rest undone once the run is cancelled. It is for every loop whose
 * work can far outgrow its data. */
graft_status graft_parallel_slices(graft_ctx *cx, size_t count, size_t grain, double cost,
                                   graft_task_fn *task, void *arg);

/* The grain for graft_parallel_for when one item costs about `cost` simple vector-friendly
 * operations or bytes moved. Waking a second thread pays from a few microseconds of work. */
static inline size_t graft_grain(size_t cost) { return 32768 / (cost ? cost : 1) + 1; }

/* graft_parallel_slices, with the grain that suits the cost. */
static inline graft_status graft_parallel_items(graft_ctx *cx, size_t count, size_t cost,
                                                graft_task_fn *task, void *arg) {
    return graft_parallel_slices(cx, count, graft_grain(cost), (double)cost, task, arg);
}

#endif
