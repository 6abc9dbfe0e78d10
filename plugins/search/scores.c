/* What Hugging Face calls logits processors, in ONNX Runtime's order. */
#include "search.h"

#define BANNED (-FLT_MAX)

/* Whisper's first timestamp may be this many steps of 20 ms from the start. */
enum { LATEST_FIRST_TIMESTAMP = 50 };

typedef struct row {
    float *scores;
    const int32_t *tokens;
    int64_t vocabulary, length;
} row;

static void ban_range(const row *r, int64_t begin, int64_t end) {
    for (int64_t i = begin < 0 ? 0 : begin; i < end && i < r->vocabulary; i++)
        r->scores[i] = BANNED;
}

static void ban(const row *r, int64_t token) {
    if (token >= 0 && token < r->vocabulary) r->scores[token] = BANNED;
}

static void ban_masked(const row *r, const int32_t *mask) {
    for (int64_t i = 0; i < r->vocabulary; i++) r->scores[i] = mask[i] ? r->scores[i] : BANNED;
}

/* A token that has come several times is penalised once. */
static void penalize_repeats(const row *r, float penalty) {
    for (int64_t i = 0; i < r->length; i++) {
        int64_t first = 0, token = r->tokens[i];
        while (r->tokens[first] != token) first++;
        if (first < i || token < 0 || token >= r->vocabulary) continue;
        r->scores[token] =
            r->scores[token] < 0 ? r->scores[token] * penalty : r->scores[token] / penalty;
    }
}

static void ban_repeated_ngrams(const row *r, int64_t n) {
    for (int64_t i = 0; i <= r->length - n; i++)
        if (memcmp(r->tokens + i, r->tokens + r->length - n + 1,
                   (size_t)(n - 1) * sizeof *r->tokens) == 0)
            ban(r, r->tokens[i + n - 1]);
}

static float greatest(const float *x, int64_t count) {
    float top = BANNED;
    for (int64_t i = 0; i < count; i++) top = x[i] > top ? x[i] : top;
    return top;
}

/* A timestamp must come next if all of them together are likelier than any word. */
static void prefer_timestamps(const row *r, int64_t first) {
    float top = greatest(r->scores + first, r->vocabulary - first), sum = 0;
    for (int64_t i = first; i < r->vocabulary; i++)
        sum += r->scores[i] > BANNED ? expf(r->scores[i] - top) : 0;
    if (sum > 0 && logf(sum) + top > greatest(r->scores, first)) ban_range(r, 0, first);
}

/* Whisper's rules: after the first, timestamps come in pairs, and they never go back. */
static void order_timestamps(const row *r, const search_attrs *a) {
    int64_t first = a->beginning_timestamp_token_id, opening = 0, latest = -1;
    while (opening < r->length && r->tokens[opening++] < first) continue;
    for (int64_t i = 0; i < r->length; i++) latest = r->tokens[i] >= first ? r->tokens[i] : latest;
    bool started = r->length > opening, after_one = r->tokens[r->length - 1] >= first;
    bool unpaired = after_one && started && r->tokens[r->length - 2] < first;
    ban(r, a->no_timestamps_token_id);
    ban(r, a->start_of_lm_token_id);
    if (started) {
        ban(r, a->decoder_start_token_id);
        ban(r, a->translate_token_id);
        ban(r, a->transcribe_token_id);
    } else {
        ban_range(r, first + LATEST_FIRST_TIMESTAMP + 1, r->vocabulary);
    }
    if (after_one) ban_range(r, unpaired ? 0 : first, unpaired ? a->eos_token_id : r->vocabulary);
    ban_range(r, first, latest + !unpaired);
    prefer_timestamps(r, first);
}

static graft_status check_mask(const search *s, int input, const char *name, size_t rows) {
    GRAFT_REQUIRE(s->c->cx,
                  s->in[input].dtype == GRAFT_UNDEFINED ||
                      graft_tensor_count(&s->in[input]) == rows * s->vocabulary,
                  "'%s' must have %zu x %zu elements", name, rows, s->vocabulary);
    return GRAFT_OK;
}

graft_status search_adjust_scores(const search *s) {
    const search_attrs *a = s->a;
    graft_ctx *cx = s->c->cx;
    float penalty = (float)search_number(s, REPETITION_PENALTY, 1);
    float temperature = (float)search_number(s, TEMPERATURE, a->temperature);
    bool too_short = (double)s->length < search_number(s, MIN_LENGTH, 0);
    bool timed = a->model_type == WHISPER && search_number(s, LOGITS_PROCESSOR, 0) == 1;
    GRAFT_REQUIRE(cx, penalty > 0, "'repetition_penalty' must be positive");
    GRAFT_REQUIRE(cx,
                  !timed || (a->beginning_timestamp_token_id > 0 &&
                             (size_t)a->beginning_timestamp_token_id < s->vocabulary),
                  "timestamps need a 'beginning_timestamp_token_id' within the vocabulary");
    check_mask(s, VOCAB_MASK, "vocab_mask", 1);
    check_mask(s, PREFIX_MASK, "prefix_vocab_mask", s->batch);
    check_mask(s, PRESENCE_MASK, "presence_mask", s->batch);
    GRAFT_TRY(graft_ctx_status(cx));
    const int32_t *allowed = s->in[VOCAB_MASK].data, *prefix = s->in[PREFIX_MASK].data;
    const int32_t *present = s->in[PRESENCE_MASK].data;
    for (size_t i = 0; i < s->rows; i++) {
        row r = {s->scores + i * s->vocabulary, s->tokens + i * s->max_length,
                 (int64_t)s->vocabulary, (int64_t)s->length};
        size_t own = i / s->beams * s->vocabulary;
        if (penalty != 1) penalize_repeats(&r, penalty);
        if (a->no_repeat_ngram_size > 0) ban_repeated_ngrams(&r, a->no_repeat_ngram_size);
        if (allowed) ban_masked(&r, allowed);
        if (prefix && s->length == s->prompt_length) ban_masked(&r, prefix + own);
        if (too_short) ban(&r, a->eos_token_id);
        for (size_t k = 0; temperature > 0 && temperature != 1 && k < s->vocabulary; k++)
            r.scores[k] /= temperature;
        for (size_t k = 0; present && k < s->vocabulary; k++)
            r.scores[k] -= (float)present[own + k] * (float)a->presence_penalty;
        if (timed) order_timestamps(&r, a);
    }
    return GRAFT_OK;
}
