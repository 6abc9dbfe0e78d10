/* What is found out once, before panels of queries are shared among the threads: which keys the
 * masks hide, how large keys and values get, and their forms in 16-bit integers. */
#ifndef GRAFT_CPU_KERNELS_ATTENTION_SURVEY_H
#define GRAFT_CPU_KERNELS_ATTENTION_SURVEY_H

#include "cpu/kernels/attention/attention.h"
#include <math.h>

#define GRAFT_KEY_BLOCK 16

/* What the masks do to one block of keys, for one panel of queries. */
typedef struct graft_mask_block {
    bool is_plain; /* they change no score */
    /* If it is at most GRAFT_HIDING: scores up to s >= 0 come out as at most s + ceiling. */
    float ceiling;
} graft_mask_block;
#define GRAFT_HIDING (-1000.0F)

/* The keys and values that some heads of one sample share. */
typedef struct graft_head_survey {
    int64_t keys;                   /* up to the last that any query sees */
    float *key_sizes, *value_sizes; /* the greatest of each feature, in whole vectors */
    bool is_finite;
    /* NULL, or integers in units of a feature's size over its limit. A word holds two neighbouring
     * features of a key, [key][feature / 2], or one feature of two values, [key / 2][feature]. */
    int32_t *key_pairs, *value_pairs;
} graft_head_survey;

/* The limits keep sums within 32 bits. Queries have that of the keys. */
#define GRAFT_NARROW_TILE 96
#define GRAFT_WEIGHT_BITS 13
#define GRAFT_VALUE_LIMIT 2047.0F
static inline float graft_key_limit(const graft_attention *p) {
    return floorf(sqrtf(2e9F / (float)p->size));
}

struct graft_attention_survey {
    size_t panel; /* queries */
    /* NULL, or [sample][head][panel][block], with a length of 1 where the masks repeat. */
    graft_mask_block *blocks;
    size_t samples, heads, panels, blocks_across;
    graft_head_survey *shared; /* NULL, or [sample][head / group] */
};

static inline const graft_mask_block *
graft_mask_blocks(const graft_attention_survey *s, int64_t batch, int64_t head, int64_t query) {
    if (!s->blocks) return NULL;
    size_t row = (size_t)batch % s->samples * s->heads + (size_t)head % s->heads;
    return s->blocks + (row * s->panels + (size_t)query / s->panel % s->panels) * s->blocks_across;
}

/* Its arrays are in scratch memory, and are left out where they would not pay. */
graft_status graft_survey_attention(graft_ctx *cx, const graft_attention *p,
                                    graft_attention_survey *survey);

typedef struct graft_survey_kernels {
    /* All the blocks of `count` queries. */
    void (*masks)(const graft_attention *p, int64_t batch, int64_t head, int64_t first,
                  size_t count, graft_mask_block *blocks);
    /* Fills in the arrays that `to` has, and whether it is finite. */
    void (*heads)(const graft_attention *p, int64_t batch, int64_t head, graft_head_survey *to);
} graft_survey_kernels;
GRAFT_DECLARE_KERNELS(survey);

#endif
