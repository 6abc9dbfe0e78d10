/* Activations as operators of their own. */
#include "ops/activation.h"
#include "ops/elementwise/map.h"

typedef struct {
    double alpha, beta, gamma, lambd, bias;
    const char *approximate;
} attrs;

typedef struct {
    const char *name;
    graft_activation_kind kind;
    double (*function)(const attrs *a, double x); /* for those of no kind */
} variant;

static bool is_approximate(const attrs *a) {
    return a->approximate && !strcmp(a->approximate, "tanh");
}

static graft_activation describe(const variant *v, const attrs *a) {
    switch (v->kind) {
    case GRAFT_ACT_GELU:
        return (graft_activation){.kind = is_approximate(a) ? GRAFT_ACT_GELU_TANH : v->kind};
    case GRAFT_ACT_HARD_SWISH: return (graft_activation){v->kind, 1.0f / 6, 0.5f};
    case GRAFT_ACT_HARD_SIGMOID:
        return (graft_activation){v->kind, (float)a->alpha, (float)a->beta};
    case GRAFT_ACT_ELU: return (graft_activation){v->kind, (float)a->alpha, (float)a->gamma};
    case GRAFT_ACT_LEAKY_RELU:
    case GRAFT_ACT_SWISH: return (graft_activation){v->kind, (float)a->alpha, 0};
    default: return (graft_activation){.kind = v->kind};
    }
}

static double thresholded_relu(const attrs *a, double x) { return x > a->alpha ? x : 0; }
static double celu(const attrs *a, double x) { return x > 0 ? x : a->alpha * expm1(x / a->alpha); }
static double shrink(const attrs *a, double x) {
    return x < -a->lambd ? x + a->bias : x > a->lambd ? x - a->bias : 0;
}

/* Not by its kind, whose slope of one sixth is rounded to a float. */
static double hard_swish(const attrs *a, double x) {
    (void)a;
    return x * fmin(fmax(x / 6 + 0.5, 0), 1);
}

static void apply(const graft_span *s) {
    const graft_call *c = s->arg;
    const variant *v = c->variant;
    graft_activation activation = describe(v, c->attrs);
    const double *x = s->x[0];
    double *y = s->y;
    for (size_t i = 0; i < s->n; i++)
        y[i] = v->function ? v->function(c->attrs, x[i]) : graft_activate(&activation, x[i]);
}

GRAFT_MAP_UNARY(relu_integer, int64_t, int64_t, x < 0 ? 0 : x)

static graft_status reference(graft_call *c) {
    const variant *v = c->variant;
    if (v->kind == GRAFT_ACT_RELU && !graft_dtype_is_float(c->in[0].dtype))
        return graft_map(c, relu_integer, 1, GRAFT_I64, GRAFT_I64);
    return graft_map(c, apply, 1, GRAFT_F64, GRAFT_F64);
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    if (((const variant *)c->variant)->kind == GRAFT_ACT_GELU && a->approximate && *a->approximate)
        GRAFT_REQUIRE(c->cx, is_approximate(a) || !strcmp(a->approximate, "none"),
                      "approximate is '%s', not 'none' or 'tanh'", a->approximate);
    return graft_infer_same(c);
}

static graft_status prepare(graft_call *c) {
    const variant *v = c->variant;
    const attrs *a = c->attrs;
    graft_dtype dtype = c->in[0].dtype;
    graft_activation activation = describe(v, a);
    if (v->function == shrink) return graft_prepare_span(c, v->name, dtype, a->lambd, a->bias);
    if (!activation.kind) return graft_prepare_span(c, v->name, dtype, a->alpha, 0);
    if (dtype != GRAFT_F32)
        return graft_prepare_span(c, v->name, dtype, activation.alpha, activation.beta);
    graft_instruction instruction = graft_instruction_activate(&activation);
    return graft_prepare_chain(c, "activation_f32", &instruction, 1, 1);
}

bool graft_op_activation(const graft_op *op, const void *op_attrs, graft_activation *activation) {
    if (op->reference != reference) return false;
    *activation = describe(op->variant, op_attrs);
    return activation->kind != GRAFT_ACT_NONE;
}

/* clang-format off */
static const graft_port real[] = {{"x", GRAFT_FLOAT}, {0}};
static const graft_port result[] = {{"y", GRAFT_NUMERIC}, {0}};

#define FIELDS(...) ((const graft_field[]){__VA_ARGS__, {0}})
#define FIELD(name, fallback) GRAFT_FIELD_OR(attrs, name, fallback)
#define WITH(traits, name, inputs, fields, kind, function) \
    {name, inputs, result, fields, infer, reference, prepare, \
     &(const variant){name, GRAFT_ACT_##kind, function}, .flags = GRAFT_MAP_FLAGS | (traits)}
#define ROW(...) WITH(0, __VA_ARGS__)
#define STEP(...) WITH(GRAFT_OP_DISCONTINUOUS, __VA_ARGS__)

const graft_op graft_ops_activations[] = {
    ROW("Relu", GRAFT_PORTS({"x", GRAFT_FLOAT | GRAFT_SIGNED}), NULL, RELU, NULL),
    ROW("LeakyRelu", real, FIELDS(FIELD(alpha, 0.01f)), LEAKY_RELU, NULL),
    ROW("Sigmoid", real, NULL, SIGMOID, NULL),
    ROW("Tanh", real, NULL, TANH, NULL),
    ROW("Swish", real, FIELDS(FIELD(alpha, 1)), SWISH, NULL),
    ROW("HardSigmoid", real, FIELDS(FIELD(alpha, 0.2f), FIELD(beta, 0.5)), HARD_SIGMOID, NULL),
    ROW("HardSwish", real, NULL, HARD_SWISH, hard_swish),
    ROW("Gelu", real, FIELDS(FIELD(approximate, 0)), GELU, NULL),
    ROW("Mish", real, NULL, MISH, NULL),
    ROW("Softplus", real, NULL, SOFTPLUS, NULL),
    ROW("Elu", real, FIELDS(FIELD(alpha, 1), FIELD(gamma, 1)), ELU, NULL), /* Selu too */
    ROW("Celu", real, FIELDS(FIELD(alpha, 1)), NONE, celu),
    STEP("ThresholdedRelu", real, FIELDS(FIELD(alpha, 1)), NONE, thresholded_relu),
    STEP("Shrink", GRAFT_PORTS({"x", GRAFT_NUMERIC}), FIELDS(FIELD(lambd, 0.5), FIELD(bias, 0)), NONE, shrink),
    {0}};
/* clang-format on */
