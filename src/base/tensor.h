/* Whole tensors, with what their strings and containers point to. */
#ifndef GRAFT_BASE_TENSOR_H
#define GRAFT_BASE_TENSOR_H

#include "base/memory.h"

/* A container's elements. They never change, so containers may share them. */
static inline const graft_tensor **graft_items(const graft_tensor *container) {
    return (const graft_tensor **)container->data;
}

/* A copy in `arena` that borrows nothing, or NULL. It checks every type, shape and pointer on the
 * way, so it serves for tensors from outside. */
graft_tensor *graft_tensor_clone(graft_ctx *cx, graft_arena *arena, const graft_tensor *tensor);

/* A copy of a step's tensor that lasts as long as the run's results: an element for a container. */
const graft_tensor *graft_tensor_box(graft_ctx *cx, const graft_tensor *tensor);

/* Checks the type, shape and pointer of a tensor from outside. */
graft_status graft_tensor_check(graft_ctx *cx, const graft_tensor *tensor);

#endif
