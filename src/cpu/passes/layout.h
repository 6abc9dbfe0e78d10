/* What the layout pass and its rules share.
 *
 * A value is "held last" if it is a Transpose of a tensor that has the channels last: such a tensor
 * is there to be used, and the Transpose dies with its last reader. A rule rewrites one node to
 * read those tensors, so that the Transposes sink until they cancel or reach a node with no rule.
 */
#ifndef GRAFT_CPU_PASSES_LAYOUT_H
#define GRAFT_CPU_PASSES_LAYOUT_H

#include "passes/match/match.h"

typedef enum graft_layout_preference {
    GRAFT_LAYOUT_ON_THE_WAY, /* follows its inputs only if a later node gains by it */
    GRAFT_LAYOUT_FOLLOWS,    /* follows its inputs */
    GRAFT_LAYOUT_GAINS,      /* the same, and is a reason for earlier nodes to follow */
    GRAFT_LAYOUT_LEADS       /* is worth a Transpose of its own */
} graft_layout_preference;

typedef struct graft_layout_rule {
    const char *op;
    graft_layout_preference preference;
    /* Rewrites the node, or leaves it as it is if it cannot. `rank` is that of its images. */
    void (*rewrite)(graft_node *node, int rank);
    bool (*applies)(const graft_node *node); /* NULL: always. The first rule that does is taken */
    bool any_input; /* every input is an image, or broadcasts to one; otherwise just the first */
    /* Whether it is as fast with the channels first, and so leads only where another does. */
    bool (*manages)(const graft_node *node);
} graft_layout_rule;

/* NULL if the node has none. */
const graft_layout_rule *graft_layout_rule_for(const graft_node *node);

/* The tensor behind a value that is held last, else NULL. */
graft_value graft_held_last(graft_value value);

/* Where an axis of a channels-first tensor, perhaps counted from the end, goes. */
int64_t graft_axis_in_last(int rank, int64_t axis);

/* The output of a new, inferred node with one input and one list attribute. */
graft_value graft_emit_with_list(graft_builder *b, const char *op, graft_value value,
                                 const char *name, const int64_t *list, int length);

/* `value` with its axes permuted, in one Transpose with any that made it, or in none. */
graft_value graft_transposed(graft_builder *b, graft_value value, const int64_t *perm, int rank);

/* `value`, broadcast to `rank` axes, with its channels last, for `reader` to use. */
graft_value graft_to_last(graft_node *reader, graft_value value, int rank);

/* A Transpose of `value` that brings the channels to the front again. */
graft_value graft_to_first(graft_builder *b, graft_value value, int rank);

/* Has the node read one input with its channels last. */
void graft_layout_input(graft_node *node, int index, int rank);

/* For a node that now writes channels last: hands its readers the layout that they had. */
void graft_layout_outputs(graft_node *node);

/* The rules for nodes that regroup axes. */
void graft_layout_transpose(graft_node *node, int rank);
void graft_layout_reshape(graft_node *node, int rank);
void graft_layout_shuffle(graft_node *node, int rank);
void graft_layout_shape(graft_node *node, int rank);
bool graft_starts_shuffle(const graft_node *node);

#endif
