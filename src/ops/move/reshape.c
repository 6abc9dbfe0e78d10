/* Identity, Reshape, Flatten, Squeeze and Unsqueeze: the same bytes under another shape. */
#include "ops/move/move.h"

typedef struct {
    graft_ints shape;
    bool allowzero;
} reshape_attrs;
static const graft_field reshape_fields[] = {
    GRAFT_FIELD(reshape_attrs, shape), GRAFT_FIELD(reshape_attrs, allowzero), {0}};

/* A count of elements: a positive number times dimensions that are open or 0. */
typedef struct product {
    int64_t number, others[GRAFT_MAX_RANK];
    int n_others;
} product;

static product product_of(graft_ctx *cx, const graft_shape *shape, int begin, int end) {
    product p = {.number = 1};
    for (int i = begin; i < end; i++) {
        if (shape->dims[i] > 0)
            p.number = graft_dim_mul(cx, p.number, shape->dims[i]);
        else
            p.others[p.n_others++] = shape->dims[i];
    }
    return p;
}

static bool cancel(product *p, int64_t dim) {
    if (dim == GRAFT_UNKNOWN) return false;
    for (int i = 0; i < p->n_others; i++) {
        if (p->others[i] != dim) continue;
        p->others[i] = p->others[--p->n_others];
        return true;
    }
    return false;
}

static int64_t as_dim(product p) {
    if (cancel(&p, 0)) return 0;
    if (p.n_others == 0) return p.number;
    return p.n_others == 1 && p.number == 1 ? p.others[0] : GRAFT_UNKNOWN;
}

/* The dimension that -1 stands for, where `rest` has the others; or unknown. Zeros cancel as
 * symbols do, so an empty batch gets the dimension that any other batch would. */
static int64_t missing_dim(graft_ctx *cx, const graft_shape *x, const graft_shape *rest) {
    if (x->rank < 0) return GRAFT_UNKNOWN;
    product have = product_of(cx, x, 0, x->rank), used = product_of(cx, rest, 0, rest->rank);
    for (int i = 0; i < used.n_others; i++)
        if (!cancel(&have, used.others[i])) return GRAFT_UNKNOWN;
    if (cancel(&have, 0)) return 0;
    if (used.number == 0 || have.number % used.number != 0) return GRAFT_UNKNOWN;
    have.number /= used.number;
    return as_dim(have);
}

static int64_t requested_dim(graft_call *c, int axis) {
    const reshape_attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape;
    int64_t dim = graft_dim_from_attr(c->cx, "shape", a->shape.data[axis]);
    if (dim > 0 || a->allowzero) return dim;
    if (x->rank < 0) return GRAFT_UNKNOWN;
    if (axis < x->rank) /* a symbol may turn out to be 0, which copies */
        return dim == 0 || dim == x->dims[axis] ? x->dims[axis] : GRAFT_UNKNOWN;
    if (dim == 0)
        graft_fail(c->cx, GRAFT_INVALID, "'shape' copies dimension %d, which the input %s lacks",
                   axis, graft_shape_text(x).text);
    return dim;
}

/* The one unknown dimension, if all the others are positive numbers; else -1. */
static int lone_unknown(const graft_shape *shape) {
    int found = -1;
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] > 0) continue;
        if (found >= 0 || shape->dims[i] != GRAFT_UNKNOWN) return -1;
        found = i;
    }
    return found;
}

static graft_status infer_reshape(graft_call *c) {
    const reshape_attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape;
    graft_shape y = graft_shape_from(c->cx, a->shape);
    int open = -1;
    for (int i = 0; i < y.rank; i++) {
        if (a->shape.data[i] != -1) {
            y.dims[i] = requested_dim(c, i);
            continue;
        }
        GRAFT_REQUIRE(c->cx, open < 0, "'shape' holds -1 more than once");
        open = i;
    }
    if (open < 0) open = lone_unknown(&y);
    if (open >= 0) {
        y.dims[open] = 1;
        y.dims[open] = missing_dim(c->cx, x, &y);
    }
    if (graft_shape_is_static(x) && !graft_has_symbols(a->shape))
        GRAFT_REQUIRE(
            c->cx, graft_shape_product(x, 0, x->rank) == graft_shape_product(&y, 0, y.rank),
            "cannot reshape %s to %s", graft_shape_text(x).text, graft_shape_text(&y).text);
    return graft_declare_moved(c, y);
}

typedef struct {
    int64_t axis;
} flatten_attrs;
static const graft_field flatten_fields[] = {GRAFT_FIELD_OR(flatten_attrs, axis, 1), {0}};

static graft_status infer_flatten(graft_call *c) {
    const flatten_attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape;
    if (x->rank < 0) return graft_declare_moved(c, graft_shape_of_rank(2));
    int axis = a->axis == x->rank ? x->rank : graft_resolve_axis(c->cx, x->rank, a->axis);
    return graft_declare_moved(c, GRAFT_SHAPE(as_dim(product_of(c->cx, x, 0, axis)),
                                              as_dim(product_of(c->cx, x, axis, x->rank))));
}

typedef struct {
    graft_ints axes;
    bool noop_with_empty_axes;
} axes_attrs;
static const graft_field squeeze_fields[] = {
    GRAFT_FIELD(axes_attrs, axes), GRAFT_FIELD(axes_attrs, noop_with_empty_axes), {0}};
static const graft_field unsqueeze_fields[] = {GRAFT_FIELD(axes_attrs, axes), {0}};

static graft_shape without_unit_axes(const graft_shape *x) {
    if (!graft_shape_is_static(x)) return GRAFT_UNKNOWN_SHAPE;
    graft_axes units = 0;
    for (int i = 0; i < x->rank; i++) units |= (graft_axes)(x->dims[i] == 1) << i;
    return graft_shape_reduce(x, units, false);
}

static graft_status infer_squeeze(graft_call *c) {
    const axes_attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape;
    if (x->rank < 0 || (a->axes.len == 0 && !a->noop_with_empty_axes))
        return graft_declare_moved(c, without_unit_axes(x));
    if (graft_has_symbols(a->axes) && a->axes.len <= (size_t)x->rank)
        return graft_declare_moved(c, graft_shape_of_rank(x->rank - (int)a->axes.len));
    graft_axes axes = graft_axis_set(c->cx, x->rank, a->axes);
    for (int i = 0; i < x->rank; i++)
        GRAFT_REQUIRE(c->cx, !(axes >> i & 1) || !graft_dims_differ(x->dims[i], 1),
                      "cannot squeeze axis %d of %s: its length is not 1", i,
                      graft_shape_text(x).text);
    return graft_declare_moved(c, graft_shape_reduce(x, axes, false));
}

static graft_status infer_unsqueeze(graft_call *c) {
    const axes_attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape;
    graft_shape y = *x;
    for (size_t i = 0; i < a->axes.len; i++) graft_shape_append(c->cx, &y, 1);
    if (y.rank < 0 || graft_has_symbols(a->axes))
        return graft_declare_moved(c, graft_shape_of_rank(y.rank));
    graft_axes axes = graft_resolve_axes(c->cx, y.rank, a->axes);
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (int i = 0, from = 0; i < y.rank; i++) y.dims[i] = axes >> i & 1 ? 1 : x->dims[from++];
    return graft_declare_moved(c, y);
}

#define ALIAS .reference = graft_copy_input, .prepare = graft_alias_input
#define FLAGS (GRAFT_OP_ANY_SHAPE | GRAFT_OP_MOVES | GRAFT_OP_RESIZES)
#define RESHAPES GRAFT_MOVED_INPUT, GRAFT_MOVED_OUTPUT, ALIAS, .flags = FLAGS | GRAFT_OP_RESHAPES

const graft_op graft_ops_reshape[] = {
    {"Identity", GRAFT_PORTS({"input", GRAFT_ANY | GRAFT_CARRIES}),
     GRAFT_PORTS({"output", GRAFT_ANY}), .infer = graft_infer_same, ALIAS, .flags = FLAGS},
    {"Reshape", RESHAPES, .fields = reshape_fields, .infer = infer_reshape},
    {"Flatten", RESHAPES, .fields = flatten_fields, .infer = infer_flatten},
    {"Squeeze", RESHAPES, .fields = squeeze_fields, .infer = infer_squeeze},
    {"Unsqueeze", RESHAPES, .fields = unsqueeze_fields, .infer = infer_unsqueeze},
    {0}};
