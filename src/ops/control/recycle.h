/* Strings and the elements of containers last as long as the run, so a loop that keeps making them
 * would grow without end. Now and then this moves what is still carried aside, and reuses the rest
 * of the result memory that the loop has taken. */
#ifndef GRAFT_OPS_CONTROL_RECYCLE_H
#define GRAFT_OPS_CONTROL_RECYCLE_H

#include "ops/ops.h"

typedef struct graft_recycler {
    graft_mark start, latest; /* in the result memory */
    size_t chunks;            /* taken since it was last reused */
    graft_arena kept;         /* its owner frees it */
} graft_recycler;

graft_recycler graft_recycler_start(const graft_ctx *cx);

/* Between iterations. `live` are all the values that point into the loop's result memory. */
void graft_recycle(graft_ctx *cx, graft_recycler *recycler, graft_tensor *live, int count);

/* Moves `live` back into result memory. */
graft_status graft_recycler_finish(graft_ctx *cx, const graft_recycler *recycler,
                                   graft_tensor *live, int count);

#endif
