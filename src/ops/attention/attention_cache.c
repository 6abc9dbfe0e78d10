/* Makes Attention's present keys and values from the past ones and the new ones. */
#include "cpu/kernels/move/copy.h"
#include "cpu/kernels/move/grow.h"
#include "ops/attention/attention.h"
#include <inttypes.h>

typedef struct cache {
    graft_tensor present;
    const graft_tensor *past, *fresh;
    const graft_head_layout *x; /* the heads of `fresh` */
    int64_t old;                /* tokens that the past has capacity for */
    size_t token_bytes;
} cache;

static char *token_at(const cache *k, int64_t batch, int64_t head, int64_t token) {
    const int64_t *dims = k->present.shape.dims;
    int64_t index = (batch * dims[GRAFT_HEAD] + head) * dims[GRAFT_TOKEN] + token;
    return (char *)k->present.data + (size_t)index * k->token_bytes;
}

static graft_status keep_past(graft_ctx *cx, const cache *k, int64_t tokens) {
    const graft_shape *shape = &k->present.shape;
    graft_growth g = {k->present.data,
                      k->past->data,
                      (size_t)graft_shape_product(shape, 0, GRAFT_TOKEN),
                      (size_t)shape->dims[GRAFT_TOKEN] * k->token_bytes,
                      (size_t)k->old * k->token_bytes,
                      (size_t)tokens * k->token_bytes};
    return graft_grow_rows(cx, &g);
}

/* The new tokens of `count` samples, from the present's token `first` on. */
static void write_tokens(graft_ctx *cx, const cache *k, int64_t batch, int64_t count,
                         int64_t first) {
    const graft_head_layout *x = k->x;
    if (x->shape.dims[GRAFT_TOKEN] == 0) return;
    int64_t dense[GRAFT_HEAD_AXES];
    graft_strides(&k->present.shape, dense);
    graft_copy_axis axes[GRAFT_HEAD_AXES];
    for (int i = 0; i < GRAFT_HEAD_AXES; i++)
        axes[i] =
            (graft_copy_axis){i == GRAFT_BATCH ? count : x->shape.dims[i], dense[i], x->stride[i]};
    size_t size = graft_dtype_size(k->present.dtype);
    size_t from = (size_t)(x->offset + batch * x->stride[GRAFT_BATCH]) * size;
    graft_copy_strided(cx, token_at(k, batch, 0, first), (const char *)k->fresh->data + from, size,
                       axes, GRAFT_HEAD_AXES);
}

static graft_status write_in_place(graft_ctx *cx, const cache *k, const int64_t *lengths) {
    const int64_t *dims = k->present.shape.dims, tokens = k->x->shape.dims[GRAFT_TOKEN];
    int64_t kept = 0;
    for (int64_t b = 0; b < dims[GRAFT_BATCH]; b++) kept = GRAFT_MAX(kept, lengths[b] - tokens);
    GRAFT_REQUIRE(cx, kept <= k->old,
                  "the lengths call for %" PRId64 " past tokens, but the past holds %" PRId64, kept,
                  k->old);
    GRAFT_TRY(keep_past(cx, k, kept));
    bool shared = k->present.data == k->past->data && k->old == dims[GRAFT_TOKEN];
    for (int64_t b = 0; b < dims[GRAFT_BATCH]; b++) {
        int64_t end = GRAFT_MAX(lengths[b], tokens);
        write_tokens(cx, k, b, 1, end - tokens);
        for (int64_t h = 0; !shared && h < dims[GRAFT_HEAD]; h++)
            memset(token_at(k, b, h, end), 0, (size_t)(dims[GRAFT_TOKEN] - end) * k->token_bytes);
    }
    return GRAFT_OK;
}

graft_status graft_attention_join_past(graft_call *c, const graft_attention_layout *l, int which,
                                       const int64_t *lengths, graft_tensor *joined) {
    const graft_attention_attrs *a = c->attrs;
    cache k = {c->out[GRAFT_ATTN_PRESENT_KEY + which], &c->in[GRAFT_ATTN_PAST_KEY + which],
               &c->in[GRAFT_ATTN_K + which], .x = &l->in[GRAFT_ATTN_K + which]};
    *joined = k.present;
    if (!graft_present(&k.present)) {
        if (!graft_present(k.past) && !a->fixed_cache) return GRAFT_OK;
        k.present = (graft_tensor){.dtype = k.fresh->dtype, .shape = l->present[which]};
        size_t bytes;
        GRAFT_TRY(graft_shape_bytes(c->cx, k.present.dtype, &k.present.shape, &bytes));
        k.present.data = graft_scratch(c->cx, bytes, 1);
        GRAFT_TRY(graft_ctx_status(c->cx));
        *joined = k.present;
    }
    if (graft_tensor_count(&k.present) == 0) return GRAFT_OK;
    k.old = graft_present(k.past) ? k.past->shape.dims[GRAFT_TOKEN] : 0;
    k.token_bytes = (size_t)k.present.shape.dims[GRAFT_FEATURE] * graft_dtype_size(k.present.dtype);
    if (a->fixed_cache) return write_in_place(c->cx, &k, lengths);
    GRAFT_TRY(keep_past(c->cx, &k, k.old));
    write_tokens(c->cx, &k, 0, k.present.shape.dims[GRAFT_BATCH], k.old);
    return GRAFT_OK;
}
