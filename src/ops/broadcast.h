/* Operands that broadcast in one direction only: a bias, a scale, a mask. */
#ifndef GRAFT_OPS_BROADCAST_H
#define GRAFT_OPS_BROADCAST_H

#include "cpu/kernels/move/copy.h"
#include "ops/ops.h"

/* Fails if `from` surely does not broadcast to `to`. Either may be symbolic. */
static inline graft_status graft_require_broadcast(graft_ctx *cx, const char *name,
                                                   const graft_shape *from, const graft_shape *to) {
    bool fits = from->rank <= to->rank;
    for (int i = 1; fits && i <= from->rank; i++) {
        int64_t dim = from->dims[from->rank - i];
        fits = dim == 1 || !graft_dims_differ(dim, to->dims[to->rank - i]);
    }
    GRAFT_REQUIRE(cx, fits, "'%s' has shape %s, which does not broadcast to %s", name,
                  graft_shape_text(from).text, graft_shape_text(to).text);
    return GRAFT_OK;
}

/* The flat index in `from` of the element that broadcasts to `index` in `to`. */
static inline int64_t graft_broadcast_source(const graft_shape *from, const graft_shape *to,
                                             int64_t index) {
    int64_t source = 0, stride = 1;
    for (int i = 1; i <= from->rank; i++) {
        int64_t length = to->dims[to->rank - i], own = from->dims[from->rank - i];
        if (own > 1) source += index % length * stride;
        stride *= own;
        index /= length;
    }
    return source;
}

/* The same element, as a number; `fallback` if the tensor is omitted. */
static inline double graft_load_broadcast(const graft_tensor *from, const graft_shape *to,
                                          int64_t index, double fallback) {
    if (!graft_present(from)) return fallback;
    return graft_load(from, (size_t)graft_broadcast_source(&from->shape, to, index));
}

/* Writes `from` as it is broadcast to `to`, which is not empty. */
static inline void graft_spread(graft_ctx *cx, void *dst, const graft_tensor *from,
                                const graft_shape *to) {
    int64_t dense[GRAFT_MAX_RANK], repeating[GRAFT_MAX_RANK];
    graft_copy_axis axes[GRAFT_MAX_RANK];
    graft_strides(to, dense);
    graft_broadcast_strides(&from->shape, to, repeating);
    for (int i = 0; i < to->rank; i++)
        axes[i] = (graft_copy_axis){to->dims[i], dense[i], repeating[i]};
    graft_copy_strided(cx, dst, from->data, graft_dtype_size(from->dtype), axes, to->rank);
}

#endif
