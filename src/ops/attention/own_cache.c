/* The keys and values that a runner keeps for an Attention with "owns_cache". Each head has spare
 * capacity, so a token is appended and nothing slides. The past and the present have no features,
 * and only tell how many tokens there are. */
#include "cpu/kernels/elementwise/cast.h"
#include "cpu/kernels/gemm/gemm_narrow.h"
#include "cpu/kernels/move/copy.h"
#include "cpu/kernels/move/grow.h"
#include "ir/infer/site.h"
#include "ops/attention/attention.h"
#include <inttypes.h>
#include <stdalign.h>

/* It starts the node's memory, and its elements follow. */
typedef struct store {
    alignas(GRAFT_ALIGN) graft_shape shape; /* with the capacity for its tokens */
    int64_t held;
} store;

/* Quantised weights make the cache the larger part of what a long context reads. */
graft_dtype graft_own_cache_dtype(const graft_call *c, int which) {
    graft_dtype dtype = c->in[GRAFT_ATTN_K + which].dtype;
    return dtype == GRAFT_F32 && graft_asks_integers(c->cx->options) ? GRAFT_F16 : dtype;
}

static bool holds_heads(const store *s, const graft_shape *shape) {
    bool same = s != NULL;
    for (int i = 0; same && i < GRAFT_HEAD_AXES; i++)
        same = i == GRAFT_TOKEN || s->shape.dims[i] == shape->dims[i];
    return same;
}

/* Grows the capacity to `wanted`, and keeps so many tokens. All else is zero. */
static graft_status make_room(graft_ctx *cx, graft_buffer *memory, graft_dtype dtype,
                              graft_shape wanted, int64_t kept) {
    const store *old = memory->data;
    int64_t tokens = wanted.dims[GRAFT_TOKEN];
    if (holds_heads(old, &wanted) && old->shape.dims[GRAFT_TOKEN] >= tokens) return GRAFT_OK;
    wanted.dims[GRAFT_TOKEN] = graft_dim_add(cx, tokens, tokens / 2 + 16);
    size_t bytes;
    GRAFT_TRY(graft_shape_bytes(cx, dtype, &wanted, &bytes));
    graft_buffer larger = {0};
    GRAFT_TRY(graft_buffer_reserve(cx, &larger, sizeof *old + bytes));
    store *s = memset(larger.data, 0, sizeof *s + bytes);
    *s = (store){wanted, kept};
    size_t token = (size_t)wanted.dims[GRAFT_FEATURE] * graft_dtype_size(dtype);
    if (kept)
        graft_grow_rows(cx, &(graft_growth){s + 1, old + 1,
                                            (size_t)graft_shape_product(&wanted, 0, GRAFT_TOKEN),
                                            (size_t)wanted.dims[GRAFT_TOKEN] * token,
                                            (size_t)old->shape.dims[GRAFT_TOKEN] * token,
                                            (size_t)kept * token});
    graft_buffer_free(memory);
    *memory = larger;
    return graft_ctx_status(cx);
}

static char *token_at(const graft_tensor *cache, int64_t head, int64_t token) {
    const int64_t *dims = cache->shape.dims;
    return (char *)cache->data +
           (size_t)((head * dims[GRAFT_TOKEN] + token) * dims[GRAFT_FEATURE]) *
               graft_dtype_size(cache->dtype);
}

/* Where a sample's new tokens start. */
static int64_t first_new(const graft_call *c, const graft_attention_layout *l, int which,
                         const int64_t *lengths, int64_t batch) {
    int64_t fresh = l->in[GRAFT_ATTN_K + which].shape.dims[GRAFT_TOKEN];
    return ((const graft_attention_attrs *)c->attrs)->fixed_cache
               ? GRAFT_MAX(lengths[batch] - fresh, 0)
               : l->present[which].dims[GRAFT_TOKEN] - fresh;
}

static graft_status append(graft_call *c, const graft_attention_layout *l, int which,
                           const int64_t *lengths, const graft_tensor *cache) {
    const graft_head_layout *x = &l->in[GRAFT_ATTN_K + which];
    const graft_tensor *input = &c->in[GRAFT_ATTN_K + which];
    graft_tensor fresh = {input->dtype, x->shape, NULL};
    if (!graft_tensor_count(&fresh)) return GRAFT_OK;
    if (!(fresh.data = graft_scratch(c->cx, graft_tensor_bytes(&fresh), 1))) return c->cx->status;
    int64_t dense[GRAFT_HEAD_AXES];
    graft_strides(&x->shape, dense);
    graft_copy_axis axes[GRAFT_HEAD_AXES];
    for (int i = 0; i < GRAFT_HEAD_AXES; i++)
        axes[i] = (graft_copy_axis){x->shape.dims[i], dense[i], x->stride[i]};
    size_t size = graft_dtype_size(fresh.dtype);
    graft_copy_strided(c->cx, fresh.data, (const char *)input->data + (size_t)x->offset * size,
                       size, axes, GRAFT_HEAD_AXES);
    int64_t heads = x->shape.dims[GRAFT_HEAD];
    for (int64_t i = 0; i < x->shape.dims[GRAFT_BATCH] * heads; i++)
        graft_cast_span(c->cx, cache->dtype,
                        token_at(cache, i, first_new(c, l, which, lengths, i / heads)), fresh.dtype,
                        token_at(&fresh, i, 0), (size_t)dense[GRAFT_HEAD]);
    return GRAFT_OK;
}

/* Only the tokens in use are converted. */
static graft_tensor converted(graft_ctx *cx, const graft_tensor *cache, const graft_shape *used,
                              graft_dtype dtype) {
    graft_tensor wide = {dtype, *used, NULL};
    wide.data = graft_scratch(cx, graft_tensor_count(&wide), graft_dtype_size(dtype));
    for (int64_t i = 0; wide.data && i < graft_shape_product(used, 0, GRAFT_TOKEN); i++)
        graft_cast_span(cx, dtype, token_at(&wide, i, 0), cache->dtype, token_at(cache, i, 0),
                        (size_t)graft_shape_product(used, GRAFT_TOKEN, GRAFT_HEAD_AXES));
    return wide;
}

graft_status graft_attention_join_own(graft_call *c, const graft_attention_layout *l, int which,
                                      const int64_t *lengths, graft_dtype dtype,
                                      graft_tensor *joined) {
    const graft_shape *present = &l->present[which];
    graft_buffer *memory = graft_node_memory(c);
    GRAFT_REQUIRE(c->cx, memory, "only a runner has a cache");
    memory += which;
    int64_t kept = 0;
    for (int64_t b = 0; b < present->dims[GRAFT_BATCH]; b++)
        kept = GRAFT_MAX(kept, first_new(c, l, which, lengths, b));
    int64_t held = holds_heads(memory->data, present) ? ((const store *)memory->data)->held : 0;
    GRAFT_REQUIRE(c->cx, kept <= held,
                  "it goes on from %" PRId64 " tokens, but this runner's cache holds %" PRId64
                  " for a batch of %" PRId64,
                  kept, held, present->dims[GRAFT_BATCH]);
    graft_dtype own = graft_own_cache_dtype(c, which);
    GRAFT_TRY(make_room(c->cx, memory, own, *present, kept));
    store *s = memory->data;
    *joined = (graft_tensor){own, s->shape, s + 1};
    s->held = kept;
    GRAFT_TRY(append(c, l, which, lengths, joined));
    s->held += l->in[GRAFT_ATTN_K + which].shape.dims[GRAFT_TOKEN];
    if (own != dtype) *joined = converted(c->cx, joined, present, dtype);
    return graft_ctx_status(c->cx);
}
