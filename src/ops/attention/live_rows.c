/* LiveRows: which positions of a padded batch must be computed. Whatever it cannot make sense of,
 * it has computed. */
#include "ops/attention/live_rows.h"

typedef struct attrs {
    graft_ints evidence; /* a graft_row_evidence for each input after x */
    graft_ints slices;   /* pairs of a start and an end, as Slice has them: tokens that are read */
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, evidence), GRAFT_FIELD(attrs, slices), {0}};

enum { LIVE, ROWS };

/* A key is seen if its score is lowered by less than this, and a bias or an input is moderate if it
 * stays within it. Beside such a key, a hidden one weighs nothing. */
#define MODERATE 512

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape;
    bool valid = x->rank == 3 && c->in[0].dtype == GRAFT_F32 && a->slices.len % 2 == 0 &&
                 a->evidence.len + 1 == (size_t)c->n_in;
    for (int i = 1; valid && i < c->n_in; i++) {
        int64_t kind = a->evidence.data[i - 1];
        valid = kind >= 0 && kind < GRAFT_ROWS_EVIDENCE_COUNT && c->in[i].shape.rank <= 4 &&
                (kind >= GRAFT_ROWS_WANTED || c->in[i].dtype == GRAFT_F32 ||
                 (kind != GRAFT_ROWS_BIAS && c->in[i].dtype == GRAFT_BOOL));
    }
    GRAFT_REQUIRE(c->cx, valid, "its inputs do not fit its attributes");
    graft_declare_output(c, LIVE, GRAFT_BOOL, GRAFT_SHAPE(x->dims[0], x->dims[1]));
    return graft_declare_output(c, ROWS, GRAFT_I64, GRAFT_SHAPE(GRAFT_UNKNOWN));
}

static int64_t dim_from_end(const graft_tensor *t, int i) {
    return i < t->shape.rank ? t->shape.dims[t->shape.rank - 1 - i] : 1;
}

static bool is_moderate(const float *x, size_t count) {
    enum { BLOCK = 32 }; /* a length that the compiler makes vectors of */
    int wild = 0;
    for (; count >= BLOCK; count -= BLOCK, x += BLOCK)
        for (size_t i = 0; i < BLOCK; i++) wild |= !(fabsf(x[i]) < MODERATE);
    for (size_t i = 0; i < count; i++) wild |= !(fabsf(x[i]) < MODERATE);
    return !wild;
}

static bool fits(const graft_tensor *t, int64_t kind, int64_t batch, int64_t tokens) {
    if (kind == GRAFT_ROWS_BIAS) return is_moderate(t->data, graft_tensor_count(t));
    bool is_mask = kind < GRAFT_ROWS_BIAS;
    int64_t texts = dim_from_end(t, is_mask ? 3 : 2), rows = dim_from_end(t, 1);
    return graft_tensor_count(t) && (texts == 1 || texts == batch) &&
           (rows == 1 || rows == tokens || kind == GRAFT_ROWS_FOREIGN_MASK) &&
           (is_mask ? dim_from_end(t, 0) == tokens : t->shape.rank <= 3);
}

typedef struct text {
    int64_t index, tokens;
    int64_t begin, end; /* of its span so far */
    bool *live;
} text;

static void include(text *t, int64_t begin, int64_t end) {
    if (begin >= end) return;
    t->begin = GRAFT_MIN(t->begin, begin);
    t->end = GRAFT_MAX(t->end, end);
}

/* A text's part of a mask, as [heads * queries, keys]. */
typedef struct mask {
    const char *data;
    bool selects;
    int64_t lines, queries, line_bytes;
} mask;

static mask mask_of(const graft_tensor *m, const text *t) {
    int64_t queries = dim_from_end(m, 1), lines = dim_from_end(m, 2) * queries;
    int64_t bytes = t->tokens * (int64_t)graft_dtype_size(m->dtype);
    return (mask){(const char *)m->data + (dim_from_end(m, 3) > 1 ? t->index * lines * bytes : 0),
                  m->dtype == GRAFT_BOOL, lines, queries, bytes};
}

static float level(const mask *m, int64_t line, int64_t key) {
    const char *data = m->data + line * m->line_bytes;
    return m->selects ? (data[key] ? 0 : -INFINITY) : ((const float *)data)[key];
}

static void mark_unhidden_keys(const mask *m, text *t) {
    for (int64_t line = 0; line < m->lines; line++) {
        const char *data = m->data + line * m->line_bytes;
        if (line && memcmp(data - m->line_bytes, data, (size_t)m->line_bytes) == 0) continue;
        for (int64_t key = 0; key < t->tokens; key++)
            t->live[key] |= !(level(m, line, key) <= GRAFT_HIDING_SCORE);
    }
}

static bool sees_a_key(const mask *m, int64_t line, int64_t begin, int64_t end) {
    while (begin < end && !(level(m, line, begin) > -MODERATE)) begin++;
    return begin < end;
}

/* A query that sees no key weighs the hidden ones, padding too. */
static bool all_queries_see(const mask *m, int64_t kind, const text *t) {
    bool own = kind != GRAFT_ROWS_FOREIGN_MASK, local = kind == GRAFT_ROWS_LOCAL_MASK;
    for (int64_t first = 0; first < m->lines; first += m->queries)
        for (int64_t q = own ? t->begin : 0; q < (own ? t->end : m->queries); q++) {
            int64_t line = first + (m->queries > 1 ? q : 0);
            if (!sees_a_key(m, line, local ? q : t->begin, local ? q + 1 : t->end)) return false;
        }
    return true;
}

static void include_wanted(const graft_tensor *w, bool if_zero, text *t) {
    int64_t width = dim_from_end(w, 0), rows = dim_from_end(w, 1);
    for (int64_t token = 0; token < t->tokens; token++) {
        int64_t row = (dim_from_end(w, 2) > 1 ? t->index * rows : 0) + (rows > 1 ? token : 0);
        for (int64_t i = 0; i < width && (token < t->begin || token >= t->end); i++)
            if ((graft_load(w, (size_t)(row * width + i)) == 0) == if_zero)
                include(t, token, token + 1);
    }
}

static int64_t clamp_index(int64_t index, int64_t length) {
    return index < 0 ? GRAFT_MAX(index + length, 0) : GRAFT_MIN(index, length);
}

static void find_span(const graft_call *c, text *t) {
    const attrs *a = c->attrs;
    const int64_t *kinds = a->evidence.data, width = c->in[0].shape.dims[2];
    const graft_tensor *in = c->in + 1;
    for (size_t i = 0; i < a->evidence.len; i++)
        if (kinds[i] < GRAFT_ROWS_BIAS) mark_unhidden_keys((mask[]){mask_of(&in[i], t)}, t);
    if (!memchr(t->live, true, (size_t)t->tokens)) memset(t->live, true, (size_t)t->tokens);

    /* A NaN reaches a query even through a weight of 0, and an outlier may outweigh the mask. */
    const float *x = (const float *)c->in[0].data + t->index * t->tokens * width;
    for (int64_t i = 0; i < t->tokens; i++)
        if (t->live[i]) include(t, i, i + 1);
    if (t->end - t->begin < t->tokens && !is_moderate(x, (size_t)(t->tokens * width)))
        include(t, 0, t->tokens);

    for (size_t i = 0; i < a->slices.len; i += 2)
        include(t, clamp_index(a->slices.data[i], t->tokens),
                clamp_index(a->slices.data[i + 1], t->tokens));
    for (size_t i = 0; i < a->evidence.len; i++)
        if (kinds[i] >= GRAFT_ROWS_WANTED) include_wanted(&in[i], kinds[i] > GRAFT_ROWS_WANTED, t);
    for (size_t i = 0; i < a->evidence.len && t->end - t->begin < t->tokens; i++)
        if (kinds[i] < GRAFT_ROWS_BIAS &&
            !all_queries_see((mask[]){mask_of(&in[i], t)}, kinds[i], t))
            include(t, 0, t->tokens);
}

static graft_status find_rows(graft_call *c) {
    const attrs *a = c->attrs;
    int64_t batch = c->in[0].shape.dims[0], tokens = c->in[0].shape.dims[1], count = 0;
    bool understood = true, *live = c->out[LIVE].data;
    for (int i = 1; i < c->n_in; i++)
        understood &= fits(&c->in[i], a->evidence.data[i - 1], batch, tokens);
    int64_t *rows = graft_scratch(c->cx, (size_t)(batch * tokens), sizeof *rows);
    if (!rows) return graft_ctx_status(c->cx);
    for (int64_t b = 0; b < batch && tokens; b++) {
        text t = {b, tokens, understood ? tokens : 0, understood ? 0 : tokens,
                  memset(live + b * tokens, !understood, (size_t)tokens)};
        if (understood) find_span(c, &t);
        for (int64_t i = t.begin; i < t.end; i++) rows[count++] = b * tokens + i;
    }
    GRAFT_TRY(graft_allocate_output(c, ROWS, GRAFT_I64, GRAFT_SHAPE(count)));
    if (count) memcpy(c->out[ROWS].data, rows, (size_t)count * sizeof *rows);
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    graft_use_kernel(c, "live_rows", find_rows, 0);
    return graft_ctx_status(c->cx);
}

const graft_op graft_ops_live_rows[] = {
    {"LiveRows", GRAFT_PORTS({"x", GRAFT_SCALAR_TYPES | GRAFT_VARIADIC}),
     GRAFT_PORTS(GRAFT_LIVE_PORT, GRAFT_ROWS_PORT), fields, infer, find_rows, prepare,
     .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_DYNAMIC},
    {0}};
