#include "ops/control/control.h"

graft_status graft_give_output(graft_call *c, int index, const graft_tensor *value) {
    if (index >= c->n_out) return GRAFT_OK;
    GRAFT_TRY(graft_allocate_output(c, index, value->dtype, value->shape));
    size_t bytes = graft_tensor_bytes(value);
    if (c->out[index].data && bytes)
        graft_copy_bytes(c->cx, c->out[index].data, value->data, bytes);
    return GRAFT_OK;
}

int64_t graft_sole_int(graft_ctx *cx, const graft_tensor *tensor, uint64_t types,
                       const char *what) {
    if (!graft_dtype_in(tensor->dtype, types))
        graft_fail(cx, GRAFT_INVALID, "%s cannot be %s", what, graft_dtype_name(tensor->dtype));
    else if (graft_tensor_count(tensor) != 1)
        graft_fail(cx, GRAFT_INVALID, "%s must have one element, but has the shape %s", what,
                   graft_shape_text(&tensor->shape).text);
    else
        return graft_load_int(tensor, 0);
    return 0;
}

graft_status graft_check_body(const graft_call *c, const graft_graph *body, const char *name,
                              int n_in, int n_out, int first) {
    GRAFT_REQUIRE(c->cx, body, "attribute '%s' is required", name);
    GRAFT_REQUIRE(c->cx, graft_graph_input_count(body) == n_in, "'%s' has %d inputs, but needs %d",
                  name, graft_graph_input_count(body), n_in);
    GRAFT_REQUIRE(c->cx, graft_graph_output_count(body) >= n_out,
                  "'%s' has %d outputs, but needs %d", name, graft_graph_output_count(body), n_out);
    for (int i = first; i < c->n_in; i++)
        GRAFT_REQUIRE(c->cx, graft_present(&c->in[i]), "input %d is missing", i);
    return GRAFT_OK;
}

bool graft_generalize(graft_tensor *known, const graft_tensor *other) {
    graft_shape *shape = &known->shape;
    bool changed = false;
    /* Both have one element type in a valid model, but either may be wrapped in an optional. */
    if (graft_present(known) &&
        (graft_present(other) ? other->dtype != known->dtype : known->dtype == GRAFT_OPTIONAL)) {
        *known = (graft_tensor){.shape = GRAFT_UNKNOWN_SHAPE};
        return true;
    }
    if (shape->rank != other->shape.rank && shape->rank != GRAFT_UNKNOWN) {
        *shape = GRAFT_UNKNOWN_SHAPE;
        return true;
    }
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] == other->shape.dims[i] || shape->dims[i] == GRAFT_UNKNOWN) continue;
        shape->dims[i] = GRAFT_UNKNOWN;
        changed = true;
    }
    return changed;
}

void graft_copy_along(graft_ctx *cx, const graft_tensor *to, int64_t to_start,
                      const graft_tensor *from, int64_t from_start, int axis, int64_t length) {
    int64_t outer = graft_shape_product(&to->shape, 0, axis);
    int64_t inner = graft_shape_product(&to->shape, axis + 1, to->shape.rank);
    size_t size = graft_dtype_size(to->dtype);
    if (outer == 0 || inner == 0 || length == 0) return;
    graft_copy_axis axes[] = {{outer, to->shape.dims[axis] * inner, from->shape.dims[axis] * inner},
                              {length * inner, 1, 1}};
    graft_copy_strided(cx, (char *)to->data + (size_t)(to_start * inner) * size,
                       (char *)from->data + (size_t)(from_start * inner) * size, size, axes, 2);
}

graft_shape graft_shape_with(graft_ctx *cx, const graft_shape *shape, int axis, int64_t dim) {
    graft_shape longer = GRAFT_SCALAR_SHAPE;
    for (int i = 0; i <= shape->rank; i++)
        graft_shape_append(cx, &longer, i == axis ? dim : shape->dims[i - (i > axis)]);
    return longer;
}

graft_shape graft_shape_without(const graft_shape *shape, int axis) {
    return graft_shape_reduce(shape, (graft_axes)1 << axis, false);
}
