/* DynamicTimeWarping: the cheapest path through a matrix of costs, for Whisper's word times. */
#include "contrib.h"

enum { DIAGONAL, UP, LEFT };

graft_status warping_infer(graft_call *c) {
    const graft_shape *x = &c->in[0].shape;
    GRAFT_REQUIRE(c->cx, x->rank == 2 || (x->rank == 3 && x->dims[0] == 1),
                  "the input must be one matrix");
    return graft_declare_output(c, 0, GRAFT_I32, (graft_shape){2, {2, GRAFT_UNKNOWN}});
}

/* Notes where the best path to each cell comes from. Ties go left, as in Whisper. */
static void choose_moves(const float *x, size_t rows, size_t columns, float *cost, uint8_t *moves) {
    for (size_t j = 0; j < columns; j++) cost[j] = INFINITY;
    for (size_t i = 0; i < rows; i++) {
        float diagonal = i ? INFINITY : 0, left = INFINITY;
        for (size_t j = 0; j < columns; j++) {
            float up = cost[j];
            int move = diagonal < up && diagonal < left ? DIAGONAL
                       : up < diagonal && up < left     ? UP
                                                        : LEFT;
            left = cost[j] = x[i * columns + j] + (move == DIAGONAL ? diagonal
                                                   : move == UP     ? up
                                                                    : left);
            moves[i * columns + j] = (uint8_t)(!i ? LEFT : !j ? UP : move);
            diagonal = up;
        }
    }
}

graft_status warping_run(graft_call *c) {
    const graft_shape *x = &c->in[0].shape;
    size_t rows = (size_t)x->dims[x->rank - 2], columns = (size_t)x->dims[x->rank - 1], length = 0;
    GRAFT_REQUIRE(c->cx, rows && columns, "the matrix is empty");
    float *cost = graft_scratch(c->cx, columns, sizeof *cost);
    uint8_t *moves = graft_scratch(c->cx, rows, columns);
    size_t *path = graft_scratch(c->cx, rows + columns, sizeof *path);
    GRAFT_TRY(graft_ctx_status(c->cx));
    choose_moves(c->in[0].data, rows, columns, cost, moves);
    for (size_t cell = rows * columns - 1; (path[length++] = cell);)
        cell -= (moves[cell] != LEFT ? columns : 0) + (moves[cell] != UP);
    GRAFT_TRY(graft_allocate_output(c, 0, GRAFT_I32, (graft_shape){2, {2, (int64_t)length}}));
    int32_t *y = c->out[0].data;
    for (size_t i = 0; i < length; i++) {
        y[i] = (int32_t)(path[length - 1 - i] / columns);
        y[length + i] = (int32_t)(path[length - 1 - i] % columns);
    }
    return GRAFT_OK;
}
