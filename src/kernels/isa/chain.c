#include "kernels/chain.h"
#include "kernels/vec_math.h"

/* Powers with a common exponent, which need no call to the C library. */
enum { CUBE = GRAFT_DO_ACTIVATE + 1, ROOT, INVERSE_ROOT };

static __attribute__((noinline)) vf32 power(vf32 a, vf32 b) {
    for (int i = 0; i < LANES; i++) a[i] = powf(a[i], b[i]);
    return a;
}

/* Unlike sqrt, pow gives +0 for -0 and +infinity for -infinity. */
VEC_INLINE vf32 root(vf32 a) {
    return vf32_sqrt(vf32_select(vf32_eq(a, vf32_splat(-INFINITY)), -a, a + 0.0f));
}

VEC_INLINE vf32 evaluate(int code, vf32 a, vf32 b) {
    switch (code) {
    case GRAFT_DO_ADD: return a + b;
    case GRAFT_DO_SUB: return a - b;
    case GRAFT_DO_MUL: return a * b;
    case GRAFT_DO_DIV: return a / b;
    case GRAFT_DO_MAX: return vf32_max_nan(a, b);
    case GRAFT_DO_MIN: return vf32_min_nan(a, b);
    case GRAFT_DO_PRELU: return vf32_select(vf32_lt(a, vf32_zero()), a * b, a);
    case GRAFT_DO_POW: return power(a, b);
    case GRAFT_DO_NEG: return -a;
    case GRAFT_DO_ABS: return vf32_abs(a);
    case GRAFT_DO_SQRT: return vf32_sqrt(a);
    case GRAFT_DO_RECIPROCAL: return 1 / a;
    case GRAFT_DO_EXP: return vf32_exp(a);
    case GRAFT_DO_LOG: return vf32_log(a);
    case GRAFT_DO_ERF: return vf32_erf(a);
    case GRAFT_DO_SIN: return vf32_sin(a);
    case GRAFT_DO_COS: return vf32_cos(a);
    case GRAFT_DO_FLOOR: return vf32_floor(a);
    case GRAFT_DO_CEIL: return vf32_ceil(a);
    case GRAFT_DO_ROUND: return vf32_round(a);
    case CUBE: return a * a * a;
    case ROOT: return root(a);
    case INVERSE_ROOT: return 1 / root(a);
    default: return a;
    }
}

/* One loop serves every kind of broadcasting: an operand that is the same all along a row is read
 * from a vector on the stack, through a pointer that stands still. */
VEC_INLINE void sweep(int code, float *y, graft_operand a, graft_operand b, size_t rows,
                      size_t columns) {
    size_t whole = columns / LANES * LANES, rest = columns - whole;
    for (size_t row = 0; row < rows; row++, y += columns) {
        const float *p = a.data + row * a.stride, *q = b.data + row * b.stride;
        vf32 a_fixed = vf32_splat(*p), b_fixed = vf32_splat(*q);
        vf32 a_rest = a.step && rest ? vf32_load_upto(p + whole, rest) : a_fixed;
        vf32 b_rest = b.step && rest ? vf32_load_upto(q + whole, rest) : b_fixed;
        if (!a.step) p = (const float *)&a_fixed;
        if (!b.step) q = (const float *)&b_fixed;
        for (size_t i = 0; i < whole; i += LANES, p += a.step * LANES, q += b.step * LANES)
            vf32_store(y + i, evaluate(code, vf32_load(p), vf32_load(q)));
        if (rest) vf32_store_upto(y + whole, evaluate(code, a_rest, b_rest), rest);
    }
}

static int power_code(float exponent) {
    if (exponent == 1) return GRAFT_DO_COPY;
    if (exponent == 2) return GRAFT_DO_MUL;
    if (exponent == 3) return CUBE;
    if (exponent == -1) return GRAFT_DO_RECIPROCAL;
    if (exponent == 0.5f) return ROOT;
    return exponent == -0.5f ? INVERSE_ROOT : GRAFT_DO_POW;
}

static void compute(graft_opcode opcode, float *y, const graft_operand *a, const graft_operand *b,
                    size_t rows, size_t columns) {
    int code = (int)opcode;
    if (code == GRAFT_DO_POW && !b->step && !b->stride) {
        code = power_code(*b->data);
        if (code != GRAFT_DO_POW) b = a;
    }
    if (a->stride == a->step * columns && b->stride == b->step * columns) columns *= rows, rows = 1;
    switch (code) {
#define CASE(code)                             \
    case code:                                 \
        sweep(code, y, *a, *b, rows, columns); \
        break;
#define X(code, name) CASE(GRAFT_DO_##code)
        GRAFT_BINARY_OPCODES(X)
        GRAFT_UNARY_OPCODES(X)
        CASE(CUBE)
        CASE(ROOT)
        CASE(INVERSE_ROOT)
    default: break;
    }
}

const graft_chain_kernels ISA(chain) = {compute};
