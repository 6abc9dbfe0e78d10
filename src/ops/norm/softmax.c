/* Softmax and LogSoftmax. */
#include "cpu/kernels/reduce/softmax.h"
#include "cpu/kernels/elementwise/cast.h"
#include "cpu/kernels/reduce/slab.h"
#include "ops/ops.h"

typedef struct attrs {
    int64_t axis;
    bool flatten; /* normalises over all the axes from `axis` on */
} attrs;

static const graft_field fields[] = {
    GRAFT_FIELD_OR(attrs, axis, -1), GRAFT_FIELD(attrs, flatten), {0}};

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    graft_resolve_axis(c->cx, c->in[0].shape.rank, a->axis);
    GRAFT_TRY(graft_ctx_status(c->cx));
    return graft_infer_same(c);
}

/* The tensor as [outer, length, inner], normalised along the middle. */
typedef struct extent {
    size_t outer, length, inner;
    bool logarithm;
} extent;

static extent measure(const graft_call *c) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape;
    int begin = graft_resolve_axis(c->cx, x->rank, a->axis), end = a->flatten ? x->rank : begin + 1;
    return (extent){(size_t)graft_shape_product(x, 0, begin),
                    (size_t)graft_shape_product(x, begin, end),
                    (size_t)graft_shape_product(x, end, x->rank), *(const bool *)c->variant};
}

static void normalize(extent e, const double *x, double *y) {
    size_t end = e.length * e.inner;
    double top = -INFINITY, rest = 0, ties = -1; /* the sum but for one term of 1, for log1p */
    for (size_t i = 0; i < end; i += e.inner) top = fmax(top, x[i]);
    for (size_t i = 0; i < end; i += e.inner) *(x[i] - top == 0 ? &ties : &rest) += exp(x[i] - top);
    rest += ties;
    for (size_t i = 0; i < end; i += e.inner)
        y[i] = e.logarithm ? x[i] - top - log1p(rest) : exp(x[i] - top) / (1 + rest);
}

static graft_status reference(graft_call *c) {
    extent e = measure(c);
    const double *x = graft_widen(c->cx, &c->in[0], GRAFT_F64);
    double *y = graft_wide_output(c->cx, &c->out[0], GRAFT_F64);
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (size_t i = 0; i < e.outer * e.inner; i++) {
        size_t start = i / e.inner * e.length * e.inner + i % e.inner;
        normalize(e, x + start, y + start);
    }
    graft_narrow(&c->out[0], GRAFT_F64, y);
    return GRAFT_OK;
}

typedef struct job {
    const graft_softmax_loops *kernels;
    extent e;
    size_t size;
    const char *x;
    char *y;
} job;

/* The items are the lines that are normalised. */
static void normalize_lines(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    extent e = j->e;
    for (size_t count; begin < end; begin += count) {
        size_t column = begin % e.inner, at = ((begin - column) * e.length + column) * j->size;
        count = e.inner == 1 ? end - begin : GRAFT_MIN(end - begin, e.inner - column);
        if (e.inner == 1)
            j->kernels->rows(j->y + at, j->x + at, count, e.length, e.logarithm);
        else
            j->kernels->columns(j->y + at, j->x + at, count, e.length, e.inner, e.logarithm);
    }
}

/* Widens 16-bit types as a whole. */
static graft_status fast(graft_call *c) {
    const size_t shortest_row = 24;
    const graft_softmax_kernels *kernels = GRAFT_KERNELS(c->cx, softmax);
    graft_dtype wide = c->in[0].dtype == GRAFT_F64 ? GRAFT_F64 : GRAFT_F32;
    size_t size = graft_dtype_size(wide);
    extent e = *(const extent *)c->state;
    graft_turn turn = graft_turn_for((graft_slab){e.outer, e.length, e.inner}, size, shortest_row);
    void *y = graft_wide_output(c->cx, &c->out[0], wide);
    const void *x = graft_turned(c->cx, &turn, graft_cast_input(c->cx, &c->in[0], wide));
    GRAFT_TRY(graft_ctx_status(c->cx));
    job j = {wide == GRAFT_F64 ? &kernels->f64 : &kernels->f32,
             {turn.slab.outer, e.length, turn.slab.inner, e.logarithm},
             size,
             x,
             graft_turn_moves(&turn) ? (void *)x : y};
    size_t grain =
        graft_round_up(graft_grain(4 * j.e.length + 64), j.e.inner == 1 ? 1 : GRAFT_ALIGN);
    graft_parallel_for(c->cx, j.e.outer * j.e.inner, grain, normalize_lines, &j);
    if (j.y != y) graft_turn_back(c->cx, &turn, y, j.y);
    graft_cast_output(c->cx, &c->out[0], wide, y);
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    const char *name = c->in[0].dtype == GRAFT_F64 ? "softmax_f64" : "softmax_f32";
    extent *e = graft_use_kernel(c, name, fast, sizeof *e);
    if (e) *e = measure(c);
    graft_allow_in_place(c, 0, 0);
    return graft_ctx_status(c->cx);
}

static const graft_port inputs[] = {{"input", GRAFT_FLOAT}, {0}};
static const graft_port outputs[] = {{"output", GRAFT_FLOAT}, {0}};

#define SOFTMAX(name, logarithm)                                                               \
    {                                                                                          \
        name, inputs, outputs, fields, infer, reference, prepare,                              \
            .variant = &(const bool){logarithm}, .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_ROWWISE \
    }

const graft_op graft_ops_softmax[] = {SOFTMAX("Softmax", false), SOFTMAX("LogSoftmax", true), {0}};
