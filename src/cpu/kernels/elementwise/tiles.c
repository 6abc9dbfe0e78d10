#include "cpu/kernels/elementwise/tiles.h"
#include "base/os/pool.h"

/* A plane is the walk's rows along its last outer axis: within one, rows are evenly spaced. */
typedef struct {
    const graft_walk *walk;
    size_t plane_rows, tile_rows, tile_columns, down, across;
    graft_tile_fn *fn;
    const void *arg;
} job;

static void run_tiles(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    const graft_walk *w = j->walk;
    graft_tile tile = {.step = w->step};
    for (int k = 0; w->rank && k < w->operands; k++) tile.stride[k] = w->strides[w->rank - 1][k];
    for (size_t t = begin; t < end; t++) {
        size_t band = t / j->across, column = t % j->across * j->tile_columns;
        size_t top = band % j->down * j->tile_rows, row = band / j->down * j->plane_rows + top;
        graft_cursor at = graft_walk_seek(w, (int64_t)row);
        tile.first = row * (size_t)w->length + column;
        tile.rows = GRAFT_MIN(j->tile_rows, j->plane_rows - top);
        tile.columns = GRAFT_MIN(j->tile_columns, (size_t)w->length - column);
        for (int k = 0; k < w->operands; k++)
            tile.offset[k] = at.offset[k] + (int64_t)column * w->step[k];
        j->fn(j->arg, &tile, worker);
    }
}

void graft_each_tile(graft_ctx *cx, const graft_walk *walk, size_t size, size_t cost,
                     graft_tile_fn *fn, const void *arg) {
    size_t length = (size_t)walk->length;
    if (walk->rows == 0) return;
    if (walk->rank == 0 && length <= size) { /* as in every computation of a shape */
        fn(arg, &(graft_tile){.rows = 1, .columns = length, .step = walk->step}, 0);
        return;
    }
    job j = {walk, walk->rank ? (size_t)walk->dims[walk->rank - 1] : 1, .fn = fn, .arg = arg};
    j.tile_columns = GRAFT_MIN(length, size);
    j.tile_rows = GRAFT_MIN(j.plane_rows, size / j.tile_columns);
    j.across = graft_ceil_div(length, j.tile_columns);
    j.down = graft_ceil_div(j.plane_rows, j.tile_rows);
    size_t count = (size_t)walk->rows / j.plane_rows * j.down * j.across;
    graft_parallel_for(cx, count, graft_grain(j.tile_rows * j.tile_columns * cost), run_tiles, &j);
}
