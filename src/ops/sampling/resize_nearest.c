/* Nearest-neighbour Resize for every type. A row is the last axis that changes, and each of its
 * positions is a run of bytes. */
#include "cpu/kernels/move/copy.h"
#include "ops/sampling/resize.h"

typedef struct job {
    const graft_resize_axis *axes, *row;
    size_t run;
    const char *x;
    char *y;
} job;

static size_t source_row(const job *j, size_t row) {
    size_t source = 0, stride = 1;
    for (const graft_resize_axis *axis = j->row; axis-- != j->axes;) {
        size_t at = row % axis->out;
        source += (axis->taps ? axis->index[at] : at) * stride;
        stride *= axis->in;
        row /= axis->out;
    }
    return source;
}

static inline void pick_runs(char *y, const char *x, const graft_resize_axis *axis, size_t run) {
    for (size_t i = 0; i < axis->out; i++) memcpy(y + i * run, x + axis->index[i] * run, run);
}

static void copy_rows(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    size_t bytes = j->row->out * j->run, previous = SIZE_MAX;
    for (size_t row = begin; row < end; row++) {
        size_t source = source_row(j, row);
        const char *x = j->x + source * j->row->in * j->run;
        char *y = j->y + row * bytes;
        if (source == previous)
            memcpy(y, y - bytes, bytes);
        else if (j->run == 1)
            pick_runs(y, x, j->row, 1);
        else if (j->run == 2)
            pick_runs(y, x, j->row, 2);
        else if (j->run == 4)
            pick_runs(y, x, j->row, 4);
        else
            pick_runs(y, x, j->row, j->run);
        previous = source;
    }
}

void graft_resize_nearest(graft_call *c, const graft_resize_tables *tables) {
    size_t run = graft_dtype_size(c->in[0].dtype), total = graft_tensor_bytes(&c->out[0]);
    int rank = tables->rank;
    while (rank > 0 && !tables->axes[rank - 1].taps) run *= tables->axes[--rank].out;
    if (rank == 0) {
        graft_copy_bytes(c->cx, c->out[0].data, c->in[0].data, total);
        return;
    }
    job j = {tables->axes, &tables->axes[rank - 1], run, c->in[0].data, c->out[0].data};
    size_t bytes = j.row->out * run;
    graft_parallel_for(c->cx, total / bytes, graft_grain(bytes / 4), copy_rows, &j);
}
