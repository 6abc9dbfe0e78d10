/* Vectors run along the features, so keys and values are read once, in the order they lie in. */
#include "cpu/kernels/attention/attention_rows.h"
#include "cpu/kernels/attention/vec_mask.h"
#include "cpu/vec/vec_math.h"
#include "cpu/vec/vec_neighbours.h"
#include <float.h>

#define VECTORS (REGISTERS / 8) /* of values, for each head */
#define KEYS (REGISTERS / 8)    /* that are multiplied together */
#define KEYS_AHEAD 32           /* are fetched */

typedef float span_scores[GRAFT_SPAN_KEYS];

/* `width` is that of an element, in bytes, here and below: 2 for float16. */
static const char *row_of(const graft_heads *x, const graft_key_span *s, size_t head, int64_t token,
                          size_t width) {
    return (const char *)x->data +
           (size_t)graft_head_offset(x, s->batch, s->head + (int64_t)head, token) * width;
}

VEC_INLINE vf32 load_whole(const char *at, size_t width) {
    return width == 2 ? vf32_load_f16(at) : vf32_load(at);
}

VEC_INLINE vf32 load_upto(const char *at, size_t count, size_t width) {
    if (width != 2) return vf32_load_upto((const float *)at, count);
    if (count >= LANES) return vf32_load_f16(at);
    uint16_t halves[LANES] = {0};
    return vf32_load_f16(memcpy(halves, at, count * width));
}

VEC_INLINE void prefetch_row(uintptr_t row, size_t bytes) {
    for (size_t i = 0; i < bytes; i += GRAFT_ALIGN)
        vec_prefetch_l2((const void *)(row + i)); /* NOLINT(performance-no-int-to-ptr) */
}

/* Adds the features from `d` on: a whole vector, or one that may be short. */
VEC_INLINE void add_products(vf32 sum[][KEYS], const float *const *q, const char *const *k,
                             size_t d, size_t left, size_t heads, size_t width) {
    vf32 x[GRAFT_SPAN_HEADS];
    UNROLL for (size_t h = 0; h < heads; h++) x[h] =
        left == LANES ? vf32_load(q[h] + d) : vf32_load_upto(q[h] + d, left);
    UNROLL for (size_t j = 0; j < KEYS; j++) {
        vf32 key = left == LANES ? load_whole(k[j] + d * width, width)
                                 : load_upto(k[j] + d * width, left, width);
        UNROLL for (size_t h = 0; h < heads; h++) sum[h][j] = vf32_fma(x[h], key, sum[h][j]);
    }
}

/* Scores past the last key repeat it. Meanwhile it fetches later keys, and the values. */
VEC_INLINE void score(const graft_attention *p, const graft_key_span *s, span_scores *scores,
                      size_t heads, size_t width) {
    const char *k = row_of(&p->k, s, 0, s->first_key, width),
               *v = row_of(&p->v, s, 0, s->first_key, width);
    const size_t stride = (size_t)p->k.stride[GRAFT_TOKEN] * width, size = (size_t)p->size,
                 value_stride = (size_t)p->v.stride[GRAFT_TOKEN] * width,
                 value_bytes = (size_t)p->value_size * width, last = s->keys - 1;
    const float *q[GRAFT_SPAN_HEADS];
    for (size_t h = 0; h < heads; h++)
        q[h] = (const float *)row_of(&p->q, s, h, s->query, sizeof **q);
    for (size_t first = 0; first <= last; first += LANES) {
        vf32 parts[GRAFT_SPAN_HEADS][LANES / KEYS];
        for (size_t part = 0; part < LANES / KEYS; part++) {
            const char *keys[KEYS];
            UNROLL for (size_t j = 0; j < KEYS; j++) {
                size_t key = GRAFT_MIN(first + part * KEYS + j, last);
                keys[j] = k + key * stride;
                prefetch_row((uintptr_t)keys[j] + KEYS_AHEAD * stride, size * width);
                prefetch_row((uintptr_t)v + key * value_stride, value_bytes);
            }
            vf32 sum[GRAFT_SPAN_HEADS][KEYS] = {0};
            size_t d = 0;
            for (; d + LANES <= size; d += LANES)
                add_products(sum, q, keys, d, LANES, heads, width);
            if (d < size) add_products(sum, q, keys, d, size % LANES, heads, width);
            UNROLL for (size_t h = 0; h < heads; h++) parts[h][part] =
                vf32_fold_neighbours(sum[h], KEYS);
        }
        UNROLL for (size_t h = 0; h < heads; h++) vf32_store(
            scores[h] + first, vf32_fold_neighbours(parts[h], LANES / KEYS) * (float)p->scale);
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
                         size_t d, size_t heads, size_t vectors, size_t width) {
    vf32 sum[GRAFT_SPAN_HEADS][VECTORS] = {0};
    const char *v = row_of(&p->v, s, 0, s->first_key, width) + d * width;
    size_t left = (size_t)p->value_size - d;
    for (size_t j = 0; j < s->keys; j++, v += (size_t)p->v.stride[GRAFT_TOKEN] * width)
        UNROLL for (size_t i = 0; i < vectors; i++) {
            vf32 x =
                vectors > 1 ? load_whole(v + i * LANES * width, width) : load_upto(v, left, width);
            UNROLL for (size_t h = 0; h < heads; h++) sum[h][i] =
                vf32_fma(vf32_splat(weights[h][j]), x, sum[h][i]);
        }
    UNROLL for (size_t h = 0; h < heads; h++) UNROLL for (size_t i = 0; i < vectors; i++)
        vf32_store(s->result + h * s->stride + GRAFT_SPAN_VALUES + d + i * LANES, sum[h][i]);
}

VEC_INLINE void mix(const graft_attention *p, const graft_key_span *s, span_scores *weights,
                    size_t heads, size_t width) {
    const size_t size = (size_t)p->value_size, wide = (size_t)VECTORS * LANES;
    size_t d = 0;
    for (; d + wide <= size; d += wide) mix_part(p, s, weights, d, heads, VECTORS, width);
    for (; d < size; d += LANES) mix_part(p, s, weights, d, heads, 1, width);
}

VEC_INLINE void attend_heads(const graft_attention *p, const graft_key_span *s, size_t heads,
                             size_t width) {
    span_scores scores[GRAFT_SPAN_HEADS];
    score(p, s, scores, heads, width);
    for (size_t h = 0; h < heads; h++) {
        adjust(p, s, h, scores[h]);
        weigh(scores[h], s->keys, s->result + h * s->stride);
    }
    mix(p, s, scores, heads, width);
}

VEC_INLINE void attend_span_of(const graft_attention *p, const graft_key_span *s, size_t width) {
    switch (s->heads) {
    case 1: attend_heads(p, s, 1, width); break;
    case 2: attend_heads(p, s, 2, width); break;
    case 3: attend_heads(p, s, 3, width); break;
    default: attend_heads(p, s, GRAFT_SPAN_HEADS, width);
    }
}

static void attend_span(const graft_attention *p, const graft_key_span *s) {
    if (p->halves)
        attend_span_of(p, s, 2);
    else
        attend_span_of(p, s, sizeof(float));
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
