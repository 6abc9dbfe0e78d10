/* Replaces each element by the value that a table of keys gives it. */
#include "base/os/sort.h"
#include "base/table.h"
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
    graft_sort(order, count, sizeof *order, compare_places, (void *)keys);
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

/* ---- The fast kernel: a hash table, or a plain one if the keys are integers close together ----
 */

enum { CHUNK = 256 };

/* A key's entry is its number. Entry `count` stands for all that is not a key. */
typedef struct table {
    attrs a;
    size_t count, size; /* of the keys; of a value */
    uint64_t *words;    /* of the keys */
    char *values;       /* with the fallback last */
    uint32_t *slots;
    uint64_t least, span; /* of a plain table, whose last slot is `span`; else 0 */
    int shift;
} table;

/* Numbers that are equal, as the keys' type sees them, have one word. A string's is its hash. */
static void read_words(const table *t, const graft_tensor *x, size_t first, size_t count,
                       uint64_t *words) {
    const char *data = (const char *)x->data + first * graft_dtype_size(x->dtype);
    bool real = graft_dtype_is_float(t->a.keys->dtype);
    const graft_string *text = (const graft_string *)data;
    if (x->dtype != GRAFT_STRING)
        graft_convert(real ? GRAFT_F64 : GRAFT_I64, words, x->dtype, data, count);
    else
        for (size_t i = 0; i < count; i++)
            words[i] = graft_hash(text[i].data, text[i].len, (uintptr_t)t);
    for (size_t i = 0; real && i < count; i++) {
        double number;
        memcpy(&number, &words[i], sizeof number);
        number = isnan(number) ? NAN : number + 0.0;
        memcpy(&words[i], &number, sizeof number);
    }
}

/* The multiplier depends on an address, so a file cannot hold keys made to collide. */
static inline uint32_t *probe(const table *t, uint64_t word, const graft_tensor *x, size_t i) {
    uint64_t mixed = (word ^ word >> 32) * (UINT64_C(0x9e3779b97f4a7c15) + 2 * (uintptr_t)t);
    for (uint64_t at = mixed >> t->shift;; at = (at + 1) & UINT64_MAX >> t->shift) {
        uint32_t entry = t->slots[at];
        if (entry == t->count || (t->words[entry] == word &&
                                  (x->dtype != GRAFT_STRING || !compare(t->a.keys, entry, x, i))))
            return &t->slots[at];
    }
}

static inline void copy_values(const table *t, const uint64_t *entries, size_t count, size_t size,
                               char *y) {
    const char *values = t->values;
    for (size_t i = 0; i < count; i++) memcpy(y + i * size, values + entries[i] * size, size);
}

static graft_status run_table(graft_call *c) {
    const table *t = c->state;
    const graft_tensor *x = &c->in[0];
    uint64_t at[CHUNK], least = t->least, span = t->span;
    for (size_t first = 0, total = graft_tensor_count(x); first < total; first += CHUNK) {
        size_t count = GRAFT_MIN(CHUNK, total - first);
        read_words(t, x, first, count, at);
        if (span)
            for (size_t i = 0; i < count; i++) at[i] = t->slots[GRAFT_MIN(at[i] - least, span)];
        else
            for (size_t i = 0; i < count; i++) at[i] = *probe(t, at[i], x, first + i);
        for (size_t i = 0; !t->a.fallback && i < count; i++)
            GRAFT_REQUIRE(c->cx, at[i] < t->count, "element %zu is not a known category",
                          first + i);
        char *y = (char *)c->out[0].data + first * t->size;
        switch (t->size) {
        case 4: copy_values(t, at, count, 4, y); break;
        case 8: copy_values(t, at, count, 8, y); break;
        case 16: copy_values(t, at, count, 16, y); break;
        default: copy_values(t, at, count, t->size, y);
        }
    }
    return GRAFT_OK;
}

static graft_status fill_slots(graft_call *c, table *t) {
    int64_t least = INT64_MAX, greatest = INT64_MIN;
    for (size_t i = 0; i < t->count; i++) {
        least = GRAFT_MIN(least, (int64_t)t->words[i]);
        greatest = GRAFT_MAX(greatest, (int64_t)t->words[i]);
    }
    t->least = (uint64_t)least;
    uint64_t range = (uint64_t)greatest - t->least;
    if (graft_dtype_in(t->a.keys->dtype, GRAFT_INTEGER) && range < 16 * t->count + 4096)
        t->span = range + 1;
    t->shift = __builtin_clzll(8 * t->count);
    size_t slots = (t->span ? t->span : UINT64_MAX >> t->shift) + 1;
    if (!(t->slots = graft_plan_memory(c, slots, sizeof *t->slots))) return graft_ctx_status(c->cx);
    for (size_t i = 0; i < slots; i++) t->slots[i] = (uint32_t)t->count;
    for (size_t i = 0; i < t->count; i++)
        *(t->span ? &t->slots[t->words[i] - t->least] : probe(t, t->words[i], t->a.keys, i)) =
            (uint32_t)i;
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    attrs a = oriented(c);
    size_t count = graft_tensor_count(a.keys), size = graft_dtype_size(a.values->dtype);
    if (!count || count >= UINT32_MAX) return GRAFT_OK;
    table *t = graft_use_kernel(c, "lookup_table", run_table, sizeof *t);
    if (!t) return graft_ctx_status(c->cx);
    *t = (table){a, count, size, .words = graft_plan_memory(c, count, sizeof *t->words),
                 .values = graft_plan_memory(c, count + 1, size)};
    if (!t->words || !t->values) return graft_ctx_status(c->cx);
    memcpy(t->values, a.values->data, count * size);
    if (a.fallback) memcpy(t->values + count * size, a.fallback->data, size);
    read_words(t, a.keys, 0, count, t->words);
    return fill_slots(c, t);
}

const graft_op graft_ops_lookup[] = {{"Lookup", .inputs = GRAFT_PORTS({"x", TYPES}),
                                      .outputs = GRAFT_PORTS({"y", TYPES}), .fields = fields,
                                      .infer = infer, .reference = reference, .prepare = prepare,
                                      .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_ANY_RANK},
                                     {0}};
