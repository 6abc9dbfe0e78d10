/* Arithmetic, comparisons and logic. Integers wrap, so where the sign makes no difference to the
 * bits, the unsigned kernel serves both. */
#include "base/dtype.h"
#include "cpu/kernels/elementwise/vec_span.h"
#include <math.h>

#define SWAPPED(name, mirror)                                                                  \
    static void name(const graft_span *s) {                                                    \
        mirror(&(graft_span){s->y, {s->x[1], s->x[0]}, {s->step[1], s->step[0]}, s->n, NULL}); \
    }

#define WHERE(name, type)                                                              \
    static void name(const graft_span *s) {                                            \
        OPERAND(uint8_t, c, 0)                                                         \
        OPERAND(type, a, 1)                                                            \
        OPERAND(type, b, 2)                                                            \
        BATCHES(type, y[i] = b[i] ^ ((a[i] ^ b[i]) & -(type)(c[i] != 0)), c += c_step, \
                a += a_step, b += b_step);                                             \
    }

/* From x, a scale and a zero point. The parameters bound the result, and NaN becomes the least. */
VEC_INLINE float quantized(float x, float scale, float zero, float low, float high) {
    const float rounder = 0x1.8p23f, far = 0x1p22f;
    float ratio = x / scale, near = GRAFT_MIN(GRAFT_MAX(ratio, -far), far);
    return GRAFT_MIN(GRAFT_MAX(near + rounder - rounder + zero, low), high);
}

#define SCALED(name, expression)                                                                  \
    static void name(const graft_span *s) {                                                       \
        const graft_number *bounds = s->arg;                                                      \
        const float low = (float)bounds[0].real, high = (float)bounds[1].real;                    \
        OPERAND(float, x, 0)                                                                      \
        OPERAND(float, scale, 1)                                                                  \
        OPERAND(float, zero, 2)                                                                   \
        BATCHES(float, y[i] = (expression), x += x_step, scale += scale_step, zero += zero_step); \
    }

/* A double holds the quotient closely enough, and unlike integers it divides in vectors. */
VEC_INLINE uint32_t quotient(int32_t a, int32_t b) {
    uint32_t whole = (uint32_t)(int32_t)((double)a / (b == 0 || b == -1 ? 1 : b));
    return b == 0 ? 0 : b == -1 ? -whole : whole;
}

VEC_INLINE int32_t remainder_of(int32_t a, int32_t b) {
    return b == 0 ? 0 : (int32_t)((uint32_t)a - quotient(a, b) * (uint32_t)b);
}

VEC_INLINE int32_t modulo(int32_t a, int32_t b) {
    int32_t r = remainder_of(a, b);
    return r + (((r != 0) & ((r ^ b) < 0)) ? b : 0);
}

/* clang-format off */
#define RING(t, type) \
    BINARY(add_##t, type, type, a + b) \
    BINARY(sub_##t, type, type, a - b) \
    BINARY(mul_##t, type, type, a * b) \
    UNARY(neg_##t, type, type, -a)
#define RING_ROWS(t, types) \
    {"Add", types, add_##t}, {"Sub", types, sub_##t}, {"Mul", types, mul_##t}, {"Neg", types, neg_##t}

#define BITS(t, type) \
    RING(t, type) \
    BINARY(and_##t, type, type, a & b) \
    BINARY(or_##t, type, type, a | b) \
    BINARY(xor_##t, type, type, a ^ b) \
    UNARY(square_##t, type, type, a * a) \
    UNARY(invert_##t, type, type, ~a) \
    WHERE(where_##t, type)
#define BITS_ROWS(t, types) \
    RING_ROWS(t, types), {"BitwiseAnd", types, and_##t}, {"BitwiseOr", types, or_##t}, \
    {"BitwiseXor", types, xor_##t}, {"BitwiseNot", types, invert_##t}, \
    {"Square", types, square_##t}, {"Where", types, where_##t}

#define COMPARISONS(t, type) \
    BINARY(equal_##t, uint8_t, type, a == b) \
    BINARY(less_##t, uint8_t, type, a < b) \
    BINARY(at_most_##t, uint8_t, type, a <= b) \
    SWAPPED(greater_##t, less_##t) \
    SWAPPED(at_least_##t, at_most_##t)
#define COMPARISON_ROWS(t, types) \
    {"Equal", types, equal_##t}, {"Less", types, less_##t}, {"LessOrEqual", types, at_most_##t}, \
    {"Greater", types, greater_##t}, {"GreaterOrEqual", types, at_least_##t}

/* a != a only for NaN. */
#define ORDER(t, type, member) \
    COMPARISONS(t, type) \
    BINARY(max_##t, type, type, ((a > b) | (a != a)) ? a : b) \
    BINARY(min_##t, type, type, ((a < b) | (a != a)) ? a : b) \
    PARAMETRIC(clip_##t, type, type, member, GRAFT_MIN(q, GRAFT_MAX(p, a)))
#define ORDER_ROWS(t, types) \
    COMPARISON_ROWS(t, types), {"Max", types, max_##t}, {"Min", types, min_##t}, {"Clip", types, clip_##t}

#define SIGNED(t, type, Unsigned) \
    UNARY(abs_##t, Unsigned, type, a < 0 ? -(Unsigned)a : (Unsigned)a) \
    UNARY(sign_##t, type, type, (a > 0) - (a < 0)) \
    UNARY(relu_##t, type, type, a < 0 ? 0 : a)
#define SIGNED_ROWS(t, types) {"Abs", types, abs_##t}, {"Sign", types, sign_##t}, {"Relu", types, relu_##t}

#define SHIFTS(t, type, Unsigned, bits) \
    BINARY(left_##t, Unsigned, Unsigned, b < (bits) ? a << (b & ((bits) - 1)) : 0) \
    BINARY(right_##t, type, type, a >> GRAFT_MIN((Unsigned)b, (bits) - 1))
#define SHIFT_ROWS(t, types) {"ShiftLeft", types, left_##t}, {"ShiftRight", types, right_##t}

/* IsInf's parameters are the infinities that it detects, or NaN. */
#define REAL(t, type, magnitude) \
    UNARY(sign_##t, type, type, a > 0 ? 1 : a < 0 ? -1 : a + 0) \
    UNARY(softsign_##t, type, type, a / (1 + magnitude(a))) \
    UNARY(is_nan_##t, uint8_t, type, a != a) \
    PARAMETRIC(is_inf_##t, uint8_t, type, real, (a == p) | (a == q)) \
    PARAMETRIC(threshold_##t, type, type, real, a > p ? a : ((void)q, 0)) \
    PARAMETRIC(shrink_##t, type, type, real, a < -p ? a + q : a > p ? a - q : 0)
#define REAL_ROWS(t, types) \
    {"Sign", types, sign_##t}, {"Softsign", types, softsign_##t}, {"IsNaN", types, is_nan_##t}, \
    {"IsInf", types, is_inf_##t}, {"ThresholdedRelu", types, threshold_##t}, {"Shrink", types, shrink_##t}

BITS(8, uint8_t) BITS(32, uint32_t) BITS(64, uint64_t) RING(f64, double)
WHERE(where_16, uint16_t)
ORDER(u8, uint8_t, integer) ORDER(i32, int32_t, integer) ORDER(i64, int64_t, integer)
ORDER(f64, double, real) COMPARISONS(f32, float)
SIGNED(i8, int8_t, uint8_t) SIGNED(i32, int32_t, uint32_t) SIGNED(i64, int64_t, uint64_t)
SHIFTS(i32, int32_t, uint32_t, 32) SHIFTS(i64, int64_t, uint64_t, 64)
REAL(f32, float, fabsf) REAL(f64, double, fabs)

SCALED(quantize_f32, quantized(x[i], scale[i], zero[i], low, high))
SCALED(dequantize_f32, ((void)low, (void)high, (x[i] - zero[i]) * scale[i]))
BINARY(div_i32, uint32_t, int32_t, quotient(a, b))
BINARY(remainder_i32, int32_t, int32_t, remainder_of(a, b))
BINARY(modulo_i32, int32_t, int32_t, modulo(a, b))
BINARY(div_f64, double, double, a / b)
BINARY(prelu_f64, double, double, a < 0 ? a * b : a)
UNARY(abs_f64, double, double, fabs(a))
UNARY(relu_f64, double, double, a < 0 ? 0 : a)
UNARY(reciprocal_f64, double, double, 1 / a)
PARAMETRIC(leaky_f64, double, double, real, a < 0 ? a * p : ((void)q, a))
UNARY(not_bool, uint8_t, uint8_t, a == 0)
BINARY(and_bool, uint8_t, uint8_t, (a != 0) & (b != 0))
BINARY(or_bool, uint8_t, uint8_t, (a | b) != 0)
BINARY(xor_bool, uint8_t, uint8_t, (a != 0) ^ (b != 0))
BINARY(equal_bool, uint8_t, uint8_t, (a != 0) == (b != 0))

#define T(name) GRAFT_TYPE(GRAFT_##name)
static const graft_span_kernel list[] = {
    BITS_ROWS(64, T(I64) | T(U64)), BITS_ROWS(32, T(I32) | T(U32)), BITS_ROWS(8, T(I8) | T(U8)),
    ORDER_ROWS(i64, T(I64)), ORDER_ROWS(i32, T(I32)), ORDER_ROWS(u8, T(U8)),
    SIGNED_ROWS(i64, T(I64)), SIGNED_ROWS(i32, T(I32)), SIGNED_ROWS(i8, T(I8)),
    SHIFT_ROWS(i64, T(I64)), SHIFT_ROWS(i32, T(I32)),
    {"Div", T(I32), div_i32}, {"Remainder", T(I32), remainder_i32}, {"Mod", T(I32), modulo_i32},
    {"Where", T(U16), where_16},
    {"QuantizeLinear", T(F32), quantize_f32}, {"DequantizeLinear", T(F32), dequantize_f32},
    COMPARISON_ROWS(f32, T(F32)), REAL_ROWS(f32, T(F32)),
    RING_ROWS(f64, T(F64)), ORDER_ROWS(f64, T(F64)), REAL_ROWS(f64, T(F64)),
    {"Div", T(F64), div_f64}, {"PRelu", T(F64), prelu_f64}, {"Abs", T(F64), abs_f64},
    {"Relu", T(F64), relu_f64}, {"Reciprocal", T(F64), reciprocal_f64}, {"LeakyRelu", T(F64), leaky_f64},
    {"Not", T(BOOL), not_bool}, {"And", T(BOOL), and_bool}, {"Or", T(BOOL), or_bool},
    {"Xor", T(BOOL), xor_bool}, {"Equal", T(BOOL), equal_bool},
    {0}};

const graft_span_kernels ISA(span) = {list};
/* clang-format on */
