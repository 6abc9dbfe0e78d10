#include "passes/rows/rows.h"

static bool lies_after(int64_t own, int rank, int axis) {
    return (own < 0 ? own + rank : own) > axis;
}

static bool names_later_axes(const graft_node *node, const char *name, int axis) {
    int rank = graft_rank_of(graft_input(node, 0));
    const graft_field *field = graft_find_field(node->op, name);
    if (!field || graft_pending_source(node, name)) return false;
    if (field->kind == GRAFT_ATTR_INT) return lies_after(graft_get_int(node, name), rank, axis);
    graft_ints axes = graft_get_ints(node, name);
    for (size_t i = 0; i < axes.len; i++)
        if (!lies_after(axes.data[i], rank, axis)) return false;
    return axes.len > 0;
}

static bool is_single(graft_value value) {
    return !value || (graft_rank_of(value) >= 0 &&
                      graft_shape_product(&value->tensor.shape, 0, graft_rank_of(value)) == 1);
}

static bool reshapes_features(const graft_node *node) {
    const graft_shape *from = &graft_input(node, 0)->tensor.shape,
                      *to = &node->out[0]->tensor.shape;
    if (!graft_node_is(node, "Reshape")) return names_later_axes(node, "axes", 1);
    return from->rank > 2 && from->dims[0] == to->dims[0] && from->dims[1] == to->dims[1] &&
           graft_shape_product(to, 2, to->rank) > 0;
}

int graft_row_inputs(const graft_node *node, int axis) {
    if (!node->n_in || !node->n_out || axis >= graft_rank_of(node->out[0]) - 1 ||
        graft_node_is_random(node))
        return 0;
    for (int i = 0; i < node->n_in; i++)
        if (graft_input(node, i) && graft_rank_of(graft_input(node, i)) < 0) return 0;
    graft_value second = graft_input(node, 1);
    if (graft_node_is(node, "Slice")) return names_later_axes(node, "axes", axis);
    if (graft_node_is(node, "Split")) return names_later_axes(node, "axis", axis);
    if (graft_node_has_pending(node)) return 0;
    if (graft_node_has_trait(node, GRAFT_OP_ELEMENTWISE)) return node->n_in;
    if (graft_node_has_trait(node, GRAFT_OP_ROWWISE) || graft_node_is(node, "Concat"))
        return !graft_find_field(node->op, "axis") || names_later_axes(node, "axis", axis)
                   ? node->n_in
                   : 0;
    if (graft_node_has_trait(node, GRAFT_OP_RESHAPES))
        return axis == 1 && !graft_node_is(node, "Flatten") && reshapes_features(node);
    if (graft_node_is(node, "Gather") || strncmp(node->op->name, "Reduce", 6) == 0)
        return names_later_axes(node, "axis", axis);
    if (graft_node_is(node, "MatMul"))
        return graft_rank_of(second) == 2 && !graft_get_bool(node, "transA");
    return (graft_node_is(node, "QuantizeLinear") || graft_node_is(node, "DequantizeLinear")) &&
           is_single(second) && is_single(graft_input(node, 2));
}

void graft_open_rows(graft_node *node, const graft_shape *result) {
    if (!graft_node_is(node, "Reshape")) return;
    graft_shape shape = *result;
    shape.dims[0] = shape.dims[1] = 0;
    graft_set_ints(node, "shape", (graft_ints){shape.dims, (size_t)shape.rank});
    graft_set_bool(node, "allowzero", false);
}

bool graft_match_pick(const graft_use *use, graft_pick *pick) {
    const graft_node *node = use->node;
    if (!node || use->index != 0 || graft_node_has_pending(node)) return false;
    int64_t axis;
    double index;
    if (graft_node_is(node, "Slice")) {
        graft_ints starts = graft_get_ints(node, "starts"), ends = graft_get_ints(node, "ends");
        graft_ints axes = graft_get_ints(node, "axes"), steps = graft_get_ints(node, "steps");
        if (starts.len != 1 || ends.len != 1 || axes.len != 1 || (steps.len && steps.data[0] != 1))
            return false;
        axis = axes.data[0], pick->start = starts.data[0], pick->end = ends.data[0];
    } else if (graft_node_is(node, "Gather") && graft_const_scalar(graft_input(node, 1), &index) &&
               fabs(index) < INT32_MAX) {
        axis = graft_get_int(node, "axis"), pick->start = (int64_t)index;
        pick->end = index == -1 ? INT64_MAX : pick->start + 1;
    } else {
        return false;
    }
    pick->end = GRAFT_MIN(pick->end, GRAFT_MAX_SIZE);
    if (axis < 0) axis += graft_rank_of(use->value);
    pick->axis = (int)axis;
    return axis >= 0 && axis < graft_rank_of(use->value);
}

bool graft_attends_along(graft_node *attention, int input, int axis, bool open) {
    static const char *const names[] = {"q_view", "k_view", "v_view"};
    const graft_shape *shape = &graft_input(attention, input)->tensor.shape;
    graft_ints view = graft_get_ints(attention, names[input]);
    if (!view.len) return axis == shape->rank - 2 && (axis == 1 || axis == 2);
    graft_view_factor factors[GRAFT_VIEW_FACTORS];
    if (view.len * sizeof *view.data > sizeof factors) return false;
    memcpy(factors, view.data, view.len * sizeof *view.data);
    int dim = 0;
    bool has_tokens = false;
    int64_t covered = 1; /* of that dimension, by the factors so far */
    for (graft_view_factor *f = factors; f < factors + view.len / 4; f++) {
        while (dim < shape->rank && f->size != -1 - dim && shape->dims[dim] == 1) dim++;
        if (dim == shape->rank) return false;
        bool leads = dim == 0 || dim == axis;
        bool whole = covered == 1 && (f->size == -1 - dim || f->size == shape->dims[dim]);
        if (leads ? !whole || f->count || f->axis != (dim ? GRAFT_TOKEN : GRAFT_BATCH)
                  : f->axis == GRAFT_TOKEN || f->axis == GRAFT_BATCH || (f->size < 0 && !whole))
            return false;
        has_tokens |= dim == axis;
        if (leads) f->size = -1 - dim;
        if (!whole) covered *= f->size;
        if (whole || covered == shape->dims[dim]) covered = 1, dim++;
    }
    if (open && has_tokens)
        graft_set_ints(attention, names[input], (graft_ints){&factors->size, view.len});
    return has_tokens;
}

int graft_attention_token_axis(const graft_node *attention) {
    graft_ints perm = graft_get_ints(attention, "y_perm");
    if (perm.len != 4) return graft_rank_of(attention->out[GRAFT_ATTN_Y]) == 3 ? 1 : 2;
    return perm.data[0] != GRAFT_BATCH ? 0 : perm.data[1] == GRAFT_TOKEN ? 1 : 2;
}

bool graft_attention_has_window(const graft_node *attention) {
    const graft_attention_attrs *a = attention->attrs;
    return a->is_causal || a->left_window_size >= 0 || a->right_window_size >= 0;
}
