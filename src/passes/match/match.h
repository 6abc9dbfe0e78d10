/* Small questions that patterns ask of a graph. All accept NULL. */
#ifndef GRAFT_PASSES_MATCH_MATCH_H
#define GRAFT_PASSES_MATCH_MATCH_H

#include "ir/call.h"
#include "ir/edit.h"
#include "passes/passes.h"
#include <math.h>

static inline int graft_rank_of(graft_value value) {
    return value ? value->tensor.shape.rank : GRAFT_UNKNOWN;
}

/* The value that an attribute waits for, or NULL. */
static inline graft_value graft_pending_source(const graft_node *node, const char *name) {
    const graft_attr *attr = node ? graft_find_attr(node, name) : NULL;
    return attr && attr->source ? attr->source->value : NULL;
}

/* The input of a node with two that is not `value`. */
static inline graft_value graft_other_input(const graft_node *node, graft_value value) {
    return graft_input(node, graft_input(node, 0) == value);
}

/* If `value` is op(x, number) for a constant that leaves the shape of x alone: x, else NULL. With
 * `commutes` the constant may come first. */
static inline graft_value graft_match_scalar_op(graft_value value, const char *op, bool commutes,
                                                double *number) {
    const graft_node *node = graft_produced_by(value, op);
    for (int side = 0; node && side <= commutes; side++) {
        graft_value x = graft_input(node, side), constant = graft_input(node, !side);
        if (graft_const_scalar(constant, number) &&
            graft_rank_of(constant) <= GRAFT_MAX(graft_rank_of(x), 0))
            return x;
    }
    return NULL;
}

/* If `value` is x times, or over, a finite constant that is not 0: x, and the factor. */
static inline graft_value graft_match_scaling(graft_value value, double *factor) {
    graft_value x = graft_match_scalar_op(value, "Mul", true, factor);
    if (!x && (x = graft_match_scalar_op(value, "Div", false, factor))) *factor = 1 / *factor;
    return x && isnormal(*factor) ? x : NULL;
}

/* How one shape broadcasts against another. The sets are of the other's axes. */
typedef struct graft_fit {
    bool within;        /* it enlarges no axis of length 1 and adds none; open sizes may still */
    bool certain;       /* within, and each of its axes is 1 or known to be the other's */
    graft_axes varies;  /* where it is not 1 */
    graft_axes repeats; /* where it is 1 or missing, and the other is not 1 */
} graft_fit;
graft_fit graft_broadcast_fit(graft_value part, graft_value whole);

/* Whether `part` leaves the shape of `whole` alone, and varies along no axis but this, if any. */
static inline bool graft_lies_along(graft_value part, graft_value whole, int axis) {
    graft_fit fit = graft_broadcast_fit(part, whole);
    return fit.certain && (!fit.varies || (axis >= 0 && fit.varies == (graft_axes)1 << axis));
}

/* Adding a number this large rounds a float32 to steps of 2^-15 or more. A model may want just
 * that, as in (x + 1.5 * 2^23) - 1.5 * 2^23, and an offset that is spread over a sum costs as much
 * precision. So no rewrite moves, merges or scales such a constant. */
static inline bool graft_is_large_offset(double offset) { return !(fabs(offset) < 256); }

/* Whether `value` is a constant with such an element. */
bool graft_has_large_offset(graft_value value);

/* A Transpose's axes, from 0 up. False unless `node` is one whose rank is known. */
static inline bool graft_match_transpose(const graft_node *node, int64_t *perm) {
    if (!graft_node_is(node, "Transpose") || graft_node_has_pending(node)) return false;
    graft_ints given = graft_get_ints(node, "perm");
    int rank = graft_rank_of(node->out[0]);
    if (rank < 0 || (given.len && given.len != (size_t)rank)) return false;
    for (int i = 0; i < rank; i++)
        perm[i] = !given.len ? rank - 1 - i : given.data[i] + (given.data[i] < 0 ? rank : 0);
    return true;
}

/* Emits the Transpose of the last two of `rank` axes. */
static inline graft_value graft_swap_last_axes(graft_builder *b, graft_value x, int rank) {
    int64_t perm[GRAFT_MAX_RANK];
    for (int i = 0; i < rank; i++) perm[i] = i < rank - 2 ? i : 2 * rank - 3 - i;
    graft_node *node = GRAFT_EMIT(b, "Transpose", x);
    graft_set_ints(node, "perm", (graft_ints){perm, (size_t)rank});
    return graft_output(node, 0);
}

/* Makes an input read `source`. The node absorbs those that only fed the old input. */
void graft_bypass(graft_node *node, int index, graft_value source);

#endif
