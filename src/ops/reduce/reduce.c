/* The Reduce* family, and SquareSumV1. */
#include "cpu/kernels/elementwise/cast.h"
#include "ops/reduce/fold.h"

typedef struct {
    graft_ints axis;
    bool keep_dims, noop_with_empty_axes;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, axis),
                                     GRAFT_FIELD(attrs, keep_dims),
                                     GRAFT_FIELD(attrs, noop_with_empty_axes),
                                     {0}};

typedef struct {
    const graft_fold *fold;
    graft_opcode finish; /* GRAFT_DO_DIV divides by the number of terms */
    graft_fold_kind kind;
} variant;

static graft_axes reduced_axes(const graft_call *c) {
    const attrs *a = c->attrs;
    int rank = c->in[0].shape.rank;
    if (a->axis.len == 0 && !a->noop_with_empty_axes) return graft_all_axes(rank);
    return graft_axis_set(c->cx, rank, a->axis);
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    bool known = true;
    for (size_t i = 0; i < a->axis.len; i++) known &= !graft_is_symbol(a->axis.data[i]);
    graft_shape shape = known ? graft_shape_reduce(&c->in[0].shape, reduced_axes(c), a->keep_dims)
                              : GRAFT_UNKNOWN_SHAPE;
    return graft_declare_output(c, 0, c->in[0].dtype, shape);
}

static size_t terms(const graft_call *c) {
    return graft_tensor_count(&c->in[0]) / graft_tensor_count(&c->out[0]);
}

static graft_number finish(graft_opcode code, graft_dtype wide, graft_number acc, size_t n) {
    if (code == GRAFT_DO_SQRT) acc.real = sqrt(acc.real);
    if (code == GRAFT_DO_LOG) acc.real = log(acc.real);
    if (code != GRAFT_DO_DIV) return acc;
    if (wide == GRAFT_F64) acc.real /= (double)n;
    if (wide == GRAFT_I64 && n) acc.integer /= (int64_t)n;
    if (wide == GRAFT_U64 && n) acc.bits /= n;
    return acc;
}

static graft_status reference(graft_call *c) {
    const variant *v = c->variant;
    const graft_tensor *in = &c->in[0], *out = &c->out[0];
    graft_dtype wide = graft_fold_type(v->fold, in->dtype);
    const graft_number *x = graft_widen(c->cx, in, wide);
    graft_number *y = graft_wide_output(c->cx, out, wide),
                 start = graft_fold_start(v->fold, in->dtype);
    GRAFT_TRY(graft_ctx_status(c->cx));
    size_t count = graft_tensor_count(out), n = terms(c);
    for (size_t i = 0; i < count; i++) y[i] = start;

    graft_fold_fn *step = graft_fold_step(v->fold, in->dtype);
    graft_shape kept = graft_shape_reduce(&in->shape, reduced_axes(c), true);
    graft_walk w = graft_walk_broadcast(&in->shape, (const graft_shape *[]){&kept}, 1);
    for (graft_cursor at = graft_walk_seek(&w, 0); at.row < w.rows; graft_walk_next(&w, &at))
        step(y + at.offset[0], (size_t)w.step[0], x + at.row * w.length, 1, (size_t)w.length);

    for (size_t i = 0; i < count; i++) y[i] = finish(v->finish, wide, y[i], n);
    graft_narrow(out, wide, y);
    return GRAFT_OK;
}

/* y = log(sum(exp(x - shift))) + shift, where the shift is the greatest term if that is finite. */
static graft_status log_sum_exp(graft_call *c, const graft_tensor *y, const graft_tensor *x) {
    static const graft_instruction shifted_exp[] = {{GRAFT_DO_SUB, .operands = {0, 1}},
                                                    {GRAFT_DO_EXP, .operands = {2, 2}}};
    graft_axes axes = reduced_axes(c);
    graft_tensor shift = *y, powers = *x;
    shift.data = graft_scratch(c->cx, 1, graft_tensor_bytes(y));
    powers.data = graft_scratch(c->cx, 1, graft_tensor_bytes(x));
    if (!shift.data || !powers.data) return graft_ctx_status(c->cx);
    GRAFT_TRY(graft_reduce(c->cx, GRAFT_FOLD_MAX, x->dtype, shift.data, x->data, &x->shape, axes));
    for (size_t i = 0, count = graft_tensor_count(y); i < count; i++)
        if (!isfinite(x->dtype == GRAFT_F32 ? ((float *)shift.data)[i] : ((double *)shift.data)[i]))
            graft_store(&shift, i, 0);
    if (x->dtype == GRAFT_F32) {
        graft_walk walk =
            graft_walk_broadcast(&x->shape, (const graft_shape *[]){&x->shape, &y->shape}, 2);
        GRAFT_TRY(graft_chain_run(c->cx, shifted_exp, 2, &walk,
                                  (const float *[]){x->data, shift.data}, powers.data));
    } else {
        graft_map_pair(c->cx, "Sub", &powers, x, &shift);
        graft_map_pair(c->cx, "Exp", &powers, &powers, NULL);
    }
    GRAFT_TRY(graft_reduce(c->cx, GRAFT_FOLD_SUM, x->dtype, y->data, powers.data, &x->shape, axes));
    graft_map_pair(c->cx, "Log", y, y, NULL);
    graft_map_pair(c->cx, "Add", y, y, &shift);
    return GRAFT_OK;
}

static graft_dtype working_type(const graft_call *c) {
    const variant *v = c->variant;
    graft_dtype dtype = c->in[0].dtype;
    bool is_float = graft_dtype_is_float(dtype);
    if (is_float ? v->kind == GRAFT_FOLD_PRODUCT : v->finish || !v->fold->on_i64)
        dtype = graft_fold_type(v->fold, dtype);
    return graft_reduced_type(dtype);
}

/* Doubles divide faster, and closely enough below 2^52. */
static int64_t quotient(int64_t sum, size_t n) {
    double real = (double)sum;
    return fabs(real) < 0x1p52 ? (int64_t)(real / (double)(int64_t)n) : sum / (int64_t)n;
}

static void finish_all(graft_call *c, graft_opcode code, const graft_tensor *y) {
    size_t count = graft_tensor_count(y), n = terms(c);
    graft_number *numbers = y->data;
    if (y->dtype == GRAFT_F32)
        GRAFT_KERNELS(c->cx, chain)
            ->compute(code, y->data, &(graft_operand){y->data, 0, 1},
                      &(graft_operand){&(float){(float)n}, 0, 0}, 1, count);
    else if (y->dtype == GRAFT_I64)
        for (size_t i = 0; i < count; i++) numbers[i].integer = quotient(numbers[i].integer, n);
    else if (code == GRAFT_DO_DIV)
        graft_map_pair(c->cx, "Div", y, y,
                       &(graft_tensor){GRAFT_F64, .data = &(double){(double)n}});
    else
        graft_map_pair(c->cx, code == GRAFT_DO_LOG ? "Log" : "Sqrt", y, y, NULL);
}

static graft_status fast(graft_call *c) {
    const variant *v = c->variant;
    graft_dtype wide = working_type(c);
    graft_axes axes = reduced_axes(c);
    graft_tensor x = {.dtype = wide, .shape = c->in[0].shape}, y = x;
    y.shape = graft_shape_reduce(&x.shape, axes, true);
    x.data = (void *)graft_cast_input(c->cx, &c->in[0], wide);
    y.data = graft_wide_output(c->cx, &c->out[0], wide);
    GRAFT_TRY(graft_ctx_status(c->cx));
    GRAFT_TRY(v->fold == &graft_fold_log_sum_exp
                  ? log_sum_exp(c, &y, &x)
                  : graft_reduce(c->cx, v->kind, wide, y.data, x.data, &x.shape, axes));
    if (v->finish) finish_all(c, v->finish, &y);
    graft_cast_output(c->cx, &c->out[0], wide, y.data);
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    graft_dtype wide = working_type(c);
    if (wide != GRAFT_UNDEFINED && graft_tensor_count(&c->in[0]) > 0)
        graft_use_kernel(c, wide == GRAFT_F32 ? "reduce_f32" : "reduce_typed", fast, 0);
    return graft_ctx_status(c->cx);
}

/* clang-format off */
static const graft_port number[] = {{"x", GRAFT_NUMERIC}, {0}};
static const graft_port ordered[] = {{"x", GRAFT_NUMERIC | GRAFT_BOOLEAN}, {0}};
static const graft_port result[] = {{"y", GRAFT_NUMERIC | GRAFT_BOOLEAN}, {0}};

#define ROW(name, inputs, fold, finish, kind) \
    {name, inputs, result, fields, infer, reference, prepare, \
     &(const variant){&graft_fold_##fold, GRAFT_DO_##finish, GRAFT_FOLD_##kind}, \
     .flags = GRAFT_OP_SYMBOLIC}

const graft_op graft_ops_reduce[] = {
    ROW("ReduceSum",       number,  sum,          NOTHING, SUM),
    ROW("ReduceMean",      number,  sum,          DIV,     SUM),
    ROW("ReduceLogSum",    number,  real_sum,     LOG,     SUM),
    ROW("ReduceL1",        number,  magnitudes,   NOTHING, MAGNITUDES),
    ROW("ReduceL2",        number,  real_squares, SQRT,    SQUARES),
    ROW("SquareSumV1",     number,  squares,      NOTHING, SQUARES),
    ROW("ReduceMax",       ordered, max,          NOTHING, MAX),
    ROW("ReduceMin",       ordered, min,          NOTHING, MIN),
    ROW("ReduceLogSumExp", number,  log_sum_exp,  NOTHING, SUM),
    ROW("ReduceProd",      number,  product,      NOTHING, PRODUCT),
    {0}};
/* clang-format on */
