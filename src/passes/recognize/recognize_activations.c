/* Finds the activations that are x times a gate (GELU, Swish, HardSwish, Mish), however an exporter
 * ordered and scaled their parts. From the one node of a gate that is not arithmetic, it reads that
 * node's argument as a polynomial in x, and follows its result until that has been multiplied by x
 * and the constants have cancelled. */
#include "passes/match/match.h"
#include "passes/match/match_activation.h"

#define DEPTH 7 /* nodes between x and a gate's argument, or between its result and the end */

typedef struct {
    double c[4];  /* c[i] goes with x^i */
    bool precise; /* made with a constant that float16 cannot hold */
} cubic;

static bool multiply(cubic a, cubic b, cubic *product) {
    *product = (cubic){0};
    for (int i = 0; i < 4; i++)
        for (int k = 0; k < 4; k++) {
            if (i + k < 4)
                product->c[i + k] += a.c[i] * b.c[k];
            else if (a.c[i] * b.c[k] != 0)
                return false;
        }
    return true;
}

static bool is_number(cubic p) { return p.c[1] == 0 && p.c[2] == 0 && p.c[3] == 0; }

static bool combine(const graft_node *node, cubic a, cubic b, cubic *p) {
    if (graft_node_is(node, "Mul")) return multiply(a, b, p);
    if (graft_node_is(node, "Div"))
        return is_number(b) && multiply(a, (cubic){.c = {1 / b.c[0]}}, p);
    if (graft_node_is(node, "Pow"))
        return is_number(b) && multiply(a, a, p) &&
               (b.c[0] == 2 || (b.c[0] == 3 && multiply(*p, a, p)));
    double sign = graft_node_is(node, "Add") ? 1 : -1;
    for (int i = 0; i < 4; i++) {
        if (a.c[i] * sign * b.c[i] < 0) return false; /* terms that cancel leave their rounding */
        p->c[i] = a.c[i] + sign * b.c[i];
    }
    return !graft_is_large_offset(p->c[0]);
}

static bool is_arithmetic(const graft_node *node) {
    static const char *const ops[] = {"Add", "Sub", "Mul", "Div", "Pow", "Neg"};
    for (size_t i = 0; i < GRAFT_LEN(ops); i++)
        if (graft_node_is(node, ops[i])) return true;
    return false;
}

/* Whether `value` is a polynomial in `x`, through at most `depth` nodes that keep its shape. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEPTH */
static bool read_cubic(graft_value value, graft_value x, int depth, cubic *p) {
    *p = (cubic){.c = {0, value == x}};
    if (value == x) return true;
    if (graft_const_scalar(value, &p->c[0])) {
        p->precise =
            graft_decode_float(GRAFT_F16, graft_encode_float(GRAFT_F16, p->c[0], false)) != p->c[0];
        return isnormal(p->c[0]) && graft_rank_of(value) <= GRAFT_MAX(graft_rank_of(x), 0);
    }
    const graft_node *node = value->node;
    cubic a = {0}, b;
    if (depth == 0 || !is_arithmetic(node)) return false;
    if (node->n_in == 2 && !read_cubic(graft_input(node, 0), x, depth - 1, &a)) return false;
    if (!read_cubic(graft_input(node, node->n_in - 1), x, depth - 1, &b) || !combine(node, a, b, p))
        return false;
    p->precise = a.precise || b.precise;
    return true;
}

/* Exporters write constants to six digits or so, unless the model was saved in float16. */
static bool near(double a, double b) { return fabs(a - b) <= 1e-5 * fabs(b); }
static bool has_term(cubic p, int power, double c) {
    return p.precise ? near(p.c[power], c) : fabs(p.c[power] - c) <= 3e-4 * fabs(c);
}

static bool is_line(cubic p) {
    return p.c[2] == 0 && p.c[3] == 0 && isfinite(p.c[0]) && isnormal(p.c[1]);
}

/* Whether it is `times` the argument of tanh in GELU's approximation. */
static bool is_gelu_cubic(cubic p, double times) {
    double slope = times * sqrt(M_2_PI);
    return p.c[0] == 0 && has_term(p, 1, slope) && p.c[2] == 0 && has_term(p, 3, 0.044715 * slope);
}

/* A node's result as scale * gate + offset, and the activation that x * gate would be. */
typedef struct {
    graft_activation activation;
    double scale, offset;
} gate;

static gate hard_gate(cubic p, const graft_activation *a) {
    if (a->kind == GRAFT_ACT_HARD_SIGMOID)
        return (gate){{GRAFT_ACT_HARD_SWISH, (float)(a->alpha * p.c[1]),
                       (float)(a->alpha * p.c[0] + a->beta)},
                      1,
                      0};
    if (a->kind != GRAFT_ACT_CLIP || a->alpha != 0 || !(a->beta >= 1 && a->beta <= 6))
        return (gate){0};
    return (gate){
        {GRAFT_ACT_HARD_SWISH, (float)(p.c[1] / a->beta), (float)(p.c[0] / a->beta)}, a->beta, 0};
}

static gate read_gate(const graft_node *node, graft_value x) {
    graft_value argument = graft_input(node, 0);
    graft_activation a = {0};
    cubic p;
    bool is_erf = !graft_match_activation(node, &a);
    if (a.kind == GRAFT_ACT_TANH && graft_produced_by(argument, "Softplus") &&
        graft_input(argument->node, 0) == x)
        return (gate){{.kind = GRAFT_ACT_MISH}, 1, 0};
    if (!read_cubic(argument, x, DEPTH, &p)) return (gate){0};
    if (a.kind == GRAFT_ACT_TANH && is_gelu_cubic(p, 1))
        return (gate){{.kind = GRAFT_ACT_GELU_TANH}, 2, -1};
    if (a.kind == GRAFT_ACT_SIGMOID && is_gelu_cubic(p, 2))
        return (gate){{.kind = GRAFT_ACT_GELU_TANH}, 1, 0};
    if (!is_line(p)) return (gate){0};
    if (a.kind == GRAFT_ACT_SIGMOID && p.c[0] == 0)
        return (gate){{GRAFT_ACT_SWISH, (float)p.c[1], 0}, 1, 0};
    if (is_erf && p.c[0] == 0 && has_term(p, 1, copysign(M_SQRT1_2, p.c[1])))
        return (gate){{.kind = GRAFT_ACT_GELU}, copysign(2, p.c[1]), -copysign(1, p.c[1])};
    return hard_gate(p, &a);
}

static bool is_cancelled(gate g) { return near(g.scale, 1) && g.offset == 0; }

/* The node whose result is exactly x * gate, or if not `gated` the gate alone; or NULL. */
static graft_node *follow(const graft_node *start, graft_value x, gate g, bool gated) {
    graft_value value = start->out[0];
    bool multiplied = false;
    for (int i = 0; i < DEPTH; i++) {
        graft_node *node = graft_sole_consumer(value);
        cubic p;
        if (!is_arithmetic(node)) return NULL;
        if (read_cubic(node->out[0], value, 1, &p) && is_line(p)) {
            g.scale *= p.c[1];
            g.offset = g.offset * p.c[1] + p.c[0];
        } else if (gated && !multiplied && g.offset == 0 && graft_node_is(node, "Mul") &&
                   read_cubic(graft_other_input(node, value), x, 2, &p) && is_line(p) &&
                   p.c[0] == 0) {
            g.scale *= p.c[1];
            multiplied = true;
        } else {
            return NULL;
        }
        if (multiplied == gated && is_cancelled(g)) return node;
        value = node->out[0];
    }
    return NULL;
}

static bool replace(graft_node *end, graft_value x, graft_activation a) {
    if (!end) return false;
    graft_builder b = graft_builder_before(end);
    bool approximate = a.kind == GRAFT_ACT_GELU_TANH;
    graft_node *node = GRAFT_EMIT(&b, approximate ? "Gelu" : graft_activation_name(a.kind), x);
    if (approximate) graft_set_string(node, "approximate", "tanh");
    if (a.kind == GRAFT_ACT_SWISH || a.kind == GRAFT_ACT_HARD_SIGMOID)
        graft_set_float(node, "alpha", a.alpha);
    if (a.kind == GRAFT_ACT_HARD_SIGMOID) graft_set_float(node, "beta", a.beta);
    graft_infer_node(node);
    graft_replace_node(end, graft_output(node, 0));
    return true;
}

/* Tries for x each value on a way back from the node's argument. */
static bool recognize(const graft_node *node, bool gated) {
    graft_value x = graft_input(node, 0);
    for (int i = 0; i <= DEPTH; i++) {
        gate g = read_gate(node, x);
        graft_activation a = g.activation;
        bool hard = a.kind == GRAFT_ACT_HARD_SWISH;
        bool exists = gated ? a.kind && (!hard || (near(a.alpha, 1.0 / 6) && near(a.beta, 0.5)))
                            : hard && a.beta != 0;
        if (!gated) a.kind = GRAFT_ACT_HARD_SIGMOID;
        if (exists && replace(follow(node, x, g, gated), x, a)) return true;
        const graft_node *before = x->node;
        if (!is_arithmetic(before) && !graft_node_is(before, "Softplus")) break;
        x = graft_input(before, before->n_in == 2 && graft_is_const(graft_input(before, 0)));
    }
    return false;
}

graft_status graft_pass_recognize_activations(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph) {
        graft_activation a;
        if (!graft_node_is(node, "Erf") && !graft_match_activation(node, &a)) continue;
        graft_dtype dtype = node->out[0]->tensor.dtype;
        if ((dtype == GRAFT_F32 || dtype == GRAFT_F16) && !recognize(node, true))
            recognize(node, false);
    }
    return graft_ctx_status(graph->module->cx);
}
