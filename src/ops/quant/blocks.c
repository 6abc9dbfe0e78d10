/* Weights that ONNX Runtime's tools quantise in blocks. DequantizeBlocks gives the n x k weights of
 * a MatMulNBits, and GatherBlockQuantized some slices of a table. Bytes hold several integers each,
 * low bits first, and so do the rows of their zero points. */
#include "ops/quant/blocks.h"
#include <inttypes.h>

typedef struct attrs {
    int64_t k, n, bits, block_size, gather_axis, quantize_axis;
    bool allows_int8; /* in what is multiplied by the weights */
} attrs;

static graft_status check_bits(const graft_call *c) {
    int64_t bits = ((const attrs *)c->attrs)->bits;
    GRAFT_REQUIRE(c->cx, bits == 2 || bits == 4 || bits == 8, "bits is %" PRId64 ", not 2, 4 or 8",
                  bits);
    return GRAFT_OK;
}

static int64_t parts_of(int64_t length, int64_t size) {
    return length < 0 ? GRAFT_UNKNOWN : (length + size - 1) / size;
}

/* ---- DequantizeBlocks ---- */

enum { QUANTS, SCALES, ZEROS, GROUPS };

/* Files of different ages give these different shapes. */
static graft_status check_count(const graft_call *c, int input, const char *name, int64_t wanted) {
    const graft_shape *shape = &c->in[input].shape;
    GRAFT_REQUIRE(c->cx,
                  !graft_present(&c->in[input]) ||
                      !graft_dims_differ(graft_shape_product(shape, 0, shape->rank), wanted),
                  "'%s' has shape %s, but K, N, bits and block_size call for %" PRId64 " elements",
                  name, graft_shape_text(shape).text, wanted);
    return GRAFT_OK;
}

static graft_status infer_weights(graft_call *c) {
    const attrs *a = c->attrs;
    GRAFT_TRY(check_bits(c));
    GRAFT_REQUIRE(
        c->cx, a->block_size > 0 && a->block_size <= INT32_MAX && a->block_size * a->bits % 8 == 0,
        "a block of %" PRId64 " weights is no whole number of bytes", a->block_size);
    GRAFT_REQUIRE(c->cx, a->k >= 0 && a->n >= 0 && a->k <= INT32_MAX && a->n <= INT32_MAX,
                  "K or N is out of range");
    int64_t blocks = parts_of(a->k, a->block_size);
    const graft_shape *quants = &c->in[QUANTS].shape;
    /* No quantised values at all stand for weights that are 0. */
    if (graft_shape_product(quants, 0, quants->rank) > 0) {
        GRAFT_TRY(check_count(c, QUANTS, "B",
                              graft_dim_mul(c->cx, a->n, blocks * a->block_size * a->bits / 8)));
        GRAFT_TRY(check_count(c, SCALES, "scales", a->n * blocks));
        GRAFT_TRY(check_count(
            c, ZEROS, "zero_points",
            a->n * (c->in[ZEROS].dtype == GRAFT_U8 ? parts_of(blocks * a->bits, 8) : blocks)));
        const graft_shape *groups = &c->in[GROUPS].shape;
        if (graft_shape_product(groups, 0, groups->rank) != blocks * a->block_size)
            GRAFT_TRY(check_count(c, GROUPS, "g_idx", a->k));
    }
    GRAFT_TRY(graft_ctx_status(c->cx));
    return graft_declare_output(c, 0, c->in[SCALES].dtype, GRAFT_SHAPE(a->n, a->k));
}

static graft_status dequantize(graft_call *c) {
    const attrs *a = c->attrs;
    if (!graft_tensor_count(&c->in[QUANTS])) {
        memset(c->out[0].data, 0, graft_tensor_bytes(&c->out[0]));
        return GRAFT_OK;
    }
    size_t k = (size_t)a->k, bits = (size_t)a->bits, size = (size_t)a->block_size;
    size_t blocks = graft_ceil_div(k, size);
    const int32_t *groups = c->in[GROUPS].data;
    for (size_t i = 0; groups && i < k; i++)
        GRAFT_REQUIRE(c->cx, groups[i] >= 0 && (size_t)groups[i] < blocks,
                      "g_idx names block %" PRId32 " of %zu", groups[i], blocks);
    const float *scales = graft_widen(c->cx, &c->in[SCALES], GRAFT_F32);
    const float *zeros = graft_block_zeros(c->cx, &c->in[ZEROS], bits, (size_t)a->n, blocks);
    float *y = graft_wide_output(c->cx, &c->out[0], GRAFT_F32);
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (size_t n = 0; n < (size_t)a->n; n++) {
        for (size_t i = 0; i < k; i++) {
            size_t block = n * blocks + (groups ? (size_t)groups[i] : i / size);
            float code = (float)graft_unpack_quant(c->in[QUANTS].data, bits, n * blocks * size + i);
            y[n * k + i] = (code - zeros[block]) * scales[block];
        }
    }
    graft_narrow(&c->out[0], GRAFT_F32, y);
    return GRAFT_OK;
}

const float *graft_copy_as_floats(graft_ctx *cx, const graft_tensor *tensor) {
    size_t count = graft_tensor_count(tensor);
    float *copy = graft_scratch(cx, count, sizeof *copy);
    if (copy) graft_convert(GRAFT_F32, copy, tensor->dtype, tensor->data, count);
    return copy;
}

const float *graft_block_zeros(graft_ctx *cx, const graft_tensor *zeros, size_t bits, size_t rows,
                               size_t blocks) {
    if (graft_dtype_is_float(zeros->dtype)) return graft_copy_as_floats(cx, zeros);
    float *wide = graft_scratch(cx, rows * blocks, sizeof *wide);
    size_t stride = graft_round_up(blocks, 8 / bits);
    for (size_t r = 0; wide && r < rows; r++)
        for (size_t i = 0; i < blocks; i++)
            wide[r * blocks + i] =
                (float)(graft_present(zeros) ? graft_unpack_quant(zeros->data, bits, r * stride + i)
                                             : 1U << (bits - 1));
    return wide;
}

/* ---- GatherBlockQuantized ---- */

enum { TABLE, INDICES, TABLE_SCALES, TABLE_ZEROS };

typedef struct table {
    graft_shape shape; /* in elements, not bytes */
    int gather_axis, quantize_axis;
    int64_t in_byte, block;
} table;

static table describe(const graft_call *c) {
    const attrs *a = c->attrs;
    table t = {c->in[TABLE].shape, .in_byte = c->in[TABLE].dtype == GRAFT_U8 ? 8 / a->bits : 1,
               .block = a->block_size ? a->block_size : GRAFT_MAX_SIZE};
    t.gather_axis = graft_resolve_axis(c->cx, t.shape.rank, a->gather_axis);
    t.quantize_axis = graft_resolve_axis(c->cx, t.shape.rank, a->quantize_axis);
    if (t.shape.rank > 0 && t.in_byte > 1)
        t.shape.dims[t.shape.rank - 1] =
            graft_dim_mul(c->cx, t.shape.dims[t.shape.rank - 1], t.in_byte);
    return t;
}

static graft_status check_shape(const graft_call *c, const char *name, const graft_shape *own,
                                const graft_shape *wanted, int fixed_axis) {
    bool fits = own->rank == wanted->rank;
    for (int i = 0; fits && i < own->rank; i++)
        fits = !graft_dims_differ(own->dims[i], wanted->dims[i]) ||
               (fixed_axis >= 0 && i != fixed_axis && own->dims[i] == 1);
    GRAFT_REQUIRE(c->cx, fits, "'%s' has shape %s, but the data calls for %s", name,
                  graft_shape_text(own).text, graft_shape_text(wanted).text);
    return GRAFT_OK;
}

static graft_status infer_gather(graft_call *c) {
    const attrs *a = c->attrs;
    if (c->in[TABLE].dtype == GRAFT_U8) GRAFT_TRY(check_bits(c));
    GRAFT_REQUIRE(c->cx, a->block_size >= 0 && a->block_size <= GRAFT_MAX_SIZE,
                  "block_size %" PRId64 " is out of range", a->block_size);
    table t = describe(c);
    GRAFT_TRY(graft_ctx_status(c->cx));
    const graft_shape *scales = &c->in[TABLE_SCALES].shape, *indices = &c->in[INDICES].shape;
    graft_shape wanted = t.shape;
    wanted.dims[t.quantize_axis] = parts_of(wanted.dims[t.quantize_axis], t.block);
    GRAFT_TRY(check_shape(c, "scales", scales, &wanted, t.quantize_axis));
    if (graft_present(&c->in[TABLE_ZEROS])) {
        wanted = *scales;
        wanted.dims[wanted.rank - 1] = parts_of(wanted.dims[wanted.rank - 1], t.in_byte);
        GRAFT_TRY(check_shape(c, "zero_points", &c->in[TABLE_ZEROS].shape, &wanted, -1));
    }
    graft_shape y = t.shape;
    y.rank = t.gather_axis;
    for (int i = 0; i < indices->rank; i++) graft_shape_append(c->cx, &y, indices->dims[i]);
    for (int i = t.gather_axis + 1; i < t.shape.rank; i++)
        graft_shape_append(c->cx, &y, t.shape.dims[i]);
    GRAFT_TRY(graft_ctx_status(c->cx));
    return graft_declare_output(c, 0, c->in[TABLE_SCALES].dtype, y);
}

/* The flat index of the scale of an element of the table. */
static size_t scale_of(const table *t, const graft_shape *scales, size_t element) {
    size_t at = 0, stride = 1;
    for (int i = t->shape.rank - 1; i >= 0; i--) {
        size_t along = element % (size_t)t->shape.dims[i], length = (size_t)scales->dims[i];
        if (length > 1) at += (i == t->quantize_axis ? along / (size_t)t->block : along) * stride;
        stride *= length;
        element /= (size_t)t->shape.dims[i];
    }
    return at;
}

static float zero_of(const graft_call *c, const table *t, size_t scale) {
    const graft_tensor *zeros = &c->in[TABLE_ZEROS];
    size_t bits = 8 / (size_t)t->in_byte;
    if (!graft_present(zeros)) return c->in[TABLE].dtype == GRAFT_U8 ? (float)(1 << (bits - 1)) : 0;
    if (t->in_byte == 1) return (float)graft_load(zeros, scale);
    size_t row = (size_t)c->in[TABLE_SCALES].shape.dims[t->shape.rank - 1];
    return (float)graft_unpack_quant(
        zeros->data, bits, scale / row * graft_round_up(row, (size_t)t->in_byte) + scale % row);
}

static void dequantize_slice(const graft_call *c, const table *t, float *y, size_t first,
                             size_t count) {
    const graft_tensor *data = &c->in[TABLE], *scales = &c->in[TABLE_SCALES];
    size_t row = (size_t)t->shape.dims[t->shape.rank - 1], block = (size_t)t->block;
    if (t->in_byte == 1)
        graft_convert(GRAFT_F32, y, data->dtype, (const char *)data->data + first, count);
    size_t done = 0;
    for (; t->in_byte == 2 && first % 2 == 0 && done + 2 <= count; done += 2) {
        uint8_t pair = ((const uint8_t *)data->data)[(first + done) / 2];
        y[done] = (float)(pair & 15);
        y[done + 1] = (float)(pair >> 4);
    }
    for (size_t i = done, bits = 8 / (size_t)t->in_byte; bits < 8 && i < count; i++)
        y[i] = (float)graft_unpack_quant(data->data, bits, first + i);
    for (size_t i = 0; i < count;) {
        size_t at = scale_of(t, &scales->shape, first + i), column = (first + i) % row;
        size_t run = t->quantize_axis == t->shape.rank - 1
                         ? GRAFT_MIN(block - column % block, row - column)
                         : 1;
        float scale = (float)graft_load(scales, at), zero = zero_of(c, t, at);
        for (size_t end = GRAFT_MIN(i + run, count); i < end; i++) y[i] = (y[i] - zero) * scale;
    }
}

/* Unlike in Gather, an index that is out of range gives zeros. */
static graft_status gather(graft_call *c) {
    table t = describe(c);
    size_t outer = (size_t)graft_shape_product(&t.shape, 0, t.gather_axis);
    size_t inner = (size_t)graft_shape_product(&t.shape, t.gather_axis + 1, t.shape.rank);
    int64_t length = t.shape.dims[t.gather_axis];
    float *wide = graft_wide_output(c->cx, &c->out[0], GRAFT_F32), *y = wide;
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (size_t o = 0; o < outer; o++) {
        for (size_t i = 0; i < graft_tensor_count(&c->in[INDICES]); i++, y += inner) {
            int64_t index = graft_load_int(&c->in[INDICES], i);
            if (index < 0) index += length;
            if (index < 0 || index >= length)
                memset(y, 0, inner * sizeof *y);
            else
                dequantize_slice(c, &t, y, (o * (size_t)length + (size_t)index) * inner, inner);
        }
    }
    graft_narrow(&c->out[0], GRAFT_F32, wide);
    return GRAFT_OK;
}

#define BYTES GRAFT_TYPE(GRAFT_U8)
#define REALS (GRAFT_TYPE(GRAFT_F32) | GRAFT_TYPE(GRAFT_F16) | GRAFT_TYPE(GRAFT_BF16))
#define TABLES (BYTES | GRAFT_NARROW_INTEGER | GRAFT_FLOAT8 | GRAFT_TYPE(GRAFT_F4E2M1))
#define BLOCK_FIELDS GRAFT_FIELD(attrs, bits), GRAFT_FIELD(attrs, block_size)

static const graft_field weight_fields[] = {GRAFT_FIELD(attrs, k),
                                            GRAFT_FIELD(attrs, n),
                                            BLOCK_FIELDS,
                                            GRAFT_FIELD(attrs, allows_int8),
                                            {0}};
static const graft_field gather_fields[] = {
    GRAFT_FIELD(attrs, gather_axis), GRAFT_FIELD(attrs, quantize_axis), BLOCK_FIELDS, {0}};

const graft_op graft_ops_blocks[] = {
    {"DequantizeBlocks",
     GRAFT_PORTS({"B", BYTES}, {"scales", REALS}, {"zero_points", BYTES | REALS | GRAFT_MAY_OMIT},
                 {"g_idx", GRAFT_TYPE(GRAFT_I32) | GRAFT_MAY_OMIT}),
     GRAFT_PORTS({"weights", REALS}), weight_fields, infer_weights, dequantize,
     .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_FOLDS_LATE},
    {"GatherBlockQuantized",
     GRAFT_PORTS({"data", TABLES}, {"indices", GRAFT_INDEX}, {"scales", REALS | GRAFT_UNALIGNED},
                 {"zero_points", TABLES | GRAFT_SAME_TYPE | GRAFT_MAY_OMIT}),
     GRAFT_PORTS({"output", REALS}), gather_fields, infer_gather, gather,
     .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_ACCESSES_TABLE},
    {0}};
