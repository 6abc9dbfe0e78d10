#include "base/shape.h"
#include "base/ctx.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bool rank_fits(graft_ctx *cx, size_t rank) {
    if (rank <= (size_t)cx->options->max_rank) return true;
    graft_fail(cx, GRAFT_LIMIT, "rank %zu passes the limit max_rank (%" PRId64 ")", rank,
               cx->options->max_rank);
    return false;
}

graft_shape graft_shape_from(graft_ctx *cx, graft_ints dims) {
    graft_shape shape = {0};
    if (!rank_fits(cx, dims.len)) return shape;
    for (; (size_t)shape.rank < dims.len; shape.rank++)
        shape.dims[shape.rank] = dims.data[shape.rank];
    return shape;
}

graft_shape graft_shape_of_rank(int rank) {
    graft_shape shape = {.rank = rank <= GRAFT_MAX_RANK ? rank : GRAFT_UNKNOWN};
    for (int i = 0; i < shape.rank; i++) shape.dims[i] = GRAFT_UNKNOWN;
    return shape;
}

void graft_shape_append(graft_ctx *cx, graft_shape *shape, int64_t dim) {
    if (shape->rank >= 0 && rank_fits(cx, (size_t)shape->rank + 1))
        shape->dims[shape->rank++] = dim;
}

bool graft_shape_is_static(const graft_shape *shape) {
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] < 0) return false;
    return shape->rank >= 0;
}

static bool is_anonymous(int64_t dim) {
    return dim < 0 && (dim == GRAFT_ANY_VALUE || !graft_is_symbol(dim));
}

bool graft_shape_equal(const graft_shape *a, const graft_shape *b) {
    if (a->rank != b->rank || a->rank < 0) return false;
    for (int i = 0; i < a->rank; i++)
        if (a->dims[i] != b->dims[i] || is_anonymous(a->dims[i])) return false;
    return true;
}

int64_t graft_shape_product(const graft_shape *shape, int begin, int end) {
    int64_t product = shape->rank < 0 ? GRAFT_UNKNOWN : 1;
    for (int i = begin; i < end && product >= 0; i++)
        if (shape->dims[i] < 0 || __builtin_mul_overflow(product, shape->dims[i], &product))
            return GRAFT_UNKNOWN;
    return product;
}

graft_status graft_shape_bytes(graft_ctx *cx, graft_dtype dtype, const graft_shape *shape,
                               size_t *bytes) {
    int64_t size = (int64_t)graft_dtype_size(dtype);
    bool empty = false;
    *bytes = 0;
    GRAFT_REQUIRE(cx, shape->rank >= 0, "the rank is negative");
    if (!rank_fits(cx, (size_t)shape->rank)) return cx->status;
    for (int i = 0; i < shape->rank; i++) {
        int64_t dim = shape->dims[i];
        GRAFT_REQUIRE(cx, dim >= 0, "dimension %d is negative (%" PRId64 ")", i, dim);
        empty |= dim == 0;
        GRAFT_REQUIRE(
            cx, dim == 0 || (!__builtin_mul_overflow(size, dim, &size) && size <= GRAFT_MAX_SIZE),
            "the shape %s is too large", graft_shape_text(shape).text);
    }
    *bytes = empty ? 0 : (size_t)size;
    return GRAFT_OK;
}

static int64_t checked(graft_ctx *cx, bool overflowed, int64_t dim) {
    if (!overflowed && dim <= GRAFT_MAX_SIZE) return dim;
    graft_fail(cx, GRAFT_INVALID, "a dimension is too large");
    return 0;
}

int64_t graft_dim_add(graft_ctx *cx, int64_t a, int64_t b) {
    if (a < 0 || b < 0) return GRAFT_UNKNOWN;
    bool overflowed = __builtin_add_overflow(a, b, &a);
    return checked(cx, overflowed, a);
}

int64_t graft_dim_mul(graft_ctx *cx, int64_t a, int64_t b) {
    if (a < 0 || b < 0) return GRAFT_UNKNOWN;
    bool overflowed = __builtin_mul_overflow(a, b, &a);
    return checked(cx, overflowed, a);
}

/* Counting from the last axis, as broadcasting does. */
static int64_t dim_from_end(const graft_shape *shape, int i) {
    return i < shape->rank ? shape->dims[shape->rank - 1 - i] : 1;
}

graft_shape graft_shape_broadcast(graft_ctx *cx, const graft_shape *a, const graft_shape *b) {
    if (a->rank < 0 || b->rank < 0) return GRAFT_UNKNOWN_SHAPE;
    graft_shape out = {.rank = GRAFT_MAX(a->rank, b->rank)};
    for (int i = 0; i < out.rank; i++) {
        int64_t x = dim_from_end(a, i), y = dim_from_end(b, i), *dim = &out.dims[out.rank - 1 - i];
        if (x == y || y == 1 || x == 1)
            *dim = x == 1 ? y : x;
        else if (x < 0 || y < 0) /* the open one is 1 or equal to the other */
            *dim = x >= 0 ? x : y >= 0 ? y : GRAFT_UNKNOWN;
        else
            graft_fail(cx, GRAFT_INVALID, "the shapes %s and %s do not broadcast",
                       graft_shape_text(a).text, graft_shape_text(b).text);
    }
    return out;
}

bool graft_shape_broadcasts_to(const graft_shape *from, const graft_shape *to) {
    for (int i = 0; i < from->rank; i++)
        if (dim_from_end(from, i) != 1 && dim_from_end(from, i) != dim_from_end(to, i))
            return false;
    return from->rank >= 0 && from->rank <= to->rank;
}

void graft_strides(const graft_shape *shape, int64_t *strides) {
    int64_t stride = 1;
    for (int i = shape->rank - 1; i >= 0; i--) {
        strides[i] = stride;
        stride *= shape->dims[i];
    }
}

void graft_broadcast_strides(const graft_shape *from, const graft_shape *to, int64_t *strides) {
    int64_t stride = 1;
    for (int i = 0; i < to->rank; i++) {
        int64_t dim = dim_from_end(from, i);
        strides[to->rank - 1 - i] = dim == 1 ? 0 : stride;
        stride *= dim;
    }
}

int graft_resolve_axis(graft_ctx *cx, int rank, int64_t axis) {
    if (axis >= -rank && axis < rank) return (int)(axis < 0 ? axis + rank : axis);
    graft_fail(cx, GRAFT_INVALID, "axis %" PRId64 " is out of range for rank %d", axis, rank);
    return 0;
}

graft_axes graft_axis_set(graft_ctx *cx, int rank, graft_ints axes) {
    graft_axes set = 0;
    for (size_t i = 0; i < axes.len; i++)
        set |= graft_resolve_axes(cx, rank, (graft_ints){axes.data + i, 1});
    return set;
}

graft_axes graft_resolve_axes(graft_ctx *cx, int rank, graft_ints axes) {
    graft_axes set = 0;
    if (rank > 0 && !rank_fits(cx, (size_t)rank)) return 0;
    for (size_t i = 0; i < axes.len; i++) {
        graft_axes bit = (graft_axes)1 << graft_resolve_axis(cx, rank, axes.data[i]);
        if (set & bit) graft_fail(cx, GRAFT_INVALID, "axis %" PRId64 " is repeated", axes.data[i]);
        set |= bit;
    }
    return set;
}

graft_shape graft_shape_reduce(const graft_shape *shape, graft_axes axes, bool keep_dims) {
    graft_shape out = {.rank = GRAFT_MIN(shape->rank, 0)};
    for (int i = 0; i < shape->rank; i++) {
        bool reduced = axes >> i & 1;
        if (!reduced || keep_dims) out.dims[out.rank++] = reduced ? 1 : shape->dims[i];
    }
    return out;
}

graft_shape_chars graft_shape_text(const graft_shape *shape) {
    graft_shape_chars out = {"[...]"};
    if (shape->rank < 0) return out;
    char *end = out.text + 1;
    for (int i = 0; i < shape->rank && i < GRAFT_MAX_RANK; i++) {
        if (i) *end++ = ',';
        if (shape->dims[i] < 0)
            *end++ = '?';
        else
            end += snprintf(end, 21, "%" PRId64, shape->dims[i]);
    }
    memcpy(end, "]", 2);
    return out;
}
