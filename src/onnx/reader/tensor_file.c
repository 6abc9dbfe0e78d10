#include "onnx/reader/tensor_file.h"
#include "base/tensor.h"
#include "onnx/reader/reader.h"
#include <string.h>

/* The field in which a container holds such a value. */
static uint32_t item_field(graft_dtype dtype) {
    return dtype == GRAFT_SEQUENCE   ? ITEMS_SEQUENCE
           : dtype == GRAFT_OPTIONAL ? ITEMS_OPTIONAL
           : dtype == GRAFT_MAP      ? ITEMS_MAP
                                     : ITEMS_TENSOR;
}

static graft_tensor vector(graft_dtype dtype, size_t len, const void *data) {
    return (graft_tensor){dtype, GRAFT_SHAPE((int64_t)len), (void *)data};
}

/* NOLINTBEGIN(misc-no-recursion): bounded by max_depth */
static graft_status decode(graft_reader *r, graft_string message, uint32_t field,
                           graft_tensor *value);

static graft_status decode_items(graft_reader *r, graft_string message, graft_dtype dtype,
                                 graft_tensor *value) {
    GRAFT_LIST(const graft_tensor *) items = {0};
    GRAFT_EACH_FIELD (w, r->cx, message) {
        if (w.field == ITEMS_NAME) graft_wire_bytes(&w); /* tells a TensorProto by its dims */
        if (w.field < ITEMS_TENSOR || w.field > ITEMS_OPTIONAL) continue;
        graft_tensor *item = GRAFT_NEW(r->cx, r->arena, graft_tensor, 1);
        if (!item) return r->cx->status;
        GRAFT_TRY(decode(r, graft_wire_bytes(&w), w.field, item));
        GRAFT_REQUIRE(r->cx,
                      !items.len || item_field(item->dtype) == item_field(items.at[0]->dtype),
                      "a container mixes %s and %s", graft_dtype_name(items.at[0]->dtype),
                      graft_dtype_name(item->dtype));
        GRAFT_TRY(GRAFT_PUSH(r->cx, r->arena, items, item));
    }
    *value = vector(dtype, items.len, items.at);
    return r->cx->status;
}

/* A MapProto has a tensor for each value; a map of ours has one tensor of them all. */
static graft_status join_scalars(graft_reader *r, graft_tensor *values) {
    const graft_tensor **items = graft_items(values);
    size_t count = graft_tensor_count(values);
    graft_dtype dtype = count ? items[0]->dtype : GRAFT_F32;
    size_t size = graft_dtype_size(dtype);
    char *data = graft_arena_alloc(r->cx, r->arena, count, size);
    for (size_t i = 0; data && i < count; i++) {
        GRAFT_REQUIRE(r->cx,
                      items[i]->dtype == dtype && graft_tensor_count(items[i]) == 1 &&
                          !graft_dtype_in(dtype, GRAFT_CONTAINER),
                      "a map's values must be scalars of one type");
        memcpy(data + i * size, items[i]->data, size);
    }
    *values = vector(dtype, count, data);
    return r->cx->status;
}

static graft_status decode_map(graft_reader *r, graft_string message, graft_tensor *value) {
    graft_ctx *cx = r->cx;
    GRAFT_LIST(int64_t) ints = {0};
    GRAFT_LIST(graft_string) strings = {0};
    graft_tensor *halves = GRAFT_NEW(cx, r->arena, graft_tensor, 2);
    if (!halves) return cx->status;
    graft_string values = {0};
    bool by_string = false;
    GRAFT_EACH_FIELD (w, cx, message) {
        if (w.field == MAP_KEY_TYPE) by_string = graft_wire_int(&w) == GRAFT_STRING;
        if (w.field == MAP_VALUES) values = graft_wire_bytes(&w);
        if (w.field == MAP_STRING_KEYS)
            GRAFT_TRY(GRAFT_PUSH(cx, r->arena, strings, graft_wire_bytes(&w)));
        for (uint64_t key; w.field == MAP_INT_KEYS && graft_wire_take(&w, PB_WT_VARINT, &key);)
            GRAFT_TRY(GRAFT_PUSH(cx, r->arena, ints, (int64_t)key));
    }
    halves[0] = by_string ? vector(GRAFT_STRING, strings.len, strings.at)
                          : vector(GRAFT_I64, ints.len, ints.at);
    GRAFT_TRY(decode_items(r, values, GRAFT_SEQUENCE, &halves[1]));
    GRAFT_TRY(join_scalars(r, &halves[1]));
    GRAFT_REQUIRE(cx, graft_shape_equal(&halves[0].shape, &halves[1].shape),
                  "a map has different numbers of keys and values");
    const graft_tensor *items[] = {&halves[0], &halves[1]};
    *value = vector(GRAFT_MAP, 2, graft_arena_copy(cx, r->arena, items, sizeof items));
    return cx->status;
}

static graft_status decode(graft_reader *r, graft_string message, uint32_t field,
                           graft_tensor *value) {
    const graft_onnx_data *data = NULL;
    GRAFT_TRY(graft_reader_descend(r, "containers"));
    switch (field) {
    case ITEMS_SEQUENCE: decode_items(r, message, GRAFT_SEQUENCE, value); break;
    case ITEMS_OPTIONAL: decode_items(r, message, GRAFT_OPTIONAL, value); break;
    case ITEMS_MAP: decode_map(r, message, value); break;
    case ITEMS_SPARSE: data = graft_read_sparse(r, message); break;
    default: data = graft_read_tensor(r, message); break;
    }
    if (data) *value = data->tensor;
    r->depth--;
    return r->cx->status;
}
/* NOLINTEND(misc-no-recursion) */

static bool is_spelled(const char *type, const char *start) {
    return type && strncmp(type, start, strlen(start)) == 0;
}

graft_status graft_onnx_decode_value(graft_ctx *cx, graft_arena *arena, const void *bytes,
                                     size_t size, const char *type, graft_tensor *value) {
    uint32_t field = is_spelled(type, "seq(")             ? ITEMS_SEQUENCE
                     : is_spelled(type, "optional(")      ? ITEMS_OPTIONAL
                     : is_spelled(type, "map(")           ? ITEMS_MAP
                     : is_spelled(type, "sparse_tensor(") ? ITEMS_SPARSE
                                                          : ITEMS_TENSOR;
    GRAFT_REQUIRE(cx, size || field != ITEMS_TENSOR, "the file is empty");
    graft_arena draft = {0};
    graft_reader r = {.cx = cx, .arena = &draft};
    graft_tensor borrowed = {0};
    if (decode(&r, (graft_string){bytes, size}, field, &borrowed) == GRAFT_OK) {
        const graft_tensor *copy = graft_tensor_clone(cx, arena, &borrowed);
        if (copy) *value = *copy;
    }
    graft_arena_free(&draft);
    return cx->status;
}

static void put_strings(graft_message *m, uint32_t field, const graft_tensor *t) {
    const graft_string *strings = t->data;
    for (size_t i = 0; i < graft_tensor_count(t); i++)
        graft_put_bytes(m, field, strings[i].data, strings[i].len);
}

static void put_packed(graft_message *m, const graft_tensor *t, size_t bits) {
    size_t count = graft_tensor_count(t), size = graft_ceil_div(count * bits, 8);
    uint8_t *packed = graft_put_reserved(m, TENSOR_RAW, size);
    if (!packed) return;
    memset(packed, 0, size);
    for (size_t i = 0; i < count; i++) {
        unsigned element = ((const uint8_t *)t->data)[i] & ((1U << bits) - 1);
        size_t at = i * bits / 8, shift = i * bits % 8;
        packed[at] |= (uint8_t)(element << shift);
        if (shift + bits > 8) packed[at + 1] |= (uint8_t)(element >> (8 - shift));
    }
}

static void encode_tensor(graft_message *m, const graft_tensor *t) {
    for (int i = 0; i < t->shape.rank; i++) graft_put_int(m, TENSOR_DIMS, t->shape.dims[i]);
    graft_put_int(m, TENSOR_TYPE, t->dtype);
    if (t->dtype == GRAFT_STRING)
        put_strings(m, TENSOR_STRINGS, t);
    else if (graft_dtype_bits(t->dtype) < 8)
        put_packed(m, t, (size_t)graft_dtype_bits(t->dtype));
    else
        graft_put_bytes(m, TENSOR_RAW, t->data, graft_tensor_bytes(t));
}

static void encode_map(graft_message *m, const graft_tensor *keys, const graft_tensor *values) {
    graft_put_int(m, MAP_KEY_TYPE, keys->dtype);
    if (keys->dtype == GRAFT_STRING) put_strings(m, MAP_STRING_KEYS, keys);
    for (size_t i = 0; keys->dtype != GRAFT_STRING && i < graft_tensor_count(keys); i++)
        graft_put_int(m, MAP_INT_KEYS, graft_load_int(keys, i));
    graft_message list = {.cx = m->cx}, item = {.cx = m->cx};
    graft_put_int(&list, ITEMS_TYPE, ITEMS_TENSOR - ITEMS_TYPE);
    for (size_t i = 0; i < graft_tensor_count(values); i++) {
        char *element = (char *)values->data + i * graft_dtype_size(values->dtype);
        encode_tensor(&item, &(graft_tensor){.dtype = values->dtype, .data = element});
        graft_put_message(&list, ITEMS_TENSOR, &item);
    }
    graft_put_message(m, MAP_VALUES, &list);
}

/* NOLINTNEXTLINE(misc-no-recursion): containers nest no deeper than max_depth */
static void encode(graft_message *m, const graft_tensor *value) {
    const graft_tensor **items = graft_items(value);
    if (!graft_dtype_in(value->dtype, GRAFT_CONTAINER)) {
        encode_tensor(m, value);
    } else if (value->dtype == GRAFT_MAP) {
        encode_map(m, items[0], items[1]);
    } else {
        size_t count = graft_tensor_count(value);
        uint32_t field = count ? item_field(items[0]->dtype) : ITEMS_TENSOR;
        /* onnx's Python package knows an empty optional by its lack of a type. */
        graft_put_int(m, ITEMS_TYPE,
                      count || value->dtype == GRAFT_SEQUENCE ? field - ITEMS_TYPE : 0);
        for (size_t i = 0; i < count; i++) {
            graft_message item = {.cx = m->cx};
            encode(&item, items[i]);
            graft_put_message(m, field, &item);
        }
    }
}

graft_status graft_onnx_encode_value(graft_ctx *cx, const char *name, const graft_tensor *value,
                                     graft_buffer *out, size_t *size) {
    graft_message m = {.cx = cx, .buffer = *out};
    bool container = graft_dtype_in(value->dtype, GRAFT_CONTAINER);
    if (name) graft_put_text(&m, container ? ITEMS_NAME : TENSOR_NAME, name);
    encode(&m, value);
    *out = m.buffer;
    *size = m.size;
    return cx->status;
}
