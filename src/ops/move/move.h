/* What the operators that only move elements share. */
#ifndef GRAFT_OPS_MOVE_MOVE_H
#define GRAFT_OPS_MOVE_MOVE_H

#include "cpu/kernels/move/copy.h"
#include "ops/ops.h"
#include <inttypes.h>

#define GRAFT_MOVED_INPUT GRAFT_PORTS({"data", GRAFT_ANY_TENSOR | GRAFT_CARRIES})
#define GRAFT_MOVED_OUTPUT GRAFT_PORTS({"output", GRAFT_ANY_TENSOR})
#define GRAFT_JOINED_INPUTS \
    GRAFT_PORTS({"inputs", GRAFT_ANY_TENSOR | GRAFT_VARIADIC | GRAFT_SAME_TYPE | GRAFT_CARRIES})
#define GRAFT_CUT_OUTPUTS \
    GRAFT_PORTS({"outputs", GRAFT_ANY_TENSOR | GRAFT_VARIADIC | GRAFT_MAY_OMIT})

/* Declares output 0 with the element type of input 0. */
graft_status graft_declare_moved(graft_call *c, graft_shape shape);

/* A size that an attribute gives, as a dimension. A negative number is an error. */
int64_t graft_dim_from_attr(graft_ctx *cx, const char *attribute, int64_t value);
graft_shape graft_shape_from_attr(graft_ctx *cx, const char *attribute, graft_ints values);
bool graft_has_symbols(graft_ints values);

/* The length of one of `parts` equal parts. A remainder is an error. */
int64_t graft_dim_divide(graft_ctx *cx, int64_t dim, int64_t parts);

/* Adds to `shape` what is known of another that must equal it. False if they surely differ. */
bool graft_shape_merge(graft_shape *shape, const graft_shape *other);

/* The axes that `count` values of an attribute are for: those listed, or else the first ones. */
graft_status graft_list_axes(graft_ctx *cx, int rank, graft_ints listed, size_t count, int *axes);

/* A static shape seen as [outer, length, inner] around an axis. */
typedef struct graft_around {
    size_t outer, length, inner;
} graft_around;
graft_around graft_around_axis(const graft_shape *shape, int axis);

/* For an operator whose axis is optional: the shape, flattened if so, and the axis in it. */
graft_shape graft_shape_along(graft_ctx *cx, const graft_shape *shape, bool flatten, int64_t axis,
                              int *resolved);

/* Fills output 0 with those layers of input 0 that the indices, which are in range, name. */
void graft_take(graft_call *c, graft_around x, const int64_t *indices, size_t count);

/* Zero in every element type, and the empty string. */
const void *graft_zero_element(void);

static inline char *graft_element(const graft_tensor *tensor, int64_t index) {
    return (char *)tensor->data + index * (int64_t)graft_dtype_size(tensor->dtype);
}

/* An index counts from the end if it is negative; out of range it is an error. */
graft_status graft_bad_index(graft_ctx *cx, int64_t index, int64_t length);
static inline graft_status graft_resolve_index(graft_ctx *cx, int64_t *index, int64_t length) {
    if (*index < -length || *index >= length) return graft_bad_index(cx, *index, length);
    *index += *index < 0 ? length : 0;
    return GRAFT_OK;
}
/* The same for a whole tensor. The result is its data or scratch memory; NULL on failure. */
const int64_t *graft_resolve_indices(graft_ctx *cx, const graft_tensor *indices, int64_t length);

/* The prepare step and the kernel of an operator whose output has the bytes of its input. */
graft_status graft_alias_input(graft_call *c);
graft_status graft_copy_input(graft_call *c);

/* The prepare step of an operator that changes some elements of its input. */
graft_status graft_edit_in_place(graft_call *c);

/* Output 0 as the elements of input 0 from `offset` on, by `strides`, over `shape`. */
typedef struct graft_view {
    graft_shape shape;
    int64_t offset, strides[GRAFT_MAX_RANK];
} graft_view;
graft_status graft_copy_view(graft_call *c, const graft_view *view);
graft_status graft_alias_view(graft_call *c, const graft_view *view); /* if it is contiguous */

/* Windows: an output as the box of input 0, or an input as the box of output 0, that begins at the
 * coordinates `start`. Kernels read and write them. Prepare steps alias and place them, which does
 * nothing unless they are contiguous. */
typedef void graft_window_fn(graft_call *c, int index, const int64_t *start);
graft_window_fn graft_read_window, graft_alias_window, graft_write_window, graft_place_window;

#endif
