/* MapToRow: a map's values as one row. With a `vocabulary` each stands where its key does, and with
 * a `length` at its key; the other places hold zero or the empty string, and other keys are left
 * out. With neither, they are in the order of their keys. `to` converts them. */
#include "base/table.h"
#include "ops/elementwise/cast_text.h"
#include "ops/ops.h"
#include <stdlib.h>

typedef struct {
    const graft_tensor *vocabulary;
    int64_t length;
    graft_dtype to;
} attrs;
static const graft_field fields[] = {
    GRAFT_FIELD(attrs, vocabulary), GRAFT_FIELD_OR(attrs, length, -1), GRAFT_FIELD(attrs, to), {0}};

#define KEYS (GRAFT_TYPE(GRAFT_I64) | GRAFT_TYPE(GRAFT_STRING))
#define VALUES (GRAFT_NUMERIC | GRAFT_TYPE(GRAFT_STRING))

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    GRAFT_REQUIRE(c->cx,
                  (!a->vocabulary || graft_dtype_in(a->vocabulary->dtype, KEYS)) &&
                      (a->to == GRAFT_UNDEFINED || graft_dtype_in(a->to, VALUES)),
                  "the vocabulary or the result has the wrong type");
    /* Only the kernel sees the type of a map's values. */
    if (a->to == GRAFT_UNDEFINED) return graft_declare_output(c, 0, a->to, GRAFT_UNKNOWN_SHAPE);
    return graft_declare_output(c, 0, a->to, GRAFT_SHAPE(1, GRAFT_UNKNOWN));
}

static graft_string key_bytes(const graft_tensor *keys, size_t i) {
    return keys->dtype == GRAFT_STRING
               ? ((const graft_string *)keys->data)[i]
               : (graft_string){(const char *)keys->data + i * sizeof(int64_t), sizeof(int64_t)};
}

static int order_keys(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* The key of each place in the row. */
static graft_status list_places(graft_call *c, const graft_tensor *keys, graft_tensor *places) {
    const attrs *a = c->attrs;
    size_t count = a->length < 0 ? graft_tensor_count(keys) : (size_t)a->length;
    GRAFT_REQUIRE(c->cx, keys->dtype == (a->vocabulary ? a->vocabulary->dtype : GRAFT_I64),
                  "the map's keys cannot be %s", graft_dtype_name(keys->dtype));
    if (a->vocabulary) {
        *places = *a->vocabulary;
        return GRAFT_OK;
    }
    int64_t *numbers = graft_scratch(c->cx, count, sizeof *numbers);
    if (!numbers) return graft_ctx_status(c->cx);
    for (size_t i = 0; i < count; i++)
        numbers[i] = a->length < 0 ? graft_load_int(keys, i) : (int64_t)i;
    if (a->length < 0) qsort(numbers, count, sizeof *numbers, order_keys);
    *places = (graft_tensor){GRAFT_I64, GRAFT_SHAPE((int64_t)count), numbers};
    return GRAFT_OK;
}

static graft_status convert_values(graft_ctx *cx, graft_dtype to, graft_tensor *values) {
    graft_tensor from = *values;
    if (to == GRAFT_UNDEFINED || to == from.dtype) return GRAFT_OK;
    values->dtype = to;
    if (!(values->data = graft_scratch(cx, 1, graft_tensor_bytes(values))))
        return graft_ctx_status(cx);
    if (to == GRAFT_STRING || from.dtype == GRAFT_STRING) return graft_cast_text(cx, values, &from);
    graft_convert(to, values->data, from.dtype, from.data, graft_tensor_count(&from));
    return GRAFT_OK;
}

static graft_status run(graft_call *c) {
    graft_ctx *cx = c->cx;
    const graft_tensor *keys = graft_items(&c->in[0])[0];
    graft_tensor values = *graft_items(&c->in[0])[1], places = {0};
    size_t count = graft_tensor_count(keys);
    GRAFT_REQUIRE(cx, graft_dtype_in(values.dtype, VALUES) && graft_tensor_count(&values) == count,
                  "the map does not have one number or string for each key");
    GRAFT_TRY(list_places(c, keys, &places));
    GRAFT_TRY(convert_values(cx, ((const attrs *)c->attrs)->to, &values));
    size_t size = graft_dtype_size(values.dtype), width = graft_tensor_count(&places);
    graft_table table = {0};
    for (size_t i = 0; i < count; i++)
        GRAFT_TRY(graft_table_insert(cx, &cx->scratch, &table, key_bytes(keys, i).data,
                                     key_bytes(keys, i).len, (char *)values.data + i * size));
    GRAFT_TRY(graft_allocate_output(c, 0, values.dtype, GRAFT_SHAPE(1, (int64_t)width)));
    const graft_string nothing = {values.dtype == GRAFT_STRING ? "" : NULL, 0};
    for (size_t i = 0; i < width; i++) {
        const void *value =
            graft_table_find(&table, key_bytes(&places, i).data, key_bytes(&places, i).len);
        memcpy((char *)c->out[0].data + i * size, value ? value : &nothing, size);
    }
    return GRAFT_OK;
}

const graft_op graft_ops_map_to_row[] = {{"MapToRow", GRAFT_PORTS({"x", GRAFT_TYPE(GRAFT_MAP)}),
                                          GRAFT_PORTS({"y", VALUES}), fields, infer, run,
                                          .flags = GRAFT_OP_DYNAMIC | GRAFT_OP_ANY_SHAPE},
                                         {0}};
