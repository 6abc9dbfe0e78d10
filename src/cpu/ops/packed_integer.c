/* The packed int8 products, and QuantizedAdd, which shares their epilogue: the sum of two tensors
 * of quantised values, as graft_quantize_kernels describes it. */
#include "cpu/ops/packed_integer.h"
#include "ops/broadcast.h"
#include "ops/quant/quantize.h"

enum {
    X = GRAFT_PACKED_INT_X,
    WEIGHTS = GRAFT_PACKED_INT_WEIGHTS,
    X_ZERO = GRAFT_PACKED_INT_X_ZERO,
    BIAS = GRAFT_PACKED_INT_BIAS,
    X_SCALE = GRAFT_PACKED_INT_X_SCALE,
    SCALE = GRAFT_PACKED_INT_SCALE,
    SHIFT = GRAFT_PACKED_INT_SHIFT,
    RESIDUAL = GRAFT_PACKED_INT_RESIDUAL
};

typedef struct attrs {
    graft_conv_attrs conv;
    bool transposed, asymmetric;
    bool by_row;              /* x has a scale and a zero point for each row */
    graft_ints weights_shape; /* as ONNX has it; a matrix is [k, n] */
    graft_floats middle;      /* none, or low, high, scale, residual_scale and offset */
    bool rounds;
    GRAFT_ACTIVATION_ATTRS;
    graft_dtype y_dtype;
    double y_divisor, y_factor, y_offset;
    int64_t y_zero;
} attrs;

#define MIDDLE_NUMBERS 5

#define EPILOGUE_FIELDS                                                                     \
    GRAFT_FIELD(attrs, middle), GRAFT_FIELD(attrs, rounds), GRAFT_ACTIVATION_FIELDS(attrs), \
        GRAFT_FIELD(attrs, y_dtype), GRAFT_FIELD(attrs, y_divisor),                         \
        GRAFT_FIELD_OR(attrs, y_factor, 1), GRAFT_FIELD(attrs, y_offset),                   \
        GRAFT_FIELD(attrs, y_zero)
#define PRODUCT_FIELDS \
    GRAFT_FIELD(attrs, asymmetric), GRAFT_FIELD(attrs, weights_shape), EPILOGUE_FIELDS

void graft_set_epilogue(graft_node *node, const graft_epilogue *e) {
    const float middle[MIDDLE_NUMBERS] = {e->low, e->high, e->scale, e->residual_scale, e->offset};
    if (e->middle) graft_set_floats(node, "middle", (graft_floats){middle, MIDDLE_NUMBERS});
    if (e->rounds) graft_set_bool(node, "rounds", true);
    if (e->activation.kind != GRAFT_ACT_NONE) graft_set_activation(node, &e->activation);
    graft_set_dtype(node, "y_dtype", e->y.dtype);
    if (e->y.divisor != 0) graft_set_float(node, "y_divisor", e->y.divisor);
    if (e->y.factor != 1) graft_set_float(node, "y_factor", e->y.factor);
    if (e->y.offset != 0) graft_set_float(node, "y_offset", e->y.offset);
    if (e->y.zero) graft_set_int(node, "y_zero", e->y.zero);
}

static graft_status read_epilogue(const graft_call *c, graft_dtype residual, graft_epilogue *e) {
    const attrs *a = c->attrs;
    const uint64_t results = GRAFT_BYTES | GRAFT_TYPE(GRAFT_I32) | GRAFT_TYPE(GRAFT_F32);
    GRAFT_REQUIRE(c->cx,
                  graft_dtype_in(a->y_dtype, results) && a->y_zero >= INT8_MIN &&
                      a->y_zero <= UINT8_MAX &&
                      (a->middle.len == MIDDLE_NUMBERS || (!a->middle.len && !residual)),
                  "its epilogue is malformed");
    *e = (graft_epilogue){.middle = a->middle.len > 0,
                          .rounds = a->rounds,
                          .residual = residual,
                          .activation = GRAFT_ACTIVATION_OF(c->cx, a),
                          .y = {a->y_dtype, (float)a->y_divisor, (float)a->y_factor,
                                (float)a->y_offset, (int)a->y_zero}};
    float *const numbers[] = {&e->low, &e->high, &e->scale, &e->residual_scale, &e->offset};
    for (size_t i = 0; i < a->middle.len; i++) *numbers[i] = a->middle.data[i];
    return graft_ctx_status(c->cx);
}

/* ---- The products ---- */

graft_status graft_packed_integer_shape(graft_ctx *cx, const graft_conv_attrs *conv,
                                        bool transposed, const graft_shape *x,
                                        const graft_shape *weights, graft_conv_shape *shape) {
    GRAFT_TRY(graft_conv_resolve(cx, conv, transposed, x, weights, shape));
    shape->window.channels = transposed ? weights->dims[0] : weights->dims[1] * shape->groups;
    graft_window_widen(&shape->window);
    return GRAFT_OK;
}

static graft_status resolve(const graft_call *c, graft_conv_shape *shape, graft_shape *y) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[X].shape;
    graft_shape w = graft_shape_from(c->cx, a->weights_shape);
    size_t bytes;
    GRAFT_TRY(graft_shape_bytes(c->cx, GRAFT_I8, &w, &bytes));
    *y = *x;
    if (*(const bool *)c->variant) {
        GRAFT_TRY(graft_packed_integer_shape(c->cx, &a->conv, a->transposed, x, &w, shape));
        GRAFT_REQUIRE(c->cx, graft_int8_serves(shape), "no kernel serves it");
        for (int i = 1; i < x->rank - 1; i++)
            y->dims[i] = shape->window.axis[GRAFT_SPATIAL_AXES + i + 1 - x->rank].out;
    } else {
        GRAFT_REQUIRE(c->cx,
                      bytes && w.rank == 2 && x->rank > 0 &&
                          !graft_dims_differ(x->dims[x->rank - 1], w.dims[0]),
                      "cannot multiply %s by %s", graft_shape_text(x).text,
                      graft_shape_text(&w).text);
        *shape =
            graft_int8_matrix_shape(graft_shape_product(x, 0, x->rank - 1), w.dims[0], w.dims[1]);
    }
    y->dims[x->rank - 1] = shape->filters;
    return GRAFT_OK;
}

static bool has_one_for_each_row(const graft_call *c, int input, graft_dtype dtype) {
    const graft_shape *x = &c->in[X].shape, *own = &c->in[input].shape;
    bool fits = c->in[input].dtype == dtype && own->rank == x->rank;
    for (int i = 0; fits && i < x->rank; i++)
        fits = !graft_dims_differ(own->dims[i], i < x->rank - 1 ? x->dims[i] : 1);
    return fits;
}

static bool has_its_parameters(const graft_call *c) {
    if (((const attrs *)c->attrs)->by_row)
        return has_one_for_each_row(c, X_ZERO, GRAFT_U8) &&
               has_one_for_each_row(c, X_SCALE, GRAFT_F32);
    return graft_is_single_or_absent(&c->in[X_ZERO]) && graft_is_single_or_absent(&c->in[X_SCALE]);
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    graft_conv_shape shape;
    graft_shape y;
    graft_epilogue e;
    GRAFT_TRY(resolve(c, &shape, &y));
    GRAFT_TRY(read_epilogue(c, c->in[RESIDUAL].dtype, &e));
    size_t size = graft_int8_packed_size(c->cx, &shape, a->asymmetric);
    GRAFT_TRY(graft_require_length(c->cx, "weights", &c->in[WEIGHTS], (int64_t)size));
    GRAFT_TRY(graft_require_length(c->cx, "bias", &c->in[BIAS], shape.filters));
    GRAFT_TRY(graft_require_length(c->cx, "scale", &c->in[SCALE], shape.filters));
    GRAFT_TRY(graft_require_length(c->cx, "shift", &c->in[SHIFT], shape.filters));
    GRAFT_REQUIRE(c->cx, has_its_parameters(c),
                  "the input's scale and zero point must be single numbers, or one for each row");
    const graft_shape *residual = &c->in[RESIDUAL].shape;
    bool alike = !e.residual || residual->rank == y.rank;
    for (int i = 0; e.residual && alike && i < y.rank; i++)
        alike = !graft_dims_differ(residual->dims[i], y.dims[i]);
    GRAFT_REQUIRE(c->cx, alike, "the residual is %s, but the product is %s",
                  graft_shape_text(residual).text, graft_shape_text(&y).text);
    graft_set_flops(c, graft_conv_flops(&shape));
    return graft_declare_output(c, 0, a->y_dtype, y);
}

/* Without what may change from run to run. */
static graft_status describe(const graft_call *c, graft_int8_product *p) {
    graft_shape y;
    *p = (graft_int8_product){.asymmetric = ((const attrs *)c->attrs)->asymmetric,
                              .x_is_signed = c->in[X].dtype == GRAFT_I8};
    GRAFT_TRY(resolve(c, &p->shape, &y));
    return read_epilogue(c, c->in[RESIDUAL].dtype, &p->epilogue);
}

static graft_status multiply(graft_call *c, graft_int8_product *p) {
    p->x = c->in[X].data;
    p->weights = c->in[WEIGHTS].data;
    bool by_row = ((const attrs *)c->attrs)->by_row;
    p->x_zero = by_row ? 0 : (int)graft_load_parameter(&c->in[X_ZERO], 0, 0);
    p->x_scale = by_row ? 1 : (float)graft_load_parameter(&c->in[X_SCALE], 0, 1);
    p->row_zeros = by_row ? c->in[X_ZERO].data : NULL;
    p->row_scales = by_row ? c->in[X_SCALE].data : NULL;
    p->bias = c->in[BIAS].data;
    p->scale = c->in[SCALE].data;
    p->shift = c->in[SHIFT].data;
    p->residual = c->in[RESIDUAL].data;
    p->y = c->out[0].data;
    return graft_int8_multiply(c->cx, p);
}

static graft_status run_unprepared(graft_call *c) {
    graft_int8_product p;
    GRAFT_TRY(describe(c, &p));
    return multiply(c, &p);
}

static graft_status run_prepared(graft_call *c) { return multiply(c, c->state); }

static graft_status prepare(graft_call *c) {
    graft_int8_product p;
    GRAFT_TRY(describe(c, &p));
    graft_int8_product *kept =
        graft_use_kernel(c, graft_int8_kernel_name(&p.shape), run_prepared, sizeof p);
    if (kept) *kept = p;
    if (c->in[RESIDUAL].dtype == c->out[0].dtype) graft_allow_in_place(c, 0, RESIDUAL);
    return graft_ctx_status(c->cx);
}

/* ---- QuantizedAdd ---- */

static graft_status infer_add(graft_call *c) {
    graft_epilogue e;
    GRAFT_TRY(read_epilogue(c, c->in[1].dtype, &e));
    GRAFT_REQUIRE(c->cx, e.y.dtype == c->in[0].dtype, "its result must be of its inputs' type");
    return graft_declare_output(c, 0, e.y.dtype,
                                graft_shape_broadcast(c->cx, &c->in[0].shape, &c->in[1].shape));
}

static graft_status add(graft_call *c) {
    size_t count = graft_tensor_count(&c->out[0]);
    graft_epilogue e;
    GRAFT_TRY(read_epilogue(c, c->in[1].dtype, &e));
    uint8_t *operands[2];
    for (int i = 0; i < 2; i++) {
        operands[i] = c->in[i].data;
        if (graft_tensor_count(&c->in[i]) == count) continue;
        if (!(operands[i] = graft_scratch(c->cx, count, 1))) return graft_ctx_status(c->cx);
        graft_spread(c->cx, operands[i], &c->in[i], &c->out[0].shape);
    }
    graft_quantized_add(c->cx, &e, c->out[0].data, operands[0], operands[1], count);
    return GRAFT_OK;
}

static graft_status prepare_add(graft_call *c) {
    graft_use_kernel(c, "add_i8", add, 0);
    for (int i = 0; i < 2; i++)
        if (graft_tensor_count(&c->in[i]) == graft_tensor_count(&c->out[0]))
            graft_allow_in_place(c, 0, i);
    return graft_ctx_status(c->cx);
}

#define F32 GRAFT_TYPE(GRAFT_F32)
static const graft_port inputs[] = {{"x", GRAFT_BYTES},
                                    {"weights", GRAFT_TYPE(GRAFT_U8)},
                                    {"x_zero", GRAFT_BYTES | GRAFT_SAME_TYPE | GRAFT_MAY_OMIT},
                                    {"bias", GRAFT_TYPE(GRAFT_I32) | GRAFT_MAY_OMIT},
                                    {"x_scale", GRAFT_FLOAT | GRAFT_MAY_OMIT},
                                    {"scale", F32 | GRAFT_MAY_OMIT},
                                    {"shift", F32 | GRAFT_MAY_OMIT},
                                    {"residual", GRAFT_BYTES | F32 | GRAFT_MAY_OMIT},
                                    {0}};
static const graft_port outputs[] = {{"y", GRAFT_BYTES | GRAFT_TYPE(GRAFT_I32) | F32}, {0}};
static const graft_field matmul_fields[] = {PRODUCT_FIELDS, GRAFT_FIELD(attrs, by_row), {0}};
static const graft_field conv_fields[] = {
    GRAFT_CONV_FIELDS, GRAFT_FIELD(attrs, transposed), PRODUCT_FIELDS, {0}};
static const graft_field add_fields[] = {EPILOGUE_FIELDS, {0}};

const graft_op graft_ops_packed_integer[] = {
    {"PackedMatMulInteger", inputs, outputs, matmul_fields, infer, run_unprepared, prepare,
     &(const bool){false}, .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_ROWWISE},
    {"PackedConvInteger", inputs, outputs, conv_fields, infer, run_unprepared, prepare,
     &(const bool){true}, .flags = GRAFT_OP_SYMBOLIC},
    {"QuantizedAdd", GRAFT_PORTS({"a", GRAFT_BYTES}, {"b", GRAFT_BYTES | GRAFT_SAME_TYPE}), outputs,
     add_fields, infer_add, add, prepare_add, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
