/* Expand, Tile and ConstantOfShape: repeating elements. */
#include "ops/move/move.h"

typedef struct {
    graft_ints shape, repeats;
    const graft_tensor *value; /* NULL: a float32 zero */
    int64_t axis;              /* from which Tile's `repeats` apply, if `partial` */
    bool partial;
} attrs;
static const graft_field expand_fields[] = {GRAFT_FIELD(attrs, shape), {0}};
static const graft_field tile_fields[] = {
    GRAFT_FIELD(attrs, repeats), GRAFT_FIELD(attrs, axis), GRAFT_FIELD(attrs, partial), {0}};
static const graft_field constant_fields[] = {
    GRAFT_FIELD(attrs, shape), GRAFT_FIELD(attrs, value), {0}};

static graft_status infer_expand(graft_call *c) {
    graft_shape to = graft_shape_from_attr(c->cx, "shape", ((const attrs *)c->attrs)->shape);
    return graft_declare_moved(c, graft_shape_broadcast(c->cx, &c->in[0].shape, &to));
}

static graft_status expand(graft_call *c) {
    graft_view view = {.shape = c->out[0].shape};
    graft_broadcast_strides(&c->in[0].shape, &view.shape, view.strides);
    return graft_copy_view(c, &view);
}

static graft_status alias_if_as_large(graft_call *c) {
    bool same = graft_tensor_count(&c->in[0]) == graft_tensor_count(&c->out[0]);
    return same ? graft_alias_input(c) : GRAFT_OK;
}

static graft_status infer_tile(graft_call *c) {
    const attrs *a = c->attrs;
    graft_shape y = c->in[0].shape, repeats = graft_shape_from_attr(c->cx, "repeats", a->repeats);
    if (y.rank < 0 || graft_is_symbol(a->axis))
        return graft_declare_moved(c, graft_shape_of_rank(a->partial ? y.rank : repeats.rank));
    int first = a->partial ? graft_resolve_axis(c->cx, y.rank, a->axis) : 0;
    GRAFT_REQUIRE(c->cx, a->partial ? first + repeats.rank <= y.rank : repeats.rank == y.rank,
                  "'repeats' has %d values for an input of rank %d", repeats.rank, y.rank);
    for (int i = 0; i < repeats.rank; i++) {
        int64_t *dim = &y.dims[first + i], times = repeats.dims[i];
        if (times != 1) *dim = *dim == 1 ? times : graft_dim_mul(c->cx, *dim, times);
    }
    return graft_declare_moved(c, y);
}

/* Only the innermost repetition reads the input. Each further one copies the output so far, in runs
 * that grow ever longer. */
static graft_status tile(graft_call *c) {
    const graft_shape *x = &c->in[0].shape, *y = &c->out[0].shape;
    int64_t from[GRAFT_MAX_RANK], to[GRAFT_MAX_RANK];
    graft_strides(x, from);
    graft_strides(y, to);
    const void *source = c->in[0].data;
    for (int axis = x->rank - 1; axis >= 0; axis--) {
        if (y->dims[axis] == x->dims[axis]) continue;
        bool first = source == c->in[0].data;
        int64_t run = x->dims[axis] * to[axis];
        graft_copy_axis axes[GRAFT_COPY_AXES];
        for (int i = 0; i < axis; i++)
            axes[i] = (graft_copy_axis){x->dims[i], to[i], first ? from[i] : to[i]};
        axes[axis] = (graft_copy_axis){y->dims[axis] / x->dims[axis] - !first, run, 0};
        axes[axis + 1] = (graft_copy_axis){run, 1, 1};
        graft_copy_strided(c->cx, graft_element(&c->out[0], first ? 0 : run), source,
                           graft_dtype_size(c->in[0].dtype), axes, axis + 2);
        source = c->out[0].data;
    }
    return source == c->in[0].data ? graft_copy_input(c) : GRAFT_OK;
}

static graft_status infer_constant(graft_call *c) {
    const attrs *a = c->attrs;
    GRAFT_REQUIRE(c->cx, !a->value || graft_tensor_count(a->value) == 1,
                  "'value' must have one element");
    graft_shape y = graft_shape_from_attr(c->cx, "shape", a->shape);
    GRAFT_TRY(graft_ctx_status(c->cx));
    return graft_declare_output(c, 0, a->value ? a->value->dtype : GRAFT_F32, y);
}

static graft_status constant(graft_call *c) {
    const graft_tensor *value = ((const attrs *)c->attrs)->value, *y = &c->out[0];
    graft_fill(c->cx, y->data, value ? value->data : graft_zero_element(),
               graft_dtype_size(y->dtype), graft_tensor_count(y));
    return GRAFT_OK;
}

const graft_op graft_ops_expand[] = {
    {"Expand", GRAFT_MOVED_INPUT, GRAFT_MOVED_OUTPUT, expand_fields, infer_expand, expand,
     alias_if_as_large, .flags = GRAFT_OP_ANY_SHAPE | GRAFT_OP_MOVES | GRAFT_OP_RESIZES},
    {"Tile", GRAFT_MOVED_INPUT, GRAFT_MOVED_OUTPUT, tile_fields, infer_tile, tile,
     alias_if_as_large, .flags = GRAFT_OP_ANY_SHAPE | GRAFT_OP_MOVES | GRAFT_OP_RESIZES},
    {"ConstantOfShape", GRAFT_PORTS({NULL, 0}), GRAFT_MOVED_OUTPUT, constant_fields, infer_constant,
     constant, .flags = GRAFT_OP_ANY_SHAPE},
    {0}};
