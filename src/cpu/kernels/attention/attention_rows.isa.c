/* Vectors run along the features, so keys and values are read once, in the order they lie in. */
#include "cpu/kernels/attention/attention_rows.h"
#include "cpu/kernels/attention/vec_mask.h"
#include "cpu/vec/vec_math.h"
#include <float.h>

#define VECTORS (REGISTERS / 8) /* of values, for each head */
#define LINE (GRAFT_ALIGN / sizeof(float))

typedef float span_scores[GRAFT_SPAN_KEYS];

static const float *row_of(const graft_heads *x, const graft_key_span *s, size_t head,
                           int64_t token) {
    return (const float *)x->data + graft_head_offset(x, s->batch, s->head + (int64_t)head, token);
}

VEC_INLINE void prefetch_row(const float *row, size_t size) {
    for (size_t d = 0; d < size; d += LINE) vec_prefetch_l2(row + d);
}

/* Lane j is q times key j. Lanes past `keys` repeat the last. */
VEC_INLINE vf32 products(const float *q, const float *k, size_t stride, size_t keys, size_t size) {
    vf32 sum[LANES];
    UNROLL for (size_t j = 0; j < LANES; j++) sum[j] = vf32_zero();
    size_t d = 0;
    for (; d + LANES <= size; d += LANES) {
        vf32 x = vf32_load(q + d);
        const float *key = k + d;
        UNROLL for (size_t j = 0; j < LANES; j++) {
            sum[j] = vf32_fma(x, vf32_load(key), sum[j]);
            key += j + 1 < keys ? stride : 0;
        }
    }
    if (d < size) UNROLL for (size_t j = 0; j < LANES; j++) {
            const float *key = k + GRAFT_MIN(j, keys - 1) * stride + d;
            sum[j] =
                vf32_fma(vf32_load_upto(q + d, size - d), vf32_load_upto(key, size - d), sum[j]);
        }
    vf32_transpose(sum);
    UNROLL for (size_t j = 2; j < LANES; j++) sum[j % 2] += sum[j];
    return sum[0] + sum[1];
}

/* Meanwhile it fetches the values. */
static void score(const graft_attention *p, const graft_key_span *s, span_scores *scores) {
    const float *k = row_of(&p->k, s, 0, s->first_key), *v = row_of(&p->v, s, 0, s->first_key);
    size_t stride = (size_t)p->k.stride[GRAFT_TOKEN], size = (size_t)p->size;
    const float *q[GRAFT_SPAN_HEADS];
    for (size_t h = 0; h < s->heads; h++) q[h] = row_of(&p->q, s, h, s->query);
    for (size_t j = 0; j < GRAFT_MIN(s->keys, LANES); j++) prefetch_row(k + j * stride, size);
    for (size_t j = 0; j < s->keys; j += LANES, k += LANES * stride) {
        size_t keys = GRAFT_MIN(s->keys - j, LANES);
        for (size_t h = 0; h < s->heads; h++) {
            for (size_t i = h; i < keys; i += s->heads) {
                if (j + LANES + i < s->keys) prefetch_row(k + (LANES + i) * stride, size);
                prefetch_row(v + (j + i) * (size_t)p->v.stride[GRAFT_TOKEN], (size_t)p->value_size);
            }
            vf32 x = keys == LANES ? products(q[h], k, stride, LANES, size)
                                   : products(q[h], k, stride, keys, size);
            vf32_store(scores[h] + j, x * (float)p->scale);
        }
    }
}

static void adjust(const graft_attention *p, const graft_key_span *s, size_t head, float *scores) {
    float cap = (float)p->softcap;
    for (size_t j = 0; cap > 0 && j < s->keys; j += LANES)
        vf32_store(scores + j, vf32_tanh(vf32_load(scores + j) / cap) * cap);
    for (int i = 0; i < GRAFT_ATTENTION_MASKS; i++) {
        const graft_heads *mask = &p->mask[i];
        if (!mask->data) continue;
        int64_t row = graft_head_offset(mask, s->batch, s->head + (int64_t)head, s->query);
        for (size_t j = 0; j < s->keys; j += LANES) {
            int64_t at = row + (s->first_key + (int64_t)j) * mask->stride[GRAFT_FEATURE];
            apply_mask(scores + j,
                       mask_vector(mask, p->selects[i], at, GRAFT_MIN(s->keys - j, LANES)),
                       p->selects[i], vf32_splat((float)p->fill));
        }
    }
    for (size_t j = s->keys; j % LANES; j++) scores[j] = -INFINITY;
}

static void weigh(float *scores, size_t keys, float *result) {
    vf32 tops = vf32_splat(-FLT_MAX), sum = vf32_zero();
    for (size_t j = 0; j < keys; j += LANES) tops = vf32_max(tops, vf32_load(scores + j));
    float top = vf32_greatest(tops);
    for (size_t j = 0; j < keys; j += LANES) {
        vf32 weight = vf32_exp_bounded(vf32_load(scores + j) - top);
        vf32_store(scores + j, weight);
        sum += weight;
    }
    result[GRAFT_SPAN_TOP] = top;
    result[GRAFT_SPAN_SUM] = vf32_sum(sum);
}

/* The features from `d` on: VECTORS whole vectors, or one that may be short. */
VEC_INLINE void mix_part(const graft_attention *p, const graft_key_span *s, span_scores *weights,
                         size_t d, size_t heads, size_t vectors) {
    vf32 sum[GRAFT_SPAN_HEADS][VECTORS] = {0};
    const float *v = row_of(&p->v, s, 0, s->first_key) + d;
    size_t left = (size_t)p->value_size - d;
    for (size_t j = 0; j < s->keys; j++, v += p->v.stride[GRAFT_TOKEN])
        UNROLL for (size_t i = 0; i < vectors; i++) {
            vf32 x = vectors > 1 ? vf32_load(v + i * LANES) : vf32_load_upto(v, left);
            UNROLL for (size_t h = 0; h < heads; h++) sum[h][i] =
                vf32_fma(vf32_splat(weights[h][j]), x, sum[h][i]);
        }
    UNROLL for (size_t h = 0; h < heads; h++) UNROLL for (size_t i = 0; i < vectors; i++)
        vf32_store(s->result + h * s->stride + GRAFT_SPAN_VALUES + d + i * LANES, sum[h][i]);
}

VEC_INLINE void mix(const graft_attention *p, const graft_key_span *s, span_scores *weights,
                    size_t heads) {
    const size_t size = (size_t)p->value_size, wide = (size_t)VECTORS * LANES;
    size_t d = 0;
    for (; d + wide <= size; d += wide) mix_part(p, s, weights, d, heads, VECTORS);
    for (; d < size; d += LANES) mix_part(p, s, weights, d, heads, 1);
}

static void attend_span(const graft_attention *p, const graft_key_span *s) {
    span_scores scores[GRAFT_SPAN_HEADS];
    score(p, s, scores);
    for (size_t h = 0; h < s->heads; h++) {
        adjust(p, s, h, scores[h]);
        weigh(scores[h], s->keys, s->result + h * s->stride);
    }
    switch (s->heads) {
    case 1: mix(p, s, scores, 1); break;
    case 2: mix(p, s, scores, 2); break;
    case 3: mix(p, s, scores, 3); break;
    default: mix(p, s, scores, GRAFT_SPAN_HEADS);
    }
}

static bool join(const graft_attention *p, float *y, float *results, size_t stride, size_t count) {
    const float *end = results + count * stride;
    float top = -FLT_MAX, sum = 0;
    for (float *r = results; r < end; r += stride) top = GRAFT_MAX(top, r[GRAFT_SPAN_TOP]);
    for (float *r = results; r < end; r += stride) { /* each top becomes its span's share */
        r[GRAFT_SPAN_TOP] = vf32_exp_bounded(vf32_splat(r[GRAFT_SPAN_TOP] - top))[0];
        sum += r[GRAFT_SPAN_TOP] * r[GRAFT_SPAN_SUM];
    }
    size_t size = (size_t)p->value_size;
    if (graft_attends_to_nothing(p, sum)) return false;
    for (size_t d = 0; d < size; d += LANES) {
        vf32 total = vf32_zero();
        for (float *r = results; r < end; r += stride)
            total = vf32_fma(vf32_splat(r[GRAFT_SPAN_TOP]), vf32_load(r + GRAFT_SPAN_VALUES + d),
                             total);
        vf32_store_upto(y + d, total / sum, size - d);
    }
    return true;
}

const graft_attention_rows_kernels ISA(attention_rows) = {attend_span, join};
