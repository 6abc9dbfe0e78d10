/* The floats of 16 bits or fewer, from one description of each. */
#include "base/dtype.h"
#include <math.h>
#include <string.h>

/* `largest`, `infinity` and `nan` are codes without the sign; 0 where the type has no such value.
 * Where `nan` is the sign bit, the type has no negative zero. */
typedef struct format {
    int mantissa, bias;
    uint32_t sign, largest, infinity, nan;
} format;

static const format *format_of(graft_dtype dtype) {
    static const format f16 = {10, 15, 0x8000, 0x7bff, 0x7c00, 0x7e00};
    static const format bf16 = {7, 127, 0x8000, 0x7f7f, 0x7f80, 0x7fc0};
    static const format e4m3fn = {3, 7, 0x80, 0x7e, 0, 0x7f};
    static const format e4m3fnuz = {3, 8, 0x80, 0x7f, 0, 0x80};
    static const format e5m2 = {2, 15, 0x80, 0x7b, 0x7c, 0x7e};
    static const format e5m2fnuz = {2, 16, 0x80, 0x7f, 0, 0x80};
    static const format e2m3 = {3, 1, 0x20, 0x1f, 0, 0};
    static const format e3m2 = {2, 3, 0x20, 0x1f, 0, 0};
    static const format e2m1 = {1, 1, 0x8, 0x7, 0, 0};
    switch (dtype) {
    case GRAFT_F16: return &f16;
    case GRAFT_BF16: return &bf16;
    case GRAFT_F8E4M3FN: return &e4m3fn;
    case GRAFT_F8E4M3FNUZ: return &e4m3fnuz;
    case GRAFT_F8E5M2: return &e5m2;
    case GRAFT_F8E5M2FNUZ: return &e5m2fnuz;
    case GRAFT_F6E2M3: return &e2m3;
    case GRAFT_F6E3M2: return &e3m2;
    default: return &e2m1;
    }
}

static double power_of_two(int exponent) {
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static int exponent_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (int)(bits >> 52 & 0x7ff) - 1023;
}

double graft_decode_float(graft_dtype dtype, uint32_t bits) {
    if (dtype == GRAFT_F8E8M0)
        return (bits & 0xff) == 0xff ? NAN : power_of_two((int)(bits & 0xff) - 127);
    const format *f = format_of(dtype);
    uint32_t code = bits & (f->sign - 1), one = 1U << f->mantissa;
    double sign = bits & f->sign ? -1 : 1;
    if (code > f->largest) return code == f->infinity ? sign * INFINITY : copysign(NAN, sign);
    if (f->nan == f->sign && code == 0 && sign < 0) return NAN;
    int exponent = (int)(code >> f->mantissa);
    uint32_t digits = exponent ? one | (code & (one - 1)) : code;
    return sign * digits * power_of_two((exponent ? exponent : 1) - f->bias - f->mantissa);
}

/* The nearest power of two, the greater at a tie. */
static uint32_t encode_e8m0(double value, bool saturate) {
    if (isnan(value)) return 0xff;
    int code = exponent_of(value * (4.0 / 3.0)) + 127;
    if (code > 0xfe) return saturate ? 0xfe : 0xff;
    if (code < 0) return saturate || value != 0 ? 0 : 0xff;
    return (uint32_t)code;
}

uint32_t graft_encode_float(graft_dtype dtype, double value, bool saturate) {
    if (dtype == GRAFT_F8E8M0) return encode_e8m0(value, saturate);
    const format *f = format_of(dtype);
    uint32_t sign = signbit(value) ? f->sign : 0, code = UINT32_MAX;
    if (isnan(value)) return f->nan ? f->nan | sign : f->sign ^ sign;
    int exponent = exponent_of(value), least = 1 - f->bias;
    if (exponent < least) exponent = least;
    if (exponent <= f->bias + 1) {
        /* Digits that round up to the next power of two carry into the exponent. */
        double digits = nearbyint(fabs(value) * power_of_two(f->mantissa - exponent));
        code = ((uint32_t)(exponent - least) << f->mantissa) + (uint32_t)digits;
    }
    if (code > f->largest)
        code = saturate || !f->nan ? f->largest : f->infinity ? f->infinity : f->nan;
    return code == 0 && f->nan == f->sign ? 0 : code | sign;
}
