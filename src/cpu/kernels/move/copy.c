/* Reduces a strided copy to tiles of a plane, and hands those to the threads. */
#include "cpu/kernels/move/copy.h"
#include "base/os/pool.h"
#include <string.h>

enum {
    TILE_BYTES = 16384, /* so that a tile's source and destination share the first-level cache */
    TILE_EDGE_BYTES = 256
};

typedef struct job {
    char *dst;
    const char *src;
    graft_plane_fn *kernel;
    graft_copy_plane whole;
    int64_t tile_rows, tile_columns;
    int rank; /* the last two axes count tiles */
    graft_copy_axis axes[GRAFT_COPY_AXES + 2];
} job;

const graft_copy_kernels *graft_copy_kernels_for(const graft_ctx *cx) {
    return cx->options->optimize ? GRAFT_KERNELS(cx, copy) : &graft_copy_scalar;
}

/* Moving a byte costs about half of what graft_grain counts as an operation. */
static size_t grain_for(size_t bytes) { return graft_grain(graft_ceil_div(bytes, 2)); }

static void bytes_task(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    (void)worker;
    memcpy(j->dst + begin, j->src + begin, end - begin);
}

void graft_copy_bytes(graft_ctx *cx, void *dst, const void *src, size_t bytes) {
    const size_t grain = 65536;
    if (dst == src || bytes == 0) return;
    if (bytes <= grain) {
        memcpy(dst, src, bytes);
        return;
    }
    graft_parallel_for(cx, bytes, grain, bytes_task, &(job){.dst = dst, .src = src});
}

/* Puts the fewest axes that do the same, with strides in bytes, in the job. A dense innermost axis
 * becomes the unit. False if there is nothing to copy. */
static bool merge_axes(job *j, int64_t size, const graft_copy_axis *axes, int rank) {
    graft_copy_axis *last = NULL;
    j->rank = 0;
    for (int i = 0; i < rank; i++) {
        if (axes[i].count == 0) return false;
        if (axes[i].count == 1) continue;
        graft_copy_axis next = {axes[i].count, axes[i].dst * size, axes[i].src * size};
        if (last && last->dst == next.dst * next.count && last->src == next.src * next.count)
            next.count *= last->count;
        else
            last = &j->axes[j->rank++];
        *last = next;
    }
    bool dense = last && last->dst == size && last->src == size;
    j->whole.unit = dense ? size * last->count : size;
    j->rank -= dense;
    return true;
}

static graft_copy_axis take_axis(job *j, int index) {
    if (index < 0) return (graft_copy_axis){1, 0, 0};
    graft_copy_axis taken = j->axes[index];
    for (j->rank--; index < j->rank; index++) j->axes[index] = j->axes[index + 1];
    return taken;
}

/* The axis along which the source is dense, if the copy transposes small units; else -1. */
static int transposed_axis(const job *j) {
    const graft_copy_plane *p = &j->whole;
    if (p->unit >= GRAFT_ALIGN || p->columns.dst != p->unit || p->columns.src == 0) return -1;
    for (int i = 0; i < j->rank; i++)
        if (j->axes[i].src == p->unit) return i;
    return -1;
}

static void add_tile_axis(job *j, graft_copy_axis axis, int64_t tile) {
    int64_t count = (axis.count + tile - 1) / tile;
    j->axes[j->rank++] = (graft_copy_axis){count, axis.dst * tile, axis.src * tile};
}

/* Tiles of a transposition are about square, and the others as wide as can be. */
static void cut_into_tiles(job *j, bool transposes) {
    const graft_copy_plane *p = &j->whole;
    int64_t units = GRAFT_MAX(TILE_BYTES / p->unit, 1);
    int64_t least_rows = transposes ? GRAFT_MIN(p->rows.count, TILE_EDGE_BYTES / p->unit) : 1;
    int64_t whole_vectors = transposes ? ~INT64_C(15) : ~INT64_C(0);
    j->tile_columns = GRAFT_MIN(p->columns.count, units / least_rows & whole_vectors);
    if (transposes && p->columns.count < 2 * j->tile_columns) j->tile_columns = p->columns.count;
    j->tile_rows = GRAFT_MAX(least_rows, units / j->tile_columns & whole_vectors);
    j->tile_rows = GRAFT_MIN(j->tile_rows, p->rows.count);
    add_tile_axis(j, p->rows, j->tile_rows);
    add_tile_axis(j, p->columns, j->tile_columns);
}

static void tiles_task(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    (void)worker;
    int64_t index[GRAFT_LEN(j->axes)] = {0}, dst = 0, src = 0, rest = (int64_t)begin;
    for (int i = j->rank - 1; rest; i--) {
        index[i] = rest % j->axes[i].count;
        rest /= j->axes[i].count;
        dst += index[i] * j->axes[i].dst;
        src += index[i] * j->axes[i].src;
    }
    graft_copy_plane tile = j->whole;
    for (; begin < end; begin++) {
        int64_t row = index[j->rank - 2] * j->tile_rows;
        int64_t column = index[j->rank - 1] * j->tile_columns;
        tile.rows.count = GRAFT_MIN(j->tile_rows, j->whole.rows.count - row);
        tile.columns.count = GRAFT_MIN(j->tile_columns, j->whole.columns.count - column);
        j->kernel(j->dst + dst, j->src + src, &tile);
        for (int i = j->rank - 1; i >= 0; i--) {
            bool carry = ++index[i] == j->axes[i].count;
            int64_t move = carry ? 1 - index[i] : 1;
            dst += move * j->axes[i].dst;
            src += move * j->axes[i].src;
            if (!carry) break;
            index[i] = 0;
        }
    }
}

void graft_copy_strided(graft_ctx *cx, void *dst, const void *src, size_t size,
                        const graft_copy_axis *axes, int rank) {
    job j; /* not zeroed: that would show in tiny copies */
    if (!merge_axes(&j, (int64_t)size, axes, rank)) return;
    if (j.rank == 0) {
        graft_copy_bytes(cx, dst, src, (size_t)j.whole.unit);
        return;
    }
    j.dst = dst;
    j.src = src;
    j.whole.columns = take_axis(&j, j.rank - 1);
    int transposed = transposed_axis(&j);
    j.whole.rows = take_axis(&j, transposed >= 0 ? transposed : j.rank - 1);
    const graft_copy_kernels *kernels = graft_copy_kernels_for(cx);
    j.kernel = transposed >= 0 ? kernels->transpose : kernels->plane;
    if (j.rank == 0 && j.whole.rows.count * j.whole.columns.count * j.whole.unit <= TILE_BYTES) {
        j.kernel(dst, src, &j.whole);
        return;
    }
    cut_into_tiles(&j, transposed >= 0);
    size_t tiles = 1, tile_bytes = (size_t)(j.tile_rows * j.tile_columns * j.whole.unit);
    for (int i = 0; i < j.rank; i++) tiles *= (size_t)j.axes[i].count;
    graft_parallel_for(cx, tiles, grain_for(tile_bytes), tiles_task, &j);
}

void graft_fill(graft_ctx *cx, void *dst, const void *element, size_t size, size_t count) {
    graft_copy_strided(cx, dst, element, size, &(graft_copy_axis){(int64_t)count, 1, 0}, 1);
}

typedef struct gather_job {
    const graft_row_gather *gather;
    const graft_copy_kernels *kernels;
} gather_job;

static void gather_task(void *arg, size_t begin, size_t end, int worker) {
    const gather_job *j = arg;
    const graft_row_gather *g = j->gather;
    (void)worker;
    for (size_t table = begin / g->count, first = begin % g->count; begin < end; table++) {
        size_t count = GRAFT_MIN(g->count - first, end - begin);
        j->kernels->gather((char *)g->dst + begin * g->row_bytes,
                           (const char *)g->src + table * g->rows * g->row_bytes,
                           g->indices + first, count, g->row_bytes);
        begin += count;
        first = 0;
    }
}

/* For a few short rows out of many tables, the long loop is that over the tables, which are the
 * items. */
static void gather_across_task(void *arg, size_t begin, size_t end, int worker) {
    const gather_job *j = arg;
    const graft_row_gather *g = j->gather;
    (void)worker;
    int64_t unit = (int64_t)g->row_bytes, to = (int64_t)g->count * unit;
    int64_t from = (int64_t)g->rows * unit, most = GRAFT_MAX(TILE_BYTES / (to + from), 64);
    for (int64_t table = (int64_t)begin; table < (int64_t)end; table += most) {
        graft_copy_plane plane = {
            {1, 0, 0}, {GRAFT_MIN(most, (int64_t)end - table), to, from}, unit};
        for (int64_t i = 0; i < (int64_t)g->count; i++)
            j->kernels->plane((char *)g->dst + table * to + i * unit,
                              (const char *)g->src + table * from + g->indices[i] * unit, &plane);
    }
}

void graft_gather_rows(graft_ctx *cx, const graft_row_gather *gather) {
    const size_t bytes_like_one_lookup = 8;
    if (gather->outer == 0 || gather->count == 0 || gather->row_bytes == 0) return;
    if (gather->count <= 16 && gather->row_bytes <= 16 && gather->outer > gather->count) {
        graft_parallel_for(cx, gather->outer, grain_for(gather->count * bytes_like_one_lookup),
                           gather_across_task, &(gather_job){gather, graft_copy_kernels_for(cx)});
        return;
    }
    graft_parallel_for(cx, gather->outer * gather->count,
                       grain_for(gather->row_bytes + bytes_like_one_lookup), gather_task,
                       &(gather_job){gather, graft_copy_kernels_for(cx)});
}
