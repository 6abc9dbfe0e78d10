/* AscendQuant: clamp(round(x * scale + offset)). AscendDequant: x * deq_scale along `axis`. */
#include "ops/quant/amct.h"
#include "cpu/kernels/quant/quantize.h"
#include "ops/choice.h"
#include "ops/quant/quantize.h"

typedef struct quant_attrs {
    double scale, offset;
    const char *round_mode;
    graft_dtype dst_type;
} quant_attrs;

static int rounding_of(const graft_call *c) {
    static const char *const modes[] = {"Round", "Floor", "Ceil", "Trunc", NULL};
    return graft_choose(c->cx, "round_mode", ((const quant_attrs *)c->attrs)->round_mode, modes);
}

static graft_status infer_quant(graft_call *c) {
    graft_dtype to = ((const quant_attrs *)c->attrs)->dst_type;
    const graft_shape *x = &c->in[0].shape;
    rounding_of(c);
    GRAFT_REQUIRE(c->cx, to == GRAFT_I8 || to == GRAFT_I4, "cannot quantise to %s",
                  graft_dtype_name(to));
    int64_t last = x->rank > 0 ? x->dims[x->rank - 1] : x->rank == 0;
    GRAFT_REQUIRE(c->cx, to == GRAFT_I8 || last < 0 || last % 2 == 0,
                  "int4 needs an even last dimension, but the input is %s",
                  graft_shape_text(x).text);
    return graft_declare_output(c, 0, to, *x);
}

static graft_status quant(graft_call *c) {
    static float (*const roundings[])(float) = {rintf, floorf, ceilf, truncf};
    const quant_attrs *a = c->attrs;
    float (*rounded)(float) = roundings[rounding_of(c)];
    const float *x = graft_widen(c->cx, &c->in[0], GRAFT_F32);
    int8_t *y = graft_wide_output(c->cx, &c->out[0], GRAFT_I8);
    GRAFT_TRY(graft_ctx_status(c->cx));
    float high = (float)graft_dtype_highest(a->dst_type);
    for (size_t i = 0, count = graft_tensor_count(&c->out[0]); i < count; i++)
        y[i] = (int8_t)fminf(fmaxf(rounded(x[i] * (float)a->scale + (float)a->offset), -high - 1),
                             high);
    graft_narrow(&c->out[0], GRAFT_I8, y);
    return GRAFT_OK;
}

static graft_status quant_fast(graft_call *c) {
    const quant_attrs *a = c->attrs;
    graft_quantizer q = {GRAFT_I8, .factor = (float)a->scale, .offset = (float)a->offset};
    graft_quantize(c->cx, &q, c->out[0].data, c->in[0].data, graft_tensor_count(&c->out[0]));
    return GRAFT_OK;
}

static graft_status prepare_quant(graft_call *c) {
    if (c->in[0].dtype == GRAFT_F32 && c->out[0].dtype == GRAFT_I8 && rounding_of(c) == 0)
        graft_use_kernel(c, "quantize_f32", quant_fast, 0);
    return graft_ctx_status(c->cx);
}

typedef struct dequant_attrs {
    int64_t axis; /* 0 if no producer tells it */
} dequant_attrs;

graft_status graft_check_deq_scale(graft_ctx *cx, const graft_tensor *deq_scale) {
    bool packed = deq_scale->dtype == GRAFT_U64 && deq_scale->data;
    for (size_t i = 0; packed && i < graft_tensor_count(deq_scale); i++)
        if ((uint64_t)graft_load_int(deq_scale, i) >> 32)
            return graft_fail(cx, GRAFT_UNSUPPORTED,
                              "deq_scale has some of bits 63..32 set, and how its shift count and "
                              "weight zero point enter the result is not specified");
    return GRAFT_OK;
}

/* For more than one scale. Without an axis, the shapes must tell it. */
static int channel_axis(const graft_call *c) {
    const graft_shape *x = &c->in[0].shape;
    int64_t axis = ((const dequant_attrs *)c->attrs)->axis, count = c->in[1].shape.dims[0];
    if (!axis && x->rank > 2 && x->dims[1] == count && x->dims[x->rank - 1] == count)
        graft_fail(c->cx, GRAFT_INVALID,
                   "no Conv, Gemm or MatMul makes its input, so either of two axes of %s could be "
                   "the channels",
                   graft_shape_text(x).text);
    if (!axis)
        axis = x->rank > 2 && !graft_dims_differ(x->dims[1], count) && x->dims[x->rank - 1] != count
                   ? 1
                   : -1;
    return graft_resolve_axis(c->cx, x->rank, axis);
}

static graft_status infer_dequant(graft_call *c) {
    const graft_tensor *scale = &c->in[1];
    GRAFT_REQUIRE(c->cx, scale->shape.rank <= 1, "deq_scale has shape %s, but must be a vector",
                  graft_shape_text(&scale->shape).text);
    GRAFT_TRY(graft_check_deq_scale(c->cx, scale));
    return graft_declare_output(c, 0, GRAFT_F32, c->in[0].shape);
}

/* The scales are checked against the axis only now: infer first runs before the axis is set. */
static graft_status dequant(graft_call *c) {
    const graft_shape *shape = &c->in[0].shape;
    const graft_tensor *scale = &c->in[1];
    size_t channels = graft_tensor_count(scale), inner = 1;
    GRAFT_TRY(graft_check_deq_scale(c->cx, scale));
    if (channels != 1) {
        int axis = channel_axis(c);
        GRAFT_TRY(graft_ctx_status(c->cx));
        GRAFT_REQUIRE(c->cx, shape->dims[axis] == (int64_t)channels,
                      "deq_scale has %zu values, but axis %d of the input %s holds the channels",
                      channels, axis, graft_shape_text(shape).text);
        inner = (size_t)graft_shape_product(shape, axis + 1, shape->rank);
    }
    const int32_t *x = c->in[0].data;
    float *y = c->out[0].data, *scales = graft_scratch(c->cx, channels, sizeof *scales);
    if (!scales) return graft_ctx_status(c->cx);
    for (size_t k = 0; k < channels; k++) scales[k] = graft_deq_scale(scale, k);
    for (size_t i = 0, count = graft_tensor_count(&c->out[0]); i < count;)
        for (size_t k = 0; k < channels; k++)
            for (size_t end = i + inner; i < end; i++) y[i] = (float)x[i] * scales[k];
    return GRAFT_OK;
}

static const graft_field quant_fields[] = {GRAFT_FIELD(quant_attrs, scale),
                                           GRAFT_FIELD(quant_attrs, offset),
                                           GRAFT_FIELD(quant_attrs, round_mode),
                                           GRAFT_FIELD_OR(quant_attrs, dst_type, GRAFT_I8),
                                           {0}};
static const graft_field dequant_fields[] = {GRAFT_FIELD(dequant_attrs, axis), {0}};

#define F16 GRAFT_TYPE(GRAFT_F16)
#define F32 GRAFT_TYPE(GRAFT_F32)
#define FLAGS (GRAFT_OP_SYMBOLIC | GRAFT_OP_ANY_RANK | GRAFT_OP_FOLDS_LATE)

const graft_op graft_ops_amct[] = {
    {"AscendQuant", GRAFT_PORTS({"x", F16 | F32}),
     GRAFT_PORTS({"y", GRAFT_TYPE(GRAFT_I8) | GRAFT_TYPE(GRAFT_I4)}), quant_fields, infer_quant,
     quant, prepare_quant, .flags = FLAGS},
    {"AscendDequant",
     GRAFT_PORTS({"x", GRAFT_TYPE(GRAFT_I32)}, {"deq_scale", GRAFT_TYPE(GRAFT_U64) | F16}),
     GRAFT_PORTS({"y", F32}), dequant_fields, infer_dequant, dequant, .flags = FLAGS},
    {0}};
