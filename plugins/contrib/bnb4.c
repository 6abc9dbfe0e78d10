/* MatMulBnb4: weights in the 4-bit codes of bitsandbytes, two a byte with the first on top.
 * Constant ones are widened to float32 once, as the model loads. */
#include "contrib.h"

typedef struct {
    int64_t K, N, block_size;
    bool normal_float;
} attrs;
const graft_field bnb4_fields[] = {GRAFT_FIELD(attrs, K),
                                   GRAFT_FIELD(attrs, N),
                                   GRAFT_FIELD(attrs, block_size),
                                   GRAFT_FIELD(attrs, normal_float),
                                   {0}};

graft_status bnb4_parse(const graft_onnx_node *src, graft_node *dst) {
    static const char *const sizes[] = {"K", "N", "block_size"};
    for (size_t i = 0; i < GRAFT_LEN(sizes); i++) {
        graft_onnx_require(src, sizes[i]);
        graft_set_int(dst, sizes[i], graft_onnx_int(src, sizes[i], 0));
    }
    int64_t type = graft_onnx_int(src, "quant_type", -1);
    GRAFT_REQUIRE(graft_onnx_ctx(src), type == 0 || type == 1,
                  "attribute 'quant_type' must be 0 for FP4 or 1 for NF4");
    graft_set_bool(dst, "normal_float", type);
    graft_set_bool(dst, "transB", graft_onnx_int(src, "transB", 1));
    graft_onnx_has(src, "training_mode"); /* changes no result */
    return GRAFT_OK;
}

graft_status bnb4_expand(const graft_node *node, graft_builder *b) {
    graft_value x = graft_data(b, 0);
    graft_node *scales = GRAFT_EMIT(b, "Cast", graft_data(b, 2));
    graft_set_dtype(scales, "to", GRAFT_F32);
    graft_node *weights =
        GRAFT_EMIT(b, "DequantizeBnb4", graft_data(b, 1), graft_output(scales, 0));
    graft_inherit_attrs(weights, node);
    graft_node *product =
        GRAFT_EMIT(b, "MatMul", x, GRAFT_APPLY(b, "CastLike", graft_output(weights, 0), x));
    graft_inherit_attrs(product, node);
    return graft_yield(b, 0, graft_output(product, 0));
}

graft_status bnb4_infer(graft_call *c) {
    const attrs *a = c->attrs;
    GRAFT_REQUIRE(c->cx,
                  a->K >= 0 && a->K <= INT32_MAX && a->N >= 0 && a->N <= INT32_MAX &&
                      a->block_size > 0 && a->block_size <= INT32_MAX,
                  "K, N or block_size is out of range");
    size_t count = (size_t)(a->K * a->N), block = (size_t)a->block_size;
    GRAFT_REQUIRE(c->cx,
                  graft_tensor_count(&c->in[0]) >= (count + 1) / 2 &&
                      graft_tensor_count(&c->in[1]) >= (count + block - 1) / block,
                  "'B' or 'absmax' is too short for K, N and block_size");
    return graft_declare_output(c, 0, GRAFT_F32, (graft_shape){2, {a->N, a->K}});
}

/* FP4 has a sign, two bits of exponent and one of fraction. NF4 has quantiles of the normal
 * distribution (Dettmers and others, "QLoRA", appendix E). */
static const float levels[2][16] = {
    {0, 1 / 192.F, 2 / 3.F, 1, 1 / 3.F, 0.5F, 1 / 6.F, 0.25F, -0.F, -1 / 192.F, -2 / 3.F, -1,
     -1 / 3.F, -0.5F, -1 / 6.F, -0.25F},
    {-1, -0.6961928009986877F, -0.5250730514526367F, -0.39491748809814453F, -0.28444138169288635F,
     -0.18477343022823334F, -0.09105003625154495F, 0, 0.07958029955625534F, 0.16093020141124725F,
     0.24611230194568634F, 0.33791524171829224F, 0.44070982933044434F, 0.5626170039176941F,
     0.7229568362236023F, 1}};

static void widen_blocks(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const graft_call *c = arg;
    const attrs *a = c->attrs;
    const uint8_t *codes = c->in[0].data;
    const float *absmax = c->in[1].data, *level = levels[a->normal_float];
    float *y = c->out[0].data;
    size_t size = (size_t)a->block_size, count = (size_t)(a->K * a->N);
    for (size_t block = begin; block < end; block++)
        for (size_t i = block * size; i < (block + 1) * size && i < count; i++)
            y[i] = level[codes[i / 2] >> (i % 2 ? 0 : 4) & 15] * absmax[block];
}

graft_status bnb4_run(graft_call *c) {
    size_t size = (size_t)((const attrs *)c->attrs)->block_size;
    graft_parallel_for(c->cx, (graft_tensor_count(&c->out[0]) + size - 1) / size, 65536 / size + 1,
                       widen_blocks, c);
    return GRAFT_OK;
}
