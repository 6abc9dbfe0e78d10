/* What the operators with subgraphs, sequences and optionals share. */
#ifndef GRAFT_OPS_CONTROL_CONTROL_H
#define GRAFT_OPS_CONTROL_CONTROL_H

#include "cpu/kernels/move/copy.h"
#include "ops/ops.h"

#define GRAFT_CONTROL_FLAGS (GRAFT_OP_DYNAMIC | GRAFT_OP_SYMBOLIC | GRAFT_OP_ANY_RANK)
#define GRAFT_ANY_VALUES GRAFT_PORTS({"outputs", GRAFT_ANY | GRAFT_VARIADIC})

/* In a kernel: makes an output a copy of `value`. */
graft_status graft_give_output(graft_call *c, int index, const graft_tensor *value);

/* The one element of a tensor such as a condition or an index; `what` names it in an error. */
int64_t graft_sole_int(graft_ctx *cx, const graft_tensor *tensor, uint64_t types, const char *what);

/* That a graph attribute has `n_in` inputs and at least `n_out` outputs, and that the node's inputs
 * from `first` on are present. */
graft_status graft_check_body(const graft_call *c, const graft_graph *body, const char *name,
                              int n_in, int n_out, int first);

/* Makes `known` say only what holds of `other` too. Returns whether it changed. */
bool graft_generalize(graft_tensor *known, const graft_tensor *other);

/* Copies `length` slices along `axis` between tensors of one type that differ only there. */
void graft_copy_along(graft_ctx *cx, const graft_tensor *to, int64_t to_start,
                      const graft_tensor *from, int64_t from_start, int axis, int64_t length);

graft_shape graft_shape_with(graft_ctx *cx, const graft_shape *shape, int axis, int64_t dim);
graft_shape graft_shape_without(const graft_shape *shape, int axis);

#endif
