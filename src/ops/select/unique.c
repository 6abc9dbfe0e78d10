#include "base/os/sort.h"
#include "base/table.h"
#include "ops/select/order.h"
#include <stdlib.h>

typedef struct {
    int64_t axis;
    bool flatten; /* ONNX's "no axis" */
    bool sorted;
} attrs;
static const graft_field fields[] = {
    GRAFT_FIELD(attrs, axis), GRAFT_FIELD(attrs, flatten), GRAFT_FIELD_OR(attrs, sorted, 1), {0}};

enum { Y, INDICES, INVERSE, COUNTS };

/* The input's slices along the axis, each as `width` keys. Those of strings only tell them apart.
 */
typedef struct slices {
    const uint64_t *keys;
    const graft_string *strings;
    size_t width;
} slices;

/* Equal slices. */
typedef struct group {
    int64_t first, count, position;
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

static int by_contents(const void *left, const void *right, void *all) {
    const slices *s = all;
    size_t i = (size_t)(*(group *const *)left)->first * s->width;
    size_t j = (size_t)(*(group *const *)right)->first * s->width;
    for (size_t k = 0; k < s->width; k++, i++, j++)
        if (s->keys[i] != s->keys[j])
            return s->strings ? compare_strings(s->strings[i], s->strings[j])
                              : three_way(s->keys[i], s->keys[j]);
    return 0;
}

/* What the table holds for the key, which is `fresh` if the key is new. */
static const void *intern(graft_ctx *cx, graft_table *table, const void *key, size_t size,
                          const void *fresh) {
    const void *known = graft_table_find(table, key, size);
    if (!known) graft_table_insert(cx, &cx->scratch, table, key, size, fresh);
    return known ? known : fresh;
}

static void name_strings(graft_ctx *cx, const graft_string *strings, size_t count, uint64_t *keys) {
    graft_table seen = {0};
    for (size_t i = 0; i < count; i++) {
        graft_string s = strings[i];
        keys[i] = (uintptr_t)intern(cx, &seen, s.len ? s.data : "", s.len, &strings[i]);
    }
}

static graft_status read_slices(graft_call *c, graft_around x, slices *s) {
    graft_dtype dtype = c->in[0].dtype;
    *s = (slices){.width = x.outer * x.inner};
    if (graft_dtype_in(dtype, GRAFT_COMPLEX)) {
        dtype = dtype == GRAFT_C64 ? GRAFT_F32 : GRAFT_F64;
        s->width *= 2;
    }
    size_t count = s->width * x.length;
    uint64_t *keys = graft_scratch(c->cx, count, sizeof *keys);
    const void *data = keys && count ? graft_move_axis(c, x, false) : NULL;
    s->keys = keys;
    s->strings = dtype == GRAFT_STRING ? data : NULL;
    if (s->strings)
        name_strings(c->cx, s->strings, count, keys);
    else if (data)
        graft_order_keys(dtype, data, count, keys);
    return graft_ctx_status(c->cx);
}

/* NULL if nothing reads the output, or on failure. */
static int64_t *index_output(graft_call *c, int index, size_t count) {
    if (!graft_present(&c->out[index])) return NULL;
    graft_status status = graft_allocate_output(c, index, GRAFT_I64, GRAFT_SHAPE((int64_t)count));
    return status == GRAFT_OK ? c->out[index].data : NULL;
}

static graft_status write_outputs(graft_call *c, group **order, size_t count,
                                  group *const *member_of) {
    int axis;
    graft_shape y = seen_shape(c, &axis);
    graft_around x = graft_around_axis(&y, axis);
    int64_t *firsts = index_output(c, INDICES, count), *counts = index_output(c, COUNTS, count);
    int64_t *inverse = index_output(c, INVERSE, x.length);
    if (!firsts) firsts = graft_scratch(c->cx, count, sizeof *firsts);
    if (!firsts || graft_ctx_status(c->cx) != GRAFT_OK) return graft_ctx_status(c->cx);
    for (size_t g = 0; g < count; g++) {
        order[g]->position = (int64_t)g;
        firsts[g] = order[g]->first;
        if (counts) counts[g] = order[g]->count;
    }
    for (size_t i = 0; inverse && i < x.length; i++) inverse[i] = member_of[i]->position;
    y.dims[axis] = (int64_t)count;
    GRAFT_TRY(graft_allocate_output(c, Y, c->in[0].dtype, y));
    graft_take(c, x, firsts, count);
    return GRAFT_OK;
}

/* The slot of slice `i` in an open table of 2^bits: that of its group, or else an empty one. */
static group **find_group(const slices *s, group **table, int bits, size_t i) {
    const uint64_t golden = 0x9e3779b97f4a7c15, *keys = s->keys + i * s->width;
    uint64_t hash = 0;
    for (size_t k = 0; k < s->width; k++) {
        hash = (hash ^ keys[k]) * golden;
        hash = (hash ^ hash >> 32) * golden;
    }
    for (size_t at = hash >> (64 - bits);; at = (at + 1) & (((size_t)1 << bits) - 1)) {
        if (!table[at]) return &table[at];
        const uint64_t *known = s->keys + (size_t)table[at]->first * s->width;
        size_t k = 0;
        while (k < s->width && known[k] == keys[k]) k++;
        if (k == s->width) return &table[at];
    }
}

static graft_status unique(graft_call *c) {
    int axis;
    graft_shape shape = seen_shape(c, &axis);
    graft_around x = graft_around_axis(&shape, axis);
    slices s;
    GRAFT_TRY(read_slices(c, x, &s));
    group *groups = graft_scratch(c->cx, x.length, sizeof *groups);
    group **order = graft_scratch(c->cx, x.length, sizeof(group *));
    group **member_of = graft_scratch(c->cx, x.length, sizeof(group *));
    int bits = 65 - __builtin_clzll(x.length + 1);
    group **table = GRAFT_NEW(c->cx, &c->cx->scratch, group *, (size_t)1 << bits);
    if (!groups || !order || !member_of || !table) return graft_ctx_status(c->cx);
    size_t count = 0;
    for (size_t i = 0; i < x.length; i++) {
        group **slot = find_group(&s, table, bits, i);
        if (!*slot) {
            groups[count] = (group){.first = (int64_t)i};
            *slot = order[count] = &groups[count];
            count++;
        }
        member_of[i] = *slot;
        member_of[i]->count++;
    }
    if (((const attrs *)c->attrs)->sorted)
        graft_sort(order, count, sizeof(group *), by_contents, &s);
    return write_outputs(c, order, count, member_of);
}

#define INDEX_OUTPUT (GRAFT_TYPE(GRAFT_I64) | GRAFT_MAY_OMIT)

const graft_op graft_ops_unique[] = {
    {"Unique", GRAFT_PORTS({"X", GRAFT_ANY_TENSOR}),
     GRAFT_PORTS({"Y", GRAFT_ANY_TENSOR}, {"indices", INDEX_OUTPUT},
                 {"inverse_indices", INDEX_OUTPUT}, {"counts", INDEX_OUTPUT}),
     fields, infer, unique, .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_DYNAMIC | GRAFT_OP_DISCONTINUOUS},
    {0}};
