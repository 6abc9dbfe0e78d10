/* Ascend's PhonySplit and PhonyConcat: a tensor as a grid of equal windows. */
#include "ops/move/move.h"

typedef struct {
    graft_ints split_dim, num_split;
    bool keep_output_offset;
} split_attrs;
static const graft_field split_fields[] = {GRAFT_FIELD(split_attrs, split_dim),
                                           GRAFT_FIELD(split_attrs, num_split),
                                           GRAFT_FIELD_OR(split_attrs, keep_output_offset, 1),
                                           {0}};

typedef struct {
    graft_ints concat_dim, N;
    bool keep_input_offset;
} concat_attrs;
static const graft_field concat_fields[] = {GRAFT_FIELD(concat_attrs, concat_dim),
                                            GRAFT_FIELD(concat_attrs, N),
                                            GRAFT_FIELD_OR(concat_attrs, keep_input_offset, 1),
                                            {0}};

typedef struct grid {
    const char *axes_name, *counts_name, *windows_name;
    graft_ints axes, counts;
    int windows;
    bool last_is_fastest;
} grid;

static grid split_grid(const graft_call *c) {
    const split_attrs *a = c->attrs;
    return (grid){"split_dim", "num_split", "outputs", a->split_dim, a->num_split, c->n_out, true};
}

static grid concat_grid(const graft_call *c) {
    const concat_attrs *a = c->attrs;
    return (grid){"concat_dim", "N", "inputs", a->concat_dim, a->N, c->n_in, false};
}

/* Checks a grid and gives the shape on its other side: `scale` divides or multiplies. */
static graft_status cross_grid(graft_ctx *cx, grid g, graft_shape *shape,
                               int64_t (*scale)(graft_ctx *, int64_t, int64_t)) {
    GRAFT_REQUIRE(cx, g.axes.len == g.counts.len, "'%s' and '%s' have different lengths (%zu, %zu)",
                  g.axes_name, g.counts_name, g.axes.len, g.counts.len);
    int64_t product = 1;
    for (size_t i = 0; i < g.counts.len; i++) {
        GRAFT_REQUIRE(cx, g.counts.data[i] >= 1, "'%s' holds %" PRId64 ", which is below 1",
                      g.counts_name, g.counts.data[i]);
        if (__builtin_mul_overflow(product, g.counts.data[i], &product)) product = INT64_MAX;
    }
    GRAFT_REQUIRE(cx, product == g.windows, "the product of '%s' is not the number of %s (%d)",
                  g.counts_name, g.windows_name, g.windows);
    for (size_t i = 0; i < g.axes.len && shape->rank >= 0; i++) {
        int axis = graft_resolve_axis(cx, shape->rank, g.axes.data[i]);
        GRAFT_TRY(graft_ctx_status(cx));
        if (g.counts.data[i] > 1)
            shape->dims[axis] = scale(cx, shape->dims[axis], g.counts.data[i]);
    }
    return graft_ctx_status(cx);
}

static void visit_window(graft_call *c, grid g, const graft_shape *window, int index, int position,
                         graft_window_fn *visit) {
    int64_t start[GRAFT_MAX_RANK] = {0}, rest = position;
    graft_shape extent = *window;
    for (size_t i = 0; i < g.axes.len && rest; i++) {
        size_t cut = g.last_is_fastest ? g.axes.len - 1 - i : i;
        int axis = graft_resolve_axis(c->cx, extent.rank, g.axes.data[cut]);
        start[axis] += rest % g.counts.data[cut] * extent.dims[axis];
        extent.dims[axis] *= g.counts.data[cut];
        rest /= g.counts.data[cut];
    }
    visit(c, index, start);
}

static graft_status infer_split(graft_call *c) {
    graft_shape y = c->in[0].shape;
    GRAFT_TRY(cross_grid(c->cx, split_grid(c), &y, graft_dim_divide));
    for (int k = 0; k < c->n_out; k++) GRAFT_TRY(graft_declare_output(c, k, c->in[0].dtype, y));
    return GRAFT_OK;
}

static graft_status each_output(graft_call *c, graft_window_fn *visit) {
    bool apart = ((const split_attrs *)c->attrs)->keep_output_offset;
    for (int k = 0; k < c->n_out; k++)
        if (graft_present(&c->out[k]))
            visit_window(c, split_grid(c), &c->out[k].shape, k, apart ? k : 0, visit);
    return GRAFT_OK;
}

static graft_status split(graft_call *c) { return each_output(c, graft_read_window); }
static graft_status prepare_split(graft_call *c) { return each_output(c, graft_alias_window); }

static graft_status infer_concat(graft_call *c) {
    GRAFT_REQUIRE(c->cx, c->n_in > 0, "there are no inputs");
    if (c->n_in > 1 && !((const concat_attrs *)c->attrs)->keep_input_offset)
        return graft_fail(c->cx, GRAFT_UNSUPPORTED,
                          "keep_input_offset=0 has no portable meaning with more than one input");
    graft_shape y = c->in[0].shape;
    for (int k = 1; k < c->n_in; k++)
        GRAFT_REQUIRE(c->cx, graft_shape_merge(&y, &c->in[k].shape),
                      "the inputs must have one shape, but input %d is %s and input 0 is %s", k,
                      graft_shape_text(&c->in[k].shape).text,
                      graft_shape_text(&c->in[0].shape).text);
    GRAFT_TRY(cross_grid(c->cx, concat_grid(c), &y, graft_dim_mul));
    return graft_declare_moved(c, y);
}

static graft_status each_input(graft_call *c, graft_window_fn *visit) {
    for (int k = 0; k < c->n_in; k++) visit_window(c, concat_grid(c), &c->in[k].shape, k, k, visit);
    return GRAFT_OK;
}

static graft_status concat(graft_call *c) { return each_input(c, graft_write_window); }
static graft_status prepare_concat(graft_call *c) { return each_input(c, graft_place_window); }

const graft_op graft_ops_phony[] = {
    {"PhonySplit", GRAFT_MOVED_INPUT, GRAFT_CUT_OUTPUTS, split_fields, infer_split, split,
     prepare_split, .flags = GRAFT_OP_ANY_SHAPE},
    {"PhonyConcat", GRAFT_JOINED_INPUTS, GRAFT_MOVED_OUTPUT, concat_fields, infer_concat, concat,
     prepare_concat, .flags = GRAFT_OP_ANY_SHAPE},
    {0}};
