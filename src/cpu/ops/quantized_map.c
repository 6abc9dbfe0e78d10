/* Element-wise operators from 8-bit quantised values to others. QuantizedTable looks each byte up,
 * and QuantizedMul is as cpu/kernels/quant/bytes.h describes it. */
#include "cpu/kernels/quant/bytes.h"
#include "ops/elementwise/map.h"
#include "ops/quant/quantize.h"

static graft_status infer_table(graft_call *c) {
    GRAFT_REQUIRE(c->cx, graft_shape_equal(&c->in[1].shape, &GRAFT_SHAPE(256)),
                  "the table has shape %s, not [256]", graft_shape_text(&c->in[1].shape).text);
    return graft_declare_output(c, 0, c->in[1].dtype, c->in[0].shape);
}

static graft_status look_up(graft_call *c) {
    graft_mapping m = {GRAFT_KERNELS(c->cx, bytes)->look_up, .operands = 1, .arg = c->in[1].data};
    graft_mapping_run(c->cx, &m, c->out, c->in);
    return GRAFT_OK;
}

static graft_status prepare_table(graft_call *c) {
    graft_use_kernel(c, "table_i8", look_up, 0);
    graft_allow_in_place(c, 0, 0);
    return graft_ctx_status(c->cx);
}

typedef struct attrs {
    graft_floats scales;
    graft_ints zeros;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, scales), GRAFT_FIELD(attrs, zeros), {0}};

static graft_status infer_mul(graft_call *c) {
    const attrs *a = c->attrs;
    graft_dtype dtype = c->in[0].dtype;
    GRAFT_REQUIRE(c->cx, a->scales.len == 3 && a->zeros.len == 3,
                  "it needs three scales and zero points");
    for (size_t i = 0; i < a->zeros.len; i++)
        GRAFT_REQUIRE(c->cx,
                      graft_is_moderate_scale(a->scales.data[i]) &&
                          a->zeros.data[i] >= graft_dtype_lowest(dtype) &&
                          a->zeros.data[i] <= graft_dtype_highest(dtype),
                      "a scale or a zero point is out of range");
    return graft_declare_broadcast(c, dtype);
}

static graft_status multiply(graft_call *c) {
    const attrs *a = c->attrs;
    graft_quantized_product p = {.flip = c->in[0].dtype == GRAFT_I8 ? 128 : 0};
    for (size_t i = 0; i < GRAFT_LEN(p.zeros); i++) p.zeros[i] = (int)a->zeros.data[i] + p.flip;
    memcpy(p.scales, a->scales.data, sizeof p.scales);
    graft_mapping m = {GRAFT_KERNELS(c->cx, bytes)->multiply, .operands = 2, .arg = &p};
    graft_mapping_run(c->cx, &m, c->out, c->in);
    return GRAFT_OK;
}

static graft_status prepare_mul(graft_call *c) {
    graft_use_kernel(c, "mul_i8", multiply, 0);
    return graft_ctx_status(c->cx);
}

static const graft_port result[] = {{"y", GRAFT_BYTES}, {0}};

const graft_op graft_ops_quantized_map[] = {
    {"QuantizedTable", GRAFT_PORTS({"x", GRAFT_BYTES}, {"table", GRAFT_BYTES}), result, NULL,
     infer_table, look_up, prepare_table, .flags = GRAFT_OP_ANY_SHAPE},
    {"QuantizedMul", GRAFT_PORTS({"a", GRAFT_BYTES}, {"b", GRAFT_BYTES | GRAFT_SAME_TYPE}), result,
     fields, infer_mul, multiply, prepare_mul, .flags = GRAFT_OP_ANY_SHAPE},
    {0}};
