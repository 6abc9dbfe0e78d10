/* Concat and Split: parts side by side along one axis. */
#include "cpu/kernels/move/grow.h"
#include "ops/move/move.h"

typedef struct {
    int64_t axis;
    graft_ints split;    /* empty: equal parts */
    int64_t num_outputs; /* if set, the last of the equal parts may be shorter */
} attrs;
static const graft_field concat_fields[] = {GRAFT_FIELD(attrs, axis), {0}};
static const graft_field split_fields[] = {
    GRAFT_FIELD(attrs, axis), GRAFT_FIELD(attrs, split), GRAFT_FIELD(attrs, num_outputs), {0}};

static int axis_of(const graft_call *c, int rank) {
    return graft_resolve_axis(c->cx, rank, ((const attrs *)c->attrs)->axis);
}

static int64_t add_lengths(graft_ctx *cx, int64_t a, int64_t b) {
    return a == 0 ? b : b == 0 ? a : graft_dim_add(cx, a, b);
}

static graft_status infer_concat(graft_call *c) {
    GRAFT_REQUIRE(c->cx, c->n_in > 0, "there are no inputs");
    const graft_shape *first = &c->in[0].shape;
    for (int k = 1; k < c->n_in && first->rank < 0; k++) first = &c->in[k].shape;
    graft_shape y = *first;
    if (y.rank < 0) return graft_declare_moved(c, y);
    int axis = axis_of(c, y.rank);
    GRAFT_TRY(graft_ctx_status(c->cx));
    int64_t length = 0;
    for (int k = 0; k < c->n_in; k++) {
        graft_shape x = c->in[k].shape;
        length = add_lengths(c->cx, length, x.rank == y.rank ? x.dims[axis] : GRAFT_UNKNOWN);
        x.dims[axis] = y.dims[axis];
        GRAFT_REQUIRE(c->cx, graft_shape_merge(&y, &x),
                      "the shapes %s and %s cannot be joined along axis %d",
                      graft_shape_text(first).text, graft_shape_text(&c->in[k].shape).text, axis);
    }
    y.dims[axis] = length;
    return graft_declare_moved(c, y);
}

static graft_status each_input(graft_call *c, int first, graft_window_fn *visit) {
    int axis = axis_of(c, c->out[0].shape.rank);
    int64_t start[GRAFT_MAX_RANK] = {0};
    for (int k = 0; k < c->n_in; k++) {
        if (k >= first) visit(c, k, start);
        start[axis] += c->in[k].shape.dims[axis];
    }
    return GRAFT_OK;
}

/* The output may start where the first input does, as a cache that is bound over its past. */
static graft_status concat(graft_call *c) {
    bool in_place = c->out[0].data == c->in[0].data;
    if (in_place) {
        const graft_shape *shape = &c->out[0].shape;
        size_t rows = (size_t)graft_shape_product(shape, 0, axis_of(c, shape->rank));
        size_t old = graft_tensor_bytes(&c->in[0]) / rows,
               pitch = graft_tensor_bytes(&c->out[0]) / rows;
        GRAFT_TRY(graft_grow_rows(
            c->cx, &(graft_growth){c->out[0].data, c->in[0].data, rows, pitch, old, old}));
    }
    return each_input(c, in_place, graft_write_window);
}

static graft_status prepare_concat(graft_call *c) {
    graft_allow_in_place(c, 0, 0);
    return each_input(c, 0, graft_place_window);
}

static int64_t part_length(const graft_call *c, int64_t whole, int part) {
    const attrs *a = c->attrs;
    if (a->split.len) return graft_dim_from_attr(c->cx, "split", a->split.data[part]);
    if (a->num_outputs == 0 || whole < 0) return graft_dim_divide(c->cx, whole, c->n_out);
    int64_t length = (whole + c->n_out - 1) / c->n_out;
    return GRAFT_MAX(0, GRAFT_MIN(length, whole - part * length));
}

static graft_status infer_split(graft_call *c) {
    const attrs *a = c->attrs;
    GRAFT_REQUIRE(c->cx, c->n_out > 0, "there are no outputs");
    GRAFT_REQUIRE(c->cx, a->split.len == 0 || a->split.len == (size_t)c->n_out,
                  "'split' has %zu values for %d outputs", a->split.len, c->n_out);
    GRAFT_REQUIRE(c->cx, a->num_outputs == 0 || a->num_outputs == c->n_out,
                  "'num_outputs' is %" PRId64 ", but there are %d outputs", a->num_outputs,
                  c->n_out);
    graft_shape y = c->in[0].shape;
    int axis = y.rank < 0 ? 0 : axis_of(c, y.rank);
    int64_t whole = y.rank <= 0 ? GRAFT_UNKNOWN : y.dims[axis], sum = 0;
    for (int k = 0; k < c->n_out; k++) {
        y.dims[axis] = part_length(c, whole, k);
        sum = graft_dim_add(c->cx, sum, y.dims[axis]);
        GRAFT_TRY(graft_ctx_status(c->cx));
        GRAFT_TRY(graft_declare_output(c, k, c->in[0].dtype, y));
    }
    GRAFT_REQUIRE(c->cx, !graft_dims_differ(sum, whole),
                  "'split' adds up to %" PRId64 ", but axis %d has length %" PRId64, sum, axis,
                  whole);
    return GRAFT_OK;
}

static graft_status each_output(graft_call *c, graft_window_fn *visit) {
    int axis = axis_of(c, c->in[0].shape.rank);
    int64_t start[GRAFT_MAX_RANK] = {0};
    for (int k = 0; k < c->n_out; k++) {
        visit(c, k, start);
        start[axis] += part_length(c, c->in[0].shape.dims[axis], k);
    }
    return graft_ctx_status(c->cx);
}

static graft_status split(graft_call *c) { return each_output(c, graft_read_window); }
static graft_status prepare_split(graft_call *c) { return each_output(c, graft_alias_window); }

const graft_op graft_ops_concat[] = {
    {"Concat", GRAFT_JOINED_INPUTS, GRAFT_MOVED_OUTPUT, concat_fields, infer_concat, concat,
     prepare_concat, .flags = GRAFT_OP_ANY_SHAPE | GRAFT_OP_MOVES | GRAFT_OP_RESIZES},
    {"Split", GRAFT_MOVED_INPUT, GRAFT_CUT_OUTPUTS, split_fields, infer_split, split, prepare_split,
     .flags = GRAFT_OP_ANY_SHAPE | GRAFT_OP_MOVES | GRAFT_OP_RESIZES},
    {0}};
