/* RotaryEmbedding: turns pairs of a head's features by angles that depend on the position. */
#include "cpu/kernels/attention/rotary.h"
#include "ops/ops.h"
#include <inttypes.h>

typedef struct attrs {
    bool interleaved;
    int64_t num_heads, rotary_embedding_dim;
    int64_t plain_heads; /* the last so many are copied: the values of a packed input */
    bool sized_by_cache; /* the caches' width stands in for sizes that are left at 0 */
    /* Positions below rank 2, one for all samples or one for each, then stand for runs: "starts",
     * or "ends" for the last tokens of so many, or the first if there are too few. */
    const char *run;
} attrs;

static const graft_field fields[] = {GRAFT_FIELD(attrs, interleaved),
                                     GRAFT_FIELD(attrs, num_heads),
                                     GRAFT_FIELD(attrs, rotary_embedding_dim),
                                     GRAFT_FIELD(attrs, plain_heads),
                                     GRAFT_FIELD(attrs, sized_by_cache),
                                     GRAFT_FIELD(attrs, run),
                                     {0}};

enum { X, COS, SIN, POSITIONS };

typedef struct extent {
    int64_t batch, heads, tokens, size;
    int64_t pairs; /* in a head; the features after them are copied */
} extent;

/* The features of a head that are turned; 0 for all. */
static int64_t turned_of(const graft_call *c) {
    const attrs *a = c->attrs;
    const graft_shape *cos = &c->in[COS].shape;
    if (a->rotary_embedding_dim || !a->sized_by_cache || !cos->rank) return a->rotary_embedding_dim;
    return cos->dims[cos->rank - 1] < 0 ? GRAFT_UNKNOWN : 2 * cos->dims[cos->rank - 1];
}

/* X is [batch, heads, tokens, size] or [batch, tokens, heads * size]. */
static extent measure(const graft_call *c) {
    const attrs *a = c->attrs;
    const int64_t *x = c->in[X].shape.dims, turned = turned_of(c);
    extent e = {x[0], x[1], x[2], x[3], 0};
    if (c->in[X].shape.rank == 3 && a->num_heads)
        e = (extent){x[0], a->num_heads, x[1], x[2] < 0 ? x[2] : x[2] / a->num_heads, 0};
    else if (c->in[X].shape.rank == 3)
        e = (extent){x[0], x[2] < 0 || turned <= 0 ? GRAFT_UNKNOWN : x[2] / turned, x[1], turned,
                     0};
    e.pairs = turned ? turned : e.size;
    e.pairs = e.pairs < 0 ? GRAFT_UNKNOWN : e.pairs / 2;
    return e;
}

static bool has_runs(const graft_call *c) {
    const char *run = ((const attrs *)c->attrs)->run;
    return run && *run && graft_present(&c->in[POSITIONS]) && c->in[POSITIONS].shape.rank < 2;
}

/* Whether a shape starts [batch, tokens], each of which may be 1. */
static bool covers_tokens(const graft_shape *s, extent e) {
    return (s->dims[0] == 1 || !graft_dims_differ(s->dims[0], e.batch)) &&
           (s->dims[1] == 1 || !graft_dims_differ(s->dims[1], e.tokens));
}

static graft_status check_tables(const graft_call *c, extent e) {
    const graft_shape *cos = &c->in[COS].shape, *sin = &c->in[SIN].shape;
    bool indexed = graft_present(&c->in[POSITIONS]);
    bool fits = cos->rank == (indexed ? 2 : 3) && sin->rank == cos->rank;
    for (int i = 0; fits && i < cos->rank; i++)
        fits = !graft_dims_differ(cos->dims[i], sin->dims[i]);
    GRAFT_REQUIRE(c->cx, fits && !graft_dims_differ(cos->dims[cos->rank - 1], e.pairs),
                  "the caches have shapes %s and %s, not [%s,%" PRId64 "]",
                  graft_shape_text(cos).text, graft_shape_text(sin).text,
                  indexed ? "positions" : "batch,tokens", e.pairs);
    const graft_shape *by_token = indexed ? &c->in[POSITIONS].shape : cos;
    fits = has_runs(c) ? covers_tokens(&GRAFT_SHAPE(by_token->rank ? by_token->dims[0] : 1, 1), e)
                       : (!indexed || by_token->rank == 2) && covers_tokens(by_token, e);
    GRAFT_REQUIRE(c->cx, fits, "'%s' has shape %s, which does not fit X of shape %s",
                  indexed ? "position_ids" : "cos_cache", graft_shape_text(by_token).text,
                  graft_shape_text(&c->in[X].shape).text);
    return GRAFT_OK;
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[X].shape;
    GRAFT_REQUIRE(c->cx, x->rank == 3 || x->rank == 4, "X has rank %d, not 3 or 4", x->rank);
    int64_t turned = turned_of(c);
    int64_t parts = a->num_heads || a->rotary_embedding_dim || !a->sized_by_cache ? a->num_heads
                    : turned < 0                                                  ? 1
                                                                                  : turned;
    GRAFT_REQUIRE(c->cx, x->rank == 4 || (parts > 0 && (x->dims[2] < 0 || x->dims[2] % parts == 0)),
                  "X of shape %s does not divide into %" PRId64 " %s", graft_shape_text(x).text,
                  parts, parts == a->num_heads ? "heads" : "features a head");
    extent e = measure(c);
    if (!a->rotary_embedding_dim && turned <= 0) turned = turned ? 0 : GRAFT_MAX(e.size, 0);
    GRAFT_REQUIRE(c->cx, turned >= 0 && turned % 2 == 0 && (e.size < 0 || turned <= e.size),
                  "cannot turn %" PRId64 " features of a head in pairs", turned);
    GRAFT_REQUIRE(c->cx, a->plain_heads >= 0, "attribute 'plain_heads' is negative");
    GRAFT_REQUIRE(c->cx,
                  !a->run || !*a->run || !strcmp(a->run, "starts") || !strcmp(a->run, "ends"),
                  "attribute 'run' cannot be '%s'", a->run);
    GRAFT_TRY(check_tables(c, e));
    return graft_infer_same(c);
}

static int64_t position_of(const graft_call *c, extent e, int64_t sample, int64_t token) {
    const graft_tensor *ids = &c->in[POSITIONS];
    const int64_t *dims = (graft_present(ids) ? ids : &c->in[COS])->shape.dims;
    if (!has_runs(c)) {
        int64_t at = sample % dims[0] * dims[1] + token % dims[1];
        return graft_present(ids) ? graft_load_int(ids, (size_t)at) : at;
    }
    int64_t first = graft_load_int(ids, (size_t)sample % graft_tensor_count(ids));
    if (!strcmp(((const attrs *)c->attrs)->run, "ends"))
        first = GRAFT_MAX(first, e.tokens) - e.tokens;
    return GRAFT_MIN(first, GRAFT_MAX_SIZE) + token;
}

/* For each token of the batch, where its angles start in the caches. NULL on failure. */
static const int64_t *find_angles(const graft_call *c, extent e) {
    int64_t *starts = graft_scratch(c->cx, (size_t)(e.batch * e.tokens), sizeof *starts);
    for (int64_t i = 0; starts && i < e.batch * e.tokens; i++) {
        int64_t row = position_of(c, e, i / e.tokens, i % e.tokens),
                rows = c->in[COS].shape.dims[0];
        if (graft_present(&c->in[POSITIONS]) && (row < 0 || row >= rows)) {
            graft_fail(c->cx, GRAFT_INVALID,
                       "position %" PRId64 " is outside caches of %" PRId64 " rows", row, rows);
            return NULL;
        }
        starts[i] = row * e.pairs;
    }
    return starts;
}

/* How many pairs are turned in the head at `index` of X. */
static int64_t pairs_of(const graft_call *c, extent e, int64_t index) {
    int64_t head = (c->in[X].shape.rank == 3 ? index : index / e.tokens) % e.heads;
    return head < e.heads - ((const attrs *)c->attrs)->plain_heads ? e.pairs : 0;
}

/* The token, counted over the batch, that the head at `index` of X belongs to. */
static int64_t token_of(const graft_call *c, extent e, int64_t index) {
    if (c->in[X].shape.rank == 3) return index / e.heads;
    return index / (e.heads * e.tokens) * e.tokens + index % e.tokens;
}

static graft_status reference(graft_call *c) {
    const attrs *a = c->attrs;
    extent e = measure(c);
    const int64_t *starts = find_angles(c, e);
    const double *x = graft_widen(c->cx, &c->in[X], GRAFT_F64);
    double *y = graft_wide_output(c->cx, &c->out[0], GRAFT_F64);
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (int64_t head = 0; head < e.batch * e.heads * e.tokens; head++) {
        int64_t start = starts[token_of(c, e, head)], at = head * e.size;
        memcpy(y + at, x + at, (size_t)e.size * sizeof *y);
        for (int64_t i = pairs_of(c, e, head); i-- > 0;) {
            int64_t re = at + (a->interleaved ? 2 * i : i);
            int64_t im = re + (a->interleaved ? 1 : e.pairs);
            double cos = graft_load(&c->in[COS], (size_t)(start + i));
            double sin = graft_load(&c->in[SIN], (size_t)(start + i));
            y[re] = cos * x[re] - sin * x[im];
            y[im] = sin * x[re] + cos * x[im];
        }
    }
    graft_narrow(&c->out[0], GRAFT_F64, y);
    return GRAFT_OK;
}

typedef struct job {
    const graft_call *c;
    extent e;
    const int64_t *starts;
} job;

static void turn_heads(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    const graft_call *c = j->c;
    size_t size = (size_t)j->e.size;
    graft_turn_fn *turn =
        GRAFT_KERNELS(c->cx, rotary)->turn[((const attrs *)c->attrs)->interleaved];
    for (size_t head = begin; head < end; head++) {
        int64_t start = j->starts[token_of(c, j->e, (int64_t)head)];
        size_t pairs = (size_t)pairs_of(c, j->e, (int64_t)head);
        const float *x = (const float *)c->in[X].data + head * size;
        float *y = (float *)c->out[0].data + head * size;
        turn(y, x, (const float *)c->in[COS].data + start, (const float *)c->in[SIN].data + start,
             pairs);
        if (y != x) memcpy(y + 2 * pairs, x + 2 * pairs, (size - 2 * pairs) * sizeof *y);
    }
}

static graft_status fast(graft_call *c) {
    job j = {c, measure(c), NULL};
    j.starts = find_angles(c, j.e);
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_parallel_for(c->cx, (size_t)(j.e.batch * j.e.heads * j.e.tokens),
                       graft_grain(8 * (size_t)j.e.size), turn_heads, &j);
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    if (c->in[X].dtype != GRAFT_F32) return GRAFT_OK;
    graft_use_kernel(c, "rotary_f32", fast, 0);
    graft_allow_in_place(c, 0, X);
    return graft_ctx_status(c->cx);
}

const graft_op graft_ops_rotary[] = {
    {"RotaryEmbedding",
     GRAFT_PORTS({"X", GRAFT_FLOAT}, {"cos_cache", GRAFT_FLOAT | GRAFT_SAME_TYPE},
                 {"sin_cache", GRAFT_FLOAT | GRAFT_SAME_TYPE},
                 {"position_ids", GRAFT_INDEX | GRAFT_MAY_OMIT}),
     GRAFT_PORTS({"Y", GRAFT_FLOAT}), fields, infer, reference, prepare,
     .flags = GRAFT_OP_SYMBOLIC},
    {0}};
