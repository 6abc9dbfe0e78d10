/* The Reduce* family, and SquareSumV1. */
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
    graft_kernel_fn *fast;
    graft_fold_kind kind;
} variant;

static graft_axes reduced_axes(const graft_call *c) {
    const attrs *a = c->attrs;
    int rank = c->in[0].shape.rank;
    if (a->axis.len == 0 && !a->noop_with_empty_axes) return graft_all_axes(rank);
    return graft_resolve_axes(c->cx, rank, a->axis);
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

/* y = code(y, operand), over the whole output. */
static void finish_f32(graft_call *c, graft_opcode code, graft_operand operand) {
    graft_operand y = {c->out[0].data, 0, 1};
    GRAFT_KERNELS(c->cx, chain)
        ->compute(code, c->out[0].data, &y, &operand, 1, graft_tensor_count(&c->out[0]));
}

static graft_status reduce_f32(graft_call *c) {
    const variant *v = c->variant;
    GRAFT_TRY(graft_reduce_f32(c->cx, v->kind, c->out[0].data, c->in[0].data, &c->in[0].shape,
                               reduced_axes(c)));
    float n = (float)terms(c);
    if (v->finish) finish_f32(c, v->finish, (graft_operand){&n, 0, 0});
    return GRAFT_OK;
}

/* log(sum(exp(x - shift))) + shift, where the shift is the greatest term if that is finite. */
static graft_status log_sum_exp_f32(graft_call *c) {
    static const graft_instruction shifted_exp[] = {{GRAFT_DO_SUB, .operands = {0, 1}},
                                                    {GRAFT_DO_EXP, .operands = {2, 2}}};
    const graft_tensor *in = &c->in[0];
    size_t count = graft_tensor_count(&c->out[0]);
    float *shift = graft_scratch(c->cx, count, sizeof *shift);
    float *powers = graft_scratch(c->cx, graft_tensor_count(in), sizeof *powers);
    if (!shift || !powers) return graft_ctx_status(c->cx);
    graft_axes axes = reduced_axes(c);
    GRAFT_TRY(graft_reduce_f32(c->cx, GRAFT_FOLD_MAX, shift, in->data, &in->shape, axes));
    for (size_t i = 0; i < count; i++) shift[i] = isfinite(shift[i]) ? shift[i] : 0;

    graft_shape kept = graft_shape_reduce(&in->shape, axes, true);
    graft_walk walk =
        graft_walk_broadcast(&in->shape, (const graft_shape *[]){&in->shape, &kept}, 2);
    GRAFT_TRY(
        graft_chain_run(c->cx, shifted_exp, 2, &walk, (const float *[]){in->data, shift}, powers));
    GRAFT_TRY(graft_reduce_f32(c->cx, GRAFT_FOLD_SUM, c->out[0].data, powers, &in->shape, axes));
    finish_f32(c, GRAFT_DO_LOG, (graft_operand){shift, 0, 1});
    finish_f32(c, GRAFT_DO_ADD, (graft_operand){shift, 0, 1});
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    const variant *v = c->variant;
    if (v->fast && c->in[0].dtype == GRAFT_F32 && graft_tensor_count(&c->in[0]) > 0)
        graft_use_kernel(c, "reduce_f32", v->fast, 0);
    return graft_ctx_status(c->cx);
}

/* clang-format off */
static const graft_port number[] = {{"x", GRAFT_NUMERIC}, {0}};
static const graft_port ordered[] = {{"x", GRAFT_NUMERIC | GRAFT_BOOLEAN}, {0}};
static const graft_port result[] = {{"y", GRAFT_NUMERIC | GRAFT_BOOLEAN}, {0}};

#define ROW(name, inputs, fold, finish, fast, kind) \
    {name, inputs, result, fields, infer, reference, prepare, \
     &(const variant){&graft_fold_##fold, GRAFT_DO_##finish, fast, GRAFT_FOLD_##kind}, \
     .flags = GRAFT_OP_SYMBOLIC}

const graft_op graft_ops_reduce[] = {
    ROW("ReduceSum",       number,  sum,          NOTHING, reduce_f32,      SUM),
    ROW("ReduceMean",      number,  sum,          DIV,     reduce_f32,      SUM),
    ROW("ReduceLogSum",    number,  real_sum,     LOG,     reduce_f32,      SUM),
    ROW("ReduceL1",        number,  magnitudes,   NOTHING, reduce_f32,      MAGNITUDES),
    ROW("ReduceL2",        number,  real_squares, SQRT,    reduce_f32,      SQUARES),
    ROW("SquareSumV1",     number,  squares,      NOTHING, reduce_f32,      SQUARES),
    ROW("ReduceMax",       ordered, max,          NOTHING, reduce_f32,      MAX),
    ROW("ReduceMin",       ordered, min,          NOTHING, reduce_f32,      MIN),
    ROW("ReduceLogSumExp", number,  log_sum_exp,  NOTHING, log_sum_exp_f32, SUM),
    ROW("ReduceProd",      number,  product,      NOTHING, NULL,            SUM),
    {0}};
/* clang-format on */
