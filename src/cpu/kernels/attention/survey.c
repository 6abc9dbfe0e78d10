#include "cpu/kernels/attention/survey.h"
#include "base/os/pool.h"
#include "cpu/kernels/gemm/gemm.h"
#include <string.h>

/* With fewer, a survey costs more than it can save. */
enum { LEAST_QUERIES = 32, LEAST_KEYS = 64, LEAST_NARROW_KEYS = 256, WIDEST_VECTOR = 16 };

typedef struct job {
    const graft_attention *p;
    const graft_survey_kernels *kernels;
    graft_attention_survey *s;
} job;

static void survey_masks(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    const graft_attention_survey *s = j->s;
    for (size_t i = begin; i < end; i++) {
        size_t first = i % s->panels * s->panel, row = i / s->panels;
        j->kernels->masks(j->p, (int64_t)(row / s->heads), (int64_t)(row % s->heads),
                          (int64_t)first, GRAFT_MIN(s->panel, (size_t)j->p->queries - first),
                          s->blocks + i * s->blocks_across);
    }
}

static bool masks_vary(const graft_attention *p, int axis) {
    for (int i = 0; i < GRAFT_ATTENTION_MASKS; i++)
        if (p->mask[i].data && p->mask[i].stride[axis]) return true;
    return false;
}

/* Gives whether any block is hidden. */
static bool find_blocks(graft_ctx *cx, job *j) {
    const graft_attention *p = j->p;
    graft_attention_survey *s = j->s;
    if (!masks_vary(p, GRAFT_FEATURE)) return false;
    s->samples = masks_vary(p, GRAFT_BATCH) ? (size_t)p->batch : 1;
    s->heads = masks_vary(p, GRAFT_HEAD) ? (size_t)p->heads : 1;
    s->panels = masks_vary(p, GRAFT_TOKEN) ? graft_ceil_div((size_t)p->queries, s->panel) : 1;
    s->blocks_across = graft_ceil_div((size_t)p->keys, GRAFT_KEY_BLOCK);
    size_t rows = s->samples * s->heads * s->panels;
    if (!(s->blocks = graft_scratch(cx, rows, s->blocks_across * sizeof *s->blocks))) return false;
    size_t cost = (size_t)p->keys * (s->panels > 1 ? s->panel : 1);
    if (graft_parallel_items(cx, rows, cost, survey_masks, j) != GRAFT_OK) return false;
    for (size_t i = 0; i < rows * s->blocks_across; i++)
        if (s->blocks[i].ceiling <= GRAFT_HIDING) return true;
    return false;
}

/* Products of 16-bit integers are faster on AVX2, and on AVX-512 with VNNI. */
static bool wants_narrow(const graft_ctx *cx, const graft_attention *p, size_t panel) {
    const char *precision = cx->options->precision;
    graft_feature needed = graft_cpu_has(&cx->cpu, GRAFT_AVX512) ? GRAFT_AVX512_VNNI : GRAFT_AVX2;
    return precision && strcmp(precision, "f32") != 0 && graft_cpu_has(&cx->cpu, needed) &&
           p->keys >= LEAST_NARROW_KEYS && (size_t)p->queries >= panel && p->size % 2 == 0 &&
           p->size <= 1024 && p->value_size % 2 == 0 && p->value_size >= 4;
}

static void survey_heads(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    int64_t group = j->p->k.group, heads = j->p->heads / group;
    for (int64_t i = (int64_t)begin; i < (int64_t)end; i++)
        j->kernels->heads(j->p, i / heads, i % heads * group, &j->s->shared[i]);
}

/* Kernels write whole vectors, and read up to three keys past the last. */
static void reserve_head(graft_ctx *cx, const graft_attention *p, bool narrow,
                         graft_head_survey *h) {
    size_t size = (size_t)p->size, value_size = (size_t)p->value_size;
    h->key_sizes = graft_scratch(cx, size + WIDEST_VECTOR, sizeof(float));
    h->value_sizes = graft_scratch(cx, value_size + WIDEST_VECTOR, sizeof(float));
    if (!narrow) return;
    size_t pairs = (size_t)h->keys / 2 + 3;
    h->key_pairs = graft_scratch(cx, pairs * size + WIDEST_VECTOR, sizeof(int32_t));
    h->value_pairs = graft_scratch(cx, pairs * value_size + WIDEST_VECTOR, sizeof(int32_t));
}

graft_status graft_survey_attention(graft_ctx *cx, const graft_attention *p,
                                    graft_attention_survey *survey) {
    *survey = (graft_attention_survey){.panel = graft_gemm_tiles(cx).panel};
    if (p->queries < LEAST_QUERIES || p->keys < LEAST_KEYS) return GRAFT_OK;
    job j = {p, GRAFT_KERNELS(cx, survey), survey};
    bool hides = find_blocks(cx, &j), narrow = wants_narrow(cx, p, survey->panel);
    GRAFT_TRY(graft_ctx_status(cx));
    if ((!hides && !narrow) || p->k.group != p->v.group || p->k.stride[GRAFT_FEATURE] != 1 ||
        p->v.stride[GRAFT_FEATURE] != 1)
        return GRAFT_OK;
    size_t heads = (size_t)(p->heads / p->k.group), count = (size_t)p->batch * heads;
    survey->shared = GRAFT_NEW(cx, &cx->scratch, graft_head_survey, count);
    for (size_t i = 0; survey->shared && i < count; i++) {
        survey->shared[i].keys = graft_visible_keys(p, (int64_t)(i / heads), p->queries - 1).end;
        reserve_head(cx, p, narrow, &survey->shared[i]);
    }
    GRAFT_TRY(graft_ctx_status(cx));
    return graft_parallel_items(cx, count, (size_t)(p->keys * (p->size + p->value_size)),
                                survey_heads, &j);
}
