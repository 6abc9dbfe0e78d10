/* Pack and Unpack: along an axis, each group of codes is a number in base `radix`, and those
 * numbers are a stream of bits, lowest first. */
#include "ops/ops.h"

#define WORDS (GRAFT_TYPE(GRAFT_U8) | GRAFT_TYPE(GRAFT_U32))

typedef struct {
    int64_t radix, group_size, axis, count;
    graft_dtype output_type;
} attrs;
#define SHARED GRAFT_FIELD(attrs, radix), GRAFT_FIELD(attrs, group_size), GRAFT_FIELD(attrs, axis)
static const graft_field pack_fields[] = {SHARED, GRAFT_FIELD(attrs, output_type), {0}};
static const graft_field unpack_fields[] = {SHARED, GRAFT_FIELD(attrs, count), {0}};

typedef struct layout {
    int axis;
    int64_t group_bits, word_bits, codes, words;
} layout;

static graft_status lay_out(const graft_call *c, bool packs, layout *l) {
    const attrs *a = c->attrs;
    graft_dtype word = packs ? a->output_type : c->in[0].dtype;
    GRAFT_REQUIRE(c->cx, graft_dtype_in(word, WORDS), "'output_type' must be uint8 or uint32");
    GRAFT_REQUIRE(c->cx, a->radix >= 2 && a->radix <= 256 && a->group_size > 0,
                  "'radix' must be from 2 to 256, and 'group_size' positive");
    int64_t groups = 1;
    for (int64_t i = 0; i < a->group_size; i++)
        GRAFT_REQUIRE(c->cx, !__builtin_mul_overflow(groups, a->radix, &groups),
                      "a group does not fit in 63 bits");
    l->axis = graft_resolve_axis(c->cx, c->in[0].shape.rank, a->axis);
    GRAFT_TRY(graft_ctx_status(c->cx));
    l->group_bits = 64 - __builtin_clzll((uint64_t)groups - 1);
    l->word_bits = graft_dtype_bits(word);
    l->codes = packs ? c->in[0].shape.dims[l->axis] : a->count;
    l->words = GRAFT_UNKNOWN;
    if (graft_is_symbol(l->codes) || (packs && l->codes < 0)) return GRAFT_OK;
    GRAFT_REQUIRE(c->cx, l->codes >= 0 && l->codes <= GRAFT_MAX_SIZE, "'count' is out of range");
    int64_t bits = (l->codes + a->group_size - 1) / a->group_size * l->group_bits;
    l->words = (bits + l->word_bits - 1) / l->word_bits;
    return GRAFT_OK;
}

static graft_status infer_pack(graft_call *c) {
    layout l;
    GRAFT_TRY(lay_out(c, true, &l));
    graft_shape shape = c->in[0].shape;
    shape.dims[l.axis] = l.words;
    return graft_declare_output(c, 0, ((const attrs *)c->attrs)->output_type, shape);
}

static graft_status infer_unpack(graft_call *c) {
    layout l;
    GRAFT_TRY(lay_out(c, false, &l));
    graft_shape shape = c->in[0].shape;
    GRAFT_REQUIRE(c->cx, !graft_dims_differ(shape.dims[l.axis], l.words),
                  "%lld codes take %lld words, not %lld", (long long)l.codes, (long long)l.words,
                  (long long)shape.dims[l.axis]);
    shape.dims[l.axis] = l.codes < 0 ? GRAFT_UNKNOWN : l.codes;
    return graft_declare_output(c, 0, GRAFT_U8, shape);
}

/* The byte that holds a bit of a row. Words are little-endian. */
static int64_t byte_of(const layout *l, int64_t step, int64_t bit) {
    return bit / l->word_bits * step * (l->word_bits / 8) + bit % l->word_bits / 8;
}

static void pack_row(const attrs *a, const layout *l, int64_t step, const uint8_t *codes,
                     uint8_t *bytes) {
    for (int64_t first = 0, bit = 0; first < l->codes; first += a->group_size) {
        uint64_t number = 0;
        for (int64_t i = GRAFT_MIN(first + a->group_size, l->codes); i-- > first;)
            number = number * (uint64_t)a->radix + codes[i * step];
        for (int64_t k = 0; k < l->group_bits; k++, bit++)
            bytes[byte_of(l, step, bit)] |= (uint8_t)((number >> k & 1) << bit % 8);
    }
}

static void unpack_row(const attrs *a, const layout *l, int64_t step, uint8_t *codes,
                       const uint8_t *bytes) {
    for (int64_t first = 0, bit = 0; first < l->codes; first += a->group_size) {
        uint64_t number = 0;
        for (int64_t k = 0; k < l->group_bits; k++, bit++)
            number |= (uint64_t)(bytes[byte_of(l, step, bit)] >> bit % 8 & 1) << k;
        for (int64_t i = first; i < GRAFT_MIN(first + a->group_size, l->codes); i++) {
            codes[i * step] = (uint8_t)(number % (uint64_t)a->radix);
            number /= (uint64_t)a->radix;
        }
    }
}

static graft_status reference(graft_call *c) {
    bool packs = *(const bool *)c->variant;
    layout l;
    GRAFT_TRY(lay_out(c, packs, &l));
    const graft_shape *shape = &c->in[0].shape;
    uint8_t *codes = packs ? c->in[0].data : c->out[0].data;
    uint8_t *bytes = packs ? c->out[0].data : c->in[0].data;
    int64_t step = graft_shape_product(shape, l.axis + 1, shape->rank);
    if (packs) memset(bytes, 0, graft_tensor_bytes(&c->out[0]));
    for (int64_t row = 0, rows = graft_shape_product(shape, 0, l.axis) * step; row < rows; row++) {
        uint8_t *code = codes + row / step * l.codes * step + row % step;
        uint8_t *byte = bytes + (row / step * l.words * step + row % step) * (l.word_bits / 8);
        if (packs)
            pack_row(c->attrs, &l, step, code, byte);
        else
            unpack_row(c->attrs, &l, step, code, byte);
    }
    return GRAFT_OK;
}

const graft_op graft_ops_pack_codes[] = {
    {"PackCodes", GRAFT_PORTS({"x", GRAFT_TYPE(GRAFT_U8)}), GRAFT_PORTS({"y", WORDS}), pack_fields,
     infer_pack, reference, .variant = &(const bool){true}, .flags = GRAFT_OP_SYMBOLIC},
    {"UnpackCodes", GRAFT_PORTS({"x", WORDS}), GRAFT_PORTS({"y", GRAFT_TYPE(GRAFT_U8)}),
     unpack_fields, infer_unpack, reference, .variant = &(const bool){false},
     .flags = GRAFT_OP_SYMBOLIC},
    {0}};
