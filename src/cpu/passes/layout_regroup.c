/* The layout rules for nodes that permute, regroup or measure axes. */
#include "cpu/passes/layout.h"

void graft_layout_transpose(graft_node *node, int rank) {
    int64_t perm[GRAFT_MAX_RANK];
    if (!graft_match_transpose(node, perm)) return;
    graft_builder b = graft_builder_before(node);
    graft_replace_node(node, graft_transposed(&b, graft_input(node, 0), perm, rank));
}

static graft_value gather(graft_builder *b, graft_value from, graft_value indices, int64_t axis) {
    graft_node *node = GRAFT_EMIT(b, "Gather", from, indices);
    graft_set_int(node, "axis", axis);
    if (node) graft_infer_node(node);
    return graft_output(node, 0);
}

static int64_t clamp_bound(int64_t bound, int rank) {
    return bound < 0 ? GRAFT_MAX(bound + rank, 0) : GRAFT_MIN(bound, rank);
}

void graft_layout_shape(graft_node *node, int rank) {
    int64_t start = clamp_bound(graft_get_int(node, "start"), rank), axes[GRAFT_MAX_RANK];
    int64_t end = clamp_bound(graft_get_int(node, "end"), rank);
    size_t count = 0;
    for (int64_t i = start; i < end; i++) axes[count++] = graft_axis_in_last(rank, i);
    graft_builder b = graft_builder_before(node);
    graft_node *shape = GRAFT_EMIT(&b, "Shape", graft_held_last(graft_input(node, 0)));
    if (!shape || graft_infer_node(shape) != GRAFT_OK) return;
    graft_replace_node(
        node, gather(&b, shape->out[0], graft_const_ints(&b, (graft_ints){axes, count}), 0));
}

static bool same_dim(int64_t a, int64_t b) {
    return graft_shape_equal(&GRAFT_SHAPE(a), &GRAFT_SHAPE(b));
}

/* Whether only the spatial axes are regrouped. */
static bool keeps_planes(const graft_shape *x, const graft_shape *y) {
    if (y->rank < 3 || y->rank > 5 || x->dims[1] <= 0 || x->dims[1] != y->dims[1]) return false;
    int64_t area = graft_shape_product(x, 2, x->rank);
    return same_dim(x->dims[0], y->dims[0]) ||
           (area > 0 && area == graft_shape_product(y, 2, y->rank));
}

/* The new shape as a constant, with the channels last: 0 keeps the batch, and -1 takes the rest. */
static graft_value constant_target(graft_builder *b, const graft_shape *y) {
    int64_t target[GRAFT_MAX_RANK] = {0};
    int open = 0;
    for (int i = 1; i < y->rank; i++) {
        if (y->dims[i] == 0) return NULL;
        open += y->dims[i] < 0;
        target[graft_axis_in_last(y->rank, i)] = GRAFT_MAX(y->dims[i], -1);
    }
    return open > 1 ? NULL : graft_const_ints(b, (graft_ints){target, (size_t)y->rank});
}

/* The same from a shape that the model computes, unless it copies a size by its place. */
static graft_value computed_target(graft_builder *b, const graft_node *node, int rank) {
    graft_value sizes = graft_pending_source(node, "shape");
    if (!sizes || !sizes->symbolic) return NULL;
    int64_t order[GRAFT_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        if (i > 0 && sizes->symbolic[i] == 0) return NULL;
        order[graft_axis_in_last(rank, i)] = i;
    }
    return gather(b, sizes, graft_const_ints(b, (graft_ints){order, (size_t)rank}), 0);
}

/* Squeeze and Unsqueeze of spatial axes, whatever their sizes. */
static graft_value shift_axes(graft_builder *b, const graft_node *node, graft_value x, int rank) {
    graft_ints axes = graft_get_ints(node, "axes");
    int64_t moved[GRAFT_MAX_RANK];
    if (axes.len == 0 || axes.len > (size_t)rank || graft_node_has_pending(node)) return NULL;
    for (size_t i = 0; i < axes.len; i++) {
        moved[i] = graft_axis_in_last(rank, axes.data[i]);
        if (moved[i] == 0 || moved[i] == rank - 1) return NULL;
    }
    return graft_emit_with_list(b, node->op->name, x, "axes", moved, (int)axes.len);
}

static graft_value reshape(graft_builder *b, const graft_node *node, graft_value x) {
    const graft_shape *y = &node->out[0]->tensor.shape;
    graft_value target = constant_target(b, y);
    bool computed = !target;
    if (computed) target = computed_target(b, node, y->rank);
    if (!target) return NULL;
    graft_node *moved = GRAFT_EMIT(b, "Reshape", x);
    graft_set_from_value(moved, "shape", target);
    graft_set_bool(moved, "allowzero", computed && graft_get_bool(node, "allowzero"));
    if (moved) graft_infer_node(moved);
    return graft_output(moved, 0);
}

void graft_layout_reshape(graft_node *node, int rank) {
    graft_value x = graft_input(node, 0), last = graft_held_last(x);
    const graft_shape *y = &node->out[0]->tensor.shape;
    if (!keeps_planes(&x->tensor.shape, y)) return;
    graft_builder b = graft_builder_before(node);
    graft_value moved = graft_node_is(node, "Reshape")
                            ? reshape(&b, node, last)
                            : shift_axes(&b, node, last, GRAFT_MAX(rank, y->rank));
    if (!moved) return;
    for (int i = 0; i < y->rank; i++)
        moved->tensor.shape.dims[graft_axis_in_last(y->rank, i)] = y->dims[i];
    graft_replace_node(node, graft_to_first(&b, moved, y->rank));
}

/* A size that a Reshape is to give. An open one keeps its symbol here, which in the output it loses
 * for the chance that it is 0. */
static int64_t asked_size(const graft_node *reshape, int axis) {
    graft_value sizes = graft_pending_source(reshape, "shape");
    if (sizes && sizes->symbolic && graft_is_symbol(sizes->symbolic[axis]))
        return sizes->symbolic[axis];
    return reshape->out[0]->tensor.shape.dims[axis];
}

/* The last node of Reshape, Transpose, Reshape that only reorders an image's channels, or NULL.
 * These are [n, groups, width, space...], the same with groups and width swapped, and the image. */
static graft_node *shuffle_end(const graft_node *split) {
    const graft_shape *x = &graft_input(split, 0)->tensor.shape,
                      *parts = &split->out[0]->tensor.shape;
    graft_node *swap = graft_sole_consumer(split->out[0]);
    if (x->rank < 3 || parts->rank != x->rank + 1 || !graft_node_is(swap, "Transpose")) return NULL;
    graft_node *join = graft_sole_consumer(swap->out[0]);
    graft_ints perm = graft_get_ints(swap, "perm");
    if (!graft_node_is(join, "Reshape") || perm.len != (size_t)parts->rank) return NULL;
    for (int i = 0; i < parts->rank; i++)
        if (perm.data[i] != (i == 1 ? 2 : i == 2 ? 1 : i)) return NULL;
    const graft_shape *y = &join->out[0]->tensor.shape;
    if (y->rank != x->rank || x->dims[1] <= 0 || x->dims[1] > 65536 || y->dims[1] != x->dims[1] ||
        graft_shape_product(parts, 1, 3) != x->dims[1])
        return NULL;
    for (int i = 2; i < x->rank; i++)
        if (!same_dim(x->dims[i], asked_size(split, i + 1)) ||
            !same_dim(x->dims[i], asked_size(join, i)))
            return NULL;
    return join;
}

bool graft_starts_shuffle(const graft_node *node) { return shuffle_end(node) != NULL; }

void graft_layout_shuffle(graft_node *node, int rank) {
    graft_node *join = shuffle_end(node);
    int64_t groups = node->out[0]->tensor.shape.dims[1], width = node->out[0]->tensor.shape.dims[2];
    int64_t parts[GRAFT_MAX_RANK] = {0}, whole[GRAFT_MAX_RANK] = {0}; /* 0 keeps a size */
    parts[rank - 1] = groups;
    parts[rank] = width;
    whole[rank - 1] = groups * width;
    graft_builder b = graft_builder_before(join);
    graft_value y = graft_emit_with_list(&b, "Reshape", graft_held_last(graft_input(node, 0)),
                                         "shape", parts, rank + 1);
    y = graft_swap_last_axes(&b, y, rank + 1);
    if (!y || graft_infer_node(y->node) != GRAFT_OK) return;
    y = graft_emit_with_list(&b, "Reshape", y, "shape", whole, rank);
    if (!y) return;
    y->tensor.shape = graft_held_last(graft_input(node, 0))->tensor.shape;
    graft_replace_node(join, graft_to_first(&b, y, rank));
}
