/* Scaled dot-product attention in float32, in tiles: the scores are never stored whole. */
#ifndef GRAFT_CPU_KERNELS_ATTENTION_ATTENTION_H
#define GRAFT_CPU_KERNELS_ATTENTION_ATTENTION_H

#include "cpu/vec/dispatch.h"
#include <math.h>

/* The axes of every operand. A mask has keys in place of features. */
enum { GRAFT_BATCH, GRAFT_HEAD, GRAFT_TOKEN, GRAFT_FEATURE, GRAFT_HEAD_AXES };

/* An operand, read in place. Strides are in elements, and 0 where it repeats. */
typedef struct graft_heads {
    void *data;
    int64_t stride[GRAFT_HEAD_AXES];
    int64_t group; /* neighbouring query heads that share one of its heads */
} graft_heads;

static inline int64_t graft_head_offset(const graft_heads *x, int64_t batch, int64_t head,
                                        int64_t token) {
    return batch * x->stride[GRAFT_BATCH] + head / x->group * x->stride[GRAFT_HEAD] +
           token * x->stride[GRAFT_TOKEN];
}

#define GRAFT_ATTENTION_MASKS 2

typedef struct graft_attention {
    int64_t batch, heads, queries, keys, size, value_size;
    graft_heads q, k, v, y; /* the features of y are dense */
    bool halves; /* K and V are float16: only for few queries, and dense features in all three */
    double scale, softcap;

    /* Each is absent, or numbers to add, or bools: where one is false the score becomes `fill`. */
    graft_heads mask[GRAFT_ATTENTION_MASKS];
    bool selects[GRAFT_ATTENTION_MASKS];
    double fill;

    /* Query i stands at key i + offset, and sees `left` keys before that and `right` after, or all
     * if negative. With `lengths`, batch b has only so many keys, and its queries are the last,
     * unless that is before `offset`. */
    int64_t offset, left, right;
    const int64_t *lengths;

    bool all_masked_is_nan; /* the result of a query that sees no key, which is otherwise 0 */
    bool nan_is_zero;       /* the result of a query whose weights are NaN */

    /* None, or a score for each head or for all, which takes a share of the weight but has no
     * value. */
    graft_floats sinks;
} graft_attention;

static inline float graft_sink_of(const graft_attention *p, int64_t head) {
    return p->sinks.len ? p->sinks.data[(size_t)head % p->sinks.len] : -INFINITY;
}

typedef struct graft_key_range {
    int64_t begin, end;
} graft_key_range;

/* The keys that a query sees, masks apart. Both ends grow with the query. */
static inline graft_key_range graft_visible_keys(const graft_attention *p, int64_t batch,
                                                 int64_t query) {
    int64_t at =
        query + (p->lengths ? GRAFT_MAX(p->lengths[batch] - p->queries, p->offset) : p->offset);
    int64_t end = p->lengths ? GRAFT_MIN(p->lengths[batch], p->keys) : p->keys;
    if (p->right >= 0) end = GRAFT_MAX(GRAFT_MIN(end, at + p->right + 1), 0);
    return (graft_key_range){p->left < 0 ? 0 : GRAFT_MIN(GRAFT_MAX(at - p->left, 0), end), end};
}

/* Whether a query's result is 0, given the sum of its weights. */
static inline bool graft_attends_to_nothing(const graft_attention *p, double sum) {
    return sum == 0 ? !p->all_masked_is_nan : sum != sum && p->nan_is_zero;
}

/* Writes that result. A model that replaces NaN weights by 0 still multiplies the values by them,
 * and gets NaN where one is not finite. */
void graft_attend_to_nothing(const graft_attention *p, int64_t batch, int64_t head, float *y);

bool graft_queries_are_few(const graft_ctx *cx, int64_t queries);

graft_status graft_attend(graft_ctx *cx, const graft_attention *p);

/* Keys in a tile: enough that entering and leaving the microkernel costs little. */
#define GRAFT_KEY_TILE 384

typedef struct graft_attention_survey graft_attention_survey;

typedef struct graft_attention_kernels {
    /* Up to a gemm panel of one head's queries. `workspace` holds a panel of size + value_size +
     * GRAFT_KEY_TILE rows. */
    void (*panel)(const graft_attention *p, const graft_attention_survey *survey, int64_t batch,
                  int64_t head, int64_t first, size_t count, float *workspace);
} graft_attention_kernels;
GRAFT_DECLARE_KERNELS(attention);

#endif
