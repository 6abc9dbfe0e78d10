/* OneVsOne: from a decision for each pair of classes (0 and 1, 0 and 2, ...), positive if the first
 * wins, to the class with the most wins, and to probabilities. Those are Platt's for each pair, and
 * are then coupled by the second method of Wu, Lin and Weng (2004), with libsvm's bounds and its
 * rule for stopping, so that they match the library that trained the model. */
#include "ops/ports.h"

typedef struct {
    int64_t classes;
    graft_floats prob_a, prob_b;
} attrs;
static const graft_field fields[] = {
    GRAFT_FIELD(attrs, classes), GRAFT_FIELD(attrs, prob_a), GRAFT_FIELD(attrs, prob_b), {0}};

enum { WINNER, PROBABILITIES };

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    GRAFT_REQUIRE(c->cx, a->classes > 1 && a->classes < 1 << 16,
                  "the number of classes is out of range");
    int64_t pairs = a->classes * (a->classes - 1) / 2, rows = c->in[0].shape.dims[0];
    GRAFT_TRY(graft_require_shape(c, 0, GRAFT_SHAPE(GRAFT_UNKNOWN, pairs)));
    GRAFT_REQUIRE(
        c->cx, a->prob_a.len == a->prob_b.len && (!a->prob_a.len || a->prob_a.len == (size_t)pairs),
        "'prob_a' and 'prob_b' do not have a number for each pair of classes");
    graft_declare_output(c, WINNER, GRAFT_I64, GRAFT_SHAPE(rows));
    return graft_declare_output(c, PROBABILITIES, GRAFT_F64,
                                GRAFT_SHAPE(rows, a->prob_a.len ? a->classes : 0));
}

static int64_t most_wins(const double *decision, size_t n, double *wins) {
    size_t best = 0;
    memset(wins, 0, n * sizeof *wins);
    for (size_t i = 0; i < n; i++) {
        for (size_t j = i + 1; j < n; j++) wins[*decision++ > 0 ? i : j]++;
        if (wins[i] > wins[best]) best = i;
    }
    return (int64_t)best;
}

/* The matrix q of the form p^T q p that the probabilities minimise. */
static void fill_form(const attrs *a, const double *decisions, size_t n, double *q) {
    memset(q, 0, n * n * sizeof *q);
    for (size_t i = 0, pair = 0; i < n; i++)
        for (size_t j = i + 1; j < n; j++, pair++) {
            double first =
                1 / (1 + exp(decisions[pair] * a->prob_a.data[pair] + a->prob_b.data[pair]));
            first = first < 1e-7 ? 1e-7 : first > 1 - 1e-7 ? 1 - 1e-7 : first;
            q[i * n + i] += (1 - first) * (1 - first);
            q[j * n + j] += first * first;
            q[i * n + j] = q[j * n + i] = -first * (1 - first);
        }
}

/* Descends one coordinate at a time, until all of the gradient is about the form's value. */
static void couple(const double *q, size_t n, double *gradient, double *p) {
    for (size_t i = 0; i < n; i++) p[i] = 1 / (double)n;
    for (int round = 0; round < 100; round++) {
        double value = 0;
        for (size_t i = 0; i < n; i++) {
            gradient[i] = 0;
            for (size_t j = 0; j < n; j++) gradient[i] += q[i * n + j] * p[j];
            value += p[i] * gradient[i];
        }
        bool settled = true;
        for (size_t i = 0; i < n; i++) settled &= fabs(gradient[i] - value) < 0.005 / (double)n;
        for (size_t i = 0; i < n && !settled; i++) {
            double step = (value - gradient[i]) / q[i * n + i], shrink = 1 / (1 + step);
            value = (value + step * (step * q[i * n + i] + 2 * gradient[i])) * shrink * shrink;
            p[i] += step;
            for (size_t j = 0; j < n; j++) {
                gradient[j] = (gradient[j] + step * q[i * n + j]) * shrink;
                p[j] *= shrink;
            }
        }
        if (settled) return;
    }
}

static graft_status run(graft_call *c) {
    const attrs *a = c->attrs;
    size_t n = (size_t)a->classes, pairs = n * (n - 1) / 2;
    bool couples = a->prob_a.len && graft_present(&c->out[PROBABILITIES]);
    double *vector = graft_scratch(c->cx, couples ? n + 1 : 1, n * sizeof *vector);
    if (!vector) return graft_ctx_status(c->cx);
    for (size_t row = 0; row < (size_t)c->in[0].shape.dims[0]; row++) {
        const double *decisions = (const double *)c->in[0].data + row * pairs;
        ((int64_t *)c->out[WINNER].data)[row] = most_wins(decisions, n, vector);
        if (!couples) continue;
        GRAFT_TRY(graft_check_cancel(c->cx));
        fill_form(a, decisions, n, vector + n);
        couple(vector + n, n, vector, (double *)c->out[PROBABILITIES].data + row * n);
    }
    return GRAFT_OK;
}

const graft_op graft_ops_one_vs_one[] = {
    {"OneVsOne", GRAFT_PORTS({"decisions", GRAFT_TYPE(GRAFT_F64)}),
     GRAFT_PORTS({"winner", GRAFT_TYPE(GRAFT_I64)},
                 {"probabilities", GRAFT_TYPE(GRAFT_F64) | GRAFT_MAY_OMIT}),
     fields, infer, run, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
