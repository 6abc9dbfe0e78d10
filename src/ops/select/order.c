#include "ops/select/order.h"

void graft_order_keys(graft_dtype dtype, const void *data, size_t count, uint64_t *keys) {
    bool real = graft_dtype_is_float(dtype);
    graft_convert(real                 ? GRAFT_F64
                  : dtype == GRAFT_U64 ? dtype
                                       : GRAFT_I64,
                  keys, dtype, data, count);
    if (dtype == GRAFT_U64) return;
    for (size_t i = 0; i < count; i++) {
        double value;
        memcpy(&value, &keys[i], sizeof value);
        keys[i] = real ? graft_real_key(value) : keys[i] ^ GRAFT_KEY_SIGN;
    }
}

const void *graft_move_axis(graft_call *c, graft_around x, bool last) {
    if ((last ? x.inner : x.outer) == 1) return c->in[0].data;
    size_t size = graft_dtype_size(c->in[0].dtype);
    void *moved = graft_scratch(c->cx, graft_tensor_count(&c->in[0]), size);
    if (!moved) return NULL;
    int64_t outer = (int64_t)x.outer, length = (int64_t)x.length, inner = (int64_t)x.inner;
    const graft_copy_axis to_last[] = {
        {outer, length * inner, length * inner}, {inner, length, 1}, {length, 1, inner}};
    const graft_copy_axis to_first[] = {
        {length, outer * inner, inner}, {outer, inner, length * inner}, {inner, 1, 1}};
    graft_copy_strided(c->cx, moved, c->in[0].data, size, last ? to_last : to_first, 3);
    return moved;
}
