/* Replaces each element by the value that a table of keys gives it. */
#include "ops/ops.h"
#include <stdlib.h>

/* Of equal keys the last counts. With no fallback, an element that is not a key is an error. With a
 * reverse fallback, an input of the values' type is looked up the other way round. */
typedef struct {
    const graft_tensor *keys, *values, *fallback, *reverse_fallback;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, keys),
                                     GRAFT_FIELD(attrs, values),
                                     GRAFT_FIELD(attrs, fallback),
                                     GRAFT_FIELD(attrs, reverse_fallback),
                                     {0}};

#define TYPES (GRAFT_NUMERIC | GRAFT_TYPE(GRAFT_STRING))

static attrs oriented(const graft_call *c) {
    const attrs *a = c->attrs;
    bool reverse = a->reverse_fallback && a->values && a->values->dtype == c->in[0].dtype;
    return reverse ? (attrs){a->values, a->keys, a->reverse_fallback, NULL} : *a;
}

static graft_status infer(graft_call *c) {
    attrs a = oriented(c);
    graft_dtype x = c->in[0].dtype;
    GRAFT_REQUIRE(c->cx,
                  a.keys && a.values && graft_tensor_count(a.keys) == graft_tensor_count(a.values),
                  "there is not one value for each key");
    GRAFT_REQUIRE(c->cx,
                  graft_dtype_in(a.keys->dtype, x == GRAFT_STRING ? GRAFT_TYPE(x) : GRAFT_NUMERIC),
                  "the keys are %s, but the input is %s", graft_dtype_name(a.keys->dtype),
                  graft_dtype_name(x));
    GRAFT_REQUIRE(c->cx,
                  !a.fallback ||
                      (a.fallback->dtype == a.values->dtype && graft_tensor_count(a.fallback) == 1),
                  "the default is not one element of the values' type");
    return graft_declare_output(c, 0, a.values->dtype, c->in[0].shape);
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Orders key `k` against element `i` of `x`. NaN equals NaN and comes last. */
static int compare(const graft_tensor *keys, size_t k, const graft_tensor *x, size_t i) {
    if (keys->dtype == GRAFT_STRING) {
        graft_string a = ((const graft_string *)keys->data)[k],
                     b = ((const graft_string *)x->data)[i];
        return a.len != b.len || !a.len ? ORDER(a.len, b.len) : memcmp(a.data, b.data, a.len);
    }
    if (!graft_dtype_is_float(keys->dtype)) {
        int64_t a = graft_load_int(keys, k), b = graft_load_int(x, i);
        return ORDER(a, b);
    }
    double a = graft_load(keys, k), b = graft_load(x, i);
    return isnan(a) || isnan(b) ? !isnan(b) - !isnan(a) : ORDER(a, b);
}

static int compare_places(const void *left, const void *right, void *keys) {
    size_t i = *(const size_t *)left, k = *(const size_t *)right;
    int order = compare(keys, i, keys, k);
    return order ? order : ORDER(k, i);
}

static void sort_keys(const graft_tensor *keys, size_t *order) {
    size_t count = graft_tensor_count(keys);
    for (size_t i = 0; i < count; i++) order[i] = i;
    qsort_r(order, count, sizeof *order, compare_places, (void *)keys);
}

static graft_status look_up(graft_call *c, const size_t *order) {
    attrs a = oriented(c);
    const graft_tensor *x = &c->in[0];
    size_t keys = graft_tensor_count(a.keys), size = graft_dtype_size(a.values->dtype);
    for (size_t i = 0, count = graft_tensor_count(x); i < count; i++) {
        size_t low = 0;
        for (size_t high = keys; low < high;) {
            size_t middle = (low + high) / 2;
            if (compare(a.keys, order[middle], x, i) < 0)
                low = middle + 1;
            else
                high = middle;
        }
        bool found = low < keys && compare(a.keys, order[low], x, i) == 0;
        GRAFT_REQUIRE(c->cx, found || a.fallback, "element %zu is not a known category", i);
        memcpy((char *)c->out[0].data + i * size,
               found ? (char *)a.values->data + order[low] * size : a.fallback->data, size);
    }
    return GRAFT_OK;
}

static graft_status reference(graft_call *c) {
    const graft_tensor *keys = oriented(c).keys;
    size_t *order = graft_scratch(c->cx, graft_tensor_count(keys), sizeof *order);
    if (!order) return graft_ctx_status(c->cx);
    sort_keys(keys, order);
    return look_up(c, order);
}

static graft_status run_sorted(graft_call *c) { return look_up(c, c->state); }

static graft_status prepare(graft_call *c) {
    const graft_tensor *keys = oriented(c).keys;
    size_t *order =
        graft_use_kernel(c, "lookup_sorted", run_sorted, graft_tensor_count(keys) * sizeof *order);
    if (order) sort_keys(keys, order);
    return graft_ctx_status(c->cx);
}

const graft_op graft_ops_lookup[] = {{"Lookup", .inputs = GRAFT_PORTS({"x", TYPES}),
                                      .outputs = GRAFT_PORTS({"y", TYPES}), .fields = fields,
                                      .infer = infer, .reference = reference, .prepare = prepare,
                                      .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_ANY_RANK},
                                     {0}};
