/* Expect passes its input on, if that is of the stated kind. An expansion sees no types or shapes,
 * so this is how it refuses operands that its parts would take. The pass drop_expectations removes
 * the node once it can no longer fail. */
#include "ops/move/move.h"

typedef struct {
    const char *name, *like_name;
    int64_t types; /* a port's mask */
    int64_t min_rank, max_rank;
    int64_t last_dim; /* 0: any */
    bool same_type;   /* as `like` */
    bool same_tail;   /* the shape is that of the last axes of `like` */
    bool same_shape;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, name),
                                     GRAFT_FIELD(attrs, like_name),
                                     GRAFT_FIELD_OR(attrs, types, GRAFT_ANY_TENSOR),
                                     GRAFT_FIELD(attrs, min_rank),
                                     GRAFT_FIELD_OR(attrs, max_rank, GRAFT_MAX_RANK),
                                     GRAFT_FIELD(attrs, last_dim),
                                     GRAFT_FIELD(attrs, same_type),
                                     GRAFT_FIELD(attrs, same_tail),
                                     GRAFT_FIELD(attrs, same_shape),
                                     {0}};

static const char *or_unnamed(const char *name) { return name ? name : "?"; }

static bool may_end(const graft_shape *whole, const graft_shape *tail) {
    bool fits = tail->rank <= whole->rank;
    for (int i = 1; fits && i <= tail->rank; i++)
        fits = !graft_dims_differ(tail->dims[tail->rank - i], whole->dims[whole->rank - i]);
    return fits;
}

static graft_status compare(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_tensor *x = &c->in[0], *like = &c->in[1];
    const char *name = or_unnamed(a->name), *other = or_unnamed(a->like_name);
    GRAFT_REQUIRE(c->cx, !a->same_type || x->dtype == like->dtype, "'%s' is %s, but '%s' is %s",
                  name, graft_dtype_name(x->dtype), other, graft_dtype_name(like->dtype));
    if (!(a->same_tail || a->same_shape) || x->shape.rank < 0 || like->shape.rank < 0)
        return GRAFT_OK;
    GRAFT_REQUIRE(
        c->cx,
        may_end(&like->shape, &x->shape) && (a->same_tail || x->shape.rank == like->shape.rank),
        "'%s' has shape %s, which is not that of %s'%s' %s", name, graft_shape_text(&x->shape).text,
        a->same_tail ? "the last axes of " : "", other, graft_shape_text(&like->shape).text);
    return GRAFT_OK;
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape;
    const char *name = or_unnamed(a->name);
    GRAFT_REQUIRE(c->cx, graft_dtype_in(c->in[0].dtype, (uint64_t)a->types),
                  "input '%s' cannot be %s", name, graft_dtype_name(c->in[0].dtype));
    bool low = x->rank < a->min_rank;
    GRAFT_REQUIRE(c->cx, x->rank < 0 || (!low && x->rank <= a->max_rank),
                  "'%s' has rank %d, not %" PRId64 "%s", name, x->rank,
                  low ? a->min_rank : a->max_rank,
                  a->min_rank == a->max_rank ? ""
                  : low                      ? " or more"
                                             : " or less");
    GRAFT_REQUIRE(
        c->cx, !a->last_dim || x->rank < 1 || !graft_dims_differ(x->dims[x->rank - 1], a->last_dim),
        "'%s' has shape %s, whose last dimension is not %" PRId64, name, graft_shape_text(x).text,
        a->last_dim);
    if (graft_present(&c->in[1])) GRAFT_TRY(compare(c));
    return graft_infer_same(c);
}

const graft_op graft_ops_expect[] = {
    {"Expect",
     GRAFT_PORTS({"x", GRAFT_ANY_TENSOR},
                 {"like", GRAFT_ANY_TENSOR | GRAFT_MAY_OMIT | GRAFT_SHAPE_ONLY}),
     GRAFT_MOVED_OUTPUT, fields, infer, graft_copy_input, graft_alias_input,
     .flags = GRAFT_OP_ANY_SHAPE},
    {0}};
