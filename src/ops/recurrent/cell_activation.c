/* The activations that a recurrent operator may name. */
#include "ops/recurrent/recurrent.h"
#include <strings.h>

typedef struct graft_cell_function {
    const char *name;
    double (*apply)(double x, double alpha, double beta);
    graft_activation_kind fast;
    int parameters;    /* that it takes from the lists: alpha, then beta */
    float alpha, beta; /* if the lists have run out */
} function;

#define FUNCTION(name, expression)                            \
    static double name(double x, double alpha, double beta) { \
        (void)alpha, (void)beta;                              \
        return expression;                                    \
    }
FUNCTION(sigmoid, 1 / (1 + exp(-x)))
FUNCTION(plain_tanh, tanh(x))
FUNCTION(relu, x < 0 ? 0 : x)
FUNCTION(hard_sigmoid, GRAFT_MIN(1, GRAFT_MAX(0, alpha *x + beta)))
FUNCTION(affine, beta + alpha * x)
FUNCTION(leaky_relu, x < 0 ? alpha * x : x)
FUNCTION(thresholded_relu, x < alpha ? 0 : x)
FUNCTION(scaled_tanh, tanh(beta *x) * alpha)
FUNCTION(elu, x < 0 ? alpha * expm1(x) : x)
FUNCTION(softsign, x / (1 + fabs(x)))
FUNCTION(softplus, fmax(x, 0) + log1p(exp(-fabs(x))))

enum { SIGMOID, TANH };
static const function functions[] = {
    [SIGMOID] = {"Sigmoid", sigmoid, .fast = GRAFT_ACT_SIGMOID},
    [TANH] = {"Tanh", plain_tanh, .fast = GRAFT_ACT_TANH},
    {"Relu", relu, .fast = GRAFT_ACT_RELU},
    {"HardSigmoid", hard_sigmoid, .fast = GRAFT_ACT_HARD_SIGMOID, .parameters = 2, .alpha = 0.2f,
     .beta = 0.5f},
    {"Affine", affine, .parameters = 2, .alpha = 1},
    {"LeakyRelu", leaky_relu, .parameters = 1, .alpha = 0.01f},
    {"ThresholdedRelu", thresholded_relu, .parameters = 1, .alpha = 1},
    {"ScaledTanh", scaled_tanh, .parameters = 2, .alpha = 1, .beta = 1},
    {"Elu", elu, .parameters = 1, .alpha = 1},
    {"Softsign", .apply = softsign},
    {"Softplus", .apply = softplus}};

/* Exporters differ in their capitals. */
static const function *named(graft_string name) {
    for (const function *f = functions; f < functions + GRAFT_LEN(functions); f++)
        if (strlen(f->name) == name.len && strncasecmp(f->name, name.data, name.len) == 0) return f;
    return NULL;
}

static float take(graft_floats *list, bool wanted, float fallback) {
    if (!wanted || list->len == 0) return fallback;
    list->len--;
    return *list->data++;
}

graft_status graft_cell_read_activations(graft_ctx *cx, graft_recurrence *r) {
    graft_strings names = r->attrs->activations;
    graft_floats alphas = r->attrs->activation_alpha, betas = r->attrs->activation_beta;
    size_t each = r->cell == GRAFT_CELL_RNN ? 1 : r->cell - 1;
    /* An RNN's default list has two names whatever the direction, and exporters write that out. */
    GRAFT_REQUIRE(cx, names.len == 0 || names.len == each * r->directions || names.len == each * 2,
                  "there are %zu activations, not %zu", names.len, each * r->directions);
    for (size_t i = 0; i < each * r->directions; i++) {
        const function *f = names.len ? named(names.data[i])
                                      : &functions[each > 1 && i % each == 0 ? SIGMOID : TANH];
        GRAFT_REQUIRE(cx, f, "the activation '%.*s' is unknown",
                      (int)GRAFT_MIN(names.data[i].len, 64), names.data[i].data);
        r->activations[i / each][i % each] =
            (graft_cell_activation){f, take(&alphas, f->parameters > 0, f->alpha),
                                    take(&betas, f->parameters > 1, f->beta)};
    }
    return GRAFT_OK;
}

double graft_cell_activate(const graft_cell_activation *a, double x) {
    return a->function->apply(x, a->alpha, a->beta);
}

graft_activation graft_cell_fast_activation(const graft_cell_activation *a) {
    return (graft_activation){a->function ? a->function->fast : GRAFT_ACT_NONE, a->alpha, a->beta};
}
