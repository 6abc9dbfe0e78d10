/* What passes and fused operators know of QuantizeLinear and DequantizeLinear. */
#ifndef GRAFT_OPS_QUANT_QUANTIZE_H
#define GRAFT_OPS_QUANT_QUANTIZE_H

#include "ops/ops.h"

#define GRAFT_BYTES (GRAFT_TYPE(GRAFT_I8) | GRAFT_TYPE(GRAFT_U8))

/* Whether it surely has one element. */
static inline bool graft_is_single(const graft_tensor *t) {
    return t->shape.rank >= 0 && graft_shape_product(&t->shape, 0, t->shape.rank) == 1;
}

static inline bool graft_is_single_or_absent(const graft_tensor *t) {
    return !graft_present(t) || graft_is_single(t);
}

/* Whether it has one element, or may have once its sizes are known. */
static inline bool graft_may_be_single(const graft_tensor *t) {
    for (int i = 0; i < t->shape.rank; i++)
        if (graft_dims_differ(t->shape.dims[i], 1)) return false;
    return true;
}

/* An element of a scale or zero point that may have just one, or be omitted. */
static inline double graft_load_parameter(const graft_tensor *t, size_t index, double fallback) {
    if (!graft_present(t)) return fallback;
    return graft_load(t, graft_is_single(t) ? 0 : index);
}

#endif
