#include "ops/move/move.h"

typedef struct {
    graft_ints starts, ends, axes, steps;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, starts),
                                     GRAFT_FIELD(attrs, ends),
                                     GRAFT_FIELD(attrs, axes),
                                     GRAFT_FIELD(attrs, steps),
                                     {0}};

typedef struct span {
    int64_t start, count, step;
} span;

static int64_t clamp_bound(int64_t bound, int64_t dim, int64_t low, int64_t high) {
    if (bound < 0) bound += dim;
    return GRAFT_MAX(low, GRAFT_MIN(bound, high));
}

static span span_of(const attrs *a, size_t i, int64_t dim) {
    int64_t start = a->starts.data[i], end = a->ends.data[i];
    int64_t step = a->steps.len ? a->steps.data[i] : 1;
    if (dim < 0 || graft_is_symbol(start) || graft_is_symbol(end) || graft_is_symbol(step)) {
        bool to_end = end >= GRAFT_MAX_SIZE || (end == dim && graft_is_symbol(dim));
        return (span){0, start == 0 && to_end && step == 1 ? dim : GRAFT_UNKNOWN, 1};
    }
    if (dim == 0) return (span){0, 0, 1};
    step = GRAFT_MAX(-dim, GRAFT_MIN(step, dim)); /* a longer one takes as little, and overflows */
    int64_t backwards = step < 0;
    start = clamp_bound(start, dim, 0, dim - backwards);
    end = clamp_bound(end, dim, -backwards, dim - backwards);
    int64_t distance = backwards ? start - end : end - start;
    return (span){start, distance > 0 ? (distance - 1) / (backwards ? -step : step) + 1 : 0, step};
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    graft_shape y = c->in[0].shape;
    size_t count = a->starts.len;
    GRAFT_REQUIRE(c->cx, a->ends.len == count && (a->steps.len == 0 || a->steps.len == count),
                  "'starts', 'ends' and 'steps' have different lengths");
    for (size_t i = 0; i < a->steps.len; i++)
        GRAFT_REQUIRE(c->cx, a->steps.data[i] != 0, "a step is 0");
    if (y.rank < 0 || graft_has_symbols(a->axes))
        return graft_declare_moved(c, graft_shape_of_rank(y.rank));
    int axes[GRAFT_MAX_RANK];
    GRAFT_TRY(graft_list_axes(c->cx, y.rank, a->axes, count, axes));
    for (size_t i = 0; i < count; i++) y.dims[axes[i]] = span_of(a, i, y.dims[axes[i]]).count;
    return graft_declare_moved(c, y);
}

static graft_status with_view(graft_call *c,
                              graft_status (*use)(graft_call *, const graft_view *)) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape;
    graft_view view = {.shape = c->out[0].shape};
    int axes[GRAFT_MAX_RANK];
    GRAFT_TRY(graft_list_axes(c->cx, x->rank, a->axes, a->starts.len, axes));
    graft_strides(x, view.strides);
    for (size_t i = 0; i < a->starts.len; i++) {
        span s = span_of(a, i, x->dims[axes[i]]);
        view.offset += s.start * view.strides[axes[i]];
        view.strides[axes[i]] *= s.step;
    }
    return use(c, &view);
}

static graft_status slice(graft_call *c) { return with_view(c, graft_copy_view); }
static graft_status prepare(graft_call *c) { return with_view(c, graft_alias_view); }

const graft_op graft_ops_slice[] = {{"Slice", GRAFT_MOVED_INPUT, GRAFT_MOVED_OUTPUT, fields, infer,
                                     slice, prepare, .flags = GRAFT_OP_ANY_SHAPE | GRAFT_OP_MOVES},
                                    {0}};
