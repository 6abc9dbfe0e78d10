/* Attention. */
#include "ops/attention/attention.h"
#include <float.h>
#include <inttypes.h>

typedef graft_attention_attrs attrs;
const graft_field graft_attention_fields[] = {
    GRAFT_FIELD(attrs, is_causal),
    GRAFT_FIELD(attrs, q_num_heads),
    GRAFT_FIELD(attrs, kv_num_heads),
    GRAFT_FIELD(attrs, qk_matmul_output_mode),
    GRAFT_FIELD_OR(attrs, left_window_size, -1),
    GRAFT_FIELD_OR(attrs, right_window_size, -1),
    GRAFT_FIELD_OR(attrs, scale, NAN),
    GRAFT_FIELD(attrs, softcap),
    GRAFT_FIELD(attrs, softcap_last),
    GRAFT_FIELD(attrs, pad_mask),
    GRAFT_FIELD(attrs, broadcast),
    GRAFT_FIELD_OR(attrs, mask_value, -INFINITY),
    {"blind_is_nan", GRAFT_ATTR_BOOL, offsetof(attrs, all_masked_is_nan), 0},
    GRAFT_FIELD(attrs, nan_is_zero),
    GRAFT_FIELD(attrs, sinks),
    GRAFT_FIELD(attrs, lone_query_is_last),
    GRAFT_FIELD(attrs, fixed_cache),
    GRAFT_FIELD(attrs, total_length),
    GRAFT_FIELD(attrs, owns_cache),
    GRAFT_FIELD(attrs, q_view),
    GRAFT_FIELD(attrs, k_view),
    GRAFT_FIELD(attrs, v_view),
    GRAFT_FIELD(attrs, y_perm),
    GRAFT_FIELD(attrs, packed_queries),
    {0}};

static const int mask_inputs[GRAFT_ATTENTION_MASKS] = {GRAFT_ATTN_MASK, GRAFT_ATTN_SECOND_MASK};

static graft_status infer(graft_call *c) {
    graft_attention_layout l;
    GRAFT_TRY(graft_attention_resolve(c, &l));
    GRAFT_TRY(graft_check_relative(c, &l, l.scores.dims[2], l.scores.dims[3]));
    double flops = 2 * ((double)l.present[0].dims[3] + (double)l.present[1].dims[3]);
    for (int i = 0; i < 4; i++) flops *= (double)l.scores.dims[i];
    if (graft_shape_is_static(&l.scores)) graft_set_flops(c, flops);
    for (int i = 0; i < 2 && ((const attrs *)c->attrs)->owns_cache; i++)
        l.present[i].dims[GRAFT_FEATURE] = 0;
    graft_dtype dtype = c->in[GRAFT_ATTN_Q].dtype;
    graft_declare_output(c, GRAFT_ATTN_Y, dtype, l.result);
    graft_declare_output(c, GRAFT_ATTN_PRESENT_KEY, dtype, l.present[0]);
    graft_declare_output(c, GRAFT_ATTN_PRESENT_VALUE, c->in[GRAFT_ATTN_V].dtype, l.present[1]);
    return graft_declare_output(c, GRAFT_ATTN_SCORES, dtype, l.scores);
}

/* ---- From tensors to a graft_attention, for both kernels ---- */

static void *advance(const graft_tensor *tensor, int64_t elements) {
    if (!elements || !tensor->data) return tensor->data;
    return (char *)tensor->data + (size_t)elements * graft_dtype_size(tensor->dtype);
}

static graft_head_layout dense(const graft_shape *shape) {
    graft_head_layout x = {.shape = *shape};
    graft_strides(shape, x.stride);
    return x;
}

/* The operand with its elements in `dtype`. */
static graft_heads bind(graft_ctx *cx, const graft_tensor *tensor, graft_dtype dtype,
                        const graft_head_layout *x, int64_t heads) {
    graft_tensor wide = {.dtype = dtype, .data = (void *)graft_widen(cx, tensor, dtype)};
    int64_t own = x->shape.dims[GRAFT_HEAD];
    graft_heads bound = {advance(&wide, x->offset), .group = own && heads ? heads / own : 1};
    for (int i = 0; i < GRAFT_HEAD_AXES; i++)
        bound.stride[i] = x->shape.dims[i] == 1 ? 0 : x->stride[i];
    return bound;
}

static void bind_masks(const graft_call *c, graft_dtype dtype, graft_attention *p) {
    const attrs *a = c->attrs;
    for (int i = 0; i < GRAFT_ATTENTION_MASKS; i++) {
        const graft_tensor *mask = &c->in[mask_inputs[i]];
        if (!graft_present(mask)) continue;
        graft_shape shape = GRAFT_SHAPE(1, 1, 1, 1);
        int rank = mask->shape.rank;
        memcpy(shape.dims + 4 - rank, mask->shape.dims, (size_t)rank * sizeof(int64_t));
        graft_head_layout x = dense(&shape);
        p->selects[i] = mask->dtype == GRAFT_BOOL;
        p->mask[i] = bind(c->cx, mask, p->selects[i] ? GRAFT_BOOL : dtype, &x, p->heads);
        if (a->pad_mask && i == 0 && rank > 0) p->keys = GRAFT_MIN(p->keys, shape.dims[3]);
    }
}

/* Whether a float16 cache can be read as it lies. */
static bool reads_halves(const graft_call *c, const graft_attention_layout *l) {
    const attrs *a = c->attrs;
    for (int i = 0; i < 2; i++) {
        graft_dtype cached =
            a->owns_cache ? graft_own_cache_dtype(c, i) : c->in[GRAFT_ATTN_PAST_KEY + i].dtype;
        if (cached != GRAFT_F16) return false;
    }
    return !graft_present(&c->in[GRAFT_ATTN_QUERY_TABLE]) &&
           l->in[GRAFT_ATTN_Q].stride[GRAFT_FEATURE] == 1 &&
           graft_queries_are_few(c->cx, l->scores.dims[GRAFT_TOKEN]);
}

static graft_status bind_lengths(const graft_call *c, graft_attention *p) {
    if (!graft_present(&c->in[GRAFT_ATTN_LENGTHS])) return GRAFT_OK;
    const attrs *a = c->attrs;
    int64_t keys = a->fixed_cache ? a->total_length : p->keys;
    p->offset = a->fixed_cache ? 0 : -p->queries;
    p->lengths = graft_widen(c->cx, &c->in[GRAFT_ATTN_LENGTHS], GRAFT_I64);
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (int64_t b = 0; b < p->batch; b++)
        GRAFT_REQUIRE(c->cx, p->lengths[b] >= 0 && p->lengths[b] <= keys,
                      "a length of %" PRId64 " does not fit %" PRId64 " keys", p->lengths[b], keys);
    return GRAFT_OK;
}

graft_status graft_attention_describe(graft_call *c, const graft_attention_layout *l,
                                      graft_dtype dtype, graft_attention *p) {
    const attrs *a = c->attrs;
    const int64_t *scores = l->scores.dims, size = l->in[0].shape.dims[GRAFT_FEATURE];
    *p = (graft_attention){
        scores[0],
        scores[1],
        scores[2],
        scores[3],
        size,
        l->y.shape.dims[GRAFT_FEATURE],
        .scale = isnan(a->scale) ? 1 / sqrt((double)GRAFT_MAX(size, 1)) : a->scale,
        .softcap = a->softcap,
        .fill = a->mask_value,
        .offset = l->present[0].dims[GRAFT_TOKEN] - l->in[1].shape.dims[GRAFT_TOKEN],
        .left = GRAFT_MIN(a->left_window_size, GRAFT_MAX_SIZE),
        .right = a->is_causal ? 0 : GRAFT_MIN(a->right_window_size, GRAFT_MAX_SIZE),
        .all_masked_is_nan = a->all_masked_is_nan && scores[3] > 0,
        .nan_is_zero = a->nan_is_zero,
        .sinks = a->sinks};
    if (a->is_causal && a->lone_query_is_last && p->queries == 1) p->right = -1;
    GRAFT_TRY(bind_lengths(c, p));
    p->halves = dtype == GRAFT_F32 && reads_halves(c, l);
    graft_heads *bound[] = {&p->q, &p->k, &p->v};
    for (int i = GRAFT_ATTN_Q; i <= GRAFT_ATTN_V; i++) {
        graft_tensor joined = {0};
        graft_dtype own = i != GRAFT_ATTN_Q && p->halves ? GRAFT_F16 : dtype;
        if (i != GRAFT_ATTN_Q && a->owns_cache)
            GRAFT_TRY(graft_attention_join_own(c, l, i - 1, p->lengths, own, &joined));
        else if (i != GRAFT_ATTN_Q)
            GRAFT_TRY(graft_attention_join_past(c, l, i - 1, p->lengths, &joined));
        graft_head_layout x = graft_present(&joined) ? dense(&joined.shape) : l->in[i];
        *bound[i] = bind(c->cx, graft_present(&joined) ? &joined : &c->in[i], own, &x, p->heads);
    }
    p->y = (graft_heads){graft_wide_output(c->cx, &c->out[GRAFT_ATTN_Y], dtype), .group = 1};
    memcpy(p->y.stride, l->y.stride, sizeof p->y.stride);
    bind_masks(c, dtype, p);
    return graft_ctx_status(c->cx);
}

/* ---- The reference kernel ---- */

typedef struct query {
    int64_t batch, head, token;
    int64_t keys; /* hidden ones too */
    double *scores;
} query;

static double element(const graft_heads *x, const query *q, int64_t token, int64_t feature) {
    int64_t at = graft_head_offset(x, q->batch, q->head, token);
    return ((const double *)x->data)[at + feature * x->stride[GRAFT_FEATURE]];
}

static void take_products(const graft_attention *p, const query *q) {
    for (int64_t j = 0; j < q->keys; j++) {
        double sum = 0;
        for (int64_t d = 0; d < p->size; d++)
            sum += element(&p->q, q, q->token, d) * element(&p->k, q, j, d);
        q->scores[j] = sum * p->scale;
    }
}

static graft_status add_relative(const graft_call *c, const graft_attention *p, const query *q) {
    for (int side = 0; side < 2 && graft_present(&c->in[GRAFT_ATTN_QUERY_TABLE]); side++) {
        const graft_tensor *table = &c->in[GRAFT_ATTN_QUERY_TABLE + 2 * side];
        const int64_t *indices = table[1].data, rows = table->shape.dims[1];
        for (int64_t j = 0; j < q->keys; j++) {
            int64_t row = indices[side ? j * p->queries + q->token : q->token * q->keys + j];
            GRAFT_REQUIRE(c->cx, row >= -rows && row < rows, "a relative position is out of range");
            const float *t =
                (float *)table->data + (q->head * rows + (row + rows) % rows) * p->size;
            for (int64_t d = 0; d < p->size; d++)
                q->scores[j] +=
                    p->scale * t[d] * element(side ? &p->k : &p->q, q, side ? j : q->token, d);
        }
    }
    return GRAFT_OK;
}

static void cap(const graft_attention *p, const query *q) {
    for (int64_t j = 0; p->softcap > 0 && j < q->keys; j++)
        q->scores[j] = p->softcap * tanh(q->scores[j] / p->softcap);
}

static void mask(const graft_attention *p, const query *q) {
    graft_key_range visible = graft_visible_keys(p, q->batch, q->token);
    for (int64_t j = 0; j < q->keys; j++)
        if (j < visible.begin || j >= visible.end) q->scores[j] = -INFINITY;
    for (int i = 0; i < GRAFT_ATTENTION_MASKS; i++) {
        const graft_heads *m = &p->mask[i];
        for (int64_t j = visible.begin; m->data && j < visible.end; j++) {
            int64_t at = graft_head_offset(m, q->batch, q->head, q->token) + j * m->stride[3];
            if (!p->selects[i])
                q->scores[j] += ((const double *)m->data)[at];
            else if (!((const uint8_t *)m->data)[at])
                q->scores[j] = p->fill;
        }
    }
}

static void softmax(const graft_attention *p, const query *q) {
    double sink = graft_sink_of(p, q->head), top = fmax(-DBL_MAX, sink);
    for (int64_t j = 0; j < q->keys; j++) top = fmax(top, q->scores[j]);
    double sum = exp(sink - top);
    for (int64_t j = 0; j < q->keys; j++) sum += q->scores[j] = exp(q->scores[j] - top);
    for (int64_t j = 0; j < q->keys; j++)
        q->scores[j] = graft_attends_to_nothing(p, sum) ? 0 : q->scores[j] / sum;
}

static void attend(const graft_call *c, const graft_attention *p, const query *q, int64_t row) {
    const attrs *a = c->attrs;
    const graft_tensor *shown = &c->out[GRAFT_ATTN_SCORES];
    void (*const stages[])(const graft_attention *, const query *) = {take_products, cap, mask,
                                                                      softmax};
    for (int64_t stage = 0; stage < 4; stage++) {
        stages[stage](p, q);
        if (stage == 0 && add_relative(c, p, q) != GRAFT_OK) return;
        if (stage != a->qk_matmul_output_mode || !graft_present(shown)) continue;
        for (int64_t j = 0; j < q->keys; j++)
            graft_store(shown, (size_t)(row * q->keys + j), q->scores[j]);
    }
    /* What lies past the end of a cache may be anything. */
    int64_t end = p->lengths ? p->lengths[q->batch] : q->keys;
    for (int64_t d = 0; d < p->value_size; d++) {
        double sum = 0;
        for (int64_t j = 0; j < end; j++) sum += q->scores[j] * element(&p->v, q, j, d);
        ((double *)p->y.data)[graft_head_offset(&p->y, q->batch, q->head, q->token) + d] = sum;
    }
}

static graft_status reference(graft_call *c) {
    graft_attention_layout l;
    graft_attention p;
    GRAFT_TRY(graft_attention_resolve(c, &l));
    GRAFT_TRY(graft_attention_describe(c, &l, GRAFT_F64, &p));
    query q = {.keys = l.scores.dims[3]};
    q.scores = graft_scratch(c->cx, (size_t)q.keys, sizeof(double));
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (int64_t row = 0; row < p.batch * p.heads * p.queries; row++) {
        q.batch = row / p.queries / p.heads;
        q.head = row / p.queries % p.heads;
        q.token = row % p.queries;
        attend(c, &p, &q, row);
        GRAFT_TRY(graft_ctx_status(c->cx));
        GRAFT_TRY(graft_check_cancel(c->cx));
    }
    graft_narrow(&c->out[GRAFT_ATTN_Y], GRAFT_F64, p.y.data);
    return GRAFT_OK;
}

/* ---- The fast kernel. It widens 16-bit types as a whole ---- */

static graft_status tiled(graft_call *c) {
    graft_attention p;
    GRAFT_TRY(graft_attention_describe(c, c->state, GRAFT_F32, &p));
    GRAFT_TRY(graft_attend_relative(c, &p, 0));
    graft_narrow(&c->out[GRAFT_ATTN_Y], GRAFT_F32, p.y.data);
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    graft_attention_layout l;
    GRAFT_TRY(graft_attention_resolve(c, &l));
    graft_allow_in_place(c, GRAFT_ATTN_PRESENT_KEY, GRAFT_ATTN_PAST_KEY);
    graft_allow_in_place(c, GRAFT_ATTN_PRESENT_VALUE, GRAFT_ATTN_PAST_VALUE);
    if (c->in[GRAFT_ATTN_Q].dtype == GRAFT_F64 || c->in[GRAFT_ATTN_V].dtype == GRAFT_F64 ||
        graft_present(&c->out[GRAFT_ATTN_SCORES]) || graft_shape_product(&l.y.shape, 0, 4) == 0 ||
        graft_shape_product(&l.present[0], 0, 4) == 0)
        return GRAFT_OK;
    graft_attention_layout *state = graft_use_kernel(c, "attention_f32", tiled, sizeof l);
    if (state) *state = l;
    return graft_ctx_status(c->cx);
}

#define MASK (GRAFT_NUMERIC | GRAFT_TYPE(GRAFT_BOOL) | GRAFT_MAY_OMIT)
#define OPTIONAL (GRAFT_FLOAT | GRAFT_MAY_OMIT)

const graft_op graft_ops_attention[] = {
    {"Attention",
     GRAFT_PORTS({"Q", GRAFT_FLOAT}, {"K", GRAFT_FLOAT | GRAFT_SAME_TYPE}, {"V", GRAFT_FLOAT},
                 {"attn_mask", MASK}, {"past_key", OPTIONAL}, {"past_value", OPTIONAL},
                 {"nonpad_kv_seqlen", GRAFT_INDEX | GRAFT_MAY_OMIT}, {"second_mask", MASK},
                 GRAFT_RELATIVE_PORTS),
     GRAFT_PORTS({"Y", GRAFT_FLOAT}, {"present_key", OPTIONAL}, {"present_value", OPTIONAL},
                 {"qk_matmul_output", OPTIONAL}),
     graft_attention_fields, infer, reference, prepare, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
