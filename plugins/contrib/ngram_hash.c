/* NGramHashMapping: for each token, hashes of the n-grams that end in it, as rows of an embedding
 * table. VarlenNGramHashMapping is the same for requests of several lengths that lie end to end. */
#include "contrib.h"

enum { IDS, MULTIPLIERS, SIZES, PAST, OFFSETS, EOS, SEGMENTS, STARTS, PAST_SEGMENTS };
enum { HASHES, PRESENT, PRESENT_SEGMENTS };

typedef struct {
    int64_t max_ngram_size, n_head_per_ngram, pad_id;
    bool reset_on_eos;
} attrs;
const graft_field ngram_hash_fields[] = {GRAFT_FIELD(attrs, max_ngram_size),
                                         GRAFT_FIELD(attrs, n_head_per_ngram),
                                         GRAFT_FIELD(attrs, pad_id),
                                         GRAFT_FIELD(attrs, reset_on_eos),
                                         {0}};

graft_status ngram_hash_parse(const graft_onnx_node *src, graft_node *dst) {
    static const char *const numbers[] = {"max_ngram_size", "n_head_per_ngram", "pad_id"};
    for (size_t i = 0; i < GRAFT_LEN(numbers); i++) {
        graft_onnx_require(src, numbers[i]);
        graft_set_int(dst, numbers[i], graft_onnx_int(src, numbers[i], 0));
    }
    graft_set_bool(dst, "reset_on_eos", graft_onnx_int(src, "reset_on_eos", 0));
    if (graft_onnx_int(src, "state_update_capacity", 0) == 0) return GRAFT_OK;
    return graft_fail(graft_onnx_ctx(src), GRAFT_UNSUPPORTED,
                      "attribute 'state_update_capacity' is supported only as 0");
}

graft_status ngram_hash_expand_ragged(const graft_node *node, graft_builder *b) {
    static const int order[] = {IDS,     MULTIPLIERS, SIZES,    STARTS,       PAST,
                                OFFSETS, EOS,         SEGMENTS, PAST_SEGMENTS};
    graft_value in[GRAFT_LEN(order)];
    for (size_t i = 0; i < GRAFT_LEN(order); i++) in[order[i]] = graft_data(b, (int)i);
    graft_node *hash = graft_emit(b, "NGramHashMapping", in, GRAFT_LEN(in));
    graft_inherit_attrs(hash, node);
    for (int i = HASHES; i <= PRESENT_SEGMENTS; i++) graft_yield(b, i, graft_output(hash, i));
    return graft_ctx_status(graft_node_ctx(node));
}

static bool is_given(const graft_call *c, int input) {
    return c->in[input].dtype != GRAFT_UNDEFINED;
}
static int64_t count_of(const graft_call *c, int input) {
    return (int64_t)graft_tensor_count(&c->in[input]);
}
static int64_t at(const graft_call *c, int input, int64_t i) {
    const void *data = c->in[input].data;
    return c->in[input].dtype == GRAFT_I32 ? ((const int32_t *)data)[i]
                                           : ((const int64_t *)data)[i];
}

static int64_t requests_of(const graft_call *c) {
    return is_given(c, STARTS) ? count_of(c, STARTS) - 1 : c->in[IDS].shape.dims[0];
}

graft_status ngram_hash_infer(graft_call *c) {
    const attrs *a = c->attrs;
    graft_shape shape = c->in[IDS].shape;
    GRAFT_REQUIRE(c->cx,
                  a->max_ngram_size >= 2 && a->max_ngram_size <= INT16_MAX &&
                      a->n_head_per_ngram > 0 && a->n_head_per_ngram <= INT16_MAX,
                  "'max_ngram_size' or 'n_head_per_ngram' is out of range");
    GRAFT_REQUIRE(c->cx, shape.rank == (is_given(c, STARTS) ? 1 : 2) && requests_of(c) >= 0,
                  "'input_ids' has the wrong rank");
    int64_t history = a->max_ngram_size - 1, heads = history * a->n_head_per_ngram,
            requests = requests_of(c);
    const int64_t wanted[] = {[SIZES] = heads,
                              [PAST] = requests * history,
                              [OFFSETS] = heads,
                              [EOS] = 1,
                              [SEGMENTS] = count_of(c, IDS),
                              [STARTS] = requests + 1,
                              [PAST_SEGMENTS] = requests * history};
    GRAFT_REQUIRE(c->cx, count_of(c, MULTIPLIERS) > history, "'multipliers' is too short");
    for (int i = SIZES; i <= PAST_SEGMENTS; i++)
        GRAFT_REQUIRE(c->cx, !is_given(c, i) || count_of(c, i) == wanted[i],
                      "an input has %lld elements, where %lld are needed",
                      (long long)count_of(c, i), (long long)wanted[i]);
    shape.dims[shape.rank++] = heads;
    graft_declare_output(c, PRESENT, c->in[IDS].dtype, (graft_shape){2, {requests, history}});
    graft_declare_output(c, PRESENT_SEGMENTS, GRAFT_I32, (graft_shape){2, {requests, history}});
    return graft_declare_output(c, HASHES, c->in[IDS].dtype, shape);
}

typedef struct request {
    const graft_call *c;
    int64_t start, end, past_end;
    int64_t filler; /* stands for the tokens before a boundary */
} request;

/* `i` may be before the start. */
static int64_t token_at(const request *r, int64_t i) {
    if (i >= r->start) return at(r->c, IDS, i);
    return is_given(r->c, PAST) ? at(r->c, PAST, r->past_end + i - r->start) : r->filler;
}

static int64_t segment_at(const request *r, int64_t i) {
    if (!is_given(r->c, SEGMENTS)) return 0;
    if (i < r->start && is_given(r->c, PAST_SEGMENTS))
        return at(r->c, PAST_SEGMENTS, r->past_end + i - r->start);
    return at(r->c, SEGMENTS, i < r->start ? r->start : i);
}

static void hash_token(const request *r, int64_t i) {
    const graft_call *c = r->c;
    const attrs *a = c->attrs;
    uint64_t mix = (uint64_t)token_at(r, i) * (uint64_t)at(c, MULTIPLIERS, 0);
    bool cut = false, stops_at_eos = a->reset_on_eos && is_given(c, EOS);
    for (int64_t back = 1, head = 0; back < a->max_ngram_size; back++) {
        cut |= segment_at(r, i - back) != segment_at(r, i) ||
               (stops_at_eos && token_at(r, i - back) == r->filler);
        mix ^= (uint64_t)(cut ? r->filler : token_at(r, i - back)) *
               (uint64_t)at(c, MULTIPLIERS, back);
        int64_t wrapped = c->in[IDS].dtype == GRAFT_I32 ? (int32_t)mix : (int64_t)mix;
        for (; head < back * a->n_head_per_ngram; head++) {
            int64_t size = at(c, SIZES, head), rest = wrapped % size;
            uint64_t row = (uint64_t)(rest < 0 ? rest + size : rest) +
                           (is_given(c, OFFSETS) ? (uint64_t)at(c, OFFSETS, head) : 0);
            graft_store_int(&c->out[HASHES],
                            (size_t)(i * (a->max_ngram_size - 1) * a->n_head_per_ngram + head),
                            (int64_t)row);
        }
    }
}

graft_status ngram_hash_run(graft_call *c) {
    const attrs *a = c->attrs;
    int64_t history = a->max_ngram_size - 1, tokens = count_of(c, IDS), requests = requests_of(c);
    for (int64_t head = 0; head < count_of(c, SIZES); head++)
        GRAFT_REQUIRE(c->cx, at(c, SIZES, head) > 0, "'vocab_sizes' must be positive");
    request r = {c, .filler = is_given(c, EOS) ? at(c, EOS, 0) : a->pad_id};
    for (int64_t n = 1; n <= requests; n++) {
        r.start = r.end;
        r.end = is_given(c, STARTS) ? at(c, STARTS, n) : n * (tokens / requests);
        r.past_end = n * history;
        GRAFT_REQUIRE(c->cx,
                      r.end <= tokens &&
                          (r.end > r.start || (r.end == r.start && !is_given(c, SEGMENTS))),
                      "request %lld is empty or out of range", (long long)n - 1);
        for (int64_t i = r.start; i < r.end; i++) hash_token(&r, i);
        for (int64_t back = 1; back <= history; back++) {
            size_t slot = (size_t)(r.past_end - back);
            if (c->out[PRESENT].data)
                graft_store_int(&c->out[PRESENT], slot, token_at(&r, r.end - back));
            if (c->out[PRESENT_SEGMENTS].data)
                graft_store_int(&c->out[PRESENT_SEGMENTS], slot, segment_at(&r, r.end - back));
        }
        GRAFT_TRY(graft_check_cancel(c->cx));
    }
    GRAFT_REQUIRE(c->cx, r.end == tokens, "the requests do not cover the tokens");
    return GRAFT_OK;
}
