/* The pool's n-grams are sorted, and each n-gram of the input is looked up among them. */
#include "text.h"
#include <stdlib.h>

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
    graft_dtype dtype;
    const void *tokens;
    size_t first, step, length, column;
    float weight;
} gram;

static int64_t number_at(const gram *g, size_t at) {
    return g->dtype == GRAFT_I32 ? ((const int32_t *)g->tokens)[at]
                                 : ((const int64_t *)g->tokens)[at];
}

static int order_grams(const void *left, const void *right) {
    const gram *a = left, *b = right;
    int order = (a->length > b->length) - (a->length < b->length);
    for (size_t k = 0; order == 0 && k < a->length; k++) {
        size_t i = a->first + k * a->step, j = b->first + k * b->step;
        if (a->dtype == GRAFT_STRING)
            order = order_text((const graft_string *)a->tokens + i,
                               (const graft_string *)b->tokens + j);
        else
            order = (number_at(a, i) > number_at(b, j)) - (number_at(a, i) < number_at(b, j));
    }
    return order;
}

static void sort_pool(const attrs *a, gram *pool) {
    gram g = a->pool_strings.len ? (gram){GRAFT_STRING, .tokens = a->pool_strings.data, .step = 1}
                                 : (gram){GRAFT_I64, .tokens = a->pool_int64s.data, .step = 1};
    size_t count = 0;
    for (g.length = 1; g.length <= a->ngram_counts.len; g.length++)
        for (g.first = (size_t)pool_start(a, g.length);
             g.first < (size_t)pool_start(a, g.length + 1); g.first += g.length) {
            g.column = (size_t)a->ngram_indexes.data[count];
            g.weight = a->weights.len ? a->weights.data[count] : 1;
            pool[count++] = g;
        }
    qsort(pool, count, sizeof *pool, order_grams);
}

/* Counts, for every skip, the n-grams like `g` from its first token up to `end`. */
static void count_grams(const attrs *a, const gram *pool, gram g, size_t end, float *y) {
    size_t begin = g.first, steps = g.length == 1 ? 1 : (size_t)a->max_skip_count + 1;
    for (g.step = 1; g.step <= steps && (g.length - 1) * g.step < end - begin; g.step++)
        for (g.first = begin; g.first + (g.length - 1) * g.step < end; g.first++) {
            const gram *found = bsearch(&g, pool, a->ngram_indexes.len, sizeof g, order_grams);
            if (found) y[found->column] = found->weight + (a->binary ? 0 : y[found->column]);
        }
}

static graft_status vectorize(graft_call *c, const gram *pool) {
    const attrs *a = c->attrs;
    const graft_tensor *x = &c->in[0];
    int last = x->shape.rank - 1;
    size_t tokens = (size_t)x->shape.dims[last], columns = (size_t)c->out[0].shape.dims[last];
    memset(c->out[0].data, 0, graft_tensor_bytes(&c->out[0]));
    for (size_t row = 0; row < (last ? (size_t)x->shape.dims[0] : 1); row++) {
        GRAFT_TRY(graft_check_cancel(c->cx));
        float *y = (float *)c->out[0].data + row * columns;
        gram g = {x->dtype, x->data, row * tokens, .length = (size_t)a->min_gram_length};
        for (; g.length <= (size_t)a->max_gram_length && g.length <= a->ngram_counts.len;
             g.length++)
            count_grams(a, pool, g, g.first + tokens, y);
    }
    return GRAFT_OK;
}

graft_status tfidf_run(graft_call *c) {
    const attrs *a = c->attrs;
    gram *pool = graft_scratch(c->cx, a->ngram_indexes.len, sizeof *pool);
    if (!pool) return graft_ctx_status(c->cx);
    sort_pool(a, pool);
    return vectorize(c, pool);
}

static graft_status run_sorted(graft_call *c) { return vectorize(c, c->state); }

graft_status tfidf_prepare(graft_call *c) {
    const attrs *a = c->attrs;
    gram *pool =
        graft_use_kernel(c, "tfidf_sorted", run_sorted, a->ngram_indexes.len * sizeof *pool);
    if (pool) sort_pool(a, pool);
    return graft_ctx_status(c->cx);
}
