/* QuantizeLinear and DequantizeLinear as in ONNX, and QuantizeRange: the scale and the zero point
 * that DynamicQuantizeLinear chooses. */
#include "ops/quant/quantize.h"
#include "cpu/kernels/elementwise/span.h"
#include "cpu/kernels/quant/quantize.h"
#include <inttypes.h>

typedef struct attrs {
    int64_t axis, block_size;
    graft_dtype output_dtype, precision;
    bool saturate;
} attrs;

enum { X, SCALE, ZERO };

#define HALVES (GRAFT_TYPE(GRAFT_F16) | GRAFT_TYPE(GRAFT_BF16))
#define REALS (GRAFT_TYPE(GRAFT_F32) | HALVES)
#define SCALES (REALS | GRAFT_TYPE(GRAFT_F8E8M0))
#define QUANTS                                                                            \
    (GRAFT_BYTES | GRAFT_TYPE(GRAFT_I16) | GRAFT_TYPE(GRAFT_U16) | GRAFT_NARROW_INTEGER | \
     GRAFT_FLOAT8 | GRAFT_FLOAT6 | GRAFT_TYPE(GRAFT_F4E2M1))

static graft_status check_parameter(graft_call *c, const char *name, const graft_tensor *t) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[X].shape, *own = &t->shape;
    if (!graft_present(t) || x->rank < 0 || graft_may_be_single(t)) return GRAFT_OK;
    int axis = graft_resolve_axis(c->cx, x->rank, a->axis);
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_shape wanted = a->block_size ? *x : GRAFT_SHAPE(x->dims[axis]);
    if (a->block_size && x->dims[axis] > 0)
        wanted.dims[axis] = (x->dims[axis] - 1) / a->block_size + 1;
    bool fits = own->rank == wanted.rank;
    for (int i = 0; fits && i < own->rank; i++)
        fits = !graft_dims_differ(own->dims[i], wanted.dims[i]);
    GRAFT_REQUIRE(c->cx, fits, "the %s has shape %s, but an input of %s needs %s", name,
                  graft_shape_text(own).text, graft_shape_text(x).text,
                  graft_shape_text(&wanted).text);
    return GRAFT_OK;
}

static graft_status declare(graft_call *c, graft_dtype dtype) {
    const attrs *a = c->attrs;
    GRAFT_REQUIRE(c->cx, a->block_size >= 0, "block_size %" PRId64 " is negative", a->block_size);
    GRAFT_TRY(check_parameter(c, "scale", &c->in[SCALE]));
    GRAFT_TRY(check_parameter(c, "zero point", &c->in[ZERO]));
    return graft_declare_output(c, 0, dtype, c->in[X].shape);
}

static graft_status infer_quantize(graft_call *c) {
    const attrs *a = c->attrs;
    graft_dtype zero = c->in[ZERO].dtype, to = zero ? zero : a->output_dtype;
    GRAFT_REQUIRE(c->cx, !a->output_dtype || a->output_dtype == to,
                  "output_dtype is %s, but the zero point is %s", graft_dtype_name(a->output_dtype),
                  graft_dtype_name(zero));
    GRAFT_REQUIRE(c->cx, !to || graft_dtype_in(to, QUANTS | GRAFT_TYPE(GRAFT_I32)),
                  "cannot quantise to %s", graft_dtype_name(to));
    GRAFT_REQUIRE(c->cx, !a->precision || graft_dtype_in(a->precision, GRAFT_FLOAT),
                  "cannot divide in %s", graft_dtype_name(a->precision));
    return declare(c, to ? to : GRAFT_U8);
}

static graft_status infer_dequantize(graft_call *c) {
    graft_dtype to = ((const attrs *)c->attrs)->output_dtype;
    if (!to) to = c->in[SCALE].dtype == GRAFT_F8E8M0 ? GRAFT_F32 : c->in[SCALE].dtype;
    GRAFT_REQUIRE(c->cx, graft_dtype_in(to, REALS), "cannot dequantise to %s",
                  graft_dtype_name(to));
    return declare(c, to);
}

/* ---- The reference kernels ---- */

#define CHUNK 128

/* A run of elements as doubles, each with its own parameters. */
typedef struct chunk {
    size_t first, count;
    double x[CHUNK], scale[CHUNK], zero[CHUNK];
} chunk;

typedef struct job {
    const graft_call *c;
    void (*finish)(const graft_call *c, chunk *k);
    const double *scale, *zero;
    size_t scale_step, zero_step; /* 0 if there is one for all */
    size_t length, inner, block;  /* of the axis, of what follows it, and of a block or 0 */
} job;

static void read_parameters(const job *j, chunk *k) {
    size_t inner = k->first % j->inner, along = k->first / j->inner % j->length;
    size_t outer = k->first / j->inner / j->length;
    size_t blocks = j->block ? (j->length - 1) / j->block + 1 : 0;
    for (size_t i = 0; i < k->count; i++) {
        size_t at = j->block ? (outer * blocks + along / j->block) * j->inner + inner : along;
        k->scale[i] = j->scale[at * j->scale_step];
        k->zero[i] = j->zero[at * j->zero_step];
        if (++inner < j->inner) continue;
        inner = 0;
        if (++along == j->length) along = 0, outer++;
    }
}

static void run_chunks(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    const graft_tensor *x = &j->c->in[X];
    for (chunk k = {.first = begin}; k.first < end; k.first += CHUNK) {
        k.count = GRAFT_MIN(CHUNK, end - k.first);
        graft_convert(GRAFT_F64, k.x, x->dtype,
                      (const char *)x->data + k.first * graft_dtype_size(x->dtype), k.count);
        read_parameters(j, &k);
        j->finish(j->c, &k);
    }
}

static graft_status run(graft_call *c, void (*finish)(const graft_call *, chunk *)) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[X].shape;
    const graft_tensor *scale = &c->in[SCALE], *zero = &c->in[ZERO];
    job j = {c,
             finish,
             graft_widen(c->cx, scale, GRAFT_F64),
             graft_present(zero) ? graft_widen(c->cx, zero, GRAFT_F64) : &(const double){0},
             !graft_is_single(scale),
             graft_present(zero) && !graft_is_single(zero),
             .length = 1,
             .inner = 1};
    if (j.scale_step || j.zero_step) {
        int axis = graft_resolve_axis(c->cx, x->rank, a->axis);
        j.length = (size_t)x->dims[axis];
        j.inner = (size_t)graft_shape_product(x, axis + 1, x->rank);
        j.block = (size_t)a->block_size;
    }
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_parallel_for(c->cx, graft_tensor_count(&c->out[0]), graft_grain(8), run_chunks, &j);
    return GRAFT_OK;
}

static void write_chunk(const graft_call *c, const chunk *k) {
    const graft_tensor *y = &c->out[0];
    graft_convert(y->dtype, (char *)y->data + k->first * graft_dtype_size(y->dtype), GRAFT_F64,
                  k->x, k->count);
}

static double round_to(graft_dtype dtype, double v) {
    if (dtype == GRAFT_F32) return (float)v;
    if (!graft_dtype_in(dtype, HALVES)) return v;
    return graft_decode_float(dtype, graft_encode_float(dtype, v, false));
}

/* The type in which QuantizeLinear divides. */
static graft_dtype precision_of(const graft_call *c) {
    graft_dtype asked = ((const attrs *)c->attrs)->precision, scale = c->in[SCALE].dtype;
    if (asked) return asked;
    return c->in[X].dtype == GRAFT_I32 ? GRAFT_F64 : scale == GRAFT_F8E8M0 ? GRAFT_F32 : scale;
}

/* NaN becomes the least integer. */
static void quantize_chunk(const graft_call *c, chunk *k) {
    graft_dtype to = c->out[0].dtype, p = precision_of(c);
    for (size_t i = 0; i < k->count; i++)
        k->x[i] = round_to(p, round_to(p, k->x[i]) / round_to(p, k->scale[i]));
    if (graft_dtype_is_float(to)) {
        bool saturate = ((const attrs *)c->attrs)->saturate || to == GRAFT_F4E2M1;
        uint8_t *y = (uint8_t *)c->out[0].data + k->first;
        for (size_t i = 0; i < k->count; i++)
            y[i] = (uint8_t)graft_encode_float(to, k->zero[i] != 0 ? k->x[i] + k->zero[i] : k->x[i],
                                               saturate);
        return;
    }
    double low = graft_dtype_lowest(to), high = graft_dtype_highest(to);
    for (size_t i = 0; i < k->count; i++)
        k->x[i] = fmin(fmax(rint(k->x[i]) + k->zero[i], low), high);
    write_chunk(c, k);
}

static void dequantize_chunk(const graft_call *c, chunk *k) {
    for (size_t i = 0; i < k->count; i++)
        k->x[i] = (float)(k->x[i] - k->zero[i]) * (float)k->scale[i];
    write_chunk(c, k);
}

static graft_status quantize(graft_call *c) { return run(c, quantize_chunk); }
static graft_status dequantize(graft_call *c) { return run(c, dequantize_chunk); }

/* ---- The fast kernel for any integers that float32 holds, by tensor, axis or whole blocks ---- */

#define SHORT_INTEGERS \
    (GRAFT_BYTES | GRAFT_TYPE(GRAFT_I16) | GRAFT_TYPE(GRAFT_U16) | GRAFT_NARROW_INTEGER)

/* Sees each tensor as [outer, blocks, block, inner], over which the parameters broadcast. */
static graft_status map(graft_call *c) {
    const attrs *a = c->attrs;
    graft_tensor y = c->out[0], x[] = {c->in[X], c->in[SCALE], c->in[ZERO]};
    x[X].data = (void *)graft_widen(c->cx, &x[X], x[X].dtype); /* aligned */
    GRAFT_TRY(graft_ctx_status(c->cx));
    float no_zero = 0;
    if (!graft_present(&x[ZERO])) x[ZERO] = (graft_tensor){GRAFT_F32, .data = &no_zero};
    for (int k = SCALE; k <= ZERO; k++) {
        const graft_shape *shape = &c->in[X].shape;
        if (graft_is_single(&x[k])) {
            x[k].shape.rank = 0;
            continue;
        }
        int axis = graft_resolve_axis(c->cx, shape->rank, a->axis);
        int64_t outer = graft_shape_product(shape, 0, axis), block = GRAFT_MAX(a->block_size, 1);
        int64_t blocks = shape->dims[axis] / block,
                inner = graft_shape_product(shape, axis + 1, shape->rank);
        y.shape = x[X].shape = GRAFT_SHAPE(outer, blocks, block, inner);
        x[k].shape =
            a->block_size ? GRAFT_SHAPE(outer, blocks, 1, inner) : GRAFT_SHAPE(blocks, 1, 1);
    }
    graft_mapping_run(c->cx, c->state, &y, x);
    return GRAFT_OK;
}

static graft_status prepare_map(graft_call *c, const char *op) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[X].shape;
    bool varies = !graft_is_single(&c->in[SCALE]) || !graft_is_single_or_absent(&c->in[ZERO]);
    if (varies && a->block_size &&
        x->dims[graft_resolve_axis(c->cx, x->rank, a->axis)] % a->block_size)
        return GRAFT_OK;
    graft_mapping *m = graft_use_kernel(c, "elementwise_typed", map, sizeof *m);
    if (!m) return graft_ctx_status(c->cx);
    *m = graft_mapping_for(c->cx, op, GRAFT_F32, 3);
    m->parameters[0].real = graft_dtype_lowest(c->out[0].dtype);
    m->parameters[1].real = graft_dtype_highest(c->out[0].dtype);
    return GRAFT_OK;
}

/* ---- The fast kernels, between float32 and 8 bits ---- */

static graft_status quantize_fast(graft_call *c) {
    graft_quantizer q = {c->out[0].dtype, .divisor = (float)graft_load(&c->in[SCALE], 0),
                         .zero = (int)graft_load_parameter(&c->in[ZERO], 0, 0)};
    if (q.divisor == 0) return quantize(c);
    graft_quantize(c->cx, &q, c->out[0].data, c->in[X].data, graft_tensor_count(&c->out[0]));
    return GRAFT_OK;
}

static graft_status prepare_quantize(graft_call *c) {
    if (c->in[X].dtype == GRAFT_F32 && c->in[SCALE].dtype == GRAFT_F32 &&
        precision_of(c) == GRAFT_F32 && graft_dtype_in(c->out[0].dtype, GRAFT_BYTES) &&
        graft_is_single(&c->in[SCALE]) && graft_is_single_or_absent(&c->in[ZERO]))
        graft_use_kernel(c, "quantize_f32", quantize_fast, 0);
    else if (precision_of(c) == GRAFT_F32 && c->in[X].dtype != GRAFT_I32 &&
             graft_dtype_in(c->out[0].dtype, SHORT_INTEGERS))
        return prepare_map(c, "QuantizeLinear");
    return graft_ctx_status(c->cx);
}

static graft_status dequantize_fast(graft_call *c) {
    graft_dequantization d = *(const graft_dequantization *)c->state;
    d.x = c->in[X].data;
    d.scales = c->in[SCALE].data;
    d.zeros = c->in[ZERO].data;
    d.y = c->out[0].data;
    graft_dequantize(c->cx, &d);
    return GRAFT_OK;
}

static graft_status prepare_dequantize(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_tensor *x = &c->in[X], *zero = &c->in[ZERO];
    size_t count = graft_tensor_count(x), length = graft_tensor_count(&c->in[SCALE]);
    bool is_bias = x->dtype == GRAFT_I32 && !graft_present(zero);
    if (!is_bias && !graft_dtype_in(x->dtype, SHORT_INTEGERS)) return GRAFT_OK;
    int axis = length == 1 ? -1 : graft_resolve_axis(c->cx, x->shape.rank, a->axis);
    size_t inner = (size_t)graft_shape_product(&x->shape, axis + 1, x->shape.rank);
    if (!graft_dtype_in(x->dtype, GRAFT_BYTES) || c->in[SCALE].dtype != GRAFT_F32 ||
        c->out[0].dtype != GRAFT_F32 || a->block_size || inner == 1 ||
        (graft_present(zero) && graft_tensor_count(zero) != length))
        return prepare_map(c, "DequantizeLinear");
    graft_dequantization *d = graft_use_kernel(c, "dequantize_f32", dequantize_fast, sizeof *d);
    if (d)
        *d = (graft_dequantization){
            .is_signed = x->dtype == GRAFT_I8, .count = count, .inner = inner, .length = length};
    return graft_ctx_status(c->cx);
}

/* ---- QuantizeRange ---- */

static graft_status infer_range(graft_call *c) {
    GRAFT_TRY(graft_declare_output(c, 0, GRAFT_F32, GRAFT_SCALAR_SHAPE));
    return graft_declare_output(c, 1, GRAFT_U8, GRAFT_SCALAR_SHAPE);
}

/* The specification divides 0 by 0 if all elements are 0. The scale is then 1. */
static graft_status store_range(graft_call *c, float low, float high) {
    float scale = high > low ? (high - low) / 255 : 1;
    *(float *)c->out[0].data = scale;
    *(uint8_t *)c->out[1].data = (uint8_t)rintf(fminf(fmaxf(-low / scale, 0), 255));
    return GRAFT_OK;
}

static graft_status range(graft_call *c) {
    const float *x = c->in[X].data;
    float low = 0, high = 0;
    for (size_t i = 0, count = graft_tensor_count(&c->in[X]); i < count; i++)
        low = fminf(low, x[i]), high = fmaxf(high, x[i]);
    return store_range(c, low, high);
}

static graft_status range_fast(graft_call *c) {
    float bounds[2] = {0, 0};
    GRAFT_TRY(graft_find_range(c->cx, c->in[X].data, graft_tensor_count(&c->in[X]), bounds));
    return store_range(c, bounds[0], bounds[1]);
}

static graft_status prepare_range(graft_call *c) {
    graft_use_kernel(c, "range_f32", range_fast, 0);
    return graft_ctx_status(c->cx);
}

#define SHARED_FIELDS \
    GRAFT_FIELD_OR(attrs, axis, 1), GRAFT_FIELD(attrs, block_size), GRAFT_FIELD(attrs, output_dtype)
static const graft_field quantize_fields[] = {
    SHARED_FIELDS, GRAFT_FIELD(attrs, precision), GRAFT_FIELD_OR(attrs, saturate, 1), {0}};
static const graft_field dequantize_fields[] = {SHARED_FIELDS, {0}};

#define I32 GRAFT_TYPE(GRAFT_I32)
#define F32 GRAFT_TYPE(GRAFT_F32)
#define OPEN (GRAFT_OP_SYMBOLIC | GRAFT_OP_ANY_RANK)

const graft_op graft_ops_quantize[] = {
    {"QuantizeLinear",
     GRAFT_PORTS({"x", REALS | I32}, {"scale", SCALES | I32},
                 {"zero_point", QUANTS | I32 | GRAFT_MAY_OMIT}),
     GRAFT_PORTS({"y", QUANTS | I32}), quantize_fields, infer_quantize, quantize, prepare_quantize,
     .flags = OPEN | GRAFT_OP_TYPE_DEPENDENT},
    {"DequantizeLinear",
     GRAFT_PORTS({"x", QUANTS | I32 | GRAFT_UNALIGNED}, {"scale", SCALES},
                 {"zero_point", QUANTS | I32 | GRAFT_SAME_TYPE | GRAFT_MAY_OMIT}),
     GRAFT_PORTS({"y", REALS}), dequantize_fields, infer_dequantize, dequantize, prepare_dequantize,
     .flags = OPEN | GRAFT_OP_FOLDS_LATE},
    {"QuantizeRange", GRAFT_PORTS({"x", F32}),
     GRAFT_PORTS({"scale", F32}, {"zero_point", GRAFT_TYPE(GRAFT_U8)}), NULL, infer_range, range,
     prepare_range, .flags = OPEN},
    {0}};
