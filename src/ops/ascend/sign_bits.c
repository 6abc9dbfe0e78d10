/* SignBitsPack and SignBitsUnpack. Bit k of byte j is set if element 8j + k is not negative. */
#include "ops/ascend/ascend.h"

typedef struct {
    int64_t size;
    graft_dtype dtype;
} attrs;
static const graft_field pack_fields[] = {GRAFT_FIELD(attrs, size), {0}};
static const graft_field unpack_fields[] = {
    GRAFT_FIELD(attrs, size), GRAFT_FIELD_OR(attrs, dtype, GRAFT_F32), {0}};

/* Declares `count` elements as `size` rows. */
static graft_status declare_rows(graft_call *c, graft_dtype dtype, int64_t count) {
    int64_t size = ((const attrs *)c->attrs)->size;
    GRAFT_REQUIRE(c->cx, size > 0, "'size' is %" PRId64 ", not 1 or more", size);
    GRAFT_REQUIRE(c->cx, count < 0 || count % size == 0,
                  "'size' %" PRId64 " does not divide the %" PRId64 " elements of the result", size,
                  count);
    return graft_declare_output(c, 0, dtype,
                                GRAFT_SHAPE(size, count < 0 ? GRAFT_UNKNOWN : count / size));
}

static graft_status infer_pack(graft_call *c) {
    GRAFT_TRY(graft_require_shape(c, 0, GRAFT_SHAPE(GRAFT_UNKNOWN)));
    int64_t n = c->in[0].shape.dims[0];
    return declare_rows(c, GRAFT_U8, n < 0 ? GRAFT_UNKNOWN : (n + 7) / 8);
}

static graft_status infer_unpack(graft_call *c) {
    GRAFT_TRY(graft_require_shape(c, 0, GRAFT_SHAPE(GRAFT_UNKNOWN)));
    return declare_rows(c, ((const attrs *)c->attrs)->dtype,
                        graft_dim_mul(c->cx, c->in[0].shape.dims[0], 8));
}

static graft_status pack(graft_call *c) {
    const float *x = graft_widen(c->cx, &c->in[0], GRAFT_F32);
    GRAFT_TRY(graft_ctx_status(c->cx));
    uint8_t *y = c->out[0].data;
    size_t n = graft_tensor_count(&c->in[0]);
    for (size_t i = 0; i < n; i += 8) {
        unsigned bits = 0;
        for (size_t k = 0; k < GRAFT_MIN(n - i, 8); k++) bits |= (unsigned)(x[i + k] >= 0) << k;
        y[i / 8] = (uint8_t)bits;
    }
    return GRAFT_OK;
}

static graft_status unpack(graft_call *c) {
    const uint8_t *x = c->in[0].data;
    float *y = graft_wide_output(c->cx, &c->out[0], GRAFT_F32);
    GRAFT_TRY(graft_ctx_status(c->cx));
    size_t n = graft_tensor_count(&c->out[0]);
    for (size_t i = 0; i < n; i++) y[i] = (float)((x[i / 8] >> i % 8 & 1) * 2 - 1);
    graft_narrow(&c->out[0], GRAFT_F32, y);
    return GRAFT_OK;
}

const graft_op graft_ops_sign_bits[] = {
    {"SignBitsPack", GRAFT_PORTS({"x", GRAFT_F16_F32}), GRAFT_PORTS({"y", GRAFT_TYPE(GRAFT_U8)}),
     pack_fields, infer_pack, pack, .flags = GRAFT_OP_SYMBOLIC},
    {"SignBitsUnpack", GRAFT_PORTS({"x", GRAFT_TYPE(GRAFT_U8)}), GRAFT_PORTS({"y", GRAFT_F16_F32}),
     unpack_fields, infer_unpack, unpack, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
