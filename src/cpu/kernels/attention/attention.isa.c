/* Attention for a panel of queries, worked out transposed: each query is a lane. The softmax then
 * needs no sums across lanes, the scores are already a packed panel for the second product, and
 * keys and values are left operands, which are read in place at any strides.
 *
 * The softmax goes tile by tile, and rescales what it has whenever the greatest score rises. */
#include "cpu/kernels/attention/vec_mask.h"
#include "cpu/kernels/attention/vec_panel.h"
#include <float.h>

static const float *row_of(const panel *w, const graft_heads *x, int64_t token) {
    return (const float *)x->data + graft_head_offset(x, w->batch, w->head, token);
}

/* Completes the tile `t`, whose B and C are panels, and runs it down `rows` rows. */
static void multiply(const panel *w, graft_gemm_tile t, size_t rows) {
    size_t most = w->width == ISA(gemm).tiling.panel ? ISA(gemm).tiling.rows : GRAFT_TILE_ROWS;
    t.columns = t.ldb = t.ldc = t.start_stride = w->width;
    t.taps = 1;
    for (size_t height; rows; rows -= height) {
        height = graft_tile_height(rows, most);
        ISA(gemm).tile[w->width / LANES - 1][height - 1](&t);
        t.a += height * t.lda;
        t.c += height * w->width;
        if (t.start) t.start = t.c;
    }
}

static void cap_scores(const panel *w, size_t keys) {
    float cap = (float)w->p->softcap;
    for (float *s = w->scores; s < w->scores + keys * w->width; s += LANES)
        vf32_store(s, vf32_tanh(vf32_load(s) / cap) * cap);
}

/* ---- Masks ---- */

/* Up to LANES keys against the vector of queries from `query` on. */
static void mask_square(const panel *w, int which, size_t query, int64_t at, size_t keys,
                        float *scores) {
    const graft_heads *mask = &w->p->mask[which];
    bool selects = w->p->selects[which];
    vf32 square[LANES];
    vi32 any = {0};
    for (size_t i = 0; i < LANES; i++, at += mask->stride[GRAFT_TOKEN]) {
        square[i] = query + i < w->count ? mask_vector(mask, selects, at, keys) : vf32_zero();
        any |= (vi32)square[i];
    }
    if (vmask_bits(vf32_eq((vf32)any, vf32_zero())) == (1U << LANES) - 1) return;
    vf32_transpose(square);
    for (size_t j = 0; j < keys; j++)
        apply_mask(scores + j * w->width, square[j], selects, vf32_splat((float)w->p->fill));
}

static void mask_scores(const panel *w, int which, int64_t first_key, size_t keys, float *scores) {
    const graft_heads *mask = &w->p->mask[which];
    bool selects = w->p->selects[which];
    int64_t step = mask->stride[GRAFT_FEATURE], down = mask->stride[GRAFT_TOKEN];
    int64_t at = graft_head_offset(mask, w->batch, w->head, w->first) + first_key * step;
    if (down) {
        for (size_t i = 0; i < w->width; i += LANES)
            for (size_t j = 0; j < keys; j += LANES)
                mask_square(w, which, i, at + (int64_t)i * down + (int64_t)j * step,
                            GRAFT_MIN(keys - j, LANES), scores + j * w->width + i);
        return;
    }
    for (size_t j = 0; j < keys; j++, at += step) {
        float element = mask_element(mask, selects, at);
        for (size_t i = 0; element != 0 && i < w->width; i += LANES)
            apply_mask(scores + j * w->width + i, vf32_splat(element), selects,
                       vf32_splat((float)w->p->fill));
    }
}

static int64_t next_block(int64_t key) { return (key / GRAFT_KEY_BLOCK + 1) * GRAFT_KEY_BLOCK; }

static void mask_tile(const panel *w, int64_t first, int64_t end) {
    for (int64_t key = first, next; key < end; key = next) {
        next = w->blocks ? GRAFT_MIN(next_block(key), end) : end;
        if (w->blocks && w->blocks[key / GRAFT_KEY_BLOCK].is_plain) continue;
        for (int i = 0; i < GRAFT_ATTENTION_MASKS; i++)
            if (w->p->mask[i].data)
                mask_scores(w, i, key, (size_t)(next - key),
                            w->scores + (size_t)(key - first) * w->width);
    }
}

/* Hides the keys that lie outside each query's window. */
static void limit_scores(const panel *w, int64_t first_key, size_t keys) {
    for (size_t i = 0; i < w->width; i += LANES) {
        float begins[LANES], ends[LANES];
        for (size_t lane = 0; lane < LANES; lane++) {
            graft_key_range r = graft_visible_keys(w->p, w->batch, w->first + (int64_t)(i + lane));
            begins[lane] = (float)(r.begin - first_key);
            ends[lane] = (float)(r.end - first_key);
        }
        vf32 begin = vf32_load(begins), end = vf32_load(ends), hidden = vf32_splat(-INFINITY);
        for (size_t j = 0; j < keys; j++) {
            float *s = w->scores + j * w->width + i;
            vf32 key = vf32_splat((float)j);
            vf32 before_end = vf32_select(vf32_lt(key, end), vf32_load(s), hidden);
            vf32_store(s, vf32_select(vf32_lt(key, begin), hidden, before_end));
        }
    }
}

/* ---- The softmax ---- */

/* Turns scores into weights, relative to the greatest score so far. */
static void weigh(panel *w, size_t keys) {
    size_t width = w->width;
    for (size_t v = 0; v < width / LANES; v++) {
        float *s = w->scores + v * LANES, *results = w->results + v * LANES;
        vf32 top = greatest_score(s, keys, width, w->top[v]), sum = vf32_zero();
        for (size_t j = 0; j < keys; j++, s += width) {
            vf32 weight = vf32_exp_bounded(vf32_load(s) - top);
            vf32_store(s, weight);
            sum += weight;
        }
        if (w->has_results && vmask_bits(vf32_lt(w->top[v], top))) {
            vf32 shrink = vf32_exp_bounded(w->top[v] - top);
            w->sum[v] *= shrink;
            for (int64_t d = w->p->value_size; d > 0; d--, results += width)
                vf32_store(results, vf32_load(results) * shrink);
        }
        w->top[v] = top;
        w->sum[v] += sum;
    }
}

static void score(const panel *w, int64_t key, size_t keys) {
    const graft_attention *p = w->p;
    multiply(w,
             (graft_gemm_tile){.depth = (size_t)p->size,
                               .a = row_of(w, &p->k, key),
                               .lda = (size_t)p->k.stride[GRAFT_TOKEN],
                               .a_step = (size_t)p->k.stride[GRAFT_FEATURE],
                               .b = w->queries,
                               .c = w->scores,
                               .prefetch = (uintptr_t)row_of(w, &p->v, key)},
             keys);
}

static void mix(panel *w, int64_t key, size_t keys) {
    const graft_attention *p = w->p;
    const float *values = row_of(w, &p->v, key);
    weigh(w, keys);
    multiply(w,
             (graft_gemm_tile){.depth = keys,
                               .a = values,
                               .lda = (size_t)p->v.stride[GRAFT_FEATURE],
                               .a_step = (size_t)p->v.stride[GRAFT_TOKEN],
                               .b = w->scores,
                               .c = w->results,
                               .start = w->has_results ? w->results : NULL,
                               .prefetch = (uintptr_t)values},
             (size_t)p->value_size);
}

static void attend_tile(panel *w, int64_t key, size_t keys) {
    const graft_attention *p = w->p;
    (w->is_narrow ? ISA(attention_score_narrow) : score)(w, key, keys);
    if (p->softcap > 0) cap_scores(w, keys);
    mask_tile(w, key, key + (int64_t)keys);
    if (graft_visible_keys(p, w->batch, w->first).end < key + (int64_t)keys ||
        graft_visible_keys(p, w->batch, w->first + (int64_t)w->count - 1).begin > key)
        limit_scores(w, key, keys);
    (w->is_narrow ? ISA(attention_mix_narrow) : mix)(w, key, keys);
    w->has_results = true;
}

static void attend_keys(panel *w, int64_t key, int64_t end) {
    for (size_t keys; key < end; key += (int64_t)keys) {
        size_t left = (size_t)(end - key);
        keys = w->is_narrow ? GRAFT_MIN(left, GRAFT_NARROW_TILE)
                            : graft_tile_height(left, GRAFT_KEY_TILE);
        attend_tile(w, key, keys);
    }
}

/* ---- Skipping what the masks hide ---- */

/* Finds how large the scores can be. False if they might not be finite. */
static bool find_reach(panel *w) {
    for (size_t v = 0; v < w->width / LANES; v++) {
        vf32 sum = vf32_zero();
        for (int64_t d = 0; d < w->p->size; d++)
            sum = vf32_fma(vf32_abs(vf32_load(w->queries + (size_t)d * w->width + v * LANES)),
                           vf32_splat(w->shared->key_sizes[d]), sum);
        w->reach[v] = sum * 1.01F; /* for rounding */
        if (vmask_bits(vf32_lt(sum, vf32_splat(1e30F))) != (1U << LANES) - 1) return false;
    }
    return true;
}

static float ceiling_at(const panel *w, int64_t key) {
    return w->blocks[key / GRAFT_KEY_BLOCK].ceiling;
}

/* Whether keys under this ceiling would get the weight 0 from every query, as they do when their
 * scores are 88 below the greatest. */
static bool would_vanish(const panel *w, float ceiling) {
    for (size_t i = 0; i < w->count; i += LANES) {
        vf32 gap = w->top[i / LANES] - (w->reach[i / LANES] + ceiling);
        if (vmask_bits(vmask_first(w->count - i)) & ~vmask_bits(vf32_gt(gap, vf32_splat(90))))
            return false;
    }
    return true;
}

/* Goes through the runs of blocks that are hidden, or those that are not. The hidden ones come
 * last, and count only if a query has found nothing far better, as when all its keys are hidden. */
static void attend_runs(panel *w, int64_t key, int64_t end, bool hidden) {
    while (key < end) {
        int64_t start = key;
        float ceiling = -INFINITY;
        for (; key < end && (ceiling_at(w, key) <= GRAFT_HIDING) == hidden; key = next_block(key))
            ceiling = GRAFT_MAX(ceiling, ceiling_at(w, key));
        if (key == start)
            key = next_block(key);
        else if (!hidden || !would_vanish(w, ceiling))
            attend_keys(w, start, GRAFT_MIN(key, end));
    }
}

/* ---- A panel ---- */

static void scale_narrow_results(const panel *w) {
    for (size_t d = 0; d < (size_t)w->p->value_size; d++) {
        float *row = w->results + d * w->width,
              unit = w->shared->value_sizes[d] / GRAFT_VALUE_LIMIT;
        for (size_t i = 0; i < w->width; i += LANES)
            vf32_store(row + i, vf32_load(row + i) * (unit / (1 << GRAFT_WEIGHT_BITS)));
    }
}

/* Divides by the sums, and turns the lanes back into rows. */
static void write_results(const panel *w) {
    const graft_attention *p = w->p;
    const float *nothing = NULL; /* the result of an earlier query that attended to nothing */
    size_t size = (size_t)p->value_size;
    for (size_t i = 0; i < w->count; i += LANES) {
        vf32 sum = w->sum[i / LANES];
        if (p->sinks.len) sum += vf32_exp(graft_sink_of(p, w->head) - w->top[i / LANES]);
        vf32 inverse = 1 / sum;
        size_t queries = GRAFT_MIN(w->count - i, LANES);
        float *y =
            (float *)p->y.data + graft_head_offset(&p->y, w->batch, w->head, w->first + (int64_t)i);
        for (size_t d = 0; d < size; d += LANES) {
            vf32 square[LANES];
            UNROLL for (size_t j = 0; j < LANES; j++) {
                square[j] = d + j < size ? vf32_load(w->results + (d + j) * w->width + i) * inverse
                                         : vf32_zero();
            }
            vf32_transpose(square);
            for (size_t j = 0; j < queries; j++)
                vf32_store_upto(y + (int64_t)j * p->y.stride[GRAFT_TOKEN] + d, square[j], size - d);
        }
        for (size_t j = 0; j < queries; j++, y += p->y.stride[GRAFT_TOKEN]) {
            if (!graft_attends_to_nothing(p, sum[j])) continue;
            if (nothing)
                memcpy(y, nothing, size * sizeof *y);
            else
                graft_attend_to_nothing(p, w->batch, w->head, y);
            nothing = y;
        }
    }
}

static void attend_panel(const graft_attention *p, const graft_attention_survey *survey,
                         int64_t batch, int64_t head, int64_t first, size_t count,
                         float *workspace) {
    panel w = {p, batch, head, first, count, graft_round_up(count, LANES), .queries = workspace};
    w.scores = w.queries + (size_t)p->size * w.width;
    w.results = w.scores + GRAFT_KEY_TILE * w.width;
    float scales[GRAFT_TILE_VECTORS * LANES];
    for (size_t v = 0; v < GRAFT_TILE_VECTORS; v++) {
        vf32_store(scales + v * LANES, vf32_splat((float)p->scale));
        w.top[v] = vf32_splat(-FLT_MAX);
    }
    graft_matrix q = {row_of(&w, &p->q, first),
                      (size_t)p->size,
                      count,
                      (size_t)p->q.stride[GRAFT_FEATURE],
                      (size_t)p->q.stride[GRAFT_TOKEN],
                      scales};
    ISA(gemm).pack(&q, w.queries, 0, q.rows, 0, count);

    w.blocks = graft_mask_blocks(survey, batch, head, first);
    if (survey->shared) w.shared = &survey->shared[(batch * p->heads + head) / p->k.group];
    if (w.shared && !(w.shared->is_finite && find_reach(&w))) w.shared = NULL;
    w.is_narrow = w.shared && w.shared->key_pairs && w.width == survey->panel;
    if (w.is_narrow) ISA(attention_round_queries)(&w);

    int64_t begin = graft_visible_keys(p, batch, first).begin;
    int64_t end = graft_visible_keys(p, batch, first + (int64_t)count - 1).end;
    if (w.is_narrow) begin -= begin % 2;
    if (w.blocks && w.shared) {
        attend_runs(&w, begin, end, false);
        attend_runs(&w, begin, end, true);
    } else {
        attend_keys(&w, begin, end);
    }
    if (!w.has_results) memset(w.results, 0, (size_t)p->value_size * w.width * sizeof(float));
    if (w.is_narrow) scale_narrow_results(&w);
    write_results(&w);
}

const graft_attention_kernels ISA(attention) = {attend_panel};
