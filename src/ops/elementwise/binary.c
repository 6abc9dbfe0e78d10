/* Arithmetic, comparisons and logic on two broadcast operands. Integers wrap, and dividing one by
 * zero gives zero. */
#include "ops/elementwise/map.h"

typedef struct {
    bool fmod;
    const char *direction;
} attrs;

typedef struct {
    const char *name;
    graft_span_fn *on_f64, *on_i64, *on_u64;
    graft_opcode code;
} variant;

static const graft_call *call_of(const graft_span *s) { return s->arg; }
static bool truncates(const graft_span *s) { return ((const attrs *)call_of(s)->attrs)->fmod; }
static bool shifts_left(const graft_span *s) {
    return ((const attrs *)call_of(s)->attrs)->direction[0] == 'L';
}

static double modulo_real(double a, double b, bool truncate) {
    double r = fmod(a, b);
    if (truncate) return r;
    return r == 0 ? copysign(0, b) : (r < 0) != (b < 0) ? r + b : r;
}

static int64_t modulo_signed(int64_t a, int64_t b, bool truncate) {
    int64_t r = b == 0 || b == -1 ? 0 : a % b;
    return !truncate && r != 0 && (r < 0) != (b < 0) ? r + b : r;
}

static uint64_t power_integer(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    uint64_t result = 1, factor = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, factor *= factor)
        if (bits & 1) result *= factor;
    return result;
}

static uint64_t shift_left(uint64_t a, uint64_t b) { return b < 64 ? a << b : 0; }

static bool same_text(graft_string a, graft_string b) {
    return a.len == b.len && (a.len == 0 || !memcmp(a.data, b.data, a.len));
}

/* clang-format off */
#define REAL(name, expression) GRAFT_MAP_BINARY(name##_f64, double, double, expression)
#define SIGNED(name, expression) GRAFT_MAP_BINARY(name##_i64, uint64_t, int64_t, expression)
#define UNSIGNED(name, expression) GRAFT_MAP_BINARY(name##_u64, uint64_t, uint64_t, expression)
#define COMPARISON(name, expression) \
    GRAFT_MAP_BINARY(name##_f64, uint8_t, double, expression) \
    GRAFT_MAP_BINARY(name##_i64, uint8_t, int64_t, expression) \
    GRAFT_MAP_BINARY(name##_u64, uint8_t, uint64_t, expression)

REAL(add, a + b) UNSIGNED(add, a + b)
REAL(sub, a - b) UNSIGNED(sub, a - b)
REAL(mul, a * b) UNSIGNED(mul, a * b)
REAL(div, a / b)
SIGNED(div, b == -1 ? -(uint64_t)a : (uint64_t)(b ? a / b : 0))
UNSIGNED(div, b ? a / b : 0)
REAL(mod, modulo_real(a, b, truncates(s)))
SIGNED(mod, modulo_signed(a, b, truncates(s)))
UNSIGNED(mod, b ? a % b : 0)
REAL(pow, pow(a, b)) SIGNED(pow, power_integer(a, b))
REAL(max, a > b || isnan(a) ? a : b) SIGNED(max, GRAFT_MAX(a, b)) UNSIGNED(max, GRAFT_MAX(a, b))
REAL(min, a < b || isnan(a) ? a : b) SIGNED(min, GRAFT_MIN(a, b)) UNSIGNED(min, GRAFT_MIN(a, b))
REAL(prelu, a < 0 ? a * b : a)
SIGNED(prelu, (uint64_t)a * (uint64_t)(a < 0 ? b : 1))
UNSIGNED(prelu, ((void)b, a))
UNSIGNED(and, a & b) UNSIGNED(or, a | b) UNSIGNED(xor, a ^ b)
SIGNED(shift, shifts_left(s) ? shift_left((uint64_t)a, (uint64_t)b) : (uint64_t)(a >> GRAFT_MIN((uint64_t)b, 63)))
UNSIGNED(shift, shifts_left(s) ? shift_left(a, b) : b < 64 ? a >> b : 0)
COMPARISON(equal, a == b)
COMPARISON(less, a < b) COMPARISON(at_most, a <= b)
COMPARISON(greater, a > b) COMPARISON(at_least, a >= b)
GRAFT_MAP_BINARY(equal_text, uint8_t, graft_string, same_text(a, b))
    /* clang-format on */

    static graft_status infer(graft_call *c) {
    return graft_declare_broadcast(c, c->in[0].dtype);
}
static graft_status infer_comparison(graft_call *c) {
    return graft_declare_broadcast(c, GRAFT_BOOL);
}

static graft_status infer_shift(graft_call *c) {
    const char *direction = ((const attrs *)c->attrs)->direction;
    GRAFT_REQUIRE(c->cx, direction && (!strcmp(direction, "LEFT") || !strcmp(direction, "RIGHT")),
                  "direction must be 'LEFT' or 'RIGHT'");
    return infer(c);
}

/* Only Pow's operands may differ in type. */
static graft_dtype working_type(const graft_call *c) {
    return graft_dtype_is_float(c->in[1].dtype) ? GRAFT_F64 : graft_wide_type(c->in[0].dtype);
}

static graft_span_fn *loop_for(const variant *v, graft_dtype wide) {
    return wide == GRAFT_F64 ? v->on_f64 : wide == GRAFT_I64 ? v->on_i64 : v->on_u64;
}

static graft_status compute(graft_call *c) {
    graft_dtype wide = working_type(c);
    return graft_map(c, loop_for(c->variant, wide), 2, wide, wide);
}

static graft_status compare(graft_call *c) {
    if (c->in[0].dtype == GRAFT_STRING)
        return graft_map(c, equal_text, 2, GRAFT_STRING, GRAFT_BOOL);
    graft_dtype wide = working_type(c);
    return graft_map(c, loop_for(c->variant, wide), 2, wide, GRAFT_BOOL);
}

static graft_status prepare(graft_call *c) {
    const variant *v = c->variant;
    if (v->code && c->in[0].dtype == GRAFT_F32 && c->in[1].dtype == GRAFT_F32)
        return graft_prepare_chain(c, "binary_f32",
                                   &(graft_instruction){v->code, .operands = {0, 1}}, 1, 2);
    const attrs *a = c->attrs;
    const char *op = v->name;
    if (!strcmp(op, "Mod") && a->fmod) op = "Remainder";
    if (!strcmp(op, "BitShift")) op = a->direction[0] == 'L' ? "ShiftLeft" : "ShiftRight";
    if (!strcmp(op, "Pow") && working_type(c) != GRAFT_F64 && c->in[1].data &&
        graft_tensor_count(&c->in[1]) == 1 && graft_load_int(&c->in[1], 0) == 2) {
        graft_mapping square = graft_mapping_for(c->cx, "Square", c->in[0].dtype, 1);
        return graft_prepare_mapping(c, &square);
    }
    bool mixed = c->in[0].dtype != c->in[1].dtype;
    return graft_prepare_span(c, op, mixed ? working_type(c) : c->in[0].dtype, 0, 0);
}

/* clang-format off */
#define PAIR(types) {{"a", types}, {"b", (types) | GRAFT_SAME_TYPE}, {0}}
static const graft_port numbers[] = PAIR(GRAFT_NUMERIC), integers[] = PAIR(GRAFT_INTEGER),
    booleans[] = PAIR(GRAFT_BOOLEAN),
    comparable[] = PAIR(GRAFT_NUMERIC | GRAFT_BOOLEAN | GRAFT_TYPE(GRAFT_STRING)),
    powers[] = {{"a", GRAFT_FLOAT | GRAFT_INDEX}, {"b", GRAFT_NUMERIC}, {0}},
    result[] = {{"y", GRAFT_NUMERIC | GRAFT_BOOLEAN}, {0}};
static const graft_field mod_fields[] = {GRAFT_FIELD(attrs, fmod), {0}};
static const graft_field shift_fields[] = {GRAFT_FIELD(attrs, direction), {0}};

#define WITH(traits, name, inputs, fields, infer, reference, ...) \
    {name, inputs, result, fields, infer, reference, prepare, \
     &(const variant){name, __VA_ARGS__}, .flags = GRAFT_MAP_FLAGS | (traits)}
#define ROW(...) WITH(0, __VA_ARGS__)
#define LOOPS(f) f##_f64, f##_i64, f##_u64
#define WRAPPING(f) f##_f64, f##_u64, f##_u64 /* the sign makes no difference to the bits */
#define ARITHMETIC(name, loops, code) ROW(name, numbers, NULL, infer, compute, loops, code)
#define BITWISE(name, inputs, f) \
    ROW(name, inputs, NULL, infer, compute, .on_i64 = f##_u64, .on_u64 = f##_u64)
#define COMPARE(name, inputs, f) \
    ROW(name, inputs, NULL, infer_comparison, compare, LOOPS(f), GRAFT_DO_NOTHING)

const graft_op graft_ops_binary[] = {
    ARITHMETIC("Add", WRAPPING(add), GRAFT_DO_ADD),
    ARITHMETIC("Sub", WRAPPING(sub), GRAFT_DO_SUB),
    ARITHMETIC("Mul", WRAPPING(mul), GRAFT_DO_MUL),
    ARITHMETIC("Div", LOOPS(div), GRAFT_DO_DIV),
    ARITHMETIC("Max", LOOPS(max), GRAFT_DO_MAX),
    ARITHMETIC("Min", LOOPS(min), GRAFT_DO_MIN),
    ARITHMETIC("PRelu", LOOPS(prelu), GRAFT_DO_PRELU),
    WITH(GRAFT_OP_DISCONTINUOUS, "Mod", numbers, mod_fields, infer, compute, LOOPS(mod), GRAFT_DO_NOTHING),
    ROW("Pow", powers, NULL, infer, compute, pow_f64, pow_i64, .code = GRAFT_DO_POW),
    ROW("BitShift", integers, shift_fields, infer_shift, compute, .on_i64 = shift_i64, .on_u64 = shift_u64),
    BITWISE("BitwiseAnd", integers, and),
    BITWISE("BitwiseOr", integers, or),
    BITWISE("BitwiseXor", integers, xor),
    BITWISE("And", booleans, and),
    BITWISE("Or", booleans, or),
    BITWISE("Xor", booleans, xor),
    COMPARE("Equal", comparable, equal),
    COMPARE("Less", numbers, less),
    COMPARE("LessOrEqual", numbers, at_most),
    COMPARE("Greater", numbers, greater),
    COMPARE("GreaterOrEqual", numbers, at_least),
    {0}};
/* clang-format on */
