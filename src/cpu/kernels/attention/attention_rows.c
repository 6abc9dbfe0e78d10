#include "cpu/kernels/attention/attention_rows.h"
#include "base/os/pool.h"
#include <string.h>

/* A row is one query of one head, counted by batch, query and head. A team is the rows of a
 * graft_key_span. */
typedef struct job {
    const graft_attention *p;
    const graft_attention_rows_kernels *kernels;
    size_t group, team, teams; /* heads that share keys; in a team; teams in a group */
    size_t spans;              /* the most that a row has */
    float *results;            /* by row and span */
    size_t result_size;
} job;

static graft_key_range keys_of_row(const graft_attention *p, size_t row, graft_key_span *s) {
    s->head = (int64_t)row % p->heads;
    s->query = (int64_t)row / p->heads % p->queries;
    s->batch = (int64_t)row / p->heads / p->queries;
    return graft_visible_keys(p, s->batch, s->query);
}

static void attend_spans(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    for (size_t item = begin; item < end; item++) {
        size_t first = item % j->teams * j->team, span = item / j->teams % j->spans;
        size_t row = item / j->teams / j->spans * j->group + first;
        graft_key_span s = {.heads = GRAFT_MIN(j->team, j->group - first),
                            .result = j->results + (row * j->spans + span) * j->result_size,
                            .stride = j->spans * j->result_size};
        graft_key_range keys = keys_of_row(j->p, row, &s);
        s.first_key = keys.begin + (int64_t)span * GRAFT_SPAN_KEYS;
        if (s.first_key >= keys.end) continue;
        s.keys = (size_t)GRAFT_MIN(keys.end - s.first_key, GRAFT_SPAN_KEYS);
        j->kernels->span(j->p, &s);
    }
}

static size_t count_spans(graft_key_range keys) {
    return graft_ceil_div((size_t)(keys.end - keys.begin), GRAFT_SPAN_KEYS);
}

static void join_rows(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    const graft_attention *p = j->p;
    for (size_t row = begin; row < end; row++) {
        graft_key_span s;
        size_t spans = count_spans(keys_of_row(p, row, &s));
        float *y = (float *)p->y.data + graft_head_offset(&p->y, s.batch, s.head, s.query);
        float *results = j->results + row * j->spans * j->result_size;
        if (p->sinks.len) { /* one more span, of a key without a value */
            float *sink =
                memset(results + spans++ * j->result_size, 0, j->result_size * sizeof *sink);
            sink[GRAFT_SPAN_TOP] = graft_sink_of(p, s.head);
            sink[GRAFT_SPAN_SUM] = 1;
        }
        if (!j->kernels->join(p, y, results, j->result_size, spans))
            graft_attend_to_nothing(p, s.batch, s.head, y);
    }
}

graft_status graft_attend_rows(graft_ctx *cx, const graft_attention *p) {
    job j = {p, GRAFT_KERNELS(cx, attention_rows),
             .group = p->k.group == p->v.group ? (size_t)p->k.group : 1};
    j.teams = graft_ceil_div(j.group, GRAFT_SPAN_HEADS);
    j.team = graft_ceil_div(j.group, j.teams);
    for (int64_t batch = 0; batch < p->batch; batch++)
        for (int64_t query = 0; query < p->queries; query++)
            j.spans = GRAFT_MAX(j.spans, count_spans(graft_visible_keys(p, batch, query)));
    j.spans += p->sinks.len > 0;
    size_t rows = (size_t)(p->batch * p->queries * p->heads);
    j.result_size = GRAFT_SPAN_VALUES + graft_round_up((size_t)p->value_size, GRAFT_SPAN_VALUES);
    j.results = graft_scratch(cx, rows, j.spans * j.result_size * sizeof(float));
    GRAFT_TRY(graft_ctx_status(cx));
    size_t bytes =
        (size_t)(GRAFT_MIN(p->keys, GRAFT_SPAN_KEYS) * (p->size + p->value_size)) * sizeof(float);
    GRAFT_TRY(
        graft_parallel_items(cx, rows / j.group * j.spans * j.teams, bytes, attend_spans, &j));
    graft_parallel_for(cx, rows, graft_grain((j.spans + 1) * j.result_size), join_rows, &j);
    return GRAFT_OK;
}
