/* The pool's n-grams go into a hash table, and each n-gram of the input is looked up there. */
#include "text.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct {
    int64_t min_gram_length, max_gram_length, max_skip_count;
    graft_ints ngram_counts, ngram_indexes, pool_int64s;
    graft_strings pool_strings;
    graft_floats weights; /* of the pool's n-grams; empty for none */
    bool binary;          /* counts stop at 1 */
} attrs;
const graft_field tfidf_fields[] = {
    GRAFT_FIELD(attrs, min_gram_length), GRAFT_FIELD(attrs, max_gram_length),
    GRAFT_FIELD(attrs, max_skip_count),  GRAFT_FIELD(attrs, ngram_counts),
    GRAFT_FIELD(attrs, ngram_indexes),   GRAFT_FIELD(attrs, pool_int64s),
    GRAFT_FIELD(attrs, pool_strings),    GRAFT_FIELD(attrs, weights),
    GRAFT_FIELD(attrs, binary),          {0}};

graft_status tfidf_parse(const graft_onnx_node *src, graft_node *dst) {
    static const char *const numbers[] = {"min_gram_length", "max_gram_length", "max_skip_count"};
    static const char *const lists[] = {"ngram_counts", "ngram_indexes", "pool_int64s"};
    for (size_t i = 0; i < GRAFT_LEN(numbers); i++)
        graft_set_int(dst, numbers[i], graft_onnx_int(src, numbers[i], -1));
    for (size_t i = 0; i < GRAFT_LEN(lists); i++)
        graft_set_ints(dst, lists[i], graft_onnx_ints(src, lists[i]));
    graft_set_strings(dst, "pool_strings", graft_onnx_strings(src, "pool_strings"));
    enum { TF, IDF };
    int mode = graft_onnx_choice(src, "mode", (const char *const[]){"TF", "IDF", "TFIDF", NULL});
    graft_floats weights = graft_onnx_floats(src, "weights");
    if (mode != TF) graft_set_floats(dst, "weights", weights);
    graft_set_bool(dst, "binary", mode == IDF);
    return GRAFT_OK;
}

/* Where the n-grams of `length` begin in the pool; past the longest, its end. */
static int64_t pool_start(const attrs *a, size_t length) {
    return length <= a->ngram_counts.len ? a->ngram_counts.data[length - 1]
                                         : (int64_t)(a->pool_int64s.len + a->pool_strings.len);
}

static graft_status check_pool(graft_ctx *cx, const attrs *a) {
    size_t grams = 0;
    for (size_t length = 1; length <= a->ngram_counts.len; length++) {
        int64_t start = pool_start(a, length), end = pool_start(a, length + 1);
        GRAFT_REQUIRE(cx, start >= 0 && start <= end && (size_t)(end - start) % length == 0,
                      "ngram_counts does not divide the pool into n-grams of length %zu", length);
        grams += (size_t)(end - start) / length;
    }
    GRAFT_REQUIRE(cx, grams == a->ngram_indexes.len,
                  "the pool has %zu n-grams, but ngram_indexes %zu", grams, a->ngram_indexes.len);
    GRAFT_REQUIRE(cx, !a->weights.len || a->weights.len == grams,
                  "there is not one weight for each n-gram");
    return GRAFT_OK;
}

graft_status tfidf_infer(graft_call *c) {
    const attrs *a = c->attrs;
    graft_shape shape = c->in[0].shape;
    GRAFT_REQUIRE(c->cx, shape.rank == 1 || shape.rank == 2, "the input has rank %d, not 1 or 2",
                  shape.rank);
    GRAFT_REQUIRE(c->cx,
                  a->min_gram_length > 0 && a->max_gram_length >= a->min_gram_length &&
                      a->max_skip_count >= 0,
                  "the n-gram lengths or the skip count are missing or out of range");
    GRAFT_REQUIRE(c->cx,
                  !(c->in[0].dtype == GRAFT_STRING ? a->pool_int64s.len : a->pool_strings.len),
                  "the pool is not of the input's type");
    GRAFT_TRY(check_pool(c->cx, a));
    int64_t columns = 0;
    for (size_t i = 0; i < a->ngram_indexes.len; i++) {
        int64_t column = a->ngram_indexes.data[i];
        GRAFT_REQUIRE(c->cx, column >= 0 && column < INT32_MAX,
                      "%lld is out of range in ngram_indexes", (long long)column);
        if (column >= columns) columns = column + 1;
    }
    shape.dims[shape.rank - 1] = columns;
    return graft_declare_output(c, 0, GRAFT_F32, shape);
}

/* `length` tokens, `step` apart. */
typedef struct gram {
    const graft_tensor *tokens;
    size_t first, step, length;
} gram;

typedef struct entry {
    uint64_t hash;
    size_t first, length; /* in the pool; a free entry has no length */
    uint32_t column;
    float weight;
} entry;

typedef struct table {
    graft_tensor pool;
    size_t mask;
    entry entries[];
} table;

static int64_t number_at(const graft_tensor *x, size_t at) {
    return x->dtype == GRAFT_I32 ? ((const int32_t *)x->data)[at] : ((const int64_t *)x->data)[at];
}

/* The seed is an address, so a file cannot hold tokens made to collide. */
static void hash_tokens(const table *t, const graft_tensor *x, size_t first, size_t count,
                        uint64_t *hashes) {
    for (size_t i = 0; i < count; i++)
        if (x->dtype == GRAFT_STRING) {
            graft_string text = ((const graft_string *)x->data)[first + i];
            hashes[i] = XXH3_64bits_withSeed(text.len ? text.data : "", text.len, (uintptr_t)t);
        } else {
            int64_t number = number_at(x, first + i);
            hashes[i] = XXH3_64bits_withSeed(&number, sizeof number, (uintptr_t)t);
        }
}

static uint64_t hash_gram(const uint64_t *hashes, size_t step, size_t length) {
    uint64_t hash = 0;
    for (size_t k = 0; k < length; k++) hash = (hash << 23 | hash >> 41) * 5 + hashes[k * step];
    return hash;
}

static bool matches(const table *t, const entry *e, gram g) {
    bool same = e->length == g.length;
    for (size_t k = 0; same && k < g.length; k++) {
        size_t i = e->first + k, j = g.first + k * g.step;
        same = g.tokens->dtype == GRAFT_STRING ? !order_text((graft_string *)t->pool.data + i,
                                                             (graft_string *)g.tokens->data + j)
                                               : number_at(&t->pool, i) == number_at(g.tokens, j);
    }
    return same;
}

/* The n-gram's entry, or the free one where it would go. */
static entry *find(table *t, gram g, uint64_t hash) {
    for (size_t at = hash;; at++) {
        entry *e = &t->entries[at & t->mask];
        if (!e->length || (e->hash == hash && matches(t, e, g))) return e;
    }
}

static size_t capacity(const attrs *a) {
    size_t entries = 1;
    while (entries < 4 * a->ngram_indexes.len) entries *= 2;
    return entries;
}

static size_t table_size(const attrs *a) { return sizeof(table) + capacity(a) * sizeof(entry); }

/* `t` is zeroed. */
static graft_status fill_table(graft_ctx *cx, const attrs *a, table *t) {
    size_t tokens = a->pool_strings.len + a->pool_int64s.len, count = 0;
    t->pool = a->pool_strings.len
                  ? (graft_tensor){GRAFT_STRING, .data = (void *)a->pool_strings.data}
                  : (graft_tensor){GRAFT_I64, .data = (void *)a->pool_int64s.data};
    t->mask = capacity(a) - 1;
    uint64_t *hashes = graft_scratch(cx, tokens, sizeof *hashes);
    if (!hashes) return graft_ctx_status(cx);
    hash_tokens(t, &t->pool, 0, tokens, hashes);
    for (gram g = {&t->pool, 0, 1, 1}; g.length <= a->ngram_counts.len; g.length++)
        for (g.first = (size_t)pool_start(a, g.length);
             g.first < (size_t)pool_start(a, g.length + 1); g.first += g.length, count++) {
            uint64_t hash = hash_gram(hashes + g.first, 1, g.length);
            *find(t, g, hash) =
                (entry){hash, g.first, g.length, (uint32_t)a->ngram_indexes.data[count],
                        a->weights.len ? a->weights.data[count] : 1};
        }
    return GRAFT_OK;
}

/* Counts, for every skip, the n-grams like `g` among the `count` tokens from its first on. */
static void count_grams(const attrs *a, table *t, gram g, const uint64_t *hashes, size_t count,
                        float *y) {
    size_t begin = g.first, steps = g.length == 1 ? 1 : (size_t)a->max_skip_count + 1;
    for (g.step = 1; g.step <= steps && (g.length - 1) * g.step < count; g.step++)
        for (size_t i = 0; i + (g.length - 1) * g.step < count; i++) {
            g.first = begin + i;
            const entry *e = find(t, g, hash_gram(hashes + i, g.step, g.length));
            if (e->length) y[e->column] = e->weight + (a->binary ? 0 : y[e->column]);
        }
}

static graft_status vectorize(graft_call *c, table *t) {
    const attrs *a = c->attrs;
    const graft_tensor *x = &c->in[0];
    int last = x->shape.rank - 1;
    size_t tokens = (size_t)x->shape.dims[last], columns = (size_t)c->out[0].shape.dims[last];
    uint64_t *hashes = graft_scratch(c->cx, tokens, sizeof *hashes);
    if (!hashes) return graft_ctx_status(c->cx);
    for (size_t row = 0; row < (last ? (size_t)x->shape.dims[0] : 1); row++) {
        GRAFT_TRY(graft_check_cancel(c->cx));
        float *y = memset((float *)c->out[0].data + row * columns, 0, columns * sizeof *y);
        hash_tokens(t, x, row * tokens, tokens, hashes);
        gram g = {x, row * tokens, .length = (size_t)a->min_gram_length};
        for (; g.length <= (size_t)a->max_gram_length && g.length <= a->ngram_counts.len;
             g.length++)
            count_grams(a, t, g, hashes, tokens, y);
    }
    return GRAFT_OK;
}

graft_status tfidf_run(graft_call *c) {
    table *t = graft_scratch(c->cx, 1, table_size(c->attrs));
    if (!t) return graft_ctx_status(c->cx);
    GRAFT_TRY(fill_table(c->cx, c->attrs, memset(t, 0, table_size(c->attrs))));
    return vectorize(c, t);
}

static graft_status run_prepared(graft_call *c) { return vectorize(c, c->state); }

graft_status tfidf_prepare(graft_call *c) {
    table *t = graft_use_kernel(c, "tfidf_hashed", run_prepared, table_size(c->attrs));
    return t ? fill_table(c->cx, c->attrs, t) : graft_ctx_status(c->cx);
}
