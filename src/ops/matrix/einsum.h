/* Einsum's equation, resolved against the ranks of its operands. */
#ifndef GRAFT_OPS_MATRIX_EINSUM_H
#define GRAFT_OPS_MATRIX_EINSUM_H

#include "ops/ops.h"

/* Labels number the axes under an ellipsis, then A to Z, then a to z. They fit in a set of bits. */
enum { GRAFT_EINSUM_LABELS = GRAFT_MAX_RANK + 52 };
typedef uint64_t graft_labels;
_Static_assert(GRAFT_EINSUM_LABELS <= 64, "a set of labels is one word");

typedef struct graft_einsum_term {
    int rank;
    uint8_t labels[GRAFT_MAX_RANK];
} graft_einsum_term;

static inline graft_labels graft_label_bit(int label) { return (graft_labels)1 << label; }

static inline graft_labels graft_term_labels(const graft_einsum_term *term) {
    graft_labels set = 0;
    for (int i = 0; i < term->rank; i++) set |= graft_label_bit(term->labels[i]);
    return set;
}

/* `terms` has count + 1 entries. The first `count` come with their operands' ranks, and get their
 * labels; the last gets the output's. */
graft_status graft_einsum_parse(graft_ctx *cx, const char *equation, graft_einsum_term *terms,
                                int count);

#endif
