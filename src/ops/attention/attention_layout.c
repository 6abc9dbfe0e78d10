/* Finds the heads in Attention's inputs, and checks that they fit together. */
#include "ops/attention/attention.h"
#include "ops/broadcast.h"
#include <inttypes.h>

static const char *const names[] = {"Q", "K", "V"};

/* A dense tensor whose axes are the operand's in the given order. */
static graft_head_layout permuted(graft_shape shape, const int64_t *order) {
    graft_head_layout x = {.shape = shape};
    uint64_t stride = 1; /* wraps harmlessly on symbols */
    for (int i = GRAFT_HEAD_AXES - 1; i >= 0; i--) {
        x.stride[order[i]] = (int64_t)stride;
        stride *= (uint64_t)shape.dims[order[i]];
    }
    return x;
}

static const int64_t heads_first[] = {GRAFT_BATCH, GRAFT_HEAD, GRAFT_TOKEN, GRAFT_FEATURE};
static const int64_t tokens_first[] = {GRAFT_BATCH, GRAFT_TOKEN, GRAFT_HEAD, GRAFT_FEATURE};

static graft_status resolve_plain(graft_ctx *cx, const graft_shape *s, int64_t heads,
                                  const char *name, graft_head_layout *x) {
    GRAFT_REQUIRE(cx, s->rank == 3 || s->rank == 4, "%s has rank %d, not 3 or 4", name, s->rank);
    if (s->rank == 4) {
        *x = permuted(*s, heads_first);
        return GRAFT_OK;
    }
    int64_t width = s->dims[2];
    GRAFT_REQUIRE(cx, heads > 0 && heads <= GRAFT_MAX_SIZE && (width < 0 || width % heads == 0),
                  "%s of shape %s does not divide into %" PRId64 " heads", name,
                  graft_shape_text(s).text, heads);
    *x = permuted(
        GRAFT_SHAPE(s->dims[0], heads, s->dims[1], width < 0 ? GRAFT_UNKNOWN : width / heads),
        tokens_first);
    return GRAFT_OK;
}

static bool factor_fits(graft_view_factor f, int64_t size) {
    if (f.axis < -1 || f.axis >= GRAFT_HEAD_AXES || f.start < 0 || f.count < 0) return false;
    if (f.count == 0) return f.start == 0 && f.axis >= 0;
    return size < 0 || (f.start <= size && f.count <= size - f.start);
}

static graft_status resolve_view(graft_ctx *cx, const graft_shape *s, graft_ints view,
                                 const char *name, graft_head_layout *x) {
    *x = (graft_head_layout){.shape = GRAFT_SHAPE(1, 1, 1, 1)};
    bool valid = view.len % 4 == 0, known = graft_shape_is_static(s);
    int64_t stride = 1;
    unsigned taken = 0;
    for (size_t i = view.len; valid && i; i -= 4) {
        graft_view_factor f;
        memcpy(&f, view.data + i - 4, sizeof f);
        if (!(valid = f.size != 0 && f.size >= -s->rank && f.size <= GRAFT_MAX_SIZE)) break;
        int64_t size = f.size > 0 ? f.size : s->dims[-1 - f.size];
        int64_t outer = known ? graft_dim_mul(cx, stride, size) : 1;
        GRAFT_TRY(graft_ctx_status(cx));
        if (!(valid = factor_fits(f, size) && (f.axis < 0 || !(taken >> f.axis & 1)))) break;
        if (known) x->offset += f.start * stride;
        if (f.axis >= 0) {
            taken |= 1U << f.axis;
            x->shape.dims[f.axis] = f.count ? f.count : size;
            x->stride[f.axis] = stride;
        }
        stride = outer;
    }
    GRAFT_REQUIRE(cx, valid && (!known || stride == graft_shape_product(s, 0, s->rank)),
                  "the view of %s does not fit its shape %s", name, graft_shape_text(s).text);
    return GRAFT_OK;
}

static graft_status reserve(const graft_call *c, int64_t old, graft_shape *present) {
    const graft_attention_attrs *a = c->attrs;
    const graft_tensor *lengths = &c->in[GRAFT_ATTN_LENGTHS];
    GRAFT_REQUIRE(c->cx,
                  graft_present(lengths) && lengths->shape.rank == 1 &&
                      !graft_dims_differ(lengths->shape.dims[0], present->dims[GRAFT_BATCH]),
                  "a cache with spare capacity needs one length for each sample");
    int64_t total = a->total_length, *tokens = &present->dims[GRAFT_TOKEN];
    bool known = !graft_is_symbol(total);
    GRAFT_REQUIRE(c->cx, !known || (total >= GRAFT_MAX(*tokens, 0) && total <= GRAFT_MAX_SIZE),
                  "a total length of %" PRId64 " does not fit new heads of shape %s", total,
                  graft_shape_text(present).text);
    *tokens = known && old >= 0 ? GRAFT_MAX(old, total) : GRAFT_UNKNOWN;
    return GRAFT_OK;
}

static graft_status append_to_past(const graft_call *c, int which, graft_attention_layout *l) {
    const graft_tensor *past = &c->in[GRAFT_ATTN_PAST_KEY + which];
    graft_shape *present = &l->present[which];
    *present = l->in[GRAFT_ATTN_K + which].shape;
    bool fixed = ((const graft_attention_attrs *)c->attrs)->fixed_cache;
    if (!graft_present(past)) return fixed ? reserve(c, 0, present) : GRAFT_OK;
    bool fits = past->shape.rank == 4 && past->dtype == c->in[GRAFT_ATTN_K + which].dtype;
    bool owned = ((const graft_attention_attrs *)c->attrs)->owns_cache;
    GRAFT_REQUIRE(c->cx,
                  !fits || !owned || past->shape.dims[GRAFT_TOKEN] <= 0 ||
                      past->shape.dims[GRAFT_FEATURE] <= 0,
                  "with own_cache a past must be empty, as the present is, but that of %s is %s",
                  names[1 + which], graft_shape_text(&past->shape).text);
    for (int i = 0; fits && i < 4; i++)
        fits = i == GRAFT_TOKEN || (owned && i == GRAFT_FEATURE) ||
               !graft_dims_differ(past->shape.dims[i], present->dims[i]);
    GRAFT_REQUIRE(c->cx, fits, "the past of %s is %s%s, which does not fit heads of shape %s",
                  names[1 + which], graft_dtype_name(past->dtype),
                  graft_shape_text(&past->shape).text, graft_shape_text(present).text);
    if (fixed) return reserve(c, past->shape.dims[GRAFT_TOKEN], present);
    present->dims[GRAFT_TOKEN] =
        graft_dim_add(c->cx, past->shape.dims[GRAFT_TOKEN], present->dims[GRAFT_TOKEN]);
    return graft_ctx_status(c->cx);
}

/* Makes `shape` cover `part`, or checks that it does. */
static graft_status cover(const graft_call *c, const char *name, graft_shape part,
                          graft_shape *shape) {
    const graft_attention_attrs *a = c->attrs;
    if (!a->broadcast || part.rank > 4) return graft_require_broadcast(c->cx, name, &part, shape);
    *shape = graft_shape_broadcast(c->cx, shape, &part);
    return graft_ctx_status(c->cx);
}

/* Query heads may share a head of keys or values. */
static graft_status cover_heads(const graft_call *c, int which, graft_attention_layout *l) {
    const graft_attention_attrs *a = c->attrs;
    const int64_t *x = l->present[which].dims, heads = l->scores.dims[GRAFT_HEAD];
    bool shared = x[GRAFT_HEAD] > 0 && heads >= 0 && heads % x[GRAFT_HEAD] == 0;
    GRAFT_REQUIRE(c->cx, shared || a->broadcast || !graft_dims_differ(heads, x[GRAFT_HEAD]),
                  "%" PRId64 " heads of Q cannot share %" PRId64 " of %s", heads, x[GRAFT_HEAD],
                  names[1 + which]);
    return cover(c, names[1 + which], GRAFT_SHAPE(x[GRAFT_BATCH], shared ? 1 : x[GRAFT_HEAD], 1, 1),
                 &l->scores);
}

static graft_status cover_mask(const graft_call *c, int input, graft_attention_layout *l) {
    const graft_attention_attrs *a = c->attrs;
    if (!graft_present(&c->in[input])) return GRAFT_OK;
    graft_shape mask = c->in[input].shape;
    if (a->pad_mask && input == GRAFT_ATTN_MASK && mask.rank > 0) {
        int64_t *keys = &mask.dims[mask.rank - 1], all = l->scores.dims[GRAFT_FEATURE];
        if (all < 0 || *keys < all) *keys = 1;
    }
    return cover(c, "attn_mask", mask, &l->scores);
}

static graft_status resolve_scores(const graft_call *c, graft_attention_layout *l) {
    const graft_shape *q = &l->in[0].shape, *k = &l->present[0], *v = &l->present[1];
    l->scores = *q;
    l->scores.dims[GRAFT_FEATURE] = k->dims[GRAFT_TOKEN];
    GRAFT_TRY(cover_heads(c, 0, l));
    GRAFT_TRY(cover_heads(c, 1, l));
    GRAFT_TRY(cover_mask(c, GRAFT_ATTN_MASK, l));
    GRAFT_TRY(cover_mask(c, GRAFT_ATTN_SECOND_MASK, l));
    GRAFT_REQUIRE(c->cx,
                  !graft_dims_differ(q->dims[GRAFT_FEATURE], k->dims[GRAFT_FEATURE]) &&
                      !graft_dims_differ(l->scores.dims[GRAFT_FEATURE], v->dims[GRAFT_TOKEN]),
                  "the heads of Q %s, K %s and V %s do not fit together", graft_shape_text(q).text,
                  graft_shape_text(k).text, graft_shape_text(v).text);
    const graft_tensor *lengths = &c->in[GRAFT_ATTN_LENGTHS];
    GRAFT_REQUIRE(c->cx,
                  !graft_present(lengths) ||
                      (lengths->shape.rank == 1 &&
                       !graft_dims_differ(lengths->shape.dims[0], l->scores.dims[GRAFT_BATCH])),
                  "'nonpad_kv_seqlen' has shape %s, not [batch]",
                  graft_shape_text(&lengths->shape).text);
    return GRAFT_OK;
}

static graft_status resolve_result(const graft_call *c, graft_attention_layout *l) {
    const graft_attention_attrs *a = c->attrs;
    graft_shape y = l->scores;
    y.dims[GRAFT_FEATURE] = l->present[1].dims[GRAFT_FEATURE];
    bool joined = !a->y_perm.len && !a->q_view.len && c->in[GRAFT_ATTN_Q].shape.rank == 3;
    const int64_t *order = a->y_perm.len ? a->y_perm.data : joined ? tokens_first : heads_first;
    unsigned seen = 0;
    for (size_t i = 0; a->y_perm.len == 4 && i < 3; i++)
        if (order[i] >= 0 && order[i] < 3) seen |= 1U << order[i];
    GRAFT_REQUIRE(c->cx, !a->y_perm.len || (seen == 7 && order[3] == GRAFT_FEATURE),
                  "attribute 'y_perm' is not a permutation that keeps the features last");
    l->y = permuted(y, order);
    l->result = GRAFT_SHAPE(y.dims[order[0]], y.dims[order[1]], y.dims[order[2]], y.dims[3]);
    if (joined)
        l->result = GRAFT_SHAPE(y.dims[GRAFT_BATCH], y.dims[GRAFT_TOKEN],
                                graft_dim_mul(c->cx, y.dims[GRAFT_HEAD], y.dims[GRAFT_FEATURE]));
    return graft_ctx_status(c->cx);
}

graft_status graft_attention_resolve(const graft_call *c, graft_attention_layout *l) {
    const graft_attention_attrs *a = c->attrs;
    GRAFT_REQUIRE(c->cx, a->qk_matmul_output_mode >= 0 && a->qk_matmul_output_mode <= 3,
                  "attribute 'qk_matmul_output_mode' must be 0 to 3");
    GRAFT_REQUIRE(c->cx, a->left_window_size >= -1 && a->right_window_size >= -1,
                  "a window size must be -1 or more");
    GRAFT_REQUIRE(c->cx,
                  graft_present(&c->in[GRAFT_ATTN_PAST_KEY]) ==
                      graft_present(&c->in[GRAFT_ATTN_PAST_VALUE]),
                  "'past_key' and 'past_value' must come together");
    const graft_ints views[] = {a->q_view, a->k_view, a->v_view};
    for (int i = GRAFT_ATTN_Q; i <= GRAFT_ATTN_V; i++) {
        const graft_shape *shape = &c->in[i].shape;
        int64_t heads = i == GRAFT_ATTN_Q ? a->q_num_heads : a->kv_num_heads;
        GRAFT_TRY(views[i].len ? resolve_view(c->cx, shape, views[i], names[i], &l->in[i])
                               : resolve_plain(c->cx, shape, heads, names[i], &l->in[i]));
    }
    GRAFT_TRY(append_to_past(c, 0, l));
    GRAFT_TRY(append_to_past(c, 1, l));
    GRAFT_TRY(resolve_scores(c, l));
    GRAFT_REQUIRE(c->cx,
                  a->sinks.len <= 1 ||
                      !graft_dims_differ((int64_t)a->sinks.len, l->scores.dims[GRAFT_HEAD]),
                  "there are %zu sinks, not one for each head", a->sinks.len);
    return resolve_result(c, l);
}
