/* What the IR operators that only Ascend's dialect needs share. */
#ifndef GRAFT_OPS_ASCEND_ASCEND_H
#define GRAFT_OPS_ASCEND_ASCEND_H

#include "ops/ops.h"
#include <inttypes.h>

#define GRAFT_F16_F32 (GRAFT_TYPE(GRAFT_F16) | GRAFT_TYPE(GRAFT_F32))
#define GRAFT_ASCEND_FLOAT (GRAFT_F16_F32 | GRAFT_TYPE(GRAFT_BF16))

/* Fails if an input surely has another shape than `expected`. Either may have open dimensions. */
static inline graft_status graft_require_shape(graft_ctx *cx, const char *name,
                                               const graft_tensor *input, graft_shape expected) {
    bool fits = input->shape.rank == expected.rank;
    for (int i = 0; fits && i < expected.rank; i++)
        fits = !graft_dims_differ(input->shape.dims[i], expected.dims[i]);
    GRAFT_REQUIRE(cx, fits, "'%s' has shape %s, not %s", name, graft_shape_text(&input->shape).text,
                  graft_shape_text(&expected).text);
    return GRAFT_OK;
}

#endif
