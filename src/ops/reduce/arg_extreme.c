/* ArgMax and ArgMin. As in numpy, NaN beats every number. */
#include "cpu/kernels/elementwise/cast.h"
#include "ops/reduce/fold.h"

#define STRIP GRAFT_ARG_COLUMNS /* in one unit of work */

typedef struct {
    int64_t axis;
    bool keep_dims, select_last_index;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, axis),
                                     GRAFT_FIELD(attrs, keep_dims),
                                     GRAFT_FIELD(attrs, select_last_index),
                                     {0}};

static int axis_of(const graft_call *c) {
    return graft_resolve_axis(c->cx, c->in[0].shape.rank, ((const attrs *)c->attrs)->axis);
}
static float sign_of(const graft_call *c) { return *(const float *)c->variant; }

static graft_status infer(graft_call *c) {
    int axis = axis_of(c);
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_shape shape = graft_shape_reduce(&c->in[0].shape, (graft_axes)1 << axis,
                                           ((const attrs *)c->attrs)->keep_dims);
    return graft_declare_output(c, 0, GRAFT_I64, shape);
}

static bool beats(graft_dtype wide, bool greatest, graft_number a, graft_number b) {
    if (wide == GRAFT_I64) return greatest ? a.integer > b.integer : a.integer < b.integer;
    if (wide == GRAFT_U64) return greatest ? a.bits > b.bits : a.bits < b.bits;
    return !isnan(b.real) && !(greatest ? a.real <= b.real : a.real >= b.real);
}

static graft_status reference(graft_call *c) {
    graft_slab s = graft_slab_around(&c->in[0].shape, axis_of(c));
    GRAFT_REQUIRE(c->cx, s.length > 0, "axis %d is empty, so it has no extreme", axis_of(c));
    graft_dtype wide = graft_wide_type(c->in[0].dtype);
    const graft_number *x = graft_widen(c->cx, &c->in[0], wide);
    if (!x) return graft_ctx_status(c->cx);
    bool greatest = sign_of(c) > 0, last = ((const attrs *)c->attrs)->select_last_index;
    int64_t *y = c->out[0].data;
    for (size_t i = 0; i < s.outer * s.inner; i++) {
        const graft_number *line = x + i / s.inner * s.length * s.inner + i % s.inner;
        size_t best = 0;
        for (size_t k = 1; k < s.length; k++) {
            graft_number next = line[k * s.inner], held = line[best * s.inner];
            if (last ? !beats(wide, greatest, held, next) : beats(wide, greatest, next, held))
                best = k;
        }
        y[i] = (int64_t)best;
    }
    return GRAFT_OK;
}

typedef struct {
    const graft_call *call;
    const graft_reduce_kernels *kernels;
    graft_slab slab;
    size_t strips, size;
    const char *x;
} job;

static void search(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    graft_slab s = j->slab;
    bool last = ((const attrs *)j->call->attrs)->select_last_index;
    for (size_t i = begin; i < end; i++) {
        size_t outer = i / j->strips, column = i % j->strips * STRIP;
        const char *x = j->x + (outer * s.length * s.inner + column) * j->size;
        int64_t *y = (int64_t *)j->call->out[0].data + outer * s.inner + column;
        if (s.inner == 1)
            *y = j->kernels->arg_row(x, s.length, sign_of(j->call), last);
        else
            j->kernels->arg_columns(y, x, s.inner, s.length, GRAFT_MIN(STRIP, s.inner - column),
                                    sign_of(j->call), last);
    }
}

static graft_status fast(graft_call *c) {
    graft_dtype wide = graft_reduced_type(c->in[0].dtype);
    size_t size = graft_dtype_size(wide), shortest = wide == GRAFT_F32 ? 16 : 32;
    graft_turn turn =
        graft_turn_for(graft_slab_around(&c->in[0].shape, axis_of(c)), size, shortest);
    graft_slab s = turn.slab;
    job j = {c,    graft_reduce_kernels_for(c->cx, wide),
             s,    graft_ceil_div(s.inner, STRIP),
             size, graft_turned(c->cx, &turn, graft_cast_input(c->cx, &c->in[0], wide))};
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_parallel_for(c->cx, s.outer * j.strips,
                       graft_grain(s.length * GRAFT_MIN(STRIP, s.inner) + 16), search, &j);
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    int64_t length = c->in[0].shape.dims[axis_of(c)];
    graft_dtype wide = graft_reduced_type(c->in[0].dtype);
    if (wide != GRAFT_UNDEFINED && length > 0 && length <= INT32_MAX)
        graft_use_kernel(c, wide == GRAFT_F32 ? "arg_extreme_f32" : "arg_extreme_typed", fast, 0);
    return graft_ctx_status(c->cx);
}

static const graft_port inputs[] = {{"x", GRAFT_NUMERIC}, {0}};
static const graft_port outputs[] = {{"y", GRAFT_TYPE(GRAFT_I64)}, {0}};

const graft_op graft_ops_arg_extreme[] = {{"ArgMax", inputs, outputs, fields, infer, reference,
                                           prepare, &(const float){1}, .flags = GRAFT_OP_SYMBOLIC},
                                          {"ArgMin", inputs, outputs, fields, infer, reference,
                                           prepare, &(const float){-1}, .flags = GRAFT_OP_SYMBOLIC},
                                          {0}};
