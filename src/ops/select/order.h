/* Comparing elements of any type through unsigned keys that have their order. NaN is greatest and
 * equals itself, and the two zeros are equal. */
#ifndef GRAFT_OPS_SELECT_ORDER_H
#define GRAFT_OPS_SELECT_ORDER_H

#include "ops/move/move.h"

#define GRAFT_KEY_SIGN (UINT64_C(1) << 63)

static inline uint64_t graft_real_key(double value) {
    uint64_t bits;
    value += 0.0; /* -0 becomes 0 */
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? UINT64_MAX : bits ^ ((0 - (bits >> 63)) | GRAFT_KEY_SIGN);
}

/* The keys of `count` dense elements of one of GRAFT_SCALAR_TYPES. */
void graft_order_keys(graft_dtype dtype, const void *data, size_t count, uint64_t *keys);

/* Input 0 with its axis moved last, or first: its own data, or a copy in scratch memory. NULL on
 * failure. */
const void *graft_move_axis(graft_call *c, graft_around x, bool last);

#endif
