#include "ops/move/locate.h"

graft_shape graft_picked_elements(graft_call *c, int64_t axis) {
    const graft_shape *x = &c->in[0].shape, *indices = &c->in[1].shape;
    int indexed = graft_resolve_axis(c->cx, x->rank, axis);
    bool fits = x->rank == indices->rank;
    for (int i = 0; fits && i < x->rank; i++)
        fits = i == indexed || x->dims[i] < 0 || indices->dims[i] <= x->dims[i];
    if (!fits)
        graft_fail(c->cx, GRAFT_INVALID, "indices of shape %s do not fit data of shape %s",
                   graft_shape_text(indices).text, graft_shape_text(x).text);
    return *indices;
}

graft_shape graft_picked_slices(graft_call *c, int64_t batch_dims) {
    const graft_shape *x = &c->in[0].shape, *indices = &c->in[1].shape;
    if (batch_dims < 0 || batch_dims >= indices->rank || batch_dims > x->rank) {
        graft_fail(c->cx, GRAFT_INVALID,
                   "data of rank %d and indices of rank %d cannot have %" PRId64 " batch axes",
                   x->rank, indices->rank, batch_dims);
        return GRAFT_UNKNOWN_SHAPE;
    }
    graft_shape y = *indices;
    int64_t depth = y.dims[--y.rank];
    if (depth < 0) return GRAFT_UNKNOWN_SHAPE;
    bool fits = depth <= x->rank - batch_dims;
    for (int i = 0; i < batch_dims; i++) fits &= !graft_dims_differ(x->dims[i], y.dims[i]);
    if (!fits)
        graft_fail(c->cx, GRAFT_INVALID, "indices of shape %s do not fit data of shape %s",
                   graft_shape_text(indices).text, graft_shape_text(x).text);
    for (int64_t i = batch_dims + depth; i < x->rank; i++)
        graft_shape_append(c->cx, &y, x->dims[i]);
    return y;
}

graft_locator graft_locate_elements(const graft_call *c, int64_t axis) {
    const graft_shape *x = &c->in[0].shape;
    int indexed = graft_resolve_axis(c->cx, x->rank, axis);
    int64_t strides[GRAFT_MAX_RANK];
    graft_strides(x, strides);
    int64_t stride = strides[indexed];
    strides[indexed] = 0;
    return (graft_locator){
        .indices = &c->in[1],
        .entries = graft_tensor_count(&c->in[1]),
        .row_length = 1,
        .depth = 1,
        .lengths = &x->dims[indexed],
        .stride = stride,
        .walk = graft_walk_strided(&c->in[1].shape, (const int64_t *[]){strides}, 1)};
}

graft_locator graft_locate_slices(const graft_call *c, int64_t batch_dims) {
    const graft_shape *x = &c->in[0].shape, *indices = &c->in[1].shape;
    int batch = (int)batch_dims, last = indices->rank - 1, depth = (int)indices->dims[last];
    graft_shape entries = GRAFT_SHAPE(graft_shape_product(indices, 0, batch),
                                      graft_shape_product(indices, batch, last));
    const int64_t strides[] = {graft_shape_product(x, batch, batch + depth), 0};
    return (graft_locator){.indices = &c->in[1],
                           .entries = (size_t)(entries.dims[0] * entries.dims[1]),
                           .row_length = (size_t)graft_shape_product(x, batch + depth, x->rank),
                           .depth = depth,
                           .lengths = x->dims + batch,
                           .stride = 1,
                           .walk = graft_walk_strided(&entries, (const int64_t *[]){strides}, 1)};
}

static inline int64_t index_at(const void *indices, bool wide, size_t i) {
    return wide ? ((const int64_t *)indices)[i] : ((const int32_t *)indices)[i];
}

#define INLINE static inline __attribute__((always_inline))

/* Entries whose rows, for indices of 0, are `step` apart from `base` on. Each result is the row's
 * number, or with `data` its 4 bytes. Inlined for the common depth and type. */
INLINE bool locate_run(const graft_locator *l, bool wide, int depth, size_t first, size_t count,
                       int64_t base, const char *data, char *restrict results) {
    const void *indices = l->indices->data;
    const int64_t *lengths = l->lengths, stride = l->stride, step = l->walk.step[0];
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++, base += step) {
        int64_t row = 0;
        for (int k = 0; k < depth; k++) {
            int64_t index = index_at(indices, wide, (first + i) * (size_t)depth + (size_t)k);
            if (__builtin_expect((uint64_t)index >= (uint64_t)lengths[k], 0)) {
                if (index >= 0 || index < -lengths[k]) return false;
                index += lengths[k];
            }
            row = row * lengths[k] + index;
        }
        row = base + row * stride;
        if (data)
            memcpy(results + i * 4, data + row * 4, 4);
        else
            memcpy(results + i * sizeof row, &row, sizeof row);
    }
    return true;
}

INLINE bool locate(const graft_locator *l, size_t first, size_t count, const char *data,
                   char *results) {
    bool wide = l->indices->dtype == GRAFT_I64;
    size_t length = (size_t)l->walk.length, column = first % length;
    graft_cursor at = graft_walk_seek(&l->walk, (int64_t)(first / length));
    for (size_t done = 0; done < count; column = 0, graft_walk_next(&l->walk, &at)) {
        size_t run = GRAFT_MIN(length - column, count - done);
        int64_t base = at.offset[0] + (int64_t)column * l->walk.step[0];
        char *to = results + done * (data ? 4 : sizeof(int64_t));
        if (!(wide && l->depth == 1
                  ? locate_run(l, true, 1, first + done, run, base, data, to)
                  : locate_run(l, wide, l->depth, first + done, run, base, data, to)))
            return false;
        done += run;
    }
    return true;
}

bool graft_locate(const graft_locator *l, size_t first, size_t count, int64_t *rows) {
    return locate(l, first, count, NULL, (char *)rows);
}

bool graft_fetch_words(const graft_locator *l, size_t first, size_t count, const void *data,
                       void *words) {
    return data && locate(l, first, count, data, words); /* no index is in range without data */
}

graft_status graft_check_located(graft_ctx *cx, const graft_locator *l) {
    size_t depth = (size_t)l->depth;
    for (size_t i = 0; i < l->entries * depth; i++) {
        int64_t index = index_at(l->indices->data, l->indices->dtype == GRAFT_I64, i);
        GRAFT_TRY(graft_resolve_index(cx, &index, l->lengths[i % depth]));
    }
    return GRAFT_OK;
}
