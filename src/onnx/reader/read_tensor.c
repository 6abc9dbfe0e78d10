/* TensorProto and SparseTensorProto. Raw data is little-endian, as all our targets are. */
#include "onnx/reader/reader.h"
#include <string.h>

graft_dtype graft_dtype_from_onnx(graft_ctx *cx, int64_t code) {
    if (code > 0 && code < GRAFT_SEQUENCE && graft_dtype_size((graft_dtype)code))
        return (graft_dtype)code;
    graft_fail(cx, code > 0 ? GRAFT_UNSUPPORTED : GRAFT_INVALID, "unknown element type %lld",
               (long long)code);
    return GRAFT_UNDEFINED;
}

static void read_dims(graft_reader *r, graft_wire *w, graft_shape *shape) {
    for (uint64_t dim; graft_wire_take(w, PB_WT_VARINT, &dim);) {
        if ((int64_t)dim < 0)
            graft_fail(r->cx, GRAFT_INVALID, "dimension %lld is negative", (long long)dim);
        graft_reader_add_dim(r, shape, (int64_t)dim);
    }
}

static graft_status check_count(graft_ctx *cx, const graft_tensor *t, size_t found, size_t needed,
                                const char *unit) {
    GRAFT_REQUIRE(cx, found == needed, "has %zu %s of data, but %s%s needs %zu", found, unit,
                  graft_dtype_name(t->dtype), graft_shape_text(&t->shape).text, needed);
    return GRAFT_OK;
}

static graft_status read_strings(graft_reader *r, graft_string message, graft_tensor *t) {
    GRAFT_LIST(graft_string) strings = {0};
    GRAFT_EACH_FIELD (w, r->cx, message) {
        if (w.field == TENSOR_STRINGS)
            GRAFT_TRY(GRAFT_PUSH(r->cx, r->arena, strings, graft_read_string(r, &w)));
    }
    t->data = strings.at;
    return graft_first_error(r->cx,
                             check_count(r->cx, t, strings.len, graft_tensor_count(t), "strings"));
}

/* The field that holds a type's numbers when there is no raw data. */
typedef struct typed_field {
    uint32_t field;
    pb_wire_type_t type;
    size_t unit; /* the bytes of raw data that one number stands for */
} typed_field;

static typed_field typed_field_of(graft_dtype dtype) {
    size_t size = graft_dtype_size(dtype);
    switch (dtype) {
    case GRAFT_F32:
    case GRAFT_C64: return (typed_field){TENSOR_FLOATS, PB_WT_32BIT, sizeof(float)};
    case GRAFT_F64:
    case GRAFT_C128: return (typed_field){TENSOR_DOUBLES, PB_WT_64BIT, sizeof(double)};
    case GRAFT_I64: return (typed_field){TENSOR_INT64S, PB_WT_VARINT, size};
    case GRAFT_U32:
    case GRAFT_U64: return (typed_field){TENSOR_UINT64S, PB_WT_VARINT, size};
    default: return (typed_field){TENSOR_INT32S, PB_WT_VARINT, size};
    }
}

/* Gives the tensor the `size` bytes that raw data would hold. */
static graft_status read_typed(graft_reader *r, graft_string message, size_t size,
                               graft_onnx_data *data) {
    graft_tensor *t = &data->tensor;
    typed_field from = typed_field_of(t->dtype);
    size_t needed = size / from.unit, found = 0;
    char *copy = NULL;
    GRAFT_EACH_FIELD (w, r->cx, message) {
        if (w.field != from.field) continue;
        if (!found && from.type != PB_WT_VARINT && w.type == PB_WT_STRING && w.bytes.len == size) {
            t->data = (void *)w.bytes.data; /* packed floats are raw data already */
            found = needed;
            continue;
        }
        if (!found) { /* a number takes a byte at least, whatever the shape claims */
            t->data = copy =
                graft_arena_block(r->cx, r->arena, GRAFT_MIN(needed, message.len), from.unit);
            data->storage = GRAFT_BORROWED;
        }
        for (uint64_t number; graft_wire_take(&w, from.type, &number); found++) {
            if (t->dtype == GRAFT_BOOL) number = number != 0;
            if (copy && found < needed) memcpy(copy + found * from.unit, &number, from.unit);
        }
    }
    return graft_first_error(r->cx, check_count(r->cx, t, found, needed, "values"));
}

static bool all_zero_or_one(const uint8_t *bytes, size_t count) {
    uint8_t seen = 0;
    for (size_t i = 0; i < count; i++) seen |= bytes[i];
    return seen <= 1;
}

static uint8_t packed_element(const uint8_t *packed, size_t index, size_t bits) {
    size_t at = index * bits / 8, shift = index * bits % 8;
    unsigned pair = packed[at] | (shift + bits > 8 ? (unsigned)packed[at + 1] << 8 : 0);
    return (uint8_t)(pair >> shift & ((1U << bits) - 1));
}

/* Gives each element of a packed type a byte, and makes every true bool 1. */
static graft_status normalize(graft_reader *r, graft_onnx_data *data) {
    graft_tensor *t = &data->tensor;
    const uint8_t *packed = t->data;
    size_t count = graft_tensor_count(t), bits = (size_t)graft_dtype_bits(t->dtype);
    if (t->dtype == GRAFT_BOOL ? all_zero_or_one(packed, count) : bits >= 8) return GRAFT_OK;
    uint8_t *bytes = graft_arena_block(r->cx, r->arena, count, 1);
    if (!bytes) return r->cx->status;
    if (t->dtype == GRAFT_BOOL)
        for (size_t i = 0; i < count; i++) bytes[i] = packed[i] != 0;
    else
        for (size_t i = 0; i < count; i++) bytes[i] = packed_element(packed, i, bits);
    if (data->storage == GRAFT_MAPPED) graft_release_pages(packed, count * bits / 8);
    t->data = bytes;
    data->storage = GRAFT_BORROWED;
    return GRAFT_OK;
}

static graft_status read_contents(graft_reader *r, graft_string message, graft_string raw,
                                  bool external, graft_onnx_data *data) {
    graft_tensor *t = &data->tensor;
    size_t size;
    GRAFT_TRY(graft_shape_bytes(r->cx, t->dtype, &t->shape, &size));
    if (t->dtype == GRAFT_STRING) return read_strings(r, message, t);
    size = graft_ceil_div(graft_tensor_count(t) * (size_t)graft_dtype_bits(t->dtype), 8);
    bool own_file = external && !r->source.embedded;
    data->storage = own_file || r->source.mapped ? GRAFT_MAPPED : GRAFT_BORROWED;
    if (external) {
        GRAFT_TRY(graft_read_external(r, message, size, &raw.data));
        data->missing = !raw.data;
        if (data->missing) return GRAFT_OK;
        t->data = (void *)raw.data;
    } else if (raw.len) {
        GRAFT_TRY(check_count(r->cx, t, raw.len, size, "bytes"));
        t->data = (void *)raw.data;
    } else if (graft_dtype_in(t->dtype, GRAFT_FLOAT6)) { /* alone in not being packed there */
        return read_typed(r, message, graft_tensor_count(t), data);
    } else {
        GRAFT_TRY(read_typed(r, message, size, data));
    }
    return normalize(r, data);
}

static graft_onnx_data *new_data(graft_reader *r) {
    graft_onnx_data *data = GRAFT_NEW(r->cx, r->arena, graft_onnx_data, 1);
    if (data) *data = (graft_onnx_data){.name = "", .storage = GRAFT_BORROWED};
    return data;
}

static graft_onnx_data *finish(graft_reader *r, graft_onnx_data *data) {
    if (r->cx->status != GRAFT_OK) {
        if (*data->name) graft_annotate(r->cx, "tensor '%s'", data->name);
        return NULL;
    }
    if (graft_tensor_count(&data->tensor) == 0) { /* even no data has a valid address */
        data->tensor.data = data;
        data->storage = GRAFT_BORROWED;
    }
    if (r->model && data->storage == GRAFT_MAPPED && !data->missing &&
        GRAFT_PUSH(r->cx, r->arena, r->model->mapped, data) != GRAFT_OK)
        return NULL;
    return data;
}

graft_onnx_data *graft_read_tensor(graft_reader *r, graft_string message) {
    graft_onnx_data *data = new_data(r);
    if (!data) return NULL;
    graft_string raw = {0};
    int64_t code = 0;
    bool external = false;
    GRAFT_EACH_FIELD (w, r->cx, message) { /* the name first, for messages */
        if (w.field == TENSOR_NAME) data->name = graft_read_name(r, &w);
    }
    GRAFT_EACH_FIELD (w, r->cx, message) {
        if (w.field == TENSOR_DIMS) read_dims(r, &w, &data->tensor.shape);
        if (w.field == TENSOR_TYPE) code = graft_wire_int(&w);
        if (w.field == TENSOR_RAW) raw = graft_wire_bytes(&w);
        if (w.field == TENSOR_LOCATION) external = graft_wire_int(&w) == 1;
    }
    data->tensor.dtype = graft_dtype_from_onnx(r->cx, code);
    if (r->cx->status == GRAFT_OK) read_contents(r, message, raw, external, data);
    return finish(r, data);
}

/* Indices are flat, or have a row of coordinates for each value. */
static graft_status scatter(graft_ctx *cx, const graft_tensor *dense, const graft_tensor *values,
                            const graft_tensor *indices) {
    size_t count = graft_tensor_count(values), size = graft_dtype_size(dense->dtype);
    graft_shape space =
        indices->shape.rank == 2 ? dense->shape : GRAFT_SHAPE((int64_t)graft_tensor_count(dense));
    GRAFT_REQUIRE(cx, graft_dtype_in(indices->dtype, GRAFT_SIGNED), "its indices are not integers");
    GRAFT_REQUIRE(cx, graft_tensor_count(indices) == count * (size_t)space.rank,
                  "has %zu values, but indices of shape %s", count,
                  graft_shape_text(&indices->shape).text);
    for (size_t i = 0, next = 0; i < count; i++) {
        int64_t at = 0;
        for (int axis = 0; axis < space.rank; axis++) {
            int64_t index = graft_load_int(indices, next++);
            GRAFT_REQUIRE(cx, index >= 0 && index < space.dims[axis],
                          "sparse index %lld is out of range", (long long)index);
            at = at * space.dims[axis] + index;
        }
        memcpy((char *)dense->data + (size_t)at * size, (char *)values->data + i * size, size);
    }
    return GRAFT_OK;
}

static graft_status densify(graft_reader *r, graft_onnx_data *data, const graft_onnx_data *values,
                            const graft_onnx_data *indices) {
    graft_ctx *cx = r->cx;
    graft_tensor *dense = &data->tensor;
    size_t bytes;
    GRAFT_REQUIRE(cx, values, "a sparse tensor has no values");
    data->name = values->name;
    dense->dtype = values->tensor.dtype;
    GRAFT_TRY(graft_shape_bytes(cx, dense->dtype, &dense->shape, &bytes));
    r->dense_bytes += bytes;
    if (r->dense_bytes > (size_t)cx->options->max_fold_bytes)
        return graft_fail(cx, GRAFT_LIMIT,
                          "sparse tensors need %zu bytes when dense, past the limit max_fold_bytes",
                          r->dense_bytes);
    data->missing = values->missing || (indices && indices->missing);
    if (data->missing) return GRAFT_OK;
    dense->data = graft_arena_alloc(cx, r->arena, bytes, 1);
    if (!dense->data || graft_tensor_count(&values->tensor) == 0) return cx->status;
    GRAFT_REQUIRE(cx, indices, "a sparse tensor has no indices");
    return scatter(cx, dense, &values->tensor, &indices->tensor);
}

graft_onnx_data *graft_read_sparse(graft_reader *r, graft_string message) {
    graft_onnx_data *data = new_data(r), *values = NULL, *indices = NULL;
    if (!data) return NULL;
    GRAFT_EACH_FIELD (w, r->cx, message) {
        if (w.field == SPARSE_VALUES) values = graft_read_tensor(r, graft_wire_bytes(&w));
        if (w.field == SPARSE_INDICES) indices = graft_read_tensor(r, graft_wire_bytes(&w));
        if (w.field == SPARSE_DIMS) read_dims(r, &w, &data->tensor.shape);
    }
    if (r->cx->status == GRAFT_OK) densify(r, data, values, indices);
    return finish(r, data);
}
