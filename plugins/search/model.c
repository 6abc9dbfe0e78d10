/* Feeds the graphs. The prompts go through once for each sample, and only then spread over its
 * beams. Each row has caches of its own, so a decoder that can share them among beams is told to
 * share none. */
#include "search.h"

enum { MOST_BEAMS = 128, MOST_TOKENS = 1 << 16 };

static graft_tensor matrix(int32_t *data, size_t rows, size_t columns) {
    return (graft_tensor){GRAFT_I32, {2, {(int64_t)rows, (int64_t)columns}}, data};
}

static bool is_given(const search *s, int input) { return s->in[input].dtype != GRAFT_UNDEFINED; }

static size_t first_cache(const search *s) {
    return (size_t)s->a->id_inputs + s->a->takes_hidden_states;
}

static bool has_fixed_caches(const search *s) {
    return (size_t)graft_graph_input_count(s->a->decoder) >
           first_cache(s) + (size_t)s->a->cache_inputs;
}

double search_number(const search *s, int input, double fallback) {
    if (!is_given(s, input)) return fallback;
    if (graft_tensor_count(&s->in[input]) == 1) return graft_load(&s->in[input], 0);
    graft_fail(s->c->cx, GRAFT_INVALID, "input %d must be one number",
               ((const int *)s->c->variant)[input] - 1);
    return fallback;
}

/* Takes the last token's logits, for each row or for all the rows of each sample. */
static graft_status read_logits(search *s, const graft_tensor *logits, size_t given) {
    graft_ctx *cx = s->c->cx;
    const int64_t *dims = logits->shape.dims;
    GRAFT_REQUIRE(cx,
                  logits->shape.rank == 3 && (GRAFT_TYPE(logits->dtype) & GRAFT_FLOAT) &&
                      dims[0] == (int64_t)given && dims[1] > 0 && dims[2] > 1,
                  "the logits must be floats of shape [batch,tokens,vocabulary]");
    if (!s->scores) {
        s->vocabulary = (size_t)(s->a->vocab_size > 1 ? s->a->vocab_size : dims[2]);
        s->scores = graft_scratch(cx, s->vocabulary, s->rows * sizeof *s->scores);
    }
    GRAFT_REQUIRE(cx, s->vocabulary <= (size_t)dims[2], "the logits are fewer than the vocabulary");
    GRAFT_TRY(graft_ctx_status(cx));
    for (size_t row = 0; row < s->rows; row++) {
        size_t from = ((row * given / s->rows + 1) * (size_t)dims[1] - 1) * (size_t)dims[2];
        float *scores = s->scores + row * s->vocabulary;
        if (logits->dtype == GRAFT_F32)
            memcpy(scores, (const float *)logits->data + from, s->vocabulary * sizeof *scores);
        else
            for (size_t i = 0; i < s->vocabulary; i++)
                scores[i] = (float)graft_load(logits, from + i);
    }
    return GRAFT_OK;
}

/* ---- Caches: [rows, heads, tokens, size], which GPT has twice over for keys and values ---- */

static size_t capacity_for(const search *s, size_t tokens) {
    int64_t declared = s->declared_cache.shape.dims[s->declared_cache.shape.rank - 2];
    return !has_fixed_caches(s) ? s->cached_length
           : declared > 0       ? (size_t)declared
                                : s->cached_length + tokens;
}

/* Gives each of `rows` its parent's part of the cache, with space for `capacity` tokens. */
static graft_status arrange(search *s, cache *k, const size_t *parents, size_t rows,
                            size_t capacity, graft_tensor *fed) {
    graft_ctx *cx = s->c->cx;
    const graft_tensor *from = &k->latest;
    int axis = s->a->model_type == GPT;
    const int64_t *dims = from->shape.dims + axis;
    GRAFT_REQUIRE(cx,
                  from->shape.rank == 4 + axis && from->dtype == s->declared_cache.dtype &&
                      (dims[0] == (int64_t)s->batch || dims[0] == (int64_t)s->rows),
                  "a cache has the wrong type, rank or batch size");
    size_t given = (size_t)dims[0], held = (size_t)dims[2], heads = (size_t)dims[1];
    if (!has_fixed_caches(s)) capacity = held;
    bool moves = given != rows || capacity != held;
    for (size_t row = 0; parents && row < rows; row++) moves |= parents[row] != row;
    *fed = *from;
    if (!moves) return GRAFT_OK;

    size_t parts = axis ? (size_t)from->shape.dims[0] : 1,
           token = (size_t)dims[3] * graft_dtype_size(from->dtype);
    size_t lines = parts * rows * heads, kept = held < capacity ? held : capacity;
    if (lines * token > k->token_bytes || capacity > k->capacity) {
        k->capacity = 2 * capacity + 32;
        k->token_bytes = lines * token;
        k->memory = graft_scratch(cx, k->capacity, k->token_bytes);
        GRAFT_TRY(graft_ctx_status(cx));
    }
    for (size_t line = 0; line < lines; line++) {
        size_t row = line / heads % rows, parent = (parents ? parents[row] : row) * given / rows;
        size_t source = (line / heads / rows * given + parent) * heads + line % heads;
        char *to = (char *)k->memory + line * capacity * token;
        if (kept) memcpy(to, (const char *)from->data + source * held * token, kept * token);
        memset(to + kept * token, 0, (capacity - kept) * token);
    }
    fed->data = k->memory;
    fed->shape.dims[axis] = (int64_t)rows;
    fed->shape.dims[axis + 2] = (int64_t)capacity;
    return GRAFT_OK;
}

static graft_status empty_caches(search *s) {
    const graft_shape *declared = &s->declared_cache.shape;
    int64_t batch = (int64_t)s->batch, heads = declared->dims[declared->rank - 3],
            size = declared->dims[declared->rank - 1];
    GRAFT_REQUIRE(s->c->cx, heads > 0 && heads <= INT16_MAX && size > 0 && size <= INT16_MAX,
                  "the decoder must declare the heads of its caches, and their size");
    graft_shape shape = s->a->model_type == GPT ? (graft_shape){5, {2, batch, heads, 0, size}}
                                                : (graft_shape){4, {batch, heads, 0, size}};
    for (size_t i = 0; i < s->changing_caches; i++)
        s->caches[i].latest = (graft_tensor){s->declared_cache.dtype, shape, NULL};
    return GRAFT_OK;
}

/* What each beam of a sample has alike. */
static graft_status spread(search *s, const graft_tensor *x, graft_tensor *fed) {
    GRAFT_REQUIRE(s->c->cx,
                  x->shape.rank > 0 && x->shape.dims[0] == (int64_t)s->batch &&
                      (GRAFT_TYPE(x->dtype) & GRAFT_NUMERIC),
                  "an input or output of the encoder has the wrong type or batch size");
    *fed = *x;
    graft_ints broadcasts = s->a->broadcast_inputs;
    size_t input = (size_t)(fed - s->feed);
    if (s->beams == 1 || (s->batch == 1 && input < broadcasts.len && broadcasts.data[input]))
        return GRAFT_OK;
    size_t bytes = graft_tensor_count(x) / s->batch * graft_dtype_size(x->dtype);
    fed->shape.dims[0] = (int64_t)s->rows;
    fed->data = graft_scratch(s->c->cx, s->rows, bytes);
    for (size_t row = 0; fed->data && bytes && row < s->rows; row++)
        memcpy((char *)fed->data + row * bytes, (const char *)x->data + row / s->beams * bytes,
               bytes);
    return graft_ctx_status(s->c->cx);
}

/* ---- Steps ---- */

/* GPT's positions and mask, for the last `fresh` tokens of `rows` rows. Padding takes no position.
 */
static void feed_gpt(search *s, size_t rows, size_t fresh) {
    const int32_t *given = s->in[ATTENTION_MASK].data;
    for (size_t row = 0; row < rows; row++) {
        size_t sample = row * s->batch / rows;
        const int32_t *prompt = s->tokens + sample * s->beams * s->max_length;
        int32_t position = 0;
        for (size_t i = 0; i < s->length; i++) {
            bool old = i < s->prompt_length, real = !old || prompt[i] != s->a->pad_token_id;
            s->mask[row * s->length + i] =
                old && given ? given[sample * s->prompt_length + i] : real;
            if (i + fresh >= s->length)
                s->positions[row * fresh + i + fresh - s->length] = real ? position : 0;
            position += real;
        }
    }
    s->feed[1] = matrix(s->positions, rows, fresh);
    s->feed[2] = matrix(s->mask, rows, s->length);
}

static graft_status feed_fixed_caches(search *s, size_t rows, size_t capacity) {
    size_t beams = rows / s->batch;
    GRAFT_REQUIRE(s->c->cx, capacity >= s->length && capacity <= s->history_length,
                  "the decoder's caches hold only %zu tokens", capacity);
    for (size_t i = 0; i < rows * capacity; i++) s->history[i] = (int32_t)(i / capacity % beams);
    s->past_length = (int32_t)s->cached_length;
    s->beam_width = (int32_t)beams;
    graft_tensor *rest = s->feed + first_cache(s) + s->a->cache_inputs;
    rest[0] = (graft_tensor){GRAFT_I32, {1, {1}}, &s->past_length};
    rest[1] = (graft_tensor){GRAFT_I32, {1, {1}}, &s->beam_width};
    rest[2] = (graft_tensor){
        GRAFT_I32, {3, {(int64_t)s->batch, (int64_t)beams, (int64_t)capacity}}, s->history};
    return GRAFT_OK;
}

/* Runs a decoder on the tokens that the caches lack: for every row, or for the first of each
 * sample. */
static graft_status decode(search *s, const graft_graph *graph, const size_t *parents,
                           size_t rows) {
    size_t fresh = s->length - s->cached_length, capacity = capacity_for(s, fresh);
    size_t shown = s->a->takes_whole_sequence ? s->length : fresh;
    for (size_t row = 0; row < rows; row++)
        memcpy(s->ids + row * shown,
               s->tokens + row * s->rows / rows * s->max_length + s->length - shown,
               shown * sizeof *s->ids);
    s->feed[0] = matrix(s->ids, rows, shown);
    if (s->a->model_type == GPT) feed_gpt(s, rows, fresh);
    if (has_fixed_caches(s)) GRAFT_TRY(feed_fixed_caches(s, rows, capacity));
    for (size_t i = 0; i < s->changing_caches; i++)
        GRAFT_TRY(arrange(s, &s->caches[i], parents, rows, capacity, &s->feed[first_cache(s) + i]));
    const graft_tensor *results;
    GRAFT_TRY(search_run_graph(s->c, graph, s->feed, &results));
    for (size_t i = 0; i < s->changing_caches; i++) s->caches[i].latest = results[1 + i];
    s->cached_length = s->length;
    return read_logits(s, &results[0], rows);
}

graft_status search_step(search *s, const size_t *parents) {
    GRAFT_TRY(graft_check_cancel(s->c->cx));
    return decode(s, s->a->decoder, parents, s->rows);
}

void search_append(search *s, const size_t *parents, const int32_t *next) {
    int32_t *old = s->tokens;
    if (parents) {
        s->tokens = s->spare_tokens;
        s->spare_tokens = old;
    }
    for (size_t row = 0; row < s->rows; row++) {
        int32_t *tokens = s->tokens + row * s->max_length;
        if (parents) memcpy(tokens, old + parents[row] * s->max_length, s->length * sizeof *old);
        tokens[s->length] = next[row];
    }
    s->length++;
}

/* ---- Starting ---- */

/* Unless it is given, T5's mask hides the padding that comes first. */
static graft_tensor encoder_mask(const search *s) {
    if (is_given(s, ATTENTION_MASK)) return s->in[ATTENTION_MASK];
    const int32_t *ids = s->in[INPUT_IDS].data;
    size_t width = (size_t)s->in[INPUT_IDS].shape.dims[1];
    int32_t *mask = graft_scratch(s->c->cx, s->batch * width, sizeof *mask);
    for (size_t i = 0; mask && i < s->batch * width; i++)
        mask[i] = ids[i] != s->a->pad_token_id || (i % width && mask[i - 1]);
    return matrix(mask, s->batch, width);
}

/* An encoder gives the caches across the sequences. Most also decode the prompt, and first give its
 * logits, the hidden states and its caches. */
static graft_status encode(search *s, const graft_tensor *prompt) {
    const search_attrs *a = s->a;
    graft_tensor inputs[] = {s->in[INPUT_IDS], a->model_type == T5 ? encoder_mask(s) : *prompt,
                             *prompt};
    GRAFT_TRY(graft_ctx_status(s->c->cx));
    const graft_tensor *results;
    GRAFT_TRY(search_run_graph(s->c, a->encoder, inputs, &results));
    bool decodes = a->model_type == WHISPER || graft_graph_input_count(a->encoder) == 3;
    size_t half = s->changing_caches;
    for (int64_t i = 1; i < a->id_inputs; i++)
        GRAFT_TRY(spread(s, &inputs[i + 2 - a->id_inputs], &s->feed[i]));
    if (a->takes_hidden_states) GRAFT_TRY(spread(s, &results[1], &s->feed[a->id_inputs]));
    for (size_t i = 0; i < half; i++)
        GRAFT_TRY(
            spread(s, &results[decodes ? 2 + half + i : i], &s->feed[first_cache(s) + half + i]));
    if (!decodes) {
        GRAFT_TRY(empty_caches(s));
        return search_step(s, NULL);
    }
    for (size_t i = 0; i < half; i++) s->caches[i].latest = results[2 + i];
    s->cached_length = s->length;
    return read_logits(s, &results[0], s->batch);
}

/* The tokens that the sequences start with. */
static graft_tensor find_prompt(const search *s) {
    if (s->a->model_type == GPT) return s->in[INPUT_IDS];
    if (s->a->model_type == WHISPER && is_given(s, DECODER_IDS)) return s->in[DECODER_IDS];
    if (s->a->decoder_start_token_id < 0)
        graft_fail(s->c->cx, GRAFT_INVALID, "attribute 'decoder_start_token_id' is needed");
    int32_t *starts = graft_scratch(s->c->cx, s->batch, sizeof *starts);
    for (size_t i = 0; starts && i < s->batch; i++)
        starts[i] = (int32_t)s->a->decoder_start_token_id;
    return matrix(starts, s->batch, 1);
}

static graft_status measure(search *s, const graft_tensor *prompt) {
    graft_ctx *cx = s->c->cx;
    double beams = search_number(s, NUM_BEAMS, 1), most = search_number(s, MAX_LENGTH, 0);
    const graft_shape *x = &s->in[INPUT_IDS].shape, *mask = &s->in[ATTENTION_MASK].shape;
    GRAFT_REQUIRE(cx, beams >= 1 && beams <= MOST_BEAMS, "'num_beams' must be 1 to %d", MOST_BEAMS);
    GRAFT_REQUIRE(cx,
                  prompt->shape.rank == 2 && prompt->shape.dims[0] == x->dims[0] &&
                      x->dims[0] > 0 && prompt->shape.dims[1] > 0,
                  "the prompts must be [batch,tokens], and not empty");
    GRAFT_REQUIRE(cx, most > (double)prompt->shape.dims[1] && most <= MOST_TOKENS,
                  "'max_length' must be more than the prompt's length, and at most %d",
                  MOST_TOKENS);
    GRAFT_REQUIRE(
        cx,
        !is_given(s, ATTENTION_MASK) || s->a->model_type == WHISPER ||
            (mask->rank == 2 && mask->dims[0] == x->dims[0] && mask->dims[1] == x->dims[1]),
        "'attention_mask' must have the shape of 'input_ids'");
    s->beams = (size_t)beams;
    s->rows = s->batch * s->beams;
    s->max_length = (size_t)most;
    s->length = s->prompt_length = (size_t)prompt->shape.dims[1];
    s->changing_caches = (size_t)s->a->cache_inputs / (s->a->model_type == GPT ? 1 : 2);
    s->history_length = capacity_for(s, s->max_length);
    return graft_ctx_status(cx);
}

graft_status search_start(search *s, graft_call *c) {
    const search_attrs *a = c->attrs;
    const int *ports = c->variant;
    *s = (search){c, a, .batch = (size_t)c->in[0].shape.dims[0]};
    for (int i = 0; i < SEARCH_INPUTS; i++)
        if (ports[i]) s->in[i] = c->in[ports[i] - 1];
    s->declared_cache = search_declared(a->decoder_inputs, first_cache(s));
    graft_tensor prompt = find_prompt(s);
    GRAFT_TRY(measure(s, &prompt));
    int32_t **lists[] = {&s->tokens, &s->spare_tokens, &s->ids, &s->mask, &s->positions};
    for (size_t i = 0; i < GRAFT_LEN(lists); i++)
        *lists[i] = graft_scratch(c->cx, s->rows, s->max_length * sizeof(int32_t));
    s->history = graft_scratch(c->cx, s->history_length, s->rows * sizeof *s->history);
    s->feed = graft_scratch(c->cx, first_cache(s) + (size_t)a->cache_inputs + 3, sizeof *s->feed);
    s->caches = graft_scratch(c->cx, s->changing_caches, sizeof *s->caches);
    GRAFT_TRY(graft_ctx_status(c->cx));
    memset(s->caches, 0, s->changing_caches * sizeof *s->caches);
    for (size_t row = 0; row < s->rows; row++)
        memcpy(s->tokens + row * s->max_length,
               (const int32_t *)prompt.data + row / s->beams * s->length,
               s->length * sizeof *s->tokens);
    if (a->model_type != GPT) return encode(s, &prompt);
    GRAFT_TRY(empty_caches(s));
    return decode(s, a->init_decoder ? a->init_decoder : a->decoder, NULL, s->batch);
}
