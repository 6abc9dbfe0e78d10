#include "cpu/kernels/reduce/slab.h"
#include "cpu/kernels/move/copy.h"

graft_turn graft_turn_for(graft_slab s, size_t size, size_t shortest) {
    const size_t wide_enough = 48, many = 32; /* bytes across the columns, and lines */
    if (s.inner * size >= wide_enough || s.length < 2) return (graft_turn){.slab = s};
    if (s.length < shortest && s.outer >= many)
        return (graft_turn){{1, s.length, s.outer * s.inner}, 1, s.outer, s.length, s.inner * size};
    if (s.length >= GRAFT_MAX(shortest, many) && s.inner > 1)
        return (graft_turn){{s.outer * s.inner, s.length, 1}, s.outer, s.length, s.inner, size};
    return (graft_turn){.slab = s};
}

static void transpose(graft_ctx *cx, const graft_turn *turn, void *y, const void *x, int64_t rows,
                      int64_t columns) {
    const graft_copy_axis axes[] = {{(int64_t)turn->matrices, rows * columns, rows * columns},
                                    {columns, rows, 1},
                                    {rows, 1, columns}};
    graft_copy_strided(cx, y, x, turn->unit, axes, GRAFT_LEN(axes));
}

const void *graft_turned(graft_ctx *cx, const graft_turn *turn, const void *x) {
    if (!x || !graft_turn_moves(turn)) return x;
    void *turned = graft_scratch(cx, turn->matrices * turn->rows * turn->columns, turn->unit);
    if (turned) transpose(cx, turn, turned, x, (int64_t)turn->rows, (int64_t)turn->columns);
    return turned;
}

void graft_turn_back(graft_ctx *cx, const graft_turn *turn, void *y, const void *turned) {
    transpose(cx, turn, y, turned, (int64_t)turn->columns, (int64_t)turn->rows);
}
