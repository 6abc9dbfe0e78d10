/* DFT and STFT. Both transform many lines of their input; they differ in where the lines lie. The
 * last axis holds a number's parts: one if it is real, else two. */
#include "cpu/kernels/fft.h"
#include "ops/ops.h"

typedef struct {
    int64_t dft_length, axis, frame_step, frame_length; /* a length of -1 follows the inputs */
    bool inverse, onesided;
} attrs;
static const graft_field dft_fields[] = {GRAFT_FIELD_OR(attrs, dft_length, -1),
                                         GRAFT_FIELD_OR(attrs, axis, -2),
                                         GRAFT_FIELD(attrs, inverse),
                                         GRAFT_FIELD(attrs, onesided),
                                         {0}};
static const graft_field stft_fields[] = {GRAFT_FIELD(attrs, frame_step),
                                          GRAFT_FIELD_OR(attrs, frame_length, -1),
                                          GRAFT_FIELD(attrs, onesided),
                                          {0}};

/* Line (i, j) of outer x inner starts at i * outer_stride + j * inner_stride. */
typedef struct lines {
    size_t outer_stride, inner_stride, step; /* in reals */
    size_t length, parts;
} lines;

typedef struct transform {
    graft_shape shape; /* of the output */
    size_t n, outer, inner;
    lines from, to;
    bool inverse;
    const graft_fft *fft;
} transform;

typedef graft_status layout_fn(graft_call *c, transform *t);

/* A length attribute as a dimension: `fallback` if it is unset. */
static int64_t read_length(graft_ctx *cx, const char *name, int64_t value, int64_t fallback) {
    if (value == -1) return fallback;
    if (value > 0 && value < GRAFT_MAX_SIZE) return value;
    if (!graft_is_symbol(value))
        graft_fail(cx, GRAFT_INVALID, "%s %lld is out of range", name, (long long)value);
    return GRAFT_UNKNOWN;
}

static int64_t bins(int64_t n, bool onesided) {
    return !onesided ? n : n < 0 ? GRAFT_UNKNOWN : n / 2 + 1;
}

static graft_status check_parts(graft_call *c, int64_t parts) {
    const attrs *a = c->attrs;
    GRAFT_REQUIRE(c->cx, parts < 0 || parts == 1 || parts == 2,
                  "the last dimension is %lld, not 1 or 2", (long long)parts);
    GRAFT_REQUIRE(c->cx, parts != 2 || !a->onesided || a->inverse,
                  "a one-sided transform needs a real input");
    return GRAFT_OK;
}

static lines lines_along(const graft_shape *shape, int axis) {
    size_t step = (size_t)graft_shape_product(shape, axis + 1, shape->rank);
    size_t length = (size_t)shape->dims[axis], parts = (size_t)shape->dims[shape->rank - 1];
    return (lines){length * step, parts, step, length, parts};
}

static graft_status dft_layout(graft_call *c, transform *t) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape;
    GRAFT_REQUIRE(c->cx, x->rank >= 2, "the input has rank %d, but needs 2 or more", x->rank);
    int last = x->rank - 1;
    GRAFT_TRY(check_parts(c, x->dims[last]));
    bool to_real = a->inverse && a->onesided;
    *t = (transform){graft_is_symbol(a->axis) ? graft_shape_of_rank(x->rank) : *x,
                     .inverse = a->inverse};
    t->shape.dims[last] = to_real ? 1 : 2;
    if (graft_is_symbol(a->axis)) return GRAFT_OK;

    int axis = graft_resolve_axis(c->cx, x->rank, a->axis);
    GRAFT_REQUIRE(c->cx, axis != last,
                  "the last axis holds a number's parts and cannot be transformed");
    int64_t given = x->dims[axis];
    int64_t whole = !to_real || given == 0 ? given : given < 0 ? GRAFT_UNKNOWN : 2 * (given - 1);
    int64_t n = read_length(c->cx, "dft_length", a->dft_length, whole);
    GRAFT_REQUIRE(c->cx, n != 0, "the signal is empty");
    t->shape.dims[axis] = bins(n, a->onesided && !a->inverse);
    t->n = (size_t)n;
    t->outer = (size_t)graft_shape_product(x, 0, axis);
    t->inner = (size_t)graft_shape_product(x, axis + 1, last);
    t->from = lines_along(x, axis);
    t->to = lines_along(&t->shape, axis);
    t->from.length = GRAFT_MIN(t->from.length, (size_t)bins(n, to_real));
    return graft_ctx_status(c->cx);
}

static graft_status stft_layout(graft_call *c, transform *t) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape, *window = &c->in[1].shape;
    /* PyTorch exports a real signal without its last axis. */
    GRAFT_REQUIRE(c->cx, x->rank == 2 || x->rank == 3, "the signal has rank %d, not 3", x->rank);
    int64_t length = x->dims[1], parts = x->rank == 3 ? x->dims[2] : 1;
    GRAFT_TRY(check_parts(c, parts));
    bool windowed = graft_present(&c->in[1]);
    GRAFT_REQUIRE(c->cx, !windowed || window->rank == 1, "the window has rank %d, not 1",
                  window->rank);
    int64_t n =
        read_length(c->cx, "frame_length", a->frame_length, windowed ? window->dims[0] : length);
    int64_t step = read_length(c->cx, "frame_step", a->frame_step, 0);
    GRAFT_REQUIRE(c->cx, n != 0 && step != 0, "frames need a positive length and step");
    GRAFT_REQUIRE(c->cx, !windowed || !graft_dims_differ(window->dims[0], n),
                  "the window's length is not frame_length");
    GRAFT_REQUIRE(c->cx, length < 0 || n <= length, "a frame of %lld does not fit a signal of %lld",
                  (long long)n, (long long)length);
    int64_t frames = length < 0 || n < 0 || step < 0 ? GRAFT_UNKNOWN : (length - n) / step + 1;
    *t = (transform){GRAFT_SHAPE(x->dims[0], frames, bins(n, a->onesided), 2), .n = (size_t)n,
                     .outer = (size_t)x->dims[0], .inner = (size_t)frames};
    size_t p = (size_t)parts, kept = (size_t)t->shape.dims[2];
    t->from = (lines){(size_t)length * p, (size_t)step * p, p, t->n, p};
    t->to = (lines){t->inner * kept * 2, kept * 2, 2, kept, 2};
    return graft_ctx_status(c->cx);
}

typedef struct family {
    layout_fn *layout;
} family;

static graft_status lay_out(graft_call *c, transform *t) {
    return ((const family *)c->variant)->layout(c, t);
}

static graft_status infer(graft_call *c) {
    transform t;
    GRAFT_TRY(lay_out(c, &t));
    graft_set_flops(c, 5 * (double)t.outer * (double)t.inner * (double)t.n * log2((double)t.n + 1));
    return graft_declare_output(c, 0, c->in[0].dtype, t.shape);
}

typedef struct job {
    const transform *t;
    const graft_tensor *x, *y;
    const double *window;
    graft_complex *workspaces;
} job;

static size_t line_start(const transform *t, const lines *l, size_t line) {
    return line / t->inner * l->outer_stride + line % t->inner * l->inner_stride;
}

static bool takes_reals(const transform *t) { return t->from.parts == 1 && t->to.parts == 2; }

/* The inverse is the forward transform between two conjugations. */
static void read_line(const job *j, size_t line, graft_complex *workspace) {
    const transform *t = j->t;
    const lines *l = &t->from;
    size_t start = line_start(t, l, line), width = takes_reals(t) ? 1 : 2;
    const float *floats = j->x->dtype == GRAFT_F32 ? j->x->data : NULL;
    const double *doubles = j->x->dtype == GRAFT_F64 ? j->x->data : NULL;
    double *to = (double *)workspace;
    memset(to, 0, t->n * width * sizeof *to);
    for (size_t part = 0; part < l->parts; part++) {
        double sign = part && t->inverse ? -1 : 1;
        for (size_t i = 0, at = start + part; i < l->length; i++, at += l->step)
            to[i * width + part] = (floats    ? floats[at]
                                    : doubles ? doubles[at]
                                              : graft_load(j->x, at)) *
                                   (j->window ? j->window[i] : sign);
    }
    if (t->to.parts == 1) /* the other half of a real signal's spectrum */
        for (size_t i = 1; i < t->n - i; i++) workspace[t->n - i] = graft_conjugate(workspace[i]);
}

static void write_line(const job *j, size_t line, const graft_complex *z) {
    const transform *t = j->t;
    const lines *l = &t->to;
    float *floats = j->y->dtype == GRAFT_F32 ? j->y->data : NULL;
    for (size_t i = 0, at = line_start(t, l, line); i < l->length; i++, at += l->step) {
        graft_complex v = t->inverse ? graft_conjugate(z[i]) / (double)t->n : z[i];
        v += 0.0; /* the sign of a zero is an accident of the method, yet it would decide a phase */
        if (floats && l->parts == 2)
            floats[at] = (float)v[0], floats[at + 1] = (float)v[1];
        else if (j->y->dtype == GRAFT_F64 && l->parts == 2)
            memcpy((double *)j->y->data + at, &v, sizeof v);
        else
            for (size_t part = 0; part < l->parts; part++) graft_store(j->y, at + part, v[part]);
    }
}

static void transform_lines(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    graft_complex *workspace = j->workspaces + (size_t)worker * graft_fft_workspace(j->t->fft);
    for (size_t line = begin; line < end; line++) {
        read_line(j, line, workspace);
        write_line(j, line, graft_fft_run(j->t->fft, workspace));
    }
}

static graft_status run(graft_call *c, const transform *t) {
    job j = {t, &c->in[0], &c->out[0],
             .workspaces = graft_scratch(c->cx, (size_t)graft_workers(c->cx),
                                         graft_fft_workspace(t->fft) * sizeof *j.workspaces)};
    if (c->n_in > 1 && graft_present(&c->in[1]))
        j.window = graft_widen(c->cx, &c->in[1], GRAFT_F64);
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_parallel_for(c->cx, t->outer * t->inner, graft_grain(16 * t->n), transform_lines, &j);
    return GRAFT_OK;
}

static graft_status plan(graft_call *c, graft_allocate_fn *allocate, transform *t) {
    GRAFT_TRY(lay_out(c, t));
    t->fft = graft_fft_plan(c, allocate, t->n, takes_reals(t));
    return graft_ctx_status(c->cx);
}

static graft_status reference(graft_call *c) {
    transform t;
    GRAFT_TRY(plan(c, graft_call_scratch, &t));
    return run(c, &t);
}

static graft_status run_planned(graft_call *c) { return run(c, c->state); }

static graft_status prepare(graft_call *c) {
    if (graft_tensor_count(&c->out[0]) == 0) return GRAFT_OK;
    transform *t = graft_use_kernel(c, "fft_f64", run_planned, sizeof *t);
    return t ? plan(c, graft_plan_memory, t) : graft_ctx_status(c->cx);
}

#define TRANSFORM(layout)                                                               \
    .outputs = GRAFT_PORTS({"y", GRAFT_FLOAT}), .infer = infer, .reference = reference, \
    .prepare = prepare, .variant = &(const family){layout}, .flags = GRAFT_OP_SYMBOLIC

const graft_op graft_ops_dft[] = {
    {"DFT", .inputs = GRAFT_PORTS({"x", GRAFT_FLOAT}), .fields = dft_fields, TRANSFORM(dft_layout)},
    {"STFT",
     .inputs = GRAFT_PORTS({"signal", GRAFT_FLOAT}, {"window", GRAFT_FLOAT | GRAFT_MAY_OMIT}),
     .fields = stft_fields, TRANSFORM(stft_layout)},
    {0}};
