/* The Attention operator: ONNX's, with space for other domains' forms and for what passes fuse. */
#ifndef GRAFT_OPS_ATTENTION_ATTENTION_H
#define GRAFT_OPS_ATTENTION_ATTENTION_H

#include "cpu/kernels/attention/attention.h"
#include "ops/ops.h"

/* The inputs, in ONNX's order and then a second mask, which applies after the first. */
enum {
    GRAFT_ATTN_Q,
    GRAFT_ATTN_K,
    GRAFT_ATTN_V,
    GRAFT_ATTN_MASK,
    GRAFT_ATTN_PAST_KEY,
    GRAFT_ATTN_PAST_VALUE,
    GRAFT_ATTN_LENGTHS,
    GRAFT_ATTN_SECOND_MASK,
    /* Relative positions, all four or none, in place of the first mask. Before scaling, the score
     * of query i and key j gains Q[i] . query_table[head][query_indices[0][i][j]] and K[j] .
     * key_table[head][key_indices[0][j][i]]. */
    GRAFT_ATTN_QUERY_TABLE,
    GRAFT_ATTN_QUERY_INDICES,
    GRAFT_ATTN_KEY_TABLE,
    GRAFT_ATTN_KEY_INDICES,
    GRAFT_ATTN_LIVE, /* these two are RaggedAttention's */
    GRAFT_ATTN_ROWS
};
enum { GRAFT_ATTN_Y, GRAFT_ATTN_PRESENT_KEY, GRAFT_ATTN_PRESENT_VALUE, GRAFT_ATTN_SCORES };

/* A view finds an operand inside an input of any shape, so that it need not be copied out. It lists
 * the factors of the input's elements, outermost first, as four numbers each. */
typedef struct graft_view_factor {
    int64_t size;         /* or -1 - i, for the input's dimension i */
    int64_t axis;         /* GRAFT_BATCH and so on, or -1 if `start` alone is taken */
    int64_t start, count; /* a count of 0 takes it whole */
} graft_view_factor;
#define GRAFT_VIEW_FACTORS (2 * GRAFT_MAX_RANK)

typedef struct graft_attention_attrs {
    /* As in ONNX. The scale is NaN when it is left to the size of a head. */
    bool is_causal;
    int64_t q_num_heads, kv_num_heads, qk_matmul_output_mode, left_window_size, right_window_size;
    double scale, softcap;

    bool softcap_last; /* ignored; compiled files may hold it */
    bool pad_mask;     /* keys past the end of the first mask are hidden */
    bool broadcast;    /* an axis of length 1 stretches in Q, K and V too, as in MatMul and Add */
    double mask_value; /* the score where a bool mask is false */
    bool all_masked_is_nan, nan_is_zero; /* as in graft_attention */
    graft_floats sinks;                  /* likewise */
    bool lone_query_is_last;             /* a single query sees every key, even if it is causal */

    /* The past has spare capacity, and the present is as long as it, or as `total_length`. A
     * sample's new tokens are the last of its length or, if that is shorter, the first. What lies
     * after them is zero, unless the present is in the memory of the past. */
    bool fixed_cache;
    int64_t total_length;

    /* The runner keeps the keys and values. The present has no features, nor has a past with
     * tokens. */
    bool owns_cache;

    graft_ints q_view, k_view, v_view;
    graft_ints y_perm; /* Y is the result of rank 4, transposed by this; features stay last */

    bool packed_queries; /* of a RaggedAttention */
} graft_attention_attrs;
extern const graft_field graft_attention_fields[];

/* An operand's place in its tensor. Dimensions may be symbolic; the rest is then meaningless. */
typedef struct graft_head_layout {
    graft_shape shape; /* [batch, heads, tokens, features] */
    int64_t offset, stride[GRAFT_HEAD_AXES];
} graft_head_layout;

typedef struct graft_attention_layout {
    graft_head_layout in[3]; /* Q, K and V */
    graft_shape present[2];  /* K and V, each after its past */
    graft_shape scores;      /* [batch, heads, queries, keys] */
    graft_shape result;      /* Y as it is declared */
    graft_head_layout y;
} graft_attention_layout;

/* Checks the inputs and attributes against each other. */
graft_status graft_attention_resolve(const graft_call *c, graft_attention_layout *layout);

/* Writes the present keys and values, and describes the rest of the work in `dtype`. */
graft_status graft_attention_describe(graft_call *c, const graft_attention_layout *l,
                                      graft_dtype dtype, graft_attention *p);

#define GRAFT_RELATIVE_PORTS                                       \
    {"query_table", GRAFT_TYPE(GRAFT_F32) | GRAFT_MAY_OMIT},       \
        {"query_indices", GRAFT_TYPE(GRAFT_I64) | GRAFT_MAY_OMIT}, \
        {"key_table", GRAFT_TYPE(GRAFT_F32) | GRAFT_MAY_OMIT}, {   \
        "key_indices", GRAFT_TYPE(GRAFT_I64) | GRAFT_MAY_OMIT      \
    }
graft_status graft_check_relative(const graft_call *c, const graft_attention_layout *l,
                                  int64_t queries, int64_t keys);

/* graft_attend, with the call's relative positions if it has them. Both the queries and the keys
 * start at position `first`. */
graft_status graft_attend_relative(const graft_call *c, const graft_attention *p, int64_t first);

/* Moves an operand's start. Its elements have `size` bytes. */
static inline void graft_heads_advance(graft_heads *x, size_t size, int64_t batch, int64_t token,
                                       int64_t feature) {
    if (!x->data) return;
    int64_t offset = graft_head_offset(x, batch, 0, token) + feature * x->stride[GRAFT_FEATURE];
    x->data = (char *)x->data + (size_t)offset * size;
}

/* One sample of a float32 batch. */
static inline graft_attention graft_attention_sample(const graft_attention *p, int64_t batch) {
    graft_attention one = *p;
    graft_heads *operands[] = {&one.q, &one.k, &one.v, &one.y};
    for (size_t i = 0; i < GRAFT_LEN(operands); i++)
        graft_heads_advance(operands[i], sizeof(float), batch, 0, 0);
    for (int i = 0; i < GRAFT_ATTENTION_MASKS; i++)
        graft_heads_advance(&one.mask[i], p->selects[i] ? sizeof(bool) : sizeof(float), batch, 0,
                            0);
    if (one.lengths) one.lengths += batch;
    one.batch = 1;
    return one;
}

/* Writes the present keys (`which` is 0) or values, and gives them as `joined`. That is absent if
 * there is no cache and the input serves as it is. The present may start where the past does. */
graft_status graft_attention_join_past(graft_call *c, const graft_attention_layout *layout,
                                       int which, const int64_t *lengths, graft_tensor *joined);

/* The same with "owns_cache". `joined` is in `dtype`, and may have spare capacity. */
graft_status graft_attention_join_own(graft_call *c, const graft_attention_layout *layout,
                                      int which, const int64_t *lengths, graft_dtype dtype,
                                      graft_tensor *joined);
graft_dtype graft_own_cache_dtype(const graft_call *c, int which);

#endif
