#include "ops/move/order.h"
#include <stdlib.h>

typedef struct {
    int64_t axis;
    bool flatten; /* ONNX's "no axis" */
    bool sorted;
} attrs;
static const graft_field fields[] = {
    GRAFT_FIELD(attrs, axis), GRAFT_FIELD(attrs, flatten), GRAFT_FIELD_OR(attrs, sorted, 1), {0}};

enum { Y, INDICES, INVERSE, COUNTS };

/* The input's slices along the axis, each as `width` keys or strings. */
typedef struct slices {
    const uint64_t *keys;
    const graft_string *strings;
    size_t width;
} slices;

/* Equal slices: a run of the sorted order. */
typedef struct group {
    const int64_t *members;
    size_t count;
} group;

static graft_shape seen_shape(const graft_call *c, int *axis) {
    const attrs *a = c->attrs;
    return graft_shape_along(c->cx, &c->in[0].shape, a->flatten, a->axis, axis);
}

static graft_status infer(graft_call *c) {
    int axis;
    graft_shape y = seen_shape(c, &axis);
    y.dims[axis] = GRAFT_UNKNOWN;
    GRAFT_TRY(graft_declare_moved(c, y));
    for (int k = INDICES; k < c->n_out; k++)
        GRAFT_TRY(graft_declare_output(c, k, GRAFT_I64, graft_shape_of_rank(1)));
    return GRAFT_OK;
}

static int three_way(uint64_t a, uint64_t b) { return (a > b) - (a < b); }

static int compare_strings(graft_string a, graft_string b) {
    size_t common = GRAFT_MIN(a.len, b.len);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : three_way(a.len, b.len);
}

static int compare_slices(const slices *s, int64_t a, int64_t b) {
    int order = 0;
    for (size_t k = 0; k < s->width && !order; k++) {
        size_t i = (size_t)a * s->width + k, j = (size_t)b * s->width + k;
        order = s->strings ? compare_strings(s->strings[i], s->strings[j])
                           : three_way(s->keys[i], s->keys[j]);
    }
    return order;
}

static int by_slice_then_index(const void *left, const void *right, void *all) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    int order = compare_slices(all, a, b);
    return order ? order : three_way((uint64_t)a, (uint64_t)b);
}

static int by_first_member(const void *a, const void *b) {
    return three_way((uint64_t)((const group *)a)->members[0],
                     (uint64_t)((const group *)b)->members[0]);
}

static graft_status read_slices(graft_call *c, graft_around x, slices *s) {
    *s = (slices){.width = x.outer * x.inner};
    if (s->width * x.length == 0) return GRAFT_OK;
    graft_dtype dtype = c->in[0].dtype;
    const void *data = graft_move_axis(c, x, false);
    if (!data || dtype == GRAFT_STRING) {
        s->strings = data;
        return graft_ctx_status(c->cx);
    }
    if (graft_dtype_in(dtype, GRAFT_COMPLEX)) {
        dtype = dtype == GRAFT_C64 ? GRAFT_F32 : GRAFT_F64;
        s->width *= 2;
    }
    uint64_t *keys = graft_scratch(c->cx, s->width * x.length, sizeof *keys);
    if (keys) graft_order_keys(dtype, data, s->width * x.length, keys);
    s->keys = keys;
    return graft_ctx_status(c->cx);
}

/* NULL if nothing reads the output, or on failure. */
static int64_t *index_output(graft_call *c, int index, size_t count) {
    if (!graft_present(&c->out[index])) return NULL;
    graft_status status = graft_allocate_output(c, index, GRAFT_I64, GRAFT_SHAPE((int64_t)count));
    return status == GRAFT_OK ? c->out[index].data : NULL;
}

static graft_status write_outputs(graft_call *c, const group *groups, size_t count) {
    int axis;
    graft_shape y = seen_shape(c, &axis);
    graft_around x = graft_around_axis(&y, axis);
    int64_t *firsts = index_output(c, INDICES, count), *counts = index_output(c, COUNTS, count);
    int64_t *inverse = index_output(c, INVERSE, x.length);
    if (!firsts) firsts = graft_scratch(c->cx, count, sizeof *firsts);
    if (!firsts || graft_ctx_status(c->cx) != GRAFT_OK) return graft_ctx_status(c->cx);
    for (size_t g = 0; g < count; g++) {
        firsts[g] = groups[g].members[0];
        if (counts) counts[g] = (int64_t)groups[g].count;
        for (size_t i = 0; inverse && i < groups[g].count; i++)
            inverse[groups[g].members[i]] = (int64_t)g;
    }
    y.dims[axis] = (int64_t)count;
    GRAFT_TRY(graft_allocate_output(c, Y, c->in[0].dtype, y));
    graft_take(c, x, firsts, count);
    return GRAFT_OK;
}

static graft_status unique(graft_call *c) {
    int axis;
    graft_shape shape = seen_shape(c, &axis);
    graft_around x = graft_around_axis(&shape, axis);
    slices s;
    GRAFT_TRY(read_slices(c, x, &s));
    int64_t *order = graft_scratch(c->cx, x.length, sizeof *order);
    group *groups = graft_scratch(c->cx, x.length, sizeof *groups);
    if (!order || !groups) return graft_ctx_status(c->cx);
    for (size_t i = 0; i < x.length; i++) order[i] = (int64_t)i;
    qsort_r(order, x.length, sizeof *order, by_slice_then_index, &s);
    size_t count = 0;
    for (size_t i = 0; i < x.length; i++) {
        if (i == 0 || compare_slices(&s, order[i - 1], order[i]) != 0)
            groups[count++] = (group){order + i, 0};
        groups[count - 1].count++;
    }
    if (!((const attrs *)c->attrs)->sorted) qsort(groups, count, sizeof *groups, by_first_member);
    return write_outputs(c, groups, count);
}

#define INDEX_OUTPUT (GRAFT_TYPE(GRAFT_I64) | GRAFT_MAY_OMIT)

const graft_op graft_ops_unique[] = {
    {"Unique", GRAFT_PORTS({"X", GRAFT_ANY_TENSOR}),
     GRAFT_PORTS({"Y", GRAFT_ANY_TENSOR}, {"indices", INDEX_OUTPUT},
                 {"inverse_indices", INDEX_OUTPUT}, {"counts", INDEX_OUTPUT}),
     fields, infer, unique, .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_DYNAMIC},
    {0}};
