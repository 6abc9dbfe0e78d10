/* Ports that may be omitted. */
#ifndef GRAFT_OPS_PORTS_H
#define GRAFT_OPS_PORTS_H

#include "ops/ops.h"

/* Fails if the input is there and surely has another shape. Either shape may be symbolic. */
static inline graft_status graft_require_shape(const graft_call *c, int input, graft_shape wanted) {
    const graft_shape *shape = &c->in[input].shape;
    bool fits = shape->rank == wanted.rank;
    for (int i = 0; fits && i < wanted.rank; i++)
        fits = !graft_dims_differ(shape->dims[i], wanted.dims[i]);
    GRAFT_REQUIRE(c->cx, fits || !graft_present(&c->in[input]), "'%s' has shape %s, not %s",
                  graft_input_name(c, input), graft_shape_text(shape).text,
                  graft_shape_text(&wanted).text);
    return GRAFT_OK;
}

/* graft_widen and graft_wide_output, but NULL for a port that is omitted. */
static inline const void *graft_input_as(const graft_call *c, int input, graft_dtype dtype) {
    return graft_present(&c->in[input]) ? graft_widen(c->cx, &c->in[input], dtype) : NULL;
}
static inline void *graft_output_as(const graft_call *c, int output, graft_dtype dtype) {
    return graft_present(&c->out[output]) ? graft_wide_output(c->cx, &c->out[output], dtype) : NULL;
}

#endif
