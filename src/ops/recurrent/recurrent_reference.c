/* The recurrent operators as the specification writes them, one row at a time, in float64. */
#include "ops/recurrent/recurrent.h"

/* One direction. */
typedef struct cell {
    const graft_recurrence *recurrence;
    const graft_cell_activation *activations;
    size_t inputs, hidden;
    const double *w, *r, *b, *p; /* the last two may be NULL */
    double *x_gates, *h_gates;   /* what the input and the state give to each gate */
    double *reset;
} cell;

static void multiply(const double *weights, const double *bias, const double *v, size_t k,
                     size_t begin, size_t end, double *y) {
    for (size_t j = begin; j < end; j++) {
        y[j] = bias ? bias[j] : 0;
        for (size_t i = 0; i < k; i++) y[j] += weights[j * k + i] * v[i];
    }
}

static void from_state(const cell *s, const double *h, size_t first_gate) {
    size_t width = s->recurrence->cell * s->hidden;
    multiply(s->r, s->b ? s->b + width : NULL, h, s->hidden, first_gate * s->hidden, width,
             s->h_gates);
}

static double activate(const cell *s, int which, double x) {
    double clip = s->recurrence->attrs->clip;
    return graft_cell_activate(&s->activations[which], GRAFT_MIN(clip, GRAFT_MAX(-clip, x)));
}

static double sum(const cell *s, size_t gate, size_t i) {
    return s->x_gates[gate * s->hidden + i] + s->h_gates[gate * s->hidden + i];
}

static void gru(const cell *s, double *h) {
    bool resets_first = graft_resets_first(s->recurrence);
    for (size_t i = 0; i < s->hidden; i++)
        s->reset[i] = activate(s, 0, sum(s, 1, i)) * (resets_first ? h[i] : 1);
    if (resets_first) from_state(s, s->reset, 2);
    for (size_t i = 0; i < s->hidden; i++) {
        if (!resets_first) s->h_gates[2 * s->hidden + i] *= s->reset[i];
        double update = activate(s, 0, sum(s, 0, i));
        h[i] = (1 - update) * activate(s, 1, sum(s, 2, i)) + update * h[i];
    }
}

static double peeping_gate(const cell *s, size_t gate, size_t i, double c) {
    return activate(s, 0, sum(s, gate, i) + (s->p ? s->p[gate * s->hidden + i] * c : 0));
}

static void lstm(const cell *s, double *h, double *c) {
    for (size_t i = 0; i < s->hidden; i++) {
        double input = peeping_gate(s, 0, i, c[i]);
        double forget =
            s->recurrence->attrs->input_forget ? 1 - input : peeping_gate(s, 2, i, c[i]);
        c[i] = forget * c[i] + input * activate(s, 1, sum(s, 3, i));
        h[i] = peeping_gate(s, 1, i, c[i]) * graft_cell_activate(&s->activations[2], c[i]);
    }
}

static void step(const cell *s, const double *x, double *h, double *c) {
    multiply(s->w, s->b, x, s->inputs, 0, s->recurrence->cell * s->hidden, s->x_gates);
    from_state(s, h, 0);
    if (s->recurrence->cell == GRAFT_CELL_LSTM)
        lstm(s, h, c);
    else if (s->recurrence->cell == GRAFT_CELL_GRU)
        gru(s, h);
    else
        for (size_t i = 0; i < s->hidden; i++) h[i] = activate(s, 0, sum(s, 0, i));
}

/* One direction's part of an input; NULL if the input is absent. */
static const double *slice(graft_call *c, int port, size_t direction) {
    const graft_tensor *t = graft_recurrent_input(c, port);
    const double *all = graft_present(t) ? graft_widen(c->cx, t, GRAFT_F64) : NULL;
    return all ? all + direction * (size_t)graft_shape_product(&t->shape, 1, t->shape.rank) : NULL;
}

static graft_status run_direction(graft_call *c, const cell *s, size_t direction, const double *x,
                                  void *const *state) {
    const graft_recurrence *r = s->recurrence;
    const graft_tensor *y = &c->out[0];
    size_t batch = (size_t)c->in[GRAFT_RNN_X].shape.dims[1];
    for (size_t row = 0; row < batch; row++) {
        size_t at = (direction * batch + row) * s->hidden, length = graft_row_length(c, row);
        double *h = (double *)state[0] + at;
        for (size_t i = 0; i < length; i++) {
            GRAFT_TRY(graft_check_cancel(c->cx));
            size_t t = graft_runs_backwards(r, direction) ? length - 1 - i : i;
            step(s, x + (t * batch + row) * s->inputs, h, (double *)state[1] + at);
            for (size_t k = 0; graft_present(y) && k < s->hidden; k++)
                graft_store(y, t * r->directions * batch * s->hidden + at + k, h[k]);
        }
    }
    return GRAFT_OK;
}

graft_status graft_recurrent_reference(graft_call *c, const graft_recurrence *r, size_t hidden) {
    void *state[2];
    GRAFT_TRY(graft_recurrent_begin(c, r, hidden, GRAFT_F64, state));
    const double *x = slice(c, GRAFT_RNN_X, 0);
    size_t width = r->cell * hidden;
    double *gates = graft_scratch(c->cx, 2 * width + hidden, sizeof *gates);
    GRAFT_TRY(graft_ctx_status(c->cx));
    if (c->out[0].data) memset(c->out[0].data, 0, graft_tensor_bytes(&c->out[0]));
    for (size_t d = 0; d < r->directions; d++) {
        cell s = {r,
                  r->activations[d],
                  (size_t)c->in[GRAFT_RNN_X].shape.dims[2],
                  hidden,
                  slice(c, GRAFT_RNN_W, d),
                  slice(c, GRAFT_RNN_R, d),
                  slice(c, GRAFT_RNN_B, d),
                  slice(c, GRAFT_RNN_P, d),
                  gates,
                  gates + width,
                  gates + 2 * width};
        GRAFT_TRY(graft_ctx_status(c->cx));
        GRAFT_TRY(run_direction(c, &s, d, x, state));
    }
    graft_recurrent_end(c, GRAFT_F64, state);
    return GRAFT_OK;
}
