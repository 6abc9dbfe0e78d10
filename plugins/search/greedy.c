/* GreedySearch takes the likeliest token, and Sampling draws one from the likeliest few. */
#include "search.h"
#include <stdlib.h>

/* Park and Miller's minimal standard generator, read as GNU's C++ library reads it, so that a seed
 * gives the tokens that it gives in ONNX Runtime on Linux. */
enum { MODULUS = 2147483647, MULTIPLIER = 16807 };

static double draw(uint64_t *state) {
    const double range = MODULUS - 1;
    uint64_t low = *state * MULTIPLIER % MODULUS;
    *state = low * MULTIPLIER % MODULUS;
    return ((double)(low - 1) + (double)(*state - 1) * range) / (range * range);
}

typedef struct word {
    float score;
    int32_t token;
} word;

static int best_first(const void *left, const void *right) {
    const word *a = left, *b = right;
    if (isnan(a->score) || isnan(b->score)) return !!isnan(a->score) - !!isnan(b->score);
    return a->score != b->score ? (a->score < b->score) - (a->score > b->score)
                                : a->token - b->token;
}

static size_t likeliest(const float *scores, size_t count) {
    size_t best = 0;
    for (size_t i = 1; i < count; i++) best = scores[i] > scores[best] ? i : best;
    return best;
}

static double total_weight(const float *scores, size_t count, double top) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += isfinite(scores[i]) ? exp(scores[i] - top) : 0;
    return sum;
}

/* Keeps the fewest tokens whose probabilities reach top_p or, by the custom rule, pass it. */
static void keep_nucleus(const search *s, float *scores, word *words) {
    const search_attrs *a = s->a;
    for (size_t i = 0; i < s->vocabulary; i++) words[i] = (word){scores[i], (int32_t)i};
    qsort(words, s->vocabulary, sizeof *words, best_first);
    double top = words[0].score, total = total_weight(scores, s->vocabulary, top), before = 0;
    for (size_t i = 0; i < s->vocabulary; i++) {
        bool kept = a->custom ? before <= a->top_p * total
                              : before < a->top_p * total || (int64_t)i < a->min_tokens_to_keep;
        before += exp(words[i].score - top);
        if (!kept) scores[words[i].token] = (float)a->filter_value;
    }
}

static size_t sample(const float *scores, size_t count, uint64_t *random) {
    size_t best = likeliest(scores, count);
    double top = scores[best], goal = draw(random) * total_weight(scores, count, top), sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += isfinite(scores[i]) ? exp(scores[i] - top) : 0;
        if (sum > goal) return i;
    }
    return best;
}

static graft_status write_outputs(const search *s) {
    graft_call *c = s->c;
    GRAFT_TRY(graft_allocate_output(c, 0, GRAFT_I32,
                                    (graft_shape){2, {(int64_t)s->batch, (int64_t)s->max_length}}));
    int32_t *y = c->out[0].data;
    for (size_t i = 0; i < s->batch * s->max_length; i++)
        y[i] = i % s->max_length < s->length ? s->tokens[i] : (int32_t)s->a->pad_token_id;
    if (c->out[1].dtype == GRAFT_UNDEFINED) return GRAFT_OK;
    GRAFT_TRY(graft_allocate_output(c, 1, GRAFT_F32,
                                    (graft_shape){2, {(int64_t)s->batch, (int64_t)s->vocabulary}}));
    memcpy(c->out[1].data, s->scores, s->batch * s->vocabulary * sizeof *s->scores);
    return GRAFT_OK;
}

/* The token that ends a sequence becomes padding, like all that follow it. */
graft_status greedy_search(graft_call *c) {
    search s;
    GRAFT_TRY(search_start(&s, c));
    uint64_t random = (uint32_t)(int32_t)search_number(&s, SEED, 0) % MODULUS;
    random += random == 0;
    int32_t *next = graft_scratch(c->cx, s.rows, sizeof *next);
    bool *ended = graft_scratch(c->cx, s.rows, sizeof *ended);
    word *words = graft_scratch(c->cx, s.vocabulary, sizeof *words);
    GRAFT_TRY(graft_ctx_status(c->cx));
    memset(ended, 0, s.rows * sizeof *ended);
    for (;;) {
        GRAFT_TRY(search_adjust_scores(&s));
        bool more = false;
        for (size_t row = 0; row < s.rows; row++) {
            float *scores = s.scores + row * s.vocabulary;
            if (s.a->samples) keep_nucleus(&s, scores, words);
            int32_t token = (int32_t)(s.a->samples ? sample(scores, s.vocabulary, &random)
                                                   : likeliest(scores, s.vocabulary));
            ended[row] |= token == s.a->eos_token_id;
            next[row] = ended[row] ? (int32_t)s.a->pad_token_id : token;
            more |= !ended[row];
        }
        search_append(&s, NULL, next);
        if (!more || s.length == s.max_length) return write_outputs(&s);
        GRAFT_TRY(search_step(&s, NULL));
    }
}
