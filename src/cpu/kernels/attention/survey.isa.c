#include "cpu/kernels/attention/survey.h"
#include "cpu/kernels/attention/vec_mask.h"
#include "cpu/kernels/attention/vec_panel.h"

/* ---- Masks ---- */

typedef struct extent {
    float least, greatest;
} extent;

static bool has_nan(vf32 v) { return vmask_bits(vf32_is_nan(v)) != 0; }

/* Of a block's elements, as vec_mask.h has them; NaN if one is. */
static extent extent_of(const graft_heads *mask, bool selects, int64_t at, size_t queries,
                        size_t keys) {
    vf32 low = vf32_splat(INFINITY), high = -low;
    for (size_t j = 0; j < keys; j += LANES) {
        size_t count = GRAFT_MIN(keys - j, LANES);
        int64_t from = at + (int64_t)j * mask->stride[GRAFT_FEATURE];
        vf32 first = vf32_splat(mask_element(mask, selects, from));
        for (size_t i = 0; i < queries; i++, from += mask->stride[GRAFT_TOKEN]) {
            vf32 x =
                vf32_select(vmask_first(count), mask_vector(mask, selects, from, count), first);
            low = vf32_min(low, x);
            high = vf32_max_nan(high, x);
        }
    }
    return has_nan(high) ? (extent){NAN, NAN} : (extent){vf32_least(low), vf32_greatest(high)};
}

static void add_mask(const graft_attention *p, int which, int64_t at, size_t queries, size_t keys,
                     graft_mask_block *block) {
    const graft_heads *mask = &p->mask[which];
    bool selects = p->selects[which];
    extent e = extent_of(mask, selects, at, 1, keys);
    /* One row shows a bias for what it is: neither plain nor hiding. */
    bool is_bias = !selects && e.greatest > GRAFT_HIDING && (e.least != 0 || e.greatest != 0);
    if (!is_bias && mask->stride[GRAFT_TOKEN]) e = extent_of(mask, selects, at, queries, keys);
    block->is_plain &= e.least == 0 && e.greatest == 0;
    float fill = (float)p->fill;
    if (!selects)
        block->ceiling += is_bias && mask->stride[GRAFT_TOKEN] ? INFINITY : e.greatest;
    else if (e.least == 1 ||
             (e.greatest == 1 && !isnan(block->ceiling) && !(fill < block->ceiling)))
        block->ceiling = fill;
}

static void survey_masks(const graft_attention *p, int64_t batch, int64_t head, int64_t first,
                         size_t count, graft_mask_block *blocks) {
    for (int64_t key = 0; key < p->keys; key += GRAFT_KEY_BLOCK, blocks++) {
        *blocks = (graft_mask_block){true, 0};
        for (int i = 0; i < GRAFT_ATTENTION_MASKS; i++) {
            const graft_heads *mask = &p->mask[i];
            if (!mask->data) continue;
            add_mask(p, i,
                     graft_head_offset(mask, batch, head, first) +
                         key * mask->stride[GRAFT_FEATURE],
                     count, (size_t)GRAFT_MIN(p->keys - key, GRAFT_KEY_BLOCK), blocks);
        }
    }
}

/* ---- Keys and values ---- */

typedef struct rows {
    const float *data;
    size_t count, stride, size;
} rows;

/* Zeros past the end of a row, and past the last row. */
VEC_INLINE vf32 load_features(rows x, size_t row, size_t d) {
    return row < x.count ? vf32_load_upto(x.data + row * x.stride + d, x.size - d) : vf32_zero();
}

/* Gives whether all are finite. The bits of a float's size order as the sizes do, with NaN last. */
static bool measure(rows x, float *sizes) {
    bool is_finite = true;
    for (size_t d = 0; d < x.size; d += LANES) {
        vi32 top = (vi32)vf32_splat(1e-30F); /* so that a unit is a normal number */
        for (size_t row = 0; row < x.count; row++) {
            vi32 size = (vi32)vf32_abs(load_features(x, row, d)), greater = size > top;
            top = (size & greater) | (top & ~greater);
        }
        vi32_store(sizes + d, top);
        is_finite &= !has_nan((vf32)top * 0);
    }
    return is_finite;
}

static void round_keys(rows k, const float *sizes, float limit, int32_t *pairs) {
    for (size_t row = 0; row < k.count + 3; row++)
        for (size_t d = 0; d < k.size; d += LANES) {
            vf32 x = load_features(k, row, d) * (limit / vf32_load(sizes + d));
            vi32_store_16(pairs + (row * k.size + d) / 2, (vi32)(x + VEC_ROUNDER));
        }
}

static void round_values(rows v, const float *sizes, int32_t *pairs) {
    for (size_t row = 0; row < v.count; row += 2)
        for (size_t d = 0; d < v.size; d += LANES) {
            vf32 factor = GRAFT_VALUE_LIMIT / vf32_load(sizes + d);
            vi32_store(pairs + row / 2 * v.size + d,
                       round_pair(load_features(v, row, d) * factor,
                                  load_features(v, row + 1, d) * factor));
        }
}

static rows rows_of(const graft_heads *x, int64_t batch, int64_t head, int64_t count,
                    int64_t size) {
    return (rows){(const float *)x->data + graft_head_offset(x, batch, head, 0), (size_t)count,
                  (size_t)x->stride[GRAFT_TOKEN], (size_t)size};
}

static void survey_heads(const graft_attention *p, int64_t batch, int64_t head,
                         graft_head_survey *to) {
    rows k = rows_of(&p->k, batch, head, to->keys, p->size),
         v = rows_of(&p->v, batch, head, to->keys, p->value_size);
    to->is_finite = measure(k, to->key_sizes) && measure(v, to->value_sizes);
    if (!to->is_finite || !to->key_pairs) return;
    round_keys(k, to->key_sizes, graft_key_limit(p), to->key_pairs);
    round_values(v, to->value_sizes, to->value_pairs);
}

const graft_survey_kernels ISA(survey) = {survey_masks, survey_heads};
