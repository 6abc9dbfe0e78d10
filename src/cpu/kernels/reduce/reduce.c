#include "cpu/kernels/reduce/reduce.h"
#include "base/os/pool.h"
#include "cpu/kernels/elementwise/cast.h"

/* The longest fold at one level of the tree: along a row, and down the columns. Either way, no
 * accumulator takes more than a few hundred terms. */
#define ROW_PIECE 4096
#define COLUMN_PIECE 256
#define STRIP 1024 /* columns whose running results stay in the first level of cache */

const graft_reduce_kernels *graft_reduce_kernels_for(const graft_ctx *cx, graft_dtype dtype) {
    switch (dtype) {
    case GRAFT_F32: return GRAFT_KERNELS(cx, reduce);
    case GRAFT_F64: return &GRAFT_KERNELS(cx, typed)->f64;
    case GRAFT_I64: return &GRAFT_KERNELS(cx, typed)->i64;
    case GRAFT_I32: return &GRAFT_KERNELS(cx, typed)->i32;
    case GRAFT_U8: return &GRAFT_KERNELS(cx, typed)->u8;
    default: return NULL;
    }
}

graft_dtype graft_reduced_type(graft_dtype dtype) {
    const uint64_t served = GRAFT_TYPE(GRAFT_F32) | GRAFT_TYPE(GRAFT_F64) | GRAFT_INDEX;
    if (dtype == GRAFT_BOOL || dtype == GRAFT_U8) return GRAFT_U8;
    return graft_dtype_in(dtype, served) ? dtype : graft_wider_type(dtype);
}

/* Folds [outer, length, inner] to [outer, pieces, inner]. */
typedef struct {
    const graft_reduce_kernels *kernels;
    graft_fold_kind kind;
    graft_slab slab;
    size_t size, pieces, strips;
    const char *x;
    char *y;
} level;

static void fold_rows(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const level *l = arg;
    size_t length = l->slab.length, size = l->size;
    if (l->pieces == 1) {
        l->kernels->rows(l->kind, l->y + begin * size, l->x + begin * length * size, end - begin,
                         length);
        return;
    }
    for (size_t i = begin; i < end; i++) {
        size_t start = i % l->pieces * ROW_PIECE;
        l->kernels->rows(l->kind, l->y + i * size, l->x + (i / l->pieces * length + start) * size,
                         1, GRAFT_MIN(ROW_PIECE, length - start));
    }
}

static void fold_columns(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const level *l = arg;
    size_t length = l->slab.length, inner = l->slab.inner;
    for (size_t i = begin; i < end; i++) {
        size_t piece = i / l->strips, column = i % l->strips * STRIP,
               start = piece % l->pieces * COLUMN_PIECE;
        l->kernels->columns(
            l->kind, l->y + (piece * inner + column) * l->size,
            l->x + ((piece / l->pieces * length + start) * inner + column) * l->size, inner,
            GRAFT_MIN(COLUMN_PIECE, length - start), GRAFT_MIN(STRIP, inner - column));
    }
}

/* The innermost run of axes to reduce, which it takes out of `shape`. Its length is 1 if none is
 * left. */
static graft_slab take_run(graft_shape *shape, graft_axes axes) {
    int end = shape->rank;
    while (end > 0 && (!(axes >> (end - 1) & 1) || shape->dims[end - 1] == 1)) end--;
    graft_slab slab = {1, 1, (size_t)graft_shape_product(shape, end, shape->rank)};
    for (; end > 0 && (axes >> (end - 1) & 1 || shape->dims[end - 1] == 1); end--) {
        slab.length *= (size_t)shape->dims[end - 1];
        shape->dims[end - 1] = 1;
    }
    slab.outer = (size_t)graft_shape_product(shape, 0, end);
    return slab;
}

graft_status graft_reduce(graft_ctx *cx, graft_fold_kind kind, graft_dtype dtype, void *y,
                          const void *x, const graft_shape *shape, graft_axes axes) {
    graft_shape rest = *shape;
    level l = {graft_reduce_kernels_for(cx, dtype), kind, take_run(&rest, axes),
               graft_dtype_size(dtype), .x = x};
    graft_slab next = take_run(&rest, axes);
    for (;;) {
        graft_turn turn = graft_turn_for(l.slab, l.size, dtype == GRAFT_F32 ? 5 : 64 / l.size);
        graft_slab s = l.slab = turn.slab;
        l.x = graft_turned(cx, &turn, l.x);
        size_t piece = s.inner == 1 ? ROW_PIECE : COLUMN_PIECE;
        l.pieces = graft_ceil_div(s.length, piece);
        l.strips = graft_ceil_div(s.inner, STRIP);
        bool is_last = l.pieces == 1 && next.length == 1;
        l.y = is_last ? y : graft_scratch(cx, s.outer * l.pieces * s.inner, l.size);
        if (!l.x || !l.y) return graft_ctx_status(cx);
        size_t cost = GRAFT_MIN(s.length, piece) * GRAFT_MIN(s.inner, STRIP) / 2 + 8;
        graft_parallel_for(cx, s.outer * l.pieces * l.strips, graft_grain(cost),
                           s.inner == 1 ? fold_rows : fold_columns, &l);
        if (is_last) return GRAFT_OK;
        l.x = l.y;
        if (kind < GRAFT_FOLD_MAX) l.kind = GRAFT_FOLD_SUM;
        l.slab.length = l.pieces;
        if (l.pieces == 1) l.slab = next, next = take_run(&rest, axes);
    }
}
