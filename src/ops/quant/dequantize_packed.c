/* DequantizePacked: GGUF's blocks. A format is a function from a block's bytes to its element i. */
#include "ops/ports.h"

static float half_at(const uint8_t *b) {
    return (float)graft_decode_float(GRAFT_F16, b[0] | (uint32_t)b[1] << 8);
}

/* Field i, where each run of `run` bytes gives the lowest `bits` of them all, then the next. */
static int field(const uint8_t *b, int i, int bits, int run) {
    int per_run = 8 / bits * run;
    return b[i / per_run * run + i % run] >> (i % per_run / run * bits) & ((1 << bits) - 1);
}

static int nibble(const uint8_t *b, int i) { return field(b, i, 4, 16); }
static int five_bits(const uint8_t *b, int i) { return nibble(b + 4, i) | field(b, i, 1, 1) << 4; }
static float times(float scale, int q) { return scale * (float)q; }

static float q4_0(const uint8_t *b, int i) { return times(half_at(b), nibble(b + 2, i) - 8); }
static float q4_1(const uint8_t *b, int i) {
    return times(half_at(b), nibble(b + 4, i)) + half_at(b + 2);
}
static float q5_0(const uint8_t *b, int i) { return times(half_at(b), five_bits(b + 2, i) - 16); }
static float q5_1(const uint8_t *b, int i) {
    return times(half_at(b), five_bits(b + 4, i)) + half_at(b + 2);
}
static float q8_0(const uint8_t *b, int i) { return times(half_at(b), (int8_t)b[2 + i]); }
static float q8_1(const uint8_t *b, int i) { return times(half_at(b), (int8_t)b[4 + i]); }
static float q1_0(const uint8_t *b, int i) {
    return times(half_at(b), 2 * field(b + 2, i, 1, 1) - 1);
}
static float q2_0(const uint8_t *b, int i) { return times(half_at(b), field(b + 2, i, 2, 1) - 1); }
static float tq2_0(const uint8_t *b, int i) {
    return times(half_at(b + 64), field(b, i, 2, 32) - 1);
}

/* Five digits in base 3 to a byte, as a fraction of 256. */
static float tq1_0(const uint8_t *b, int i) {
    static const int powers[] = {1, 3, 9, 27, 81};
    int run = i < 160 ? 32 : i < 240 ? 16 : 4, start = i < 160 ? 0 : i < 240 ? 32 : 48;
    int k = i - 5 * start;
    return times(half_at(b + 52), (b[start + k % run] * powers[k / run] & 255) * 3 / 256 - 1);
}

static float q2_k(const uint8_t *b, int i) {
    return times(times(half_at(b + 80), b[i / 16] & 15), field(b + 16, i, 2, 32)) -
           times(half_at(b + 82), b[i / 16] >> 4);
}

static float q3_k(const uint8_t *b, int i) {
    int scale = (field(b + 96, i / 16, 4, 8) | field(b + 104, i / 16, 2, 4) << 4) - 32;
    return times(times(half_at(b + 108), scale),
                 field(b + 32, i, 2, 32) + 4 * field(b, i, 1, 32) - 4);
}

/* Eight scales and eight minima, of six bits each, share twelve bytes. */
static float affine_k(const uint8_t *b, int i, int q) {
    const uint8_t *s = b + 4 + i / 32 % 4;
    int scale = i < 128 ? s[0] & 63 : (s[8] & 15) | s[0] >> 6 << 4;
    int least = i < 128 ? s[4] & 63 : s[8] >> 4 | s[4] >> 6 << 4;
    return times(times(half_at(b), scale), q) - times(half_at(b + 2), least);
}

static float q4_k(const uint8_t *b, int i) { return affine_k(b, i, field(b + 16, i, 4, 32)); }

static float q5_k(const uint8_t *b, int i) {
    return affine_k(b, i, field(b + 48, i, 4, 32) | field(b + 16, i, 1, 32) << 4);
}

static float q6_k(const uint8_t *b, int i) {
    int q = field(b, i, 4, 64) | field(b + 128, i, 2, 32) << 4;
    return times(times(half_at(b + 208), (int8_t)b[192 + i / 16]), q - 32);
}

static float q8_k(const uint8_t *b, int i) {
    float scale;
    memcpy(&scale, b, sizeof scale);
    return times(scale, (int8_t)b[4 + i]);
}

static const int iq4[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

static float iq4_nl(const uint8_t *b, int i) { return times(half_at(b), iq4[nibble(b + 2, i)]); }

static float iq4_xs(const uint8_t *b, int i) {
    int scale = (field(b + 4, i / 32, 4, 1) | field(b + 2, i / 32, 2, 1) << 4) - 32;
    return times(times(half_at(b), scale), iq4[nibble(b + 8, i)]);
}

/* Twice the value of a float4e2m1; the scales are halved to match. */
static const int fp4[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

static float mxfp4(const uint8_t *b, int i) {
    return (float)ldexp(fp4[nibble(b + 1, i)], b[0] - 128);
}

static float nvfp4(const uint8_t *b, int i) {
    int code = b[i / 16], exponent = code >> 3 & 15, digits = (code & 7) + (exponent ? 8 : 0);
    float scale = code == 127 ? 0 : ldexpf((float)digits, GRAFT_MAX(exponent, 1) - 11);
    return times(scale, fp4[field(b + 4, i, 4, 8)]);
}

typedef struct block_format {
    const char *name;
    int elements, bytes;
    float (*decode)(const uint8_t *block, int i);
} block_format;

/* clang-format off */
#define FORMAT(name, elements, bytes) {"gguf:" #name, elements, bytes, name}
static const block_format formats[] = {
    FORMAT(q4_0, 32, 18),   FORMAT(q4_1, 32, 20),     FORMAT(q5_0, 32, 22),   FORMAT(q5_1, 32, 24),
    FORMAT(q8_0, 32, 34),   FORMAT(q8_1, 32, 36),     FORMAT(q1_0, 128, 18),  FORMAT(q2_0, 64, 18),
    FORMAT(q2_k, 256, 84),  FORMAT(q3_k, 256, 110),   FORMAT(q4_k, 256, 144), FORMAT(q5_k, 256, 176),
    FORMAT(q6_k, 256, 210), FORMAT(q8_k, 256, 292),   FORMAT(tq1_0, 256, 54), FORMAT(tq2_0, 256, 66),
    FORMAT(iq4_nl, 32, 18), FORMAT(iq4_xs, 256, 136), FORMAT(mxfp4, 32, 17),  FORMAT(nvfp4, 64, 36)};
/* clang-format on */

typedef struct {
    const char *format;
    graft_ints shape;
    graft_dtype output_dtype;
} attrs;
static const graft_field fields[] = {
    GRAFT_FIELD(attrs, format), GRAFT_FIELD(attrs, shape), GRAFT_FIELD(attrs, output_dtype), {0}};

static const block_format *format_of(const graft_call *c) {
    const char *name = ((const attrs *)c->attrs)->format;
    for (size_t i = 0; name && i < GRAFT_LEN(formats); i++)
        if (strcmp(name, formats[i].name) == 0) return &formats[i];
    graft_fail(c->cx, GRAFT_UNSUPPORTED, "format '%s' is not supported", name ? name : "");
    return NULL;
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    const block_format *f = format_of(c);
    if (!f) return GRAFT_UNSUPPORTED;
    graft_shape shape = graft_shape_from(c->cx, a->shape);
    size_t count;
    GRAFT_TRY(graft_shape_bytes(c->cx, GRAFT_U8, &shape, &count));
    GRAFT_REQUIRE(c->cx, shape.rank > 0 && shape.dims[shape.rank - 1] % f->elements == 0,
                  "the last dimension must be a multiple of %d", f->elements);
    GRAFT_REQUIRE(c->cx, graft_dtype_in(a->output_dtype, GRAFT_FLOAT),
                  "'output_dtype' cannot be %s", graft_dtype_name(a->output_dtype));
    GRAFT_TRY(graft_require_shape(c, 0, GRAFT_SHAPE((int64_t)count / f->elements * f->bytes)));
    return graft_declare_output(c, 0, a->output_dtype, shape);
}

static graft_status reference(graft_call *c) {
    const block_format *f = format_of(c);
    float *y = graft_output_as(c, 0, GRAFT_F32);
    if (!f || !y) return graft_ctx_status(c->cx);
    const uint8_t *block = c->in[0].data;
    for (size_t at = 0, count = graft_tensor_count(&c->out[0]); at < count; block += f->bytes)
        for (int i = 0; i < f->elements; i++) y[at++] = f->decode(block, i);
    graft_narrow(&c->out[0], GRAFT_F32, y);
    return GRAFT_OK;
}

const graft_op graft_ops_dequantize_packed[] = {
    {"DequantizePacked", GRAFT_PORTS({"x", GRAFT_TYPE(GRAFT_U8)}), GRAFT_PORTS({"y", GRAFT_FLOAT}),
     fields, infer, reference, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
