/* Adagrad, Adam and Momentum, as arithmetic. After the rate and the step count, a node lists its
 * tensors, their gradients, then each kind of state; it gives the new tensors, then the new state.
 */
#include <graft/plugin.h>

typedef struct update {
    graft_builder *b;
    const graft_node *node;
    graft_value rate, step; /* in float64: Adam subtracts nearly equal powers */
    graft_value x, gradient, state[2];
} update;

typedef struct optimizer {
    int states;
    graft_value (*descent)(update *u); /* renews the state, and gives what to take from x */
} optimizer;

#define APPLY(op, ...) GRAFT_APPLY(u->b, op, __VA_ARGS__)

static double attr(const update *u, const char *name) { return graft_get_float(u->node, name); }
static graft_value number(const update *u, double value) {
    return graft_const_float(u->b, GRAFT_F64, value);
}

static graft_value times(const update *u, graft_value factor, graft_value x) {
    return APPLY("Mul", APPLY("CastLike", factor, x), x);
}

static graft_value scaled(const update *u, double factor, graft_value x) {
    return times(u, number(u, factor), x);
}

static graft_value after_first_step(const update *u, graft_value then, double first) {
    return APPLY("Where", APPLY("Greater", u->step, number(u, 0)), then, number(u, first));
}

static graft_value over_root(const update *u, graft_value x, graft_value squares) {
    graft_value epsilon = graft_const_like(u->b, squares, attr(u, "epsilon"));
    return APPLY("Div", x, APPLY("Add", APPLY("Sqrt", squares), epsilon));
}

static graft_value adagrad(update *u) {
    u->state[0] = APPLY("Add", u->state[0], APPLY("Mul", u->gradient, u->gradient));
    graft_value decay = APPLY("Add", scaled(u, attr(u, "decay_factor"), u->step), number(u, 1));
    return times(u, APPLY("Div", u->rate, decay), over_root(u, u->gradient, u->state[0]));
}

static graft_value moving_mean(const update *u, double kept, graft_value mean, graft_value x) {
    return APPLY("Add", scaled(u, kept, mean), scaled(u, 1 - kept, x));
}

static graft_value bias(const update *u, double kept) {
    return APPLY("Sub", number(u, 1), APPLY("Pow", number(u, kept), u->step));
}

static graft_value adam(update *u) {
    double alpha = attr(u, "alpha"), beta = attr(u, "beta");
    u->state[0] = moving_mean(u, alpha, u->state[0], u->gradient);
    u->state[1] = moving_mean(u, beta, u->state[1], APPLY("Mul", u->gradient, u->gradient));
    graft_value root = APPLY("Sqrt", bias(u, beta));
    graft_value correction = after_first_step(u, APPLY("Div", root, bias(u, alpha)), 1);
    return times(u, APPLY("Mul", u->rate, correction), over_root(u, u->state[0], u->state[1]));
}

static graft_value momentum(update *u) {
    double alpha = attr(u, "alpha");
    graft_value push = times(u, after_first_step(u, number(u, attr(u, "beta")), 1), u->gradient);
    graft_value velocity = u->state[0] = APPLY("Add", scaled(u, alpha, u->state[0]), push);
    if (graft_get_bool(u->node, "nesterov"))
        velocity = APPLY("Add", u->gradient, scaled(u, alpha, velocity));
    return times(u, u->rate, velocity);
}

static graft_value wide_input(graft_builder *b, int index) {
    graft_node *cast = GRAFT_EMIT(b, "Cast", graft_data(b, index));
    graft_set_dtype(cast, "to", GRAFT_F64);
    return graft_output(cast, 0);
}

static graft_status expand(const graft_node *node, graft_builder *b) {
    const optimizer *o = graft_builder_variant(b);
    int listed = graft_input_count(node) - 2, count = listed / (2 + o->states);
    GRAFT_REQUIRE(graft_node_ctx(node), count > 0 && listed % (2 + o->states) == 0,
                  "each tensor needs %d inputs, but there are %d in all", 2 + o->states, listed);
    update *u = &(update){b, node, .rate = wide_input(b, 0), .step = wide_input(b, 1)};
    for (int i = 0; i < count; i++) {
        u->x = graft_data(b, 2 + i);
        u->gradient = APPLY("Add", scaled(u, attr(u, "norm_coefficient"), u->x),
                            graft_data(b, 2 + count + i));
        for (int k = 0; k < o->states; k++) u->state[k] = graft_data(b, 2 + (2 + k) * count + i);
        graft_value x = APPLY("Sub", u->x, o->descent(u));
        graft_yield(b, i, scaled(u, 1 - attr(u, "norm_coefficient_post"), x));
        for (int k = 0; k < o->states; k++) graft_yield(b, (1 + k) * count + i, u->state[k]);
    }
    return GRAFT_OK;
}

static void read_float(const graft_onnx_node *src, graft_node *dst, const char *name,
                       float fallback) {
    graft_set_float(dst, name, graft_onnx_float(src, name, fallback));
}

static graft_status parse_adagrad(const graft_onnx_node *src, graft_node *dst) {
    read_float(src, dst, "decay_factor", 0);
    read_float(src, dst, "epsilon", 1e-6f);
    read_float(src, dst, "norm_coefficient", 0);
    return GRAFT_OK;
}

static graft_status parse_adam(const graft_onnx_node *src, graft_node *dst) {
    read_float(src, dst, "alpha", 0.9f);
    read_float(src, dst, "beta", 0.999f);
    read_float(src, dst, "epsilon", 1e-6f);
    read_float(src, dst, "norm_coefficient", 0);
    read_float(src, dst, "norm_coefficient_post", 0);
    return GRAFT_OK;
}

static graft_status parse_momentum(const graft_onnx_node *src, graft_node *dst) {
    static const char *const required[] = {"alpha", "beta", "norm_coefficient"};
    for (size_t i = 0; i < GRAFT_LEN(required); i++) {
        graft_onnx_require(src, required[i]);
        read_float(src, dst, required[i], 0);
    }
    graft_set_bool(
        dst, "nesterov",
        graft_onnx_choice(src, "mode", (const char *const[]){"standard", "nesterov", NULL}));
    return GRAFT_OK;
}

#define OPTIMIZER(type, name, states)                                                  \
    {                                                                                  \
        "ai.onnx.preview.training::1::" type, .parse = parse_##name, .expand = expand, \
                                              .variant = &(const optimizer) {          \
            states, name                                                               \
        }                                                                              \
    }

const graft_plugin graft_onnx_optimizer[] = {OPTIMIZER("Adagrad", adagrad, 1),
                                             OPTIMIZER("Adam", adam, 2),
                                             OPTIMIZER("Momentum", momentum, 1),
                                             {0}};
