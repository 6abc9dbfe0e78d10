#include "cpu/kernels/elementwise/span.h"
#include "cpu/kernels/elementwise/cast.h"
#include "cpu/kernels/elementwise/tiles.h"
#include "cpu/kernels/move/copy.h"
#include <string.h>

#define STAGED_TILE 512 /* elements that are converted or spread at a time, on the stack */
#define TILE 16384
#define SHORT_ROW 256 /* below this, a tile's rows become one run */

static graft_span_fn *find(const graft_span_kernel *kernel, const char *op, graft_dtype dtype) {
    while (kernel->op && (!graft_dtype_in(dtype, kernel->types) || strcmp(kernel->op, op) != 0))
        kernel++;
    return kernel->fn;
}

graft_mapping graft_mapping_for(const graft_ctx *cx, const char *op, graft_dtype dtype,
                                int operands) {
    for (; dtype != GRAFT_UNDEFINED; dtype = graft_wider_type(dtype)) {
        graft_span_fn *fn = find(GRAFT_KERNELS(cx, span)->list, op, dtype);
        if (!fn) fn = find(GRAFT_KERNELS(cx, function)->list, op, dtype);
        if (fn) return (graft_mapping){fn, dtype, .operands = operands};
    }
    return (graft_mapping){0};
}

typedef struct job {
    const graft_ctx *cx;
    const graft_mapping *m;
    const graft_tensor *y, *x;
} job;

typedef struct stage {
    _Alignas(GRAFT_ALIGN) graft_number numbers[STAGED_TILE];
} stage;

static bool converts(const graft_mapping *m, const graft_tensor *tensor) {
    return m->dtype != GRAFT_UNDEFINED && m->dtype != tensor->dtype && tensor->dtype != GRAFT_BOOL;
}

/* Writes out each element that a tile reads of an operand. */
static void spread(const job *j, const graft_tile *tile, int k, const char *x, stage *to) {
    int64_t size = (int64_t)graft_dtype_size(j->x[k].dtype), row = (int64_t)tile->columns * size;
    graft_copy_axis rows = {(int64_t)tile->rows, row, tile->stride[k] * size};
    graft_copy_plane plane = {rows, {(int64_t)tile->columns, size, 0}, size};
    if (tile->step[k]) plane = (graft_copy_plane){{1, 0, 0}, rows, row};
    GRAFT_KERNELS(j->cx, copy)->plane((char *)to, x, &plane);
}

/* `rows` rows from `row` on, as one run. */
static void map_rows(const job *j, const graft_tile *tile, size_t row, size_t rows) {
    const graft_mapping *m = j->m;
    stage spreads[GRAFT_SPAN_OPERANDS], widened[GRAFT_SPAN_OPERANDS], result;
    graft_span s = {.n = rows * tile->columns, .arg = m->arg ? m->arg : m->parameters};
    for (int k = 0; k < m->operands; k++) {
        const graft_tensor *x = &j->x[k];
        size_t offset = (size_t)tile->offset[k] + row * (size_t)tile->stride[k];
        s.x[k] = (const char *)x->data + offset * graft_dtype_size(x->dtype);
        s.step[k] = (size_t)tile->step[k];
        if (rows > 1 && (size_t)tile->stride[k] != s.step[k] * tile->columns) {
            spread(j, tile, k, s.x[k], &spreads[k]);
            s.x[k] = &spreads[k];
            s.step[k] = 1;
        }
        if (!converts(m, x)) continue;
        graft_cast_span(j->cx, m->dtype, &widened[k], x->dtype, s.x[k], s.step[k] ? s.n : 1);
        s.x[k] = &widened[k];
    }
    size_t first = tile->first + row * tile->columns;
    char *y = (char *)j->y->data + first * graft_dtype_size(j->y->dtype);
    s.y = converts(m, j->y) ? (void *)&result : y;
    m->fn(&s);
    if (s.y != y) graft_cast_span(j->cx, j->y->dtype, y, m->dtype, &result, s.n);
}

static void map_tile(const void *arg, const graft_tile *tile, int worker) {
    (void)worker;
    size_t rows =
        tile->columns < SHORT_ROW && tile->rows * tile->columns <= STAGED_TILE ? tile->rows : 1;
    for (size_t row = 0; row < tile->rows; row += rows) map_rows(arg, tile, row, rows);
}

void graft_mapping_run(graft_ctx *cx, const graft_mapping *m, const graft_tensor *y,
                       const graft_tensor *x) {
    const graft_shape *shapes[GRAFT_SPAN_OPERANDS] = {0};
    bool staged = converts(m, y);
    for (int k = 0; k < m->operands; k++) {
        shapes[k] = &x[k].shape;
        staged |= converts(m, &x[k]);
    }
    graft_walk walk = graft_walk_broadcast(&y->shape, shapes, m->operands);
    size_t cost = staged || m->dtype == GRAFT_F64 ? 2 : 1;
    graft_each_tile(cx, &walk, staged || walk.length < SHORT_ROW ? STAGED_TILE : TILE, cost,
                    map_tile, &(job){cx, m, y, x});
}

void graft_map_pair(graft_ctx *cx, const char *op, const graft_tensor *y, const graft_tensor *a,
                    const graft_tensor *b) {
    graft_mapping m = graft_mapping_for(cx, op, a->dtype, b ? 2 : 1);
    graft_mapping_run(cx, &m, y, (const graft_tensor[]){*a, b ? *b : *a});
}
