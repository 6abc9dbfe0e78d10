/* Tables that a prepared kernel builds once, in graft_plan_memory, and a reference kernel on every
 * run, in graft_call_scratch. */
#ifndef GRAFT_CPU_KERNELS_ALLOCATE_H
#define GRAFT_CPU_KERNELS_ALLOCATE_H

#include <graft/plugin.h>

typedef void *graft_allocate_fn(graft_call *c, size_t count, size_t size);

static inline void *graft_call_scratch(graft_call *c, size_t count, size_t size) {
    return graft_scratch(c->cx, count, size);
}

#endif
