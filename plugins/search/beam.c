/* Beam search. A sample keeps its best unfinished sequences as beams, and as many finished ones. */
#include "search.h"

/* The beams of a sample start alike, so all but one start out of reach. */
#define OUT_OF_REACH (-1e9F)

typedef struct candidate {
    float score;
    size_t index;
} candidate;

/* Best first. */
typedef struct ranking {
    candidate *at;
    size_t count, capacity;
} ranking;

typedef struct beams {
    search s;
    float length_penalty;
    float *sums; /* of each row's log-probabilities */
    size_t *parents;
    int32_t *next;
    candidate *candidates; /* for the next tokens: twice as many as beams for each sample */
    ranking *finished;     /* for each sample; an index is a row of `endings` */
    int32_t *endings;      /* [rows, max_length], padded */
    bool *done;
} beams;

static bool admits(const ranking *r, float score) {
    return r->count < r->capacity || score > r->at[r->count - 1].score;
}

/* Of equals, the earlier stays ahead. */
static void admit(ranking *r, candidate new) {
    size_t i = r->count < r->capacity ? r->count++ : r->count - 1;
    for (; i > 0 && new.score > r->at[i - 1].score; i--) r->at[i] = r->at[i - 1];
    r->at[i] = new;
}

static float penalized(const beams *b, float sum) {
    return sum / powf((float)b->s.length, b->length_penalty);
}

static void finish(beams *b, size_t row, float sum) {
    const search *s = &b->s;
    size_t sample = row / s->beams;
    ranking *r = &b->finished[sample];
    if (!admits(r, penalized(b, sum))) return;
    size_t slot = r->count < r->capacity ? sample * s->beams + r->count : r->at[r->count - 1].index;
    for (size_t i = 0; i < s->max_length; i++)
        b->endings[slot * s->max_length + i] =
            i < s->length ? s->tokens[row * s->max_length + i] : (int32_t)s->a->pad_token_id;
    admit(r, (candidate){penalized(b, sum), slot});
}

/* Each beam ends in at most one of the best candidates, so twice as many always fill the beams. */
static void rank_candidates(beams *b, size_t sample) {
    const search *s = &b->s;
    const float *scores = s->scores + sample * s->beams * s->vocabulary;
    ranking best = {b->candidates + 2 * sample * s->beams, 0, 2 * s->beams};
    for (size_t i = 0; i < s->beams * s->vocabulary; i++)
        if (admits(&best, scores[i])) admit(&best, (candidate){scores[i], i});
}

/* Whether no beam can still displace a finished sequence. ONNX Runtime judges that by the
 * candidates from sample * beams on, which after the first sample are partly or wholly those of
 * earlier ones. Its tokens depend on that, so this does the same. */
static bool is_done(const beams *b, size_t sample) {
    const search *s = &b->s;
    const ranking *r = &b->finished[sample];
    float best = -INFINITY;
    for (size_t i = 0; i < 2 * s->beams; i++)
        best = fmaxf(best, b->candidates[sample * s->beams + i].score);
    return r->count == r->capacity && (s->a->early_stopping || !admits(r, penalized(b, best)));
}

static void choose(beams *b, size_t sample) {
    const search *s = &b->s;
    size_t first = sample * s->beams, row = first;
    const candidate *best = b->candidates + 2 * first;
    for (size_t i = 0; row < first + s->beams; i++) {
        size_t parent = first + best[i].index / s->vocabulary;
        int32_t token = (int32_t)(best[i].index % s->vocabulary);
        if (token == s->a->eos_token_id) {
            if (i < s->beams) finish(b, parent, best[i].score);
            continue;
        }
        b->sums[row] = best[i].score;
        b->parents[row] = parent;
        b->next[row++] = token;
    }
    b->done[sample] = is_done(b, sample);
}

static graft_status report_silence(const search *s) {
    float *chances = s->c->out[NON_SPEECH].data;
    size_t token = (size_t)s->a->no_speech_token_id;
    GRAFT_REQUIRE(s->c->cx, !chances || token < s->vocabulary,
                  "'non_speech_probs' needs a 'no_speech_token_id' within the vocabulary");
    for (size_t i = 0; chances && i < s->batch; i++)
        chances[i] = expf(s->scores[i * s->beams * s->vocabulary + token]);
    return GRAFT_OK;
}

/* Gives every row its next token. `more` tells whether a sample still gains by that. */
static graft_status advance(beams *b, bool *more) {
    search *s = &b->s;
    size_t count = s->rows * s->vocabulary;
    search_log_softmax(s);
    if (s->length == s->prompt_length) GRAFT_TRY(report_silence(s));
    GRAFT_TRY(search_adjust_scores(s));
    for (size_t row = 0; row < s->rows; row++) {
        float *scores = s->scores + row * s->vocabulary, sum = b->sums[row];
        for (size_t i = 0; i < s->vocabulary; i++) scores[i] += sum;
        b->sums[row] = 0;
        b->parents[row] = 0; /* this stays only in a sample that is done */
        b->next[row] = (int32_t)s->a->pad_token_id;
    }
    float *shown = s->c->out[2].data;
    if (shown)
        memcpy(shown + (s->length - s->prompt_length) * count, s->scores, count * sizeof *shown);
    *more = false;
    for (size_t sample = 0; sample < s->batch; sample++) {
        rank_candidates(b, sample);
        if (!b->done[sample]) choose(b, sample);
        *more |= !b->done[sample];
    }
    search_append(s, b->parents, b->next);
    *more &= s->length < s->max_length;
    return GRAFT_OK;
}

static graft_status allocate_outputs(const search *s, size_t returned) {
    graft_call *c = s->c;
    int64_t batch = (int64_t)s->batch, steps = (int64_t)(s->max_length - s->prompt_length);
    graft_allocate_output(c, 0, GRAFT_I32,
                          (graft_shape){3, {batch, (int64_t)returned, (int64_t)s->max_length}});
    if (c->out[1].dtype != GRAFT_UNDEFINED)
        graft_allocate_output(c, 1, GRAFT_F32, (graft_shape){2, {batch, (int64_t)returned}});
    if (c->out[2].dtype == GRAFT_UNDEFINED) return graft_ctx_status(c->cx);
    GRAFT_TRY(graft_allocate_output(
        c, 2, GRAFT_F32,
        (graft_shape){4, {steps, batch, (int64_t)s->beams, (int64_t)s->vocabulary}}));
    memset(c->out[2].data, 0, graft_tensor_count(&c->out[2]) * sizeof(float));
    return GRAFT_OK;
}

static graft_status start(beams *b) {
    const search *s = &b->s;
    graft_ctx *cx = s->c->cx;
    b->length_penalty = (float)search_number(s, LENGTH_PENALTY, 1);
    b->sums = graft_scratch(cx, s->rows, sizeof *b->sums);
    b->parents = graft_scratch(cx, s->rows, sizeof *b->parents);
    b->next = graft_scratch(cx, s->rows, sizeof *b->next);
    b->candidates = graft_scratch(cx, 2 * s->rows, sizeof *b->candidates);
    b->finished = graft_scratch(cx, s->batch, sizeof *b->finished);
    b->endings = graft_scratch(cx, s->rows, s->max_length * sizeof *b->endings);
    b->done = graft_scratch(cx, s->batch, sizeof *b->done);
    candidate *places = graft_scratch(cx, s->rows, sizeof *places);
    GRAFT_TRY(graft_ctx_status(cx));
    for (size_t row = 0; row < s->rows; row++) b->sums[row] = row % s->beams ? OUT_OF_REACH : 0;
    for (size_t sample = 0; sample < s->batch; sample++) {
        b->finished[sample] = (ranking){places + sample * s->beams, 0, s->beams};
        b->done[sample] = false;
    }
    return GRAFT_OK;
}

graft_status beam_search(graft_call *c) {
    beams b;
    search *s = &b.s;
    GRAFT_TRY(search_start(s, c));
    double wanted = search_number(s, NUM_RETURNED, 1);
    GRAFT_REQUIRE(c->cx, wanted >= 1 && wanted <= (double)s->beams,
                  "'num_return_sequences' must be 1 to 'num_beams'");
    size_t returned = (size_t)wanted;
    GRAFT_TRY(start(&b));
    GRAFT_TRY(allocate_outputs(s, returned));
    for (bool more = true; more;) {
        GRAFT_TRY(advance(&b, &more));
        if (more) GRAFT_TRY(search_step(s, b.parents));
    }
    for (size_t row = 0; row < s->rows; row++)
        if (!b.done[row / s->beams]) finish(&b, row, b.sums[row]);
    for (size_t i = 0; i < s->batch * returned; i++) {
        candidate best = b.finished[i / returned].at[i % returned];
        memcpy((int32_t *)c->out[0].data + i * s->max_length,
               b.endings + best.index * s->max_length, s->max_length * sizeof *b.endings);
        if (c->out[1].data) ((float *)c->out[1].data)[i] = best.score;
    }
    return GRAFT_OK;
}
