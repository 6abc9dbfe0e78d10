/* Attention for few queries, as when decoding. It waits for memory, so the heads that share keys
 * read them together, and the keys are cut into spans that threads can share. */
#ifndef GRAFT_CPU_KERNELS_ATTENTION_ATTENTION_ROWS_H
#define GRAFT_CPU_KERNELS_ATTENTION_ATTENTION_ROWS_H

#include "cpu/kernels/attention/attention.h"

#define GRAFT_SPAN_KEYS 128
#define GRAFT_SPAN_HEADS 4

/* One query of neighbouring heads that share their keys and values, against some of those. */
typedef struct graft_key_span {
    int64_t batch, head, query, first_key;
    size_t heads, keys; /* from 1 to the limits above */
    /* For each head, `stride` apart: the greatest score, the sum of the weights relative to that,
     * and from GRAFT_SPAN_VALUES on the weighted sum of the values. */
    float *result;
    size_t stride;
} graft_key_span;
enum { GRAFT_SPAN_TOP, GRAFT_SPAN_SUM, GRAFT_SPAN_VALUES = 16 };

typedef struct graft_attention_rows_kernels {
    void (*span)(const graft_attention *p, const graft_key_span *span);
    /* Joins the results of `count` spans of one head, which lie `stride` apart, into `y`, unless
     * the query attends to nothing: that gives false. */
    bool (*join)(const graft_attention *p, float *y, float *results, size_t stride, size_t count);
} graft_attention_rows_kernels;
GRAFT_DECLARE_KERNELS(attention_rows);

/* The features of Q, K and V must be dense. */
graft_status graft_attend_rows(graft_ctx *cx, const graft_attention *p);

#endif
