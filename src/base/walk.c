#include "base/walk.h"

/* Whether every operand crosses the new axis and the latest one as if they were one. */
static bool merges(const graft_walk *w, const int64_t *const *strides, int axis, int64_t dim) {
    for (int k = 0; k < w->operands; k++)
        if (w->step[k] != strides[k][axis] * dim) return false;
    return true;
}

graft_walk graft_walk_strided(const graft_shape *shape, const int64_t *const *strides,
                              int operands) {
    graft_walk w; /* not zeroed: the outer axes are written as they appear */
    w.operands = operands;
    w.rank = 0;
    w.rows = w.length = 1;
    for (int k = 0; k < GRAFT_WALK_OPERANDS; k++) w.step[k] = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t dim = shape->dims[axis];
        if (dim == 0) {
            w.rows = w.length = w.rank = 0;
            break;
        }
        if (dim == 1) continue;
        if (w.length > 1 && !merges(&w, strides, axis, dim)) { /* the row becomes an outer axis */
            for (int k = 0; k < operands; k++) w.strides[w.rank][k] = w.step[k];
            w.dims[w.rank++] = w.length;
            w.rows *= w.length;
            w.length = 1;
        }
        w.length *= dim;
        for (int k = 0; k < operands; k++) w.step[k] = strides[k][axis];
    }
    return w;
}

graft_walk graft_walk_broadcast(const graft_shape *shape, const graft_shape *const *from,
                                int operands) {
    int64_t strides[GRAFT_WALK_OPERANDS][GRAFT_MAX_RANK];
    const int64_t *rows[GRAFT_WALK_OPERANDS] = {0};
    for (int k = 0; k < operands; k++) {
        graft_broadcast_strides(from[k], shape, strides[k]);
        rows[k] = strides[k];
    }
    return graft_walk_strided(shape, rows, operands);
}

graft_cursor graft_walk_seek(const graft_walk *w, int64_t row) {
    graft_cursor at = {.row = row};
    for (int axis = w->rank - 1; axis >= 0 && row; axis--) {
        at.index[axis] = row % w->dims[axis];
        row /= w->dims[axis];
        for (int k = 0; k < w->operands; k++) at.offset[k] += at.index[axis] * w->strides[axis][k];
    }
    return at;
}
