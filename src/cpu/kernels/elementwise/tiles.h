/* Cuts an element-wise operation, with any broadcasting, into tiles for the thread pool. */
#ifndef GRAFT_CPU_KERNELS_ELEMENTWISE_TILES_H
#define GRAFT_CPU_KERNELS_ELEMENTWISE_TILES_H

#include "base/walk.h"

/* Consecutive elements of the output, from `first` on, seen as rows. Operand k has the element for
 * a row and column at offset[k] + row * stride[k] + column * step[k], and a step is 0 or 1. */
typedef struct graft_tile {
    size_t first, rows, columns;
    int64_t offset[GRAFT_WALK_OPERANDS], stride[GRAFT_WALK_OPERANDS];
    const int64_t *step;
} graft_tile;

typedef void graft_tile_fn(const void *arg, const graft_tile *tile, int worker);

/* No tile has more than `size` elements. `cost` is that of one element, as graft_grain takes it. */
void graft_each_tile(graft_ctx *cx, const graft_walk *walk, size_t size, size_t cost,
                     graft_tile_fn *fn, const void *arg);

#endif
