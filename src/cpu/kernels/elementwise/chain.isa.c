#include "cpu/kernels/elementwise/chain.h"
#include "cpu/vec/vec_double_math.h"
#include "cpu/vec/vec_math.h"

/* Powers with a common exponent, which need no call to the C library. */
enum { CUBE = GRAFT_DO_ACTIVATE + 1, ROOT, INVERSE_ROOT };

/* exp(b log |a|) in doubles, which leaves a float nothing to lose. The C library takes the lanes
 * with a zero, an infinity or a NaN in them or for their result. */
static __attribute__((noinline)) vf32 power(vf32 a, vf32 b) {
    union {
        VEC_OF(double) all;
        vf64 halves[2];
    } x = {__builtin_convertvector(vf32_abs(a), VEC_OF(double))},
      e = {__builtin_convertvector(b, VEC_OF(double))};
    UNROLL for (int i = 0; i < 2; i++) x.halves[i] = vf64_exp(e.halves[i] * vf64_log(x.halves[i]));
    vf32 y = __builtin_convertvector(x.all, vf32), half = b * 0.5f;
    vf32 negative = vf32_select(vf32_eq(vf32_floor(half), half), y, -y);
    y = vf32_select(vf32_lt(a, vf32_zero()), negative, y);
    unsigned whole = vmask_bits(vf32_eq(vf32_floor(b), b)) & vmask_bits(vf32_lt(a, vf32_zero()));
    unsigned usual = (vmask_bits(vf32_gt(a, vf32_zero())) | whole) &
                     vmask_bits(vf32_lt(vf32_abs(a) + vf32_abs(b), vf32_splat(INFINITY)));
    for (unsigned rest = ~usual & ((1U << LANES) - 1); rest; rest &= rest - 1)
        y[__builtin_ctz(rest)] = powf(a[__builtin_ctz(rest)], b[__builtin_ctz(rest)]);
    return y;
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

/* Reads one row of an operand. One loop serves every kind of broadcasting: an operand that is the
 * same all along the row is read from `fixed`, through a pointer that stands still. */
typedef struct {
    const float *at;
    size_t advance;
} reader;

VEC_INLINE reader open_row(graft_operand x, size_t row, vf32 *fixed) {
    const float *start = x.data + row * x.stride;
    if (x.step) return (reader){start, LANES};
    *fixed = vf32_splat(*start);
    return (reader){(const float *)fixed, 0};
}

VEC_INLINE vf32 read_next(reader *r) {
    vf32 v = vf32_load(r->at);
    r->at += r->advance;
    return v;
}

VEC_INLINE vf32 read_rest(reader r, size_t n) {
    return r.advance ? vf32_load_upto(r.at, n) : vf32_load(r.at);
}

VEC_INLINE bool is_flat(const graft_operand *x, size_t columns) {
    return x->stride == x->step * columns;
}

VEC_INLINE void sweep(int code, float *y, graft_operand a, graft_operand b, size_t rows,
                      size_t columns) {
    size_t whole = columns / LANES * LANES, rest = columns - whole;
    vf32 fixed[2];
    for (size_t row = 0; row < rows; row++, y += columns) {
        reader p = open_row(a, row, &fixed[0]), q = open_row(b, row, &fixed[1]);
        for (size_t i = 0; i < whole; i += LANES)
            vf32_store(y + i, evaluate(code, read_next(&p), read_next(&q)));
        if (rest)
            vf32_store_upto(y + whole, evaluate(code, read_rest(p, rest), read_rest(q, rest)),
                            rest);
    }
}

static void affine(float *y, const graft_operand x[3], float low, float high, size_t rows,
                   size_t columns) {
    if (is_flat(&x[0], columns) && is_flat(&x[1], columns) && is_flat(&x[2], columns))
        columns *= rows, rows = 1;
    size_t whole = columns / LANES * LANES, rest = columns - whole;
    vf32 fixed[3], lows = vf32_splat(low), highs = vf32_splat(high);
    for (size_t row = 0; row < rows; row++, y += columns) {
        reader a = open_row(x[0], row, &fixed[0]), b = open_row(x[1], row, &fixed[1]),
               c = open_row(x[2], row, &fixed[2]);
        for (size_t i = 0; i < whole; i += LANES)
            vf32_store(y + i,
                       vf32_clamp(read_next(&a) * read_next(&b) + read_next(&c), lows, highs));
        if (!rest) continue;
        vf32 v = read_rest(a, rest) * read_rest(b, rest) + read_rest(c, rest);
        vf32_store_upto(y + whole, vf32_clamp(v, lows, highs), rest);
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
    if (is_flat(a, columns) && is_flat(b, columns)) columns *= rows, rows = 1;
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

const graft_chain_kernels ISA(chain) = {compute, affine};
