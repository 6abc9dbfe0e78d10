/* Cast, CastLike and BitCast. */
#include "cpu/kernels/elementwise/cast.h"
#include "ops/elementwise/cast_text.h"
#include "ops/elementwise/map.h"

#define CASTABLE (GRAFT_SCALAR_TYPES | GRAFT_TYPE(GRAFT_STRING))
#define PLAIN_BITS (GRAFT_SCALAR_TYPES | GRAFT_COMPLEX)

typedef struct {
    graft_dtype to;
    bool saturate;
    const char *round_mode;
} attrs;

static bool rounds(const attrs *a, const char *mode) {
    return !strcmp(a->round_mode && *a->round_mode ? a->round_mode : "up", mode);
}

static graft_status declare(graft_call *c, graft_dtype to) {
    const attrs *a = c->attrs;
    GRAFT_REQUIRE(c->cx, graft_dtype_in(to, CASTABLE), "cannot cast to %s", graft_dtype_name(to));
    GRAFT_REQUIRE(c->cx, rounds(a, "up") || rounds(a, "down") || rounds(a, "nearest"),
                  "round_mode is '%s', not 'up', 'down' or 'nearest'", a->round_mode);
    return graft_declare_output(c, 0, to, c->in[0].shape);
}

static graft_status infer_cast(graft_call *c) { return declare(c, ((const attrs *)c->attrs)->to); }
static graft_status infer_like(graft_call *c) { return declare(c, c->in[1].dtype); }

static graft_status infer_bits(graft_call *c) {
    graft_dtype from = c->in[0].dtype, to = ((const attrs *)c->attrs)->to;
    GRAFT_REQUIRE(c->cx,
                  graft_dtype_in(to, PLAIN_BITS) && graft_dtype_bits(to) == graft_dtype_bits(from),
                  "%s and %s differ in width", graft_dtype_name(from), graft_dtype_name(to));
    return graft_declare_output(c, 0, to, c->in[0].shape);
}

/* The float8e8m0 type holds only powers of two. */
static double round_to_power(const attrs *a, double x) {
    if (x == 0 || !isfinite(x) || rounds(a, "nearest")) return x;
    double below = ldexp(1, ilogb(x));
    return rounds(a, "up") && below != fabs(x) ? 2 * below : below;
}

static uint32_t encode_float8(const graft_call *c, double x) {
    const attrs *a = c->attrs;
    graft_dtype to = c->out[0].dtype;
    return graft_encode_float(to, to == GRAFT_F8E8M0 ? round_to_power(a, x) : x, a->saturate);
}
GRAFT_MAP_UNARY(to_float8, uint8_t, double, encode_float8(s->arg, x))

static void convert(const graft_span *s) {
    const graft_call *c = s->arg;
    graft_convert(c->out[0].dtype, s->y, c->in[0].dtype, s->x[0], s->n);
}

static graft_status copy_bits(graft_call *c) {
    memmove(c->out[0].data, c->in[0].data, graft_tensor_bytes(&c->out[0]));
    return GRAFT_OK;
}

static graft_status cast(graft_call *c) {
    graft_dtype from = c->in[0].dtype, to = c->out[0].dtype;
    if (from == to) return copy_bits(c);
    if (from == GRAFT_STRING || to == GRAFT_STRING) return graft_cast_text(c->cx, c->out, c->in);
    if (graft_dtype_in(to, GRAFT_NARROW_FLOAT)) return graft_map(c, to_float8, 1, GRAFT_F64, to);
    return graft_map(c, convert, 1, GRAFT_UNDEFINED, GRAFT_UNDEFINED);
}

static graft_status alias(graft_call *c) {
    graft_alias_output(c, 0, 0, 0);
    return GRAFT_OK;
}

static graft_status cast_typed(graft_call *c) {
    graft_cast(c->cx, c->out[0].dtype, c->out[0].data, c->in[0].dtype, c->in[0].data,
               graft_tensor_count(&c->out[0]));
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    graft_dtype from = c->in[0].dtype, to = c->out[0].dtype;
    if (from == to) return alias(c);
    if (from != GRAFT_STRING && graft_dtype_in(to, GRAFT_NUMERIC | GRAFT_BOOLEAN))
        graft_use_kernel(c, "cast_typed", cast_typed, 0);
    return graft_ctx_status(c->cx);
}

/* A pair of floats need not be aligned for a 64-bit type. */
static graft_status prepare_bits(graft_call *c) {
    return c->in[0].dtype == GRAFT_C64 ? GRAFT_OK : alias(c);
}

#define ROUNDING GRAFT_FIELD_OR(attrs, saturate, 1), GRAFT_FIELD(attrs, round_mode)
static const graft_field cast_fields[] = {GRAFT_FIELD(attrs, to), ROUNDING, {0}};
static const graft_field like_fields[] = {ROUNDING, {0}};
static const graft_field bits_fields[] = {GRAFT_FIELD(attrs, to), {0}};
static const graft_port result[] = {{"y", GRAFT_ANY_TENSOR}, {0}};

const graft_op graft_ops_cast[] = {
    {"Cast", GRAFT_PORTS({"x", CASTABLE | GRAFT_CARRIES}), result, cast_fields, infer_cast, cast,
     prepare, .flags = GRAFT_MAP_FLAGS | GRAFT_OP_TYPE_DEPENDENT},
    {"CastLike", GRAFT_PORTS({"x", CASTABLE}, {"like", CASTABLE | GRAFT_SHAPE_ONLY}), result,
     like_fields, infer_like, cast, prepare, .flags = GRAFT_OP_ANY_SHAPE | GRAFT_OP_TYPE_DEPENDENT},
    {"BitCast", GRAFT_PORTS({"x", PLAIN_BITS}), result, bits_fields, infer_bits, copy_bits,
     prepare_bits, .flags = GRAFT_OP_ANY_SHAPE | GRAFT_OP_TYPE_DEPENDENT},
    {0}};
