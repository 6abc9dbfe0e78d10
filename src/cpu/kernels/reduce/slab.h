/* A tensor as lines along one axis, and how to turn it so that kernels get whole vectors. */
#ifndef GRAFT_CPU_KERNELS_REDUCE_SLAB_H
#define GRAFT_CPU_KERNELS_REDUCE_SLAB_H

#include "base/ctx.h"
#include "base/shape.h"

/* The lines run along the middle axis. Where `inner` is 1 they are rows, and else columns. */
typedef struct graft_slab {
    size_t outer, length, inner;
} graft_slab;

static inline graft_slab graft_slab_around(const graft_shape *shape, int axis) {
    return (graft_slab){(size_t)graft_shape_product(shape, 0, axis), (size_t)shape->dims[axis],
                        (size_t)graft_shape_product(shape, axis + 1, shape->rank)};
}

/* Many short lines become the columns of one matrix, and a few long columns become rows. The lines
 * keep their order. */
typedef struct graft_turn {
    graft_slab slab;                      /* afterwards */
    size_t matrices, rows, columns, unit; /* what is transposed; a unit is in bytes */
} graft_turn;

/* For elements of `size` bytes, and a kernel for which rows are worth it from `shortest` on. */
graft_turn graft_turn_for(graft_slab slab, size_t size, size_t shortest);
static inline bool graft_turn_moves(const graft_turn *turn) { return turn->matrices > 0; }

/* `x` itself, or a turned copy in scratch memory; NULL on failure. */
const void *graft_turned(graft_ctx *cx, const graft_turn *turn, const void *x);
void graft_turn_back(graft_ctx *cx, const graft_turn *turn, void *y, const void *turned);

#endif
