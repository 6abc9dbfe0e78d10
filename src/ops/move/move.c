#include "ops/move/move.h"

graft_status graft_declare_moved(graft_call *c, graft_shape shape) {
    GRAFT_TRY(graft_ctx_status(c->cx));
    return graft_declare_output(c, 0, c->in[0].dtype, shape);
}

int64_t graft_dim_from_attr(graft_ctx *cx, const char *attribute, int64_t value) {
    if (value == GRAFT_ANY_VALUE) return GRAFT_UNKNOWN;
    if (graft_is_symbol(value) || (value >= 0 && value <= GRAFT_MAX_SIZE)) return value;
    graft_fail(cx, GRAFT_INVALID, "'%s' holds %" PRId64 ", which is %s", attribute, value,
               value < 0 ? "negative" : "too large");
    return 0;
}

graft_shape graft_shape_from_attr(graft_ctx *cx, const char *attribute, graft_ints values) {
    graft_shape shape = graft_shape_from(cx, values);
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = graft_dim_from_attr(cx, attribute, shape.dims[i]);
    return shape;
}

bool graft_has_symbols(graft_ints values) {
    for (size_t i = 0; i < values.len; i++)
        if (graft_is_symbol(values.data[i])) return true;
    return false;
}

int64_t graft_dim_divide(graft_ctx *cx, int64_t dim, int64_t parts) {
    if (dim < 0) return parts == 1 ? dim : GRAFT_UNKNOWN;
    if (dim % parts != 0)
        graft_fail(cx, GRAFT_INVALID,
                   "a dimension of %" PRId64 " does not divide into %" PRId64 " equal parts", dim,
                   parts);
    return dim / parts;
}

bool graft_shape_merge(graft_shape *shape, const graft_shape *other) {
    if (shape->rank < 0) *shape = *other;
    if (other->rank >= 0 && other->rank != shape->rank) return false;
    for (int i = 0; i < other->rank; i++) {
        if (graft_dims_differ(shape->dims[i], other->dims[i])) return false;
        if (other->dims[i] >= 0 || shape->dims[i] == GRAFT_UNKNOWN) shape->dims[i] = other->dims[i];
    }
    return true;
}

graft_status graft_list_axes(graft_ctx *cx, int rank, graft_ints listed, size_t count, int *axes) {
    GRAFT_REQUIRE(cx, listed.len == 0 || listed.len == count, "'axes' has %zu values, not %zu",
                  listed.len, count);
    GRAFT_REQUIRE(cx, count <= (size_t)rank, "%zu axes are too many for rank %d", count, rank);
    graft_resolve_axes(cx, rank, listed); /* refuses repeats */
    for (size_t i = 0; i < count; i++)
        axes[i] = listed.len ? graft_resolve_axis(cx, rank, listed.data[i]) : (int)i;
    return graft_ctx_status(cx);
}

graft_around graft_around_axis(const graft_shape *shape, int axis) {
    return (graft_around){(size_t)graft_shape_product(shape, 0, axis), (size_t)shape->dims[axis],
                          (size_t)graft_shape_product(shape, axis + 1, shape->rank)};
}

graft_shape graft_shape_along(graft_ctx *cx, const graft_shape *shape, bool flatten, int64_t axis,
                              int *resolved) {
    *resolved = flatten ? 0 : graft_resolve_axis(cx, shape->rank, axis);
    return flatten ? GRAFT_SHAPE(graft_shape_product(shape, 0, shape->rank)) : *shape;
}

void graft_take(graft_call *c, graft_around x, const int64_t *indices, size_t count) {
    size_t row_bytes = x.inner * graft_dtype_size(c->in[0].dtype);
    graft_gather_rows(c->cx, &(graft_row_gather){c->out[0].data, c->in[0].data, indices, x.outer,
                                                 x.length, count, row_bytes});
}

const void *graft_zero_element(void) {
    static const uint64_t zero[2] = {0};
    return zero;
}

graft_status graft_bad_index(graft_ctx *cx, int64_t index, int64_t length) {
    return graft_fail(cx, GRAFT_INVALID,
                      "index %" PRId64 " is out of range for an axis of length %" PRId64, index,
                      length);
}

const int64_t *graft_resolve_indices(graft_ctx *cx, const graft_tensor *indices, int64_t length) {
    size_t count = graft_tensor_count(indices);
    const int64_t *given = count ? graft_widen(cx, indices, GRAFT_I64) : graft_zero_element();
    if (!given) return NULL;
    uint64_t signs = 0; /* the top bit says that an index is negative or past the end */
    for (size_t i = 0; i < count; i++)
        signs |= (uint64_t)given[i] | ((uint64_t)length - 1 - (uint64_t)given[i]);
    if (signs >> 63 == 0) return given;

    int64_t *resolved = graft_scratch(cx, count, sizeof *resolved);
    for (size_t i = 0; resolved && i < count; i++) {
        resolved[i] = given[i];
        if (graft_resolve_index(cx, &resolved[i], length) != GRAFT_OK) return NULL;
    }
    return resolved;
}

graft_status graft_alias_input(graft_call *c) {
    graft_alias_output(c, 0, 0, 0);
    return GRAFT_OK;
}

graft_status graft_copy_input(graft_call *c) {
    graft_copy_bytes(c->cx, c->out[0].data, c->in[0].data, graft_tensor_bytes(&c->in[0]));
    return GRAFT_OK;
}

graft_status graft_edit_in_place(graft_call *c) {
    graft_allow_in_place(c, 0, 0);
    return GRAFT_OK;
}

static bool is_empty(const graft_view *view) {
    return graft_shape_product(&view->shape, 0, view->shape.rank) == 0;
}

/* Copies a view of `whole` to the dense `part`, or back. */
static void transfer(graft_ctx *cx, const graft_tensor *whole, const graft_view *view,
                     const graft_tensor *part, bool back) {
    if (is_empty(view)) return;
    graft_copy_axis axes[GRAFT_MAX_RANK];
    int64_t dense = 1;
    for (int i = view->shape.rank - 1; i >= 0; i--) {
        int64_t count = view->shape.dims[i], stride = view->strides[i];
        axes[i] = (graft_copy_axis){count, back ? stride : dense, back ? dense : stride};
        dense *= count;
    }
    void *first = graft_element(whole, view->offset);
    graft_copy_strided(cx, back ? first : part->data, back ? part->data : first,
                       graft_dtype_size(whole->dtype), axes, view->shape.rank);
}

/* Whether the view is one run of bytes, and where in `whole` that begins. */
static bool is_contiguous(const graft_tensor *whole, const graft_view *view, size_t *offset) {
    *offset = 0;
    if (is_empty(view)) return true;
    int64_t dense = 1;
    for (int i = view->shape.rank - 1; i >= 0; i--) {
        if (view->shape.dims[i] != 1 && view->strides[i] != dense) return false;
        dense *= view->shape.dims[i];
    }
    *offset = (size_t)view->offset * graft_dtype_size(whole->dtype);
    return true;
}

static void alias(graft_call *c, int output, const graft_view *view) {
    size_t offset;
    if (is_contiguous(&c->in[0], view, &offset)) graft_alias_output(c, output, 0, offset);
}

graft_status graft_copy_view(graft_call *c, const graft_view *view) {
    transfer(c->cx, &c->in[0], view, &c->out[0], false);
    return GRAFT_OK;
}

graft_status graft_alias_view(graft_call *c, const graft_view *view) {
    alias(c, 0, view);
    return GRAFT_OK;
}

static graft_view window(const graft_tensor *whole, const graft_tensor *part,
                         const int64_t *start) {
    graft_view view = {.shape = part->shape};
    graft_strides(&whole->shape, view.strides);
    for (int i = 0; i < whole->shape.rank; i++) view.offset += start[i] * view.strides[i];
    return view;
}

void graft_read_window(graft_call *c, int index, const int64_t *start) {
    if (!graft_present(&c->out[index])) return;
    graft_view view = window(&c->in[0], &c->out[index], start);
    transfer(c->cx, &c->in[0], &view, &c->out[index], false);
}

void graft_alias_window(graft_call *c, int index, const int64_t *start) {
    if (!graft_present(&c->out[index])) return;
    graft_view view = window(&c->in[0], &c->out[index], start);
    alias(c, index, &view);
}

void graft_write_window(graft_call *c, int index, const int64_t *start) {
    graft_view view = window(&c->out[0], &c->in[index], start);
    transfer(c->cx, &c->out[0], &view, &c->in[index], true);
}

void graft_place_window(graft_call *c, int index, const int64_t *start) {
    graft_view view = window(&c->out[0], &c->in[index], start);
    size_t offset;
    if (is_contiguous(&c->out[0], &view, &offset)) graft_place_input(c, index, offset);
}
