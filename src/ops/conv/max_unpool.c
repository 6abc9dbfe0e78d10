#include "cpu/kernels/move/copy.h"
#include "ops/conv/window.h"
#include <inttypes.h>

static const graft_field fields[] = {GRAFT_WINDOW_FIELDS, {0}};

/* The shape that pooling would have come from, going by the window alone. */
static graft_status natural_shape(const graft_call *c, graft_window *w, graft_shape *shape) {
    graft_window_attrs attrs = *(const graft_window_attrs *)c->attrs;
    attrs.output_shape.len = 0;
    attrs.channels_last = false;
    GRAFT_TRY(graft_window_resolve(c->cx, &attrs, true, &c->in[0].shape, NULL, w));
    *shape = graft_window_output(w, w->channels);
    return GRAFT_OK;
}

static graft_status infer(graft_call *c) {
    const graft_window_attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape, *indices = &c->in[1].shape;
    bool alike = x->rank == indices->rank;
    for (int i = 0; alike && i < x->rank; i++)
        alike = !graft_dims_differ(x->dims[i], indices->dims[i]);
    GRAFT_REQUIRE(c->cx, alike, "the input is %s, but the indices are %s", graft_shape_text(x).text,
                  graft_shape_text(indices).text);
    graft_shape y;
    graft_window w;
    GRAFT_TRY(natural_shape(c, &w, &y));
    GRAFT_REQUIRE(c->cx, a->output_shape.len == 0 || a->output_shape.len == (size_t)y.rank,
                  "'output_shape' has %zu values, but the input has rank %d", a->output_shape.len,
                  y.rank);
    for (size_t i = 0; i < a->output_shape.len; i++) {
        y.dims[i] = a->output_shape.data[i];
        GRAFT_REQUIRE(c->cx, y.dims[i] >= 0 || graft_is_symbol(y.dims[i]),
                      "'output_shape' has a negative size");
    }
    return graft_declare_output(c, 0, c->in[0].dtype, y);
}

/* Whether each index, as a place in `grid`, lies in the window of its own element. */
static bool come_from(const graft_tensor *indices, const graft_window *w, const graft_shape *grid) {
    if (graft_shape_product(grid, 0, grid->rank) == 0) return false;
    for (size_t i = 0, count = graft_tensor_count(indices); i < count; i++) {
        int64_t index = ((const int64_t *)indices->data)[i], own = (int64_t)i;
        for (int axis = w->rank - 1; axis >= 0; axis--) {
            const graft_window_axis *a = &w->axis[axis];
            int64_t tap = index % grid->dims[2 + axis] + a->before - own % a->in * a->stride;
            if (tap < 0 || tap >= a->kernel) return false;
            index /= grid->dims[2 + axis];
            own /= a->in;
        }
        if (index != own) return false;
    }
    return true;
}

/* Indices count in the output's shape. Up to onnx 1.21 the reference counted them in the natural
 * shape, which a larger output extends: indices that can only have come from that are read so. */
static graft_status reference(graft_call *c) {
    const graft_tensor *x = &c->in[0], *y = &c->out[0];
    graft_shape grid;
    graft_window w;
    GRAFT_TRY(natural_shape(c, &w, &grid));
    bool natural = !graft_shape_equal(&grid, &y->shape) && !come_from(&c->in[1], &w, &y->shape) &&
                   come_from(&c->in[1], &w, &grid);
    for (int i = 0; i < grid.rank; i++) natural &= grid.dims[i] <= y->shape.dims[i];
    if (!natural) grid = y->shape;
    int64_t strides[GRAFT_MAX_RANK], cells = graft_shape_product(&grid, 0, grid.rank);
    graft_strides(&y->shape, strides);
    size_t size = graft_dtype_size(x->dtype);
    memset(y->data, 0, (size_t)graft_shape_product(&y->shape, 0, y->shape.rank) * size);
    const int64_t *indices = c->in[1].data;
    size_t count = graft_tensor_count(x);
    for (size_t i = 0; i < count; i++)
        GRAFT_REQUIRE(c->cx, (uint64_t)indices[i] < (uint64_t)cells,
                      "index %" PRId64 " is outside %s", indices[i], graft_shape_text(&grid).text);
    int64_t *moved = natural ? graft_scratch(c->cx, count, sizeof *moved) : NULL;
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (size_t i = 0; moved && i < count; i++) {
        int64_t index = indices[i];
        moved[i] = 0;
        for (int axis = grid.rank - 1; axis >= 0; axis--) {
            moved[i] += index % grid.dims[axis] * strides[axis];
            index /= grid.dims[axis];
        }
    }
    graft_copy_kernels_for(c->cx)->scatter(y->data, x->data, moved ? moved : indices, count, size);
    return GRAFT_OK;
}

const graft_op graft_ops_max_unpool[] = {
    {"MaxUnpool", GRAFT_PORTS({"x", GRAFT_FLOAT}, {"indices", GRAFT_TYPE(GRAFT_I64)}),
     GRAFT_PORTS({"y", GRAFT_FLOAT}), fields, infer, reference, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
