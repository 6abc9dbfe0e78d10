#include "ops/recurrent/recurrent.h"
#include "cpu/kernels/gemm/gemm.h"
#include "ops/choice.h"

typedef graft_recurrent_attrs attrs;
#define FIELDS                                                                  \
    GRAFT_FIELD(attrs, activations), GRAFT_FIELD(attrs, activation_alpha),      \
        GRAFT_FIELD(attrs, activation_beta), GRAFT_FIELD(attrs, direction),     \
        GRAFT_FIELD_OR(attrs, clip, INFINITY), GRAFT_FIELD(attrs, hidden_size), \
        GRAFT_FIELD(attrs, panel)
static const graft_field rnn_fields[] = {FIELDS, {0}};
static const graft_field gru_fields[] = {FIELDS, GRAFT_FIELD(attrs, linear_before_reset), {0}};
static const graft_field lstm_fields[] = {FIELDS,
                                          GRAFT_FIELD(attrs, input_forget),
                                          GRAFT_FIELD(attrs, allows_int8),
                                          GRAFT_FIELD(attrs, has_int8),
                                          GRAFT_FIELD(attrs, asymmetric),
                                          {0}};

graft_status graft_recurrence_read(graft_ctx *cx, const void *variant, const attrs *a,
                                   graft_recurrence *r) {
    int direction =
        graft_choose(cx, "direction", a->direction,
                     (const char *const[]){"forward", "reverse", "bidirectional", NULL});
    *r = (graft_recurrence){*(const graft_cell *)variant, a, .directions = direction == 2 ? 2 : 1,
                            .reverse = direction > 0};
    GRAFT_REQUIRE(cx, a->clip > 0, "clip %g is not positive", a->clip);
    return graft_first_error(cx, graft_cell_read_activations(cx, r));
}

const graft_tensor *graft_recurrent_input(const graft_call *c, int port) {
    static const graft_tensor absent;
    return port < GRAFT_RNN_C || *(const graft_cell *)c->variant == GRAFT_CELL_LSTM ? &c->in[port]
                                                                                    : &absent;
}

static graft_status expect(graft_call *c, int port, const char *name, graft_shape expected) {
    const graft_tensor *t = graft_recurrent_input(c, port);
    if (!graft_present(t) || t->shape.rank == GRAFT_UNKNOWN) return GRAFT_OK;
    bool fits = t->shape.rank == expected.rank;
    for (int i = 0; fits && i < expected.rank; i++)
        fits = !graft_dims_differ(t->shape.dims[i], expected.dims[i]);
    GRAFT_REQUIRE(c->cx, fits, "%s has shape %s, not %s", name, graft_shape_text(&t->shape).text,
                  graft_shape_text(&expected).text);
    return GRAFT_OK;
}

static int64_t dim(const graft_call *c, int port, int axis) {
    return axis < c->in[port].shape.rank ? c->in[port].shape.dims[axis] : GRAFT_UNKNOWN;
}

static int64_t hidden_size(const graft_call *c) {
    const attrs *a = c->attrs;
    return a->hidden_size ? a->hidden_size : dim(c, GRAFT_RNN_R, a->panel ? 1 : 2);
}

static graft_status check_weights(graft_call *c, const graft_recurrence *r, int64_t hidden) {
    int64_t directions = (int64_t)r->directions, width = graft_dim_mul(c->cx, hidden, r->cell);
    bool packed = r->attrs->panel != 0;
    GRAFT_REQUIRE(c->cx,
                  !packed ||
                      (r->attrs->panel == (int64_t)graft_gemm_tiles(c->cx).panel && hidden > 0 &&
                       c->in[GRAFT_RNN_W].dtype == GRAFT_F32 && graft_recurrent_has_fast_gates(r)),
                  "the weights are packed for other kernels");
    for (int port = GRAFT_RNN_W; port <= GRAFT_RNN_R; port++) {
        int64_t k = port == GRAFT_RNN_W ? dim(c, GRAFT_RNN_X, 2) : hidden;
        if (r->attrs->has_int8) {
            int64_t own = dim(c, port, 1);
            GRAFT_REQUIRE(c->cx,
                          packed && own > 0 && own <= INT32_MAX && hidden <= INT32_MAX / 8 &&
                              !graft_dims_differ(own, k),
                          "the integer weights do not fit");
            k = own;
        }
        GRAFT_TRY(expect(c, port, port == GRAFT_RNN_W ? "W" : "R",
                         packed ? GRAFT_SHAPE(directions, k,
                                              (int64_t)graft_recurrent_packed_width(
                                                  c->cx, r, port, (size_t)k, (size_t)hidden))
                                : GRAFT_SHAPE(directions, width, k)));
    }
    GRAFT_TRY(expect(c, GRAFT_RNN_B, "B", GRAFT_SHAPE(directions, graft_dim_mul(c->cx, width, 2))));
    return expect(c, GRAFT_RNN_P, "P", GRAFT_SHAPE(directions, graft_dim_mul(c->cx, hidden, 3)));
}

static graft_status infer(graft_call *c) {
    graft_recurrence r;
    GRAFT_TRY(graft_recurrence_read(c->cx, c->variant, c->attrs, &r));
    int64_t hidden = hidden_size(c), steps = dim(c, GRAFT_RNN_X, 0), batch = dim(c, GRAFT_RNN_X, 1);
    GRAFT_REQUIRE(c->cx, r.attrs->hidden_size >= 0 && hidden < GRAFT_MAX_SIZE,
                  "hidden_size is out of range");
    graft_shape state = GRAFT_SHAPE((int64_t)r.directions, batch, hidden);
    GRAFT_TRY(expect(c, GRAFT_RNN_X, "X", graft_shape_of_rank(3)));
    GRAFT_TRY(check_weights(c, &r, hidden));
    GRAFT_TRY(expect(c, GRAFT_RNN_LENGTHS, "sequence_lens", GRAFT_SHAPE(batch)));
    GRAFT_TRY(expect(c, GRAFT_RNN_H, "initial_h", state));
    GRAFT_TRY(expect(c, GRAFT_RNN_C, "initial_c", state));
    graft_dtype dtype = c->in[GRAFT_RNN_X].dtype;
    double rows = (double)steps * (double)batch * (double)r.directions;
    graft_set_flops(c, 2 * rows * r.cell * (double)hidden *
                           ((double)hidden + (double)dim(c, GRAFT_RNN_X, 2)));
    for (int i = 1; i < c->n_out; i++) GRAFT_TRY(graft_declare_output(c, i, dtype, state));
    return graft_declare_output(c, 0, dtype, GRAFT_SHAPE(steps, state.dims[0], batch, hidden));
}

graft_status graft_recurrent_begin(graft_call *c, const graft_recurrence *r, size_t hidden,
                                   graft_dtype dtype, void *state[2]) {
    size_t steps = (size_t)dim(c, GRAFT_RNN_X, 0), batch = (size_t)dim(c, GRAFT_RNN_X, 1);
    size_t rows = r->directions * batch, bytes = hidden * graft_dtype_size(dtype);
    for (size_t row = 0; row < batch; row++)
        GRAFT_REQUIRE(c->cx, graft_row_length(c, row) <= steps,
                      "sequence_lens[%zu] is not between 0 and %zu", row, steps);
    for (int i = 0; i < 2; i++) {
        const graft_tensor *initial = graft_recurrent_input(c, GRAFT_RNN_H + i);
        char *to = state[i] = graft_scratch(c->cx, rows, bytes);
        if (!to) return GRAFT_NO_MEMORY;
        if (graft_present(initial))
            graft_convert(dtype, to, initial->dtype, initial->data, rows * hidden);
        /* A row with no steps ends in zeros, as all of its Y does. */
        for (size_t row = 0; row < rows; row++)
            if (!graft_present(initial) || graft_row_length(c, row % batch) == 0)
                memset(to + row * bytes, 0, bytes);
    }
    return GRAFT_OK;
}

void graft_recurrent_end(graft_call *c, graft_dtype dtype, void *const state[2]) {
    for (int i = 1; i < c->n_out; i++) {
        const graft_tensor *y = &c->out[i];
        if (graft_present(y))
            graft_convert(y->dtype, y->data, dtype, state[i - 1], graft_tensor_count(y));
    }
}

static graft_status reference(graft_call *c) {
    graft_recurrence r;
    GRAFT_TRY(graft_recurrence_read(c->cx, c->variant, c->attrs, &r));
    return (r.attrs->panel ? graft_recurrent_run_f32
                           : graft_recurrent_reference)(c, &r, (size_t)hidden_size(c));
}

static graft_status run_f32(graft_call *c) {
    graft_recurrence r = *(const graft_recurrence *)c->state;
    r.attrs = c->attrs;
    return graft_recurrent_run_f32(c, &r, (size_t)hidden_size(c));
}

static graft_status prepare(graft_call *c) {
    graft_recurrence r;
    GRAFT_TRY(graft_recurrence_read(c->cx, c->variant, c->attrs, &r));
    if (c->in[GRAFT_RNN_X].dtype != GRAFT_F32 || !graft_recurrent_has_fast_gates(&r))
        return GRAFT_OK;
    graft_recurrence *kept = graft_use_kernel(c, "recurrent_f32", run_f32, sizeof r);
    if (kept) *kept = r;
    return graft_ctx_status(c->cx);
}

#define SAME (GRAFT_FLOAT | GRAFT_SAME_TYPE)
#define OPTIONAL (SAME | GRAFT_MAY_OMIT)
#define RESULT (GRAFT_FLOAT | GRAFT_MAY_OMIT)
#define INPUTS                                                       \
    {"x", GRAFT_FLOAT}, {"w", SAME}, {"r", SAME}, {"b", OPTIONAL},   \
        {"sequence_lens", GRAFT_TYPE(GRAFT_I32) | GRAFT_MAY_OMIT}, { \
        "initial_h", OPTIONAL                                        \
    }
#define DRIVER(cell)                                            \
    .infer = infer, .reference = reference, .prepare = prepare, \
    .variant = &(const graft_cell){cell}, .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_ANY_RANK

const graft_op graft_ops_recurrent[] = {
    {"RNN", .inputs = GRAFT_PORTS(INPUTS), .outputs = GRAFT_PORTS({"y", RESULT}, {"y_h", RESULT}),
     .fields = rnn_fields, DRIVER(GRAFT_CELL_RNN)},
    {"GRU", .inputs = GRAFT_PORTS(INPUTS), .outputs = GRAFT_PORTS({"y", RESULT}, {"y_h", RESULT}),
     .fields = gru_fields, DRIVER(GRAFT_CELL_GRU)},
    {"LSTM", .inputs = GRAFT_PORTS(INPUTS, {"initial_c", OPTIONAL}, {"p", OPTIONAL}),
     .outputs = GRAFT_PORTS({"y", RESULT}, {"y_h", RESULT}, {"y_c", RESULT}), .fields = lstm_fields,
     DRIVER(GRAFT_CELL_LSTM)},
    {0}};
