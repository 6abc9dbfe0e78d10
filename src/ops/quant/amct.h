/* What passes know of AscendDequant. */
#ifndef GRAFT_OPS_QUANT_AMCT_H
#define GRAFT_OPS_QUANT_AMCT_H

#include "ops/ops.h"

/* One scale of `deq_scale`: a float16, or a float32 in the low half of a uint64. */
static inline float graft_deq_scale(const graft_tensor *deq_scale, size_t index) {
    if (deq_scale->dtype != GRAFT_U64) return (float)graft_load(deq_scale, index);
    uint32_t bits = (uint32_t)graft_load_int(deq_scale, index);
    float scale;
    memcpy(&scale, &bits, sizeof scale);
    return scale;
}

/* Refuses the fields of the high half, whose meaning is not public. */
graft_status graft_check_deq_scale(graft_ctx *cx, const graft_tensor *deq_scale);

#endif
