/* Visits a shape row by row for several strided operands at once: the loop under broadcasting,
 * transposing, slicing and reducing. Axes of length 1 are dropped and neighbours that all operands
 * cross evenly are merged, so rows are as long as they can be.
 *
 *     graft_walk w = graft_walk_broadcast(&y->shape, (const graft_shape *[]){&a, &b}, 2);
 *     for (graft_cursor at = graft_walk_seek(&w, 0); at.row < w.rows; graft_walk_next(&w, &at))
 *         for (int64_t i = 0; i < w.length; i++)
 *             y[at.row * w.length + i] = a[at.offset[0] + i * w.step[0]] + ...;
 */
#ifndef GRAFT_BASE_WALK_H
#define GRAFT_BASE_WALK_H

#include "base/shape.h"

#define GRAFT_WALK_OPERANDS 8

typedef struct graft_walk {
    int operands, rank;                /* the rank leaves out the row */
    int64_t rows, length;              /* no rows if the shape is empty */
    int64_t step[GRAFT_WALK_OPERANDS]; /* along a row, in elements */
    int64_t dims[GRAFT_MAX_RANK];
    int64_t strides[GRAFT_MAX_RANK][GRAFT_WALK_OPERANDS];
} graft_walk;

typedef struct graft_cursor {
    int64_t row, offset[GRAFT_WALK_OPERANDS], index[GRAFT_MAX_RANK];
} graft_cursor;

/* strides[k] has one stride, in elements, for each axis of `shape`. */
graft_walk graft_walk_strided(const graft_shape *shape, const int64_t *const *strides,
                              int operands);
graft_walk graft_walk_broadcast(const graft_shape *shape, const graft_shape *const *from,
                                int operands);

graft_cursor graft_walk_seek(const graft_walk *w, int64_t row);

static inline void graft_walk_next(const graft_walk *w, graft_cursor *at) {
    at->row++;
    for (int axis = w->rank - 1; axis >= 0; axis--) {
        bool carry = ++at->index[axis] == w->dims[axis];
        int64_t move = carry ? 1 - w->dims[axis] : 1;
        for (int k = 0; k < w->operands; k++) at->offset[k] += move * w->strides[axis][k];
        if (!carry) return;
        at->index[axis] = 0;
    }
}

#endif
