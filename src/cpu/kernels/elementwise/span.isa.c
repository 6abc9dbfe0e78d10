#include "cpu/kernels/elementwise/span.h"
#include "base/dtype.h"
#include "cpu/vec/vec.h"

/* The compiler turns a loop of this fixed length over local arrays into vector code. */
#define BATCH 32

/* Declares `name`, which points at the next batch of operand k; ADVANCE moves it on. */
#define OPERAND(type, name, k)                                   \
    const type *name = s->x[k];                                  \
    type name##_fixed[BATCH];                                    \
    size_t name##_step = s->step[k] * BATCH;                     \
    if (!name##_step) {                                          \
        for (int i = 0; i < BATCH; i++) name##_fixed[i] = *name; \
        name = name##_fixed;                                     \
    }
#define ADVANCE(name) name += name##_step

#define BATCHES(type, expression, ...)                                 \
    type *y = s->y, batch[BATCH];                                      \
    size_t n = s->n;                                                   \
    for (; n >= BATCH; n -= BATCH, y += BATCH, __VA_ARGS__) {          \
        for (int i = 0; i < BATCH; i++) batch[i] = (type)(expression); \
        memcpy(y, batch, sizeof batch);                                \
    }                                                                  \
    for (size_t i = 0; i < n; i++) y[i] = (type)(expression)

#define UNARY(name, To, From, expression)    \
    static void name(const graft_span *s) {  \
        const From *a = s->x[0];             \
        BATCHES(To, expression, a += BATCH); \
    }

#define BINARY(name, To, From, expression)               \
    static void name(const graft_span *s) {              \
        OPERAND(From, a, 0)                              \
        OPERAND(From, b, 1)                              \
        BATCHES(To, expression, ADVANCE(a), ADVANCE(b)); \
    }

#define SWAPPED(name, mirror)                                                                  \
    static void name(const graft_span *s) {                                                    \
        mirror(&(graft_span){s->y, {s->x[1], s->x[0]}, {s->step[1], s->step[0]}, s->n, NULL}); \
    }

#define COMPARISONS(suffix, type)                         \
    BINARY(equal_##suffix, uint8_t, type, a[i] == b[i])   \
    BINARY(less_##suffix, uint8_t, type, a[i] < b[i])     \
    BINARY(at_most_##suffix, uint8_t, type, a[i] <= b[i]) \
    SWAPPED(greater_##suffix, less_##suffix)              \
    SWAPPED(at_least_##suffix, at_most_##suffix)

#define ARITHMETIC(suffix, type)                  \
    BINARY(add_##suffix, type, type, a[i] + b[i]) \
    BINARY(sub_##suffix, type, type, a[i] - b[i]) \
    BINARY(mul_##suffix, type, type, a[i] * b[i])

#define WHERE(name, type)                                                                  \
    static void name(const graft_span *s) {                                                \
        OPERAND(uint8_t, c, 0)                                                             \
        OPERAND(type, a, 1)                                                                \
        OPERAND(type, b, 2)                                                                \
        BATCHES(type, b[i] ^ ((a[i] ^ b[i]) & -(type)(c[i] != 0)), ADVANCE(c), ADVANCE(a), \
                ADVANCE(b));                                                               \
    }

/* Whole vectors by `convert_vector`, which may leave one to graft_convert by returning false. */
#define CAST(name, to, To, from, From, convert_vector)                       \
    static void name(const graft_span *s) {                                  \
        To *y = s->y;                                                        \
        const From *x = s->x[0];                                             \
        size_t n = s->n;                                                     \
        for (; n >= LANES; n -= LANES, x += LANES, y += LANES)               \
            if (!convert_vector(y, x)) graft_convert(to, y, from, x, LANES); \
        graft_convert(to, y, from, x, n);                                    \
    }

VEC_INLINE bool widen_f16(float *y, const uint16_t *x) {
    return vf32_store(y, vf32_load_f16(x)), true;
}
VEC_INLINE bool widen_bf16(float *y, const uint16_t *x) {
    return vf32_store(y, vf32_load_bf16(x)), true;
}
VEC_INLINE bool narrow_f16(uint16_t *y, const float *x) {
    return vf32_store_f16(y, vf32_load(x)), true;
}
VEC_INLINE bool narrow_bf16(uint16_t *y, const float *x) {
    return vf32_store_bf16(y, vf32_load(x)), true;
}

#define TRUNCATE(name, type)                                                            \
    VEC_INLINE bool name(type *y, const float *x) {                                     \
        vf32 v = vf32_load(x);                                                          \
        if (vmask_bits(vf32_lt(vf32_abs(v), vf32_splat(0x1p31f))) != (1U << LANES) - 1) \
            return false;                                                               \
        VEC_OF(type) whole = __builtin_convertvector(vi32_from_f32(v), VEC_OF(type));   \
        memcpy(y, &whole, sizeof whole);                                                \
        return true;                                                                    \
    }

/* clang-format off */
TRUNCATE(truncate_u8, uint8_t)
TRUNCATE(truncate_i32, int32_t)
TRUNCATE(truncate_i64, int64_t)
CAST(f16_to_f32, GRAFT_F32, float, GRAFT_F16, uint16_t, widen_f16)
CAST(bf16_to_f32, GRAFT_F32, float, GRAFT_BF16, uint16_t, widen_bf16)
CAST(f32_to_f16, GRAFT_F16, uint16_t, GRAFT_F32, float, narrow_f16)
CAST(f32_to_bf16, GRAFT_BF16, uint16_t, GRAFT_F32, float, narrow_bf16)
CAST(f32_to_u8, GRAFT_U8, uint8_t, GRAFT_F32, float, truncate_u8)
CAST(f32_to_i32, GRAFT_I32, int32_t, GRAFT_F32, float, truncate_i32)
CAST(f32_to_i64, GRAFT_I64, int64_t, GRAFT_F32, float, truncate_i64)
UNARY(f32_to_bool, uint8_t, float, a[i] != 0)
UNARY(i32_to_bool, uint8_t, int32_t, a[i] != 0)
UNARY(i64_to_bool, uint8_t, int64_t, a[i] != 0)
UNARY(bool_to_f32, float, uint8_t, a[i] != 0)
UNARY(bool_to_i32, int32_t, uint8_t, a[i] != 0)
UNARY(bool_to_i64, int64_t, uint8_t, a[i] != 0)
UNARY(u8_to_f32, float, uint8_t, a[i])
UNARY(i8_to_f32, float, int8_t, a[i])
UNARY(i32_to_f32, float, int32_t, a[i])
UNARY(i64_to_f32, float, int64_t, a[i])
UNARY(i32_to_i64, int64_t, int32_t, a[i])
UNARY(i64_to_i32, int32_t, int64_t, a[i])

COMPARISONS(f32, float)
COMPARISONS(i32, int32_t)
COMPARISONS(i64, int64_t)
ARITHMETIC(i32, uint32_t) /* unsigned, to wrap */
ARITHMETIC(i64, uint64_t)
UNARY(not_bool, uint8_t, uint8_t, a[i] == 0)
UNARY(is_nan_f32, uint8_t, float, a[i] != a[i])
BINARY(and_bool, uint8_t, uint8_t, (a[i] != 0) & (b[i] != 0))
BINARY(or_bool, uint8_t, uint8_t, (a[i] | b[i]) != 0)
WHERE(where_8, uint8_t)
WHERE(where_16, uint16_t)
WHERE(where_32, uint32_t)
WHERE(where_64, uint64_t)

#define NUMBER_ROWS(suffix, type) \
    {"Equal", type, GRAFT_BOOL, equal_##suffix}, \
    {"Less", type, GRAFT_BOOL, less_##suffix}, \
    {"LessOrEqual", type, GRAFT_BOOL, at_most_##suffix}, \
    {"Greater", type, GRAFT_BOOL, greater_##suffix}, \
    {"GreaterOrEqual", type, GRAFT_BOOL, at_least_##suffix}, \
    {"Cast", type, GRAFT_BOOL, suffix##_to_bool}, \
    {"Cast", GRAFT_BOOL, type, bool_to_##suffix}
#define INTEGER_ROWS(suffix, type) \
    NUMBER_ROWS(suffix, type), \
    {"Add", type, type, add_##suffix}, \
    {"Sub", type, type, sub_##suffix}, \
    {"Mul", type, type, mul_##suffix}, \
    {"Cast", type, GRAFT_F32, suffix##_to_f32}, \
    {"Cast", GRAFT_F32, type, f32_to_##suffix}

static const graft_span_kernel list[] = {
    INTEGER_ROWS(i64, GRAFT_I64),
    INTEGER_ROWS(i32, GRAFT_I32),
    NUMBER_ROWS(f32, GRAFT_F32),
    {"Cast", GRAFT_F16, GRAFT_F32, f16_to_f32},
    {"Cast", GRAFT_BF16, GRAFT_F32, bf16_to_f32},
    {"Cast", GRAFT_U8, GRAFT_F32, u8_to_f32},
    {"Cast", GRAFT_I8, GRAFT_F32, i8_to_f32},
    {"Cast", GRAFT_F32, GRAFT_F16, f32_to_f16},
    {"Cast", GRAFT_F32, GRAFT_BF16, f32_to_bf16},
    {"Cast", GRAFT_F32, GRAFT_U8, f32_to_u8},
    {"Cast", GRAFT_I32, GRAFT_I64, i32_to_i64},
    {"Cast", GRAFT_I64, GRAFT_I32, i64_to_i32},
    {"Not", GRAFT_BOOL, GRAFT_BOOL, not_bool},
    {"And", GRAFT_BOOL, GRAFT_BOOL, and_bool},
    {"Or", GRAFT_BOOL, GRAFT_BOOL, or_bool},
    {"IsNaN", GRAFT_F32, GRAFT_BOOL, is_nan_f32},
    {"Where", GRAFT_BOOL, GRAFT_BOOL, where_8},
    {"Where", GRAFT_U8, GRAFT_U8, where_8},
    {"Where", GRAFT_F16, GRAFT_F16, where_16},
    {"Where", GRAFT_F32, GRAFT_F32, where_32},
    {"Where", GRAFT_I32, GRAFT_I32, where_32},
    {"Where", GRAFT_I64, GRAFT_I64, where_64},
    {0}};
/* clang-format on */

const graft_span_kernels ISA(span) = {list};
