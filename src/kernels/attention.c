/* Shares attention among the threads: by panels of queries, or singly when they are few. */
#include "kernels/attention.h"
#include "base/pool.h"
#include "kernels/gemm_tile.h"
#include "kernels/softmax.h"
#include <string.h>

typedef struct job {
    const graft_ctx *cx;
    const graft_attention *p;
    size_t width, parts; /* queries in an item, and items in a head */
    float *room;
    size_t room_size; /* for each worker */
} job;

static void adjust_scores(const graft_attention *p, int64_t batch, int64_t head, int64_t query,
                          graft_key_range keys, float *scores) {
    size_t count = (size_t)(keys.end - keys.begin);
    float scale = (float)p->scale, cap = (float)p->softcap;
    for (size_t j = 0; j < count; j++) scores[j] *= scale;
    if (cap > 0)
        for (size_t j = 0; j < count; j++) scores[j] = cap * tanhf(scores[j] / cap);
    for (int i = 0; i < GRAFT_ATTENTION_MASKS; i++) {
        const graft_heads *mask = &p->mask[i];
        if (!mask->data) continue;
        int64_t step = mask->stride[GRAFT_FEATURE];
        int64_t at = graft_head_offset(mask, batch, head, query) + keys.begin * step;
        for (size_t j = 0; j < count; j++, at += step) {
            if (!p->selects[i])
                scores[j] += ((const float *)mask->data)[at];
            else if (!((const uint8_t *)mask->data)[at])
                scores[j] = (float)p->fill;
        }
    }
}

static const float *row_of(const graft_heads *x, int64_t batch, int64_t head, int64_t token) {
    return (const float *)x->data + graft_head_offset(x, batch, head, token);
}

/* As when decoding: vectors run along the features. */
static void attend_query(const graft_ctx *cx, const graft_attention *p, int64_t batch, int64_t head,
                         int64_t query, float *scores) {
    graft_key_range keys = graft_visible_keys(p, batch, query);
    size_t count = (size_t)(keys.end - keys.begin), size = (size_t)p->value_size;
    GRAFT_KERNELS(cx, gemm)->dots(scores, row_of(&p->k, batch, head, keys.begin),
                                  (size_t)p->k.stride[GRAFT_TOKEN], count,
                                  row_of(&p->q, batch, head, query), (size_t)p->size);
    adjust_scores(p, batch, head, query, keys, scores);
    float sum = GRAFT_KERNELS(cx, softmax)->weigh(scores, scores, count);
    float *y = (float *)p->y.data + graft_head_offset(&p->y, batch, head, query);
    if (graft_attends_to_nothing(p, sum)) {
        memset(y, 0, size * sizeof *y);
        return;
    }
    graft_gemm_serial(cx, &(graft_gemm){.m = 1,
                                        .n = size,
                                        .k = count,
                                        .a = scores,
                                        .b = row_of(&p->v, batch, head, keys.begin),
                                        .ldb = (size_t)p->v.stride[GRAFT_TOKEN],
                                        .c = y});
    float inverse = 1 / sum;
    for (size_t d = 0; d < size; d++) y[d] *= inverse;
}

static void attend_items(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    const graft_attention *p = j->p;
    float *room = j->room + (size_t)worker * j->room_size;
    for (size_t item = begin; item < end; item++) {
        int64_t batch = (int64_t)(item / j->parts) / p->heads;
        int64_t head = (int64_t)(item / j->parts) % p->heads;
        size_t first = item % j->parts * j->width;
        if (j->width == 1)
            attend_query(j->cx, p, batch, head, (int64_t)first, room);
        else
            GRAFT_KERNELS(j->cx, attention)
                ->panel(p, batch, head, (int64_t)first,
                        GRAFT_MIN(j->width, (size_t)p->queries - first), room);
    }
}

static bool suits_single_queries(const graft_attention *p, size_t lanes) {
    return (size_t)p->queries <= lanes / 4 && (size_t)p->value_size % lanes == 0 &&
           p->q.stride[GRAFT_FEATURE] == 1 && p->k.stride[GRAFT_FEATURE] == 1 &&
           p->v.stride[GRAFT_FEATURE] == 1 && p->v.stride[GRAFT_TOKEN] != 0;
}

graft_status graft_attend(graft_ctx *cx, const graft_attention *p) {
    graft_gemm_tiling tiling = graft_gemm_tiles(cx);
    size_t features = (size_t)(p->size + p->value_size);
    bool singly = suits_single_queries(p, tiling.lanes);
    job j = {cx, p, .width = singly ? 1 : tiling.panel};
    j.parts = graft_ceil_div((size_t)p->queries, j.width);
    j.room_size = singly ? graft_round_up((size_t)p->keys + 1, GRAFT_ALIGN)
                         : (features + GRAFT_KEY_TILE) * tiling.panel;
    j.room = graft_scratch(cx, j.room_size, (size_t)graft_workers(cx) * sizeof(float));
    GRAFT_TRY(graft_ctx_status(cx));
    size_t vectors = graft_ceil_div(GRAFT_MIN(j.width, (size_t)p->queries), tiling.lanes);
    graft_parallel_for(cx, (size_t)(p->batch * p->heads) * j.parts,
                       graft_grain((size_t)p->keys * features * vectors * (singly ? 1 : 2)),
                       attend_items, &j);
    return GRAFT_OK;
}
