/* Functions of one number that have no attributes, and tests of one number. */
#include "ops/elementwise/map.h"

typedef struct {
    const char *name;
    double (*real)(double);
    graft_span_fn *integer; /* on 64 bits; without it, integers go through `real` */
    graft_opcode code;
} function;

static double negate(double x) { return -x; }
static double reciprocal(double x) { return 1 / x; }
static double sign(double x) { return x > 0 ? 1 : x < 0 ? -1 : x + 0.0; }
static double softsign(double x) { return x / (1 + fabs(x)); }

static const graft_call *call_of(const graft_span *s) { return s->arg; }
static bool is_negative(const graft_span *s, uint64_t x) {
    return x >> 63 && call_of(s)->in[0].dtype != GRAFT_U64;
}

/* clang-format off */
GRAFT_MAP_UNARY(apply_real, double, double, ((const function *)call_of(s)->variant)->real(x))
GRAFT_MAP_UNARY(negate_integer, uint64_t, uint64_t, -x)
GRAFT_MAP_UNARY(abs_integer, uint64_t, uint64_t, is_negative(s, x) ? -x : x)
GRAFT_MAP_UNARY(invert_bits, uint64_t, uint64_t, ~x)
GRAFT_MAP_UNARY(invert_bool, uint8_t, uint8_t, !x)
GRAFT_MAP_UNARY(test_nan, uint8_t, double, isnan(x) != 0)
/* clang-format on */

static graft_status reference(graft_call *c) {
    const function *f = c->variant;
    graft_dtype wide = graft_wide_type(c->in[0].dtype);
    if (wide != GRAFT_F64 && f->integer) return graft_map(c, f->integer, 1, wide, wide);
    return graft_map(c, apply_real, 1, GRAFT_F64, GRAFT_F64);
}

static graft_status prepare(graft_call *c) {
    const function *f = c->variant;
    if (!f->code || c->in[0].dtype != GRAFT_F32)
        return graft_prepare_span(c, f->name, c->in[0].dtype, 0, 0);
    return graft_prepare_chain(c, "unary_f32", &(graft_instruction){.code = f->code}, 1, 1);
}

typedef struct {
    bool detect_negative, detect_positive;
} infinity_attrs;
static const graft_field infinity_fields[] = {GRAFT_FIELD_OR(infinity_attrs, detect_negative, 1),
                                              GRAFT_FIELD_OR(infinity_attrs, detect_positive, 1),
                                              {0}};

static bool is_detected(const infinity_attrs *a, double x) {
    return isinf(x) && (x < 0 ? a->detect_negative : a->detect_positive);
}
GRAFT_MAP_UNARY(test_infinity, uint8_t, double, is_detected(call_of(s)->attrs, x))

typedef struct {
    const char *name;
    graft_span_fn *fn;
    graft_dtype from;
} test;

static graft_status infer_test(graft_call *c) { return graft_declare_broadcast(c, GRAFT_BOOL); }

static graft_status run_test(graft_call *c) {
    const test *t = c->variant;
    return graft_map(c, t->fn, 1, t->from, GRAFT_BOOL);
}

static graft_status prepare_test(graft_call *c) {
    const test *t = c->variant;
    bool negative = t->fn == test_infinity && is_detected(c->attrs, -INFINITY);
    bool positive = t->fn == test_infinity && is_detected(c->attrs, INFINITY);
    return graft_prepare_span(c, t->name, c->in[0].dtype, negative ? -INFINITY : NAN,
                              positive ? INFINITY : NAN);
}

/* clang-format off */
static const graft_port real[] = {{"x", GRAFT_FLOAT}, {0}};
static const graft_port number[] = {{"x", GRAFT_NUMERIC}, {0}};
static const graft_port result[] = {{"y", GRAFT_NUMERIC | GRAFT_BOOLEAN}, {0}};

#define WITH(traits, name, inputs, ...) \
    {name, inputs, result, NULL, graft_infer_same, reference, prepare, \
     &(const function){name, __VA_ARGS__}, .flags = GRAFT_MAP_FLAGS | (traits)}
#define FUNCTION(...) WITH(0, __VA_ARGS__)
#define STEP(...) WITH(GRAFT_OP_DISCONTINUOUS, __VA_ARGS__)
#define TEST(name, types, fields, fn, from) \
    {name, GRAFT_PORTS({"x", types}), result, fields, infer_test, run_test, prepare_test, \
     &(const test){name, fn, from}, .flags = GRAFT_MAP_FLAGS}

const graft_op graft_ops_unary[] = {
    FUNCTION("Abs", number, fabs, abs_integer, GRAFT_DO_ABS),
    FUNCTION("Neg", number, negate, negate_integer, GRAFT_DO_NEG),
    STEP("Sign", number, .real = sign),
    FUNCTION("Erf", number, erf, .code = GRAFT_DO_ERF),
    FUNCTION("Reciprocal", real, reciprocal, .code = GRAFT_DO_RECIPROCAL),
    STEP("Floor", real, floor, .code = GRAFT_DO_FLOOR),
    STEP("Ceil", real, ceil, .code = GRAFT_DO_CEIL),
    STEP("Round", real, nearbyint, .code = GRAFT_DO_ROUND),
    FUNCTION("Sqrt", real, sqrt, .code = GRAFT_DO_SQRT),
    FUNCTION("Exp", real, exp, .code = GRAFT_DO_EXP),
    FUNCTION("Log", real, log, .code = GRAFT_DO_LOG),
    FUNCTION("Sin", real, sin, .code = GRAFT_DO_SIN),
    FUNCTION("Cos", real, cos, .code = GRAFT_DO_COS),
    FUNCTION("Expm1", real, .real = expm1),
    FUNCTION("Log1p", real, .real = log1p),
    FUNCTION("Tan", real, .real = tan),
    FUNCTION("Asin", real, .real = asin),
    FUNCTION("Acos", real, .real = acos),
    FUNCTION("Atan", real, .real = atan),
    FUNCTION("Sinh", real, .real = sinh),
    FUNCTION("Cosh", real, .real = cosh),
    FUNCTION("Asinh", real, .real = asinh),
    FUNCTION("Acosh", real, .real = acosh),
    FUNCTION("Atanh", real, .real = atanh),
    FUNCTION("Softsign", real, .real = softsign),
    FUNCTION("BitwiseNot", GRAFT_PORTS({"x", GRAFT_INTEGER}), .integer = invert_bits),
    TEST("Not", GRAFT_BOOLEAN, NULL, invert_bool, GRAFT_BOOL),
    TEST("IsNaN", GRAFT_FLOAT | GRAFT_FLOAT8, NULL, test_nan, GRAFT_F64),
    TEST("IsInf", GRAFT_FLOAT | GRAFT_FLOAT8, infinity_fields, test_infinity, GRAFT_F64),
    {0}};
/* clang-format on */
