/* A panel of one head's queries on its way through the keys. Each query is a lane. */
#ifndef GRAFT_CPU_KERNELS_ATTENTION_VEC_PANEL_H
#define GRAFT_CPU_KERNELS_ATTENTION_VEC_PANEL_H

#include "cpu/kernels/attention/survey.h"
#include "cpu/kernels/gemm/gemm_tile.h"
#include "cpu/vec/vec_math.h"

typedef struct panel {
    const graft_attention *p;
    int64_t batch, head, first;
    size_t count, width;               /* queries, and those in whole vectors */
    float *queries, *scores, *results; /* by feature or key, and then by query */
    const graft_mask_block *blocks;    /* or NULL */
    const graft_head_survey *shared;   /* NULL if there is none, or anything is not finite */
    bool is_narrow, has_results;
    vf32 top[GRAFT_TILE_VECTORS], sum[GRAFT_TILE_VECTORS];
    vf32 reach[GRAFT_TILE_VECTORS]; /* with `shared`: no score is larger, before the masks */
    vf32 unit[GRAFT_TILE_VECTORS];  /* of the integer scores */
} panel;

VEC_INLINE vf32 greatest_score(const float *s, size_t keys, size_t width, vf32 top) {
    vf32 other = top;
    for (; keys >= 2; keys -= 2, s += 2 * width) {
        top = vf32_max(top, vf32_load(s));
        other = vf32_max(other, vf32_load(s + width));
    }
    return vf32_max(top, keys ? vf32_max(other, vf32_load(s)) : other);
}

/* Two numbers that fit 16-bit integers, rounded, in the halves of each word. */
VEC_INLINE vi32 round_pair(vf32 low, vf32 high) {
    return (vi32)(((vu32)(low + VEC_ROUNDER) & 0xffff) | (vu32)(high + VEC_ROUNDER) << 16);
}

/* The steps in 16-bit integers, for a full panel. A tile starts at an even key, and has up to
 * GRAFT_NARROW_TILE. The results are in the units of the values. */
void ISA(attention_round_queries)(panel *w);
void ISA(attention_score_narrow)(const panel *w, int64_t key, size_t keys);
void ISA(attention_mix_narrow)(panel *w, int64_t key, size_t keys);

#endif
