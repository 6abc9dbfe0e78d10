/* What Loop and Scan share: values carried from one iteration to the next, and scan outputs, which
 * stack a row from each. */
#ifndef GRAFT_OPS_CONTROL_ITERATE_H
#define GRAFT_OPS_CONTROL_ITERATE_H

#include "ops/control/control.h"

/* Infers a body whose `count` inputs from `first_in` on are fed by its outputs from `first_out` on,
 * and leaves those inputs as general as every iteration needs. NULL on failure. */
const graft_tensor *graft_infer_carried(graft_call *c, const graft_graph *body,
                                        graft_tensor *inputs, int first_in, int first_out,
                                        int count);

/* Declares a scan output: `rows` like `row`, along `axis`. */
graft_status graft_declare_stack(graft_call *c, int index, const graft_tensor *row, int64_t axis,
                                 int64_t rows);

typedef struct graft_stack {
    graft_tensor row; /* the type and shape of the rows; GRAFT_UNDEFINED before the first */
    graft_buffer buffer;
    size_t filled; /* bytes */
} graft_stack;

/* Rows come in rising order; those passed over are zero. */
graft_status graft_stack_put(graft_ctx *cx, graft_stack *stack, int64_t index,
                             const graft_tensor *row);

/* Gives stacks that got no row the best type and shape that can be had without running the body.
 * They stand for its last `count` outputs. `declared` has, for each, what the model says: an
 * element type, a rank and the dimensions. A dimension that nothing tells is 0. */
void graft_stacks_infer_empty(graft_stack *stacks, int count, const graft_graph *body,
                              const graft_tensor *inputs, graft_ints declared);

/* Makes an output of `rows` rows along `axis`, split first into `batches` unless that is negative.
 */
graft_status graft_stack_give(graft_call *c, int index, graft_stack *stack, int64_t batches,
                              int64_t rows, int64_t axis, bool reversed);

void graft_stacks_free(graft_stack *stacks, int count);

#endif
