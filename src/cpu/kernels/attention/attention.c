/* Shares attention among the threads: by panels of queries, or singly when they are few. */
#include "cpu/kernels/attention/attention.h"
#include "base/dtype.h"
#include "base/os/pool.h"
#include "cpu/kernels/attention/attention_rows.h"
#include "cpu/kernels/attention/survey.h"
#include "cpu/kernels/gemm/gemm.h"
#include "cpu/kernels/move/copy.h"
#include <stdalign.h>
#include <string.h>

/* A worker's copy of one head's keys, dense, and of its values, by feature. */
typedef struct head_copy {
    alignas(GRAFT_ALIGN) int64_t head; /* counted through the batch; -1 for none */
    graft_attention p;                 /* which reads the copies */
} head_copy;

typedef struct job {
    const graft_ctx *cx;
    const graft_attention *p;
    size_t width, parts; /* queries in an item, and items in a head */
    float *workspace;
    size_t workspace_size; /* for each worker */
    graft_attention_survey survey;
    head_copy *copies; /* or NULL */
} job;

/* Narrow panels read a head so often that it pays to gather its rows, which lie far apart. */
static head_copy *make_copies(graft_ctx *cx, const job *j) {
    const graft_attention *p = j->p;
    const size_t widest = 16, least_parts = 12, line = GRAFT_ALIGN / sizeof(float),
                 keys = (size_t)p->keys;
    if (j->width > widest || j->parts < least_parts || p->lengths || !keys ||
        p->k.stride[GRAFT_FEATURE] != 1 || p->v.stride[GRAFT_FEATURE] != 1)
        return NULL;
    size_t workers = (size_t)graft_workers(cx), row = (graft_ceil_div(keys, line) | 1) * line;
    head_copy *copies = graft_scratch(cx, workers, sizeof *copies);
    for (size_t w = 0; copies && w < workers; w++) {
        copies[w] = (head_copy){-1, *p};
        copies[w].p.k = (graft_heads){graft_scratch(cx, keys, (size_t)p->size * sizeof(float)),
                                      {[GRAFT_TOKEN] = p->size, [GRAFT_FEATURE] = 1},
                                      p->k.group};
        copies[w].p.v = (graft_heads){graft_scratch(cx, row, (size_t)p->value_size * sizeof(float)),
                                      {[GRAFT_TOKEN] = 1, [GRAFT_FEATURE] = (int64_t)row},
                                      p->v.group};
    }
    return copies;
}

static const graft_attention *copy_head(const job *j, head_copy *own, int64_t batch, int64_t head) {
    const graft_attention *p = j->p;
    const graft_copy_kernels *kernels = GRAFT_KERNELS(j->cx, copy);
    const int64_t unit = sizeof(float);
    if (own->head == batch * p->heads + head) return &own->p;
    own->head = batch * p->heads + head;
    const char *k = (const char *)p->k.data + graft_head_offset(&p->k, batch, head, 0) * unit;
    for (int64_t key = 0; key < p->keys; key++, k += p->k.stride[GRAFT_TOKEN] * unit)
        memcpy((float *)own->p.k.data + key * p->size, k, (size_t)(p->size * unit));
    kernels->transpose(
        own->p.v.data, (const char *)p->v.data + graft_head_offset(&p->v, batch, head, 0) * unit,
        &(graft_copy_plane){{p->value_size, own->p.v.stride[GRAFT_FEATURE] * unit, unit},
                            {p->keys, unit, p->v.stride[GRAFT_TOKEN] * unit},
                            unit});
    return &own->p;
}

static void attend_items(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    const graft_attention *p = j->p;
    float *workspace = j->workspace + (size_t)worker * j->workspace_size;
    for (size_t item = begin; item < end; item++) {
        int64_t batch = (int64_t)(item / j->parts) / p->heads;
        int64_t head = (int64_t)(item / j->parts) % p->heads;
        size_t first = item % j->parts * j->width;
        GRAFT_KERNELS(j->cx, attention)
            ->panel(j->copies ? copy_head(j, &j->copies[worker], batch, head) : p, &j->survey,
                    batch, head, (int64_t)first, GRAFT_MIN(j->width, (size_t)p->queries - first),
                    workspace);
    }
}

void graft_attend_to_nothing(const graft_attention *p, int64_t batch, int64_t head, float *y) {
    for (int64_t d = 0; d < p->value_size; d++) y[d] = 0;
    for (int64_t key = 0; p->nan_is_zero && key < p->keys; key++) {
        int64_t at = graft_head_offset(&p->v, batch, head, key);
        for (int64_t d = 0; d < p->value_size; d++, at += p->v.stride[GRAFT_FEATURE])
            y[d] += 0 * (p->halves ? (float)graft_decode_float(GRAFT_F16,
                                                               ((const uint16_t *)p->v.data)[at])
                                   : ((const float *)p->v.data)[at]);
    }
}

bool graft_queries_are_few(const graft_ctx *cx, int64_t queries) {
    return (size_t)queries <= graft_gemm_tiles(cx).lanes / 4;
}

static bool suits_single_queries(const graft_ctx *cx, const graft_attention *p) {
    return graft_queries_are_few(cx, p->queries) && p->q.stride[GRAFT_FEATURE] == 1 &&
           p->k.stride[GRAFT_FEATURE] == 1 && p->v.stride[GRAFT_FEATURE] == 1;
}

/* Samples of one query each that see all of the same keys, as the beams of a search do. */
static bool samples_share_keys(const graft_attention *p) {
    return p->batch > 1 && p->queries == 1 && !p->k.stride[GRAFT_BATCH] &&
           !p->v.stride[GRAFT_BATCH] && !p->lengths && p->left < 0 && p->right < 0 && !p->halves;
}

/* As the queries of one sample they read the keys once. */
static graft_attention as_one_sample(graft_attention p) {
    graft_heads *by_query[] = {&p.q, &p.y, &p.mask[0], &p.mask[1]};
    for (size_t i = 0; i < GRAFT_LEN(by_query); i++)
        by_query[i]->stride[GRAFT_TOKEN] = by_query[i]->stride[GRAFT_BATCH];
    p.queries = p.batch;
    p.batch = 1;
    return p;
}

graft_status graft_attend(graft_ctx *cx, const graft_attention *p) {
    graft_gemm_tiling tiling = graft_gemm_tiles(cx);
    size_t features = (size_t)(p->size + p->value_size);
    graft_attention joined;
    if (samples_share_keys(p)) {
        joined = as_one_sample(*p);
        p = &joined;
    } else if (p->halves || suits_single_queries(cx, p)) {
        return graft_attend_rows(cx, p);
    }
    job j = {cx, p, .width = tiling.panel};
    j.parts = graft_ceil_div((size_t)p->queries, j.width);
    j.workspace_size = (features + GRAFT_KEY_TILE) * tiling.panel;
    j.workspace = graft_scratch(cx, j.workspace_size, (size_t)graft_workers(cx) * sizeof(float));
    j.copies = make_copies(cx, &j);
    GRAFT_TRY(graft_ctx_status(cx));
    GRAFT_TRY(graft_survey_attention(cx, p, &j.survey));
    size_t vectors = graft_ceil_div(GRAFT_MIN(j.width, (size_t)p->queries), tiling.lanes);
    return graft_parallel_items(cx, (size_t)(p->batch * p->heads) * j.parts,
                                (size_t)p->keys * features * vectors * 2, attend_items, &j);
}
