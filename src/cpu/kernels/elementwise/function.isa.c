/* The elementary functions that chains lack: those of float64, which also serve the rarer ones of
 * float32, and the inverse trigonometric ones. */
#include "base/dtype.h"
#include "cpu/kernels/elementwise/span.h"
#include "cpu/vec/vec_double_math.h"
#include "cpu/vec/vec_math.h"
#include <float.h>

/* One copy of each, to keep the library small. */
#define SHARED static __attribute__((noinline))
SHARED vf64 exp_of(vf64 x) { return vf64_exp(x); }
SHARED vf64 expm1_of(vf64 x) { return vf64_expm1(x); }
SHARED vf64 log1p_of(vf64 x) { return vf64_log1p(x); }

VEC_INLINE vf64 sine(vf64 x) {
    vf64 s, c;
    return vf64_sincos(x, &s, &c), s;
}
VEC_INLINE vf64 cosine(vf64 x) {
    vf64 s, c;
    return vf64_sincos(x, &s, &c), c;
}
VEC_INLINE vf64 tangent(vf64 x) {
    vf64 s, c;
    return vf64_sincos(x, &s, &c), s / c;
}

/* The odd functions, for x from 0 on. */
VEC_INLINE vf64 tanh_of(vf64 x) {
    vf64 e = expm1_of(2 * vf64_at_most(x, 20));
    return e / (e + 2);
}
VEC_INLINE vf64 sinh_of(vf64 x) {
    vf64 e = expm1_of(x);
    return (e + e / (e + 1)) / 2;
}
VEC_INLINE vf64 asinh_of(vf64 x) { return log1p_of(x + x * x / (1 + vf64_sqrt(1 + x * x))); }
VEC_INLINE vf64 atanh_of(vf64 x) { return log1p_of(2 * x / (1 - x)) / 2; }
#define ODD(f) vf64_signed_like(f(vf64_abs(x)), x)

VEC_INLINE vf64 cosh_of(vf64 x) {
    vf64 e = exp_of(vf64_abs(x));
    return (e + 1 / e) / 2;
}
VEC_INLINE vf64 acosh_of(vf64 x) { return log1p_of(x - 1 + vf64_sqrt((x - 1) * (x + 1))); }

VEC_INLINE vf64 softplus(vf64 x) {
    vf64 y = vf64_at_least(x, 0) + log1p_of(exp_of(-vf64_abs(x)));
    return vf64_select((vi64)(x != x), x, y);
}

VEC_INLINE vf64 if_positive(vf64 x, vf64 otherwise) {
    return vf64_select((vi64)(x > 0), x, otherwise);
}
VEC_INLINE vf64 unless_zero(vf64 x, vf64 y) { return vf64_select((vi64)(x == 0), x, y); }

/* The C library's function takes over the lanes that lie outside [low, high]. */
SHARED vf64 mend(vf64 y, vf64 x, vi64 outside, double (*exact)(double)) {
    for (int i = 0; i < DOUBLES; i++)
        if (outside[i]) y[i] = exact(x[i]);
    return y;
}
VEC_INLINE vf64 within(vf64 x, double low, double high, vf64 y, double (*exact)(double)) {
    vi64 outside = ~((vi64)(x >= low) & (vi64)(x <= high));
    return vi64_any(outside) ? mend(y, x, outside, exact) : y;
}

/* From an expression in the vector `x` and the parameters `p`. */
#define FUNCTION(name, type, vector, expression)                                          \
    static void name(const graft_span *s) {                                               \
        const graft_number *p = s->arg;                                                   \
        const type *xs = s->x[0];                                                         \
        type *ys = s->y;                                                                  \
        (void)p;                                                                          \
        for (size_t i = 0, n = s->n; i < n; i += sizeof(vector) / sizeof(type)) {         \
            bool whole = n - i >= sizeof(vector) / sizeof(type);                          \
            vector x = whole ? vector##_load(xs + i) : vector##_load_upto(xs + i, n - i); \
            vector##_store_upto(ys + i, expression, n - i);                               \
        }                                                                                 \
    }
#define REAL(name, expression) FUNCTION(name##_f64, double, vf64, expression)
#define RANGED(name, low, high, expression) REAL(name, within(x, low, high, expression, name))

/* asin(s) for s up to 1/2, where z = s^2. This fit and the next are minimax, and the relative error
 * of the functions is below 4e-7. */
VEC_INLINE vf32 asin_small(vf32 s, vf32 z) {
    return vf32_fma(
        VF32_POLY(z, 0.042167224f, 0.0241790153f, 0.0454704687f, 0.0749529675f, 0.166667521f),
        s * z, s);
}

VEC_INLINE vf32 signed_like(vf32 v, vf32 x) { return (vf32)((vi32)v ^ ((vi32)x & INT32_MIN)); }

/* asin |x| where that is `small`, and else half of acos |x|. */
VEC_INLINE vf32 asin_reduced(vf32 x, vmask *small) {
    vf32 a = vf32_abs(x), z = (1 - a) * 0.5f;
    *small = vf32_le(a, vf32_splat(0.5f));
    return asin_small(vf32_select(*small, a, vf32_sqrt(z)), vf32_select(*small, a * a, z));
}

VEC_INLINE vf32 arcsine(vf32 x) {
    vmask small;
    vf32 r = asin_reduced(x, &small);
    return signed_like(vf32_select(small, r, (float)M_PI_2 - 2 * r), x);
}

VEC_INLINE vf32 arccosine(vf32 x) {
    vmask small;
    vf32 r = asin_reduced(x, &small);
    vf32 far = vf32_select(vf32_lt(x, vf32_zero()), (float)M_PI - 2 * r, 2 * r);
    return vf32_select(small, (float)M_PI_2 - signed_like(r, x), far);
}

VEC_INLINE vf32 arctangent(vf32 x) {
    vf32 a = vf32_abs(x);
    vmask large = vf32_gt(a, vf32_splat(1));
    vf32 s = vf32_select(large, 1 / a, a), z = s * s;
    vf32 r = vf32_fma(VF32_POLY(z, 0.00292059314f, -0.0163675621f, 0.0432113148f, -0.0755217224f,
                                0.106659874f, -0.142110512f, 0.199937731f, -0.333331525f),
                      s * z, s);
    return signed_like(vf32_select(large, (float)M_PI_2 - r, r), x);
}

/* Squares are the common case. */
static void pow_f64(const graft_span *s) {
    const double *a = s->x[0], *b = s->x[1];
    double *y = s->y;
    size_t i = 0;
    if (s->step[0] && !s->step[1] && *b == 2)
        for (; i + DOUBLES <= s->n; i += DOUBLES)
            vf64_store(y + i, vf64_load(a + i) * vf64_load(a + i));
    for (; i < s->n; i++) {
        double base = a[i * s->step[0]], exponent = b[i * s->step[1]];
        y[i] = exponent == 2 ? base * base : pow(base, exponent);
    }
}

/* clang-format off */
FUNCTION(asin_f32, float, vf32, arcsine(x))
FUNCTION(acos_f32, float, vf32, arccosine(x))
FUNCTION(atan_f32, float, vf32, arctangent(x))
REAL(sqrt, vf64_sqrt(x))
REAL(floor, vf64_floor(x))
REAL(ceil, -vf64_floor(-x))
REAL(round, vf64_round(x))
REAL(exp, vf64_exp(x))
REAL(tanh, ODD(tanh_of))
REAL(sigmoid, 1 / (1 + exp_of(-x)))
REAL(softplus, softplus(x))
REAL(elu, p[1].real * if_positive(x, p[0].real * expm1_of(vf64_at_most(x, 0))))
REAL(celu, if_positive(x, p[0].real * within(x / p[0].real, -INFINITY, 709, expm1_of(x / p[0].real), expm1)))
RANGED(log, DBL_MIN, DBL_MAX, vf64_log(x))
RANGED(expm1, -INFINITY, 709, unless_zero(x, expm1_of(x)))
RANGED(log1p, DBL_EPSILON - 1, DBL_MAX, unless_zero(x, log1p_of(x)))
RANGED(sin, -VF64_LARGEST_ANGLE, VF64_LARGEST_ANGLE, sine(x))
RANGED(cos, -VF64_LARGEST_ANGLE, VF64_LARGEST_ANGLE, cosine(x))
RANGED(tan, -VF64_LARGEST_ANGLE, VF64_LARGEST_ANGLE, tangent(x))
RANGED(sinh, -709, 709, ODD(sinh_of))
RANGED(cosh, -709, 709, cosh_of(x))
RANGED(asinh, -1e150, 1e150, ODD(asinh_of))
RANGED(acosh, 1, 1e150, acosh_of(x))
RANGED(atanh, DBL_EPSILON - 1, 1 - DBL_EPSILON, ODD(atanh_of))

#define F32(op, name) {op, GRAFT_TYPE(GRAFT_F32), name##_f32}
#define F64(op, name) {op, GRAFT_TYPE(GRAFT_F64), name##_f64}
static const graft_span_kernel list[] = {
    F32("Asin", asin), F32("Acos", acos), F32("Atan", atan),
    F64("Sqrt", sqrt), F64("Floor", floor), F64("Ceil", ceil), F64("Round", round), F64("Pow", pow),
    F64("Exp", exp), F64("Expm1", expm1), F64("Log", log), F64("Log1p", log1p),
    F64("Sin", sin), F64("Cos", cos), F64("Tan", tan),
    F64("Sinh", sinh), F64("Cosh", cosh), F64("Tanh", tanh),
    F64("Asinh", asinh), F64("Acosh", acosh), F64("Atanh", atanh),
    F64("Sigmoid", sigmoid), F64("Softplus", softplus), F64("Elu", elu), F64("Celu", celu),
    {0}};

const graft_function_kernels ISA(function) = {list};
/* clang-format on */
