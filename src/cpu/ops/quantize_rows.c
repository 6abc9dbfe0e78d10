/* QuantizeRows: DynamicQuantizeLinear for each row alone, along the last axis. A row that holds a
 * NaN or an infinity gets the scale NaN. */
#include "cpu/kernels/quant/quantize.h"
#include "ops/ops.h"

static graft_status infer(graft_call *c) {
    graft_shape rows = c->in[0].shape;
    GRAFT_REQUIRE(c->cx, rows.rank > 0 && rows.dims[rows.rank - 1] != 0, "it needs rows");
    rows.dims[rows.rank - 1] = 1;
    graft_declare_output(c, 0, GRAFT_U8, c->in[0].shape);
    graft_declare_output(c, 1, GRAFT_F32, rows);
    return graft_declare_output(c, 2, GRAFT_U8, rows);
}

static graft_status quantize(graft_call *c) {
    const graft_shape *x = &c->in[0].shape;
    graft_quantize_rows(
        c->cx, &(graft_quantized_rows){c->out[0].data, c->out[1].data, c->out[2].data},
        c->in[0].data, graft_tensor_count(&c->out[1]), (size_t)x->dims[x->rank - 1]);
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    graft_use_kernel(c, "quantize_rows", quantize, 0);
    return graft_ctx_status(c->cx);
}

#define F32 GRAFT_TYPE(GRAFT_F32)
#define U8 GRAFT_TYPE(GRAFT_U8)

const graft_op graft_ops_quantize_rows[] = {
    {"QuantizeRows", GRAFT_PORTS({"x", F32}),
     GRAFT_PORTS({"y", U8}, {"scale", F32}, {"zero_point", U8}), NULL, infer, quantize, prepare,
     .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_ROWWISE},
    {0}};
