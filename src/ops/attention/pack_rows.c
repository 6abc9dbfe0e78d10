/* PackRows and UnpackRows. The batch is the first axis, and the tokens are along `axis`. */
#include "cpu/kernels/move/copy.h"
#include "ops/attention/live_rows.h"

typedef struct attrs {
    int64_t axis;
    int64_t rank;       /* PackRows: its input broadcasts to this rank, and over texts and tokens */
    double fill;        /* UnpackRows: for the rows that were left out */
    bool fills_padding; /* and for padding that was computed all the same */
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, axis),
                                     GRAFT_FIELD(attrs, rank),
                                     GRAFT_FIELD(attrs, fill),
                                     GRAFT_FIELD(attrs, fills_padding),
                                     {0}};

enum { X, LIVE };

graft_status graft_row_grid_of(graft_ctx *cx, const graft_tensor *live, graft_row_grid *g) {
    const graft_shape *grid = &live[0].shape, *rows = &live[1].shape;
    GRAFT_REQUIRE(cx, grid->rank == 2 && rows->rank == 1, "'live' or 'rows' has the wrong rank");
    *g = (graft_row_grid){grid->dims[0], grid->dims[1], rows->dims[0],
                          graft_shape_is_static(grid) && rows->dims[0] >= 0, false};
    g->packed = g->known && g->rows != g->batch * g->tokens;
    return GRAFT_OK;
}

const graft_row_span *graft_row_spans(graft_ctx *cx, const graft_tensor *live) {
    int64_t batch = live->shape.dims[0], tokens = live->shape.dims[1], at = 0, b = 0;
    const int64_t *rows = live[1].data, count = live[1].shape.dims[0];
    graft_row_span *spans = graft_scratch(cx, (size_t)batch, sizeof *spans);
    for (; spans && b < batch && at < count; b++) {
        int64_t first = rows[at], start = at;
        if (first < b * tokens || first >= (b + 1) * tokens) break;
        while (at < count && rows[at] == first + at - start && rows[at] < (b + 1) * tokens) at++;
        spans[b] = (graft_row_span){first - b * tokens, start, at - start};
    }
    if (b == batch && at == count) return spans;
    graft_fail(cx, GRAFT_INVALID, "'rows' does not hold one span for each text");
    return NULL;
}

static graft_shape aligned(const graft_shape *shape, int64_t rank) {
    graft_shape wider = {.rank = (int)rank};
    for (int i = 0, lead = wider.rank - shape->rank; i < wider.rank; i++)
        wider.dims[i] = i < lead ? 1 : shape->dims[i - lead];
    return wider;
}

static graft_status infer_pack(graft_call *c) {
    const attrs *a = c->attrs;
    graft_row_grid g;
    GRAFT_TRY(graft_row_grid_of(c->cx, &c->in[LIVE], &g));
    GRAFT_REQUIRE(c->cx,
                  a->axis > 0 && a->axis < a->rank && a->rank >= c->in[X].shape.rank &&
                      a->rank <= GRAFT_MAX_RANK,
                  "its attributes do not fit its input");
    graft_shape y = aligned(&c->in[X].shape, a->rank);
    int64_t *texts = &y.dims[0], *tokens = &y.dims[a->axis];
    GRAFT_REQUIRE(c->cx,
                  !g.packed || ((*texts == 1 || !graft_dims_differ(*texts, g.batch)) &&
                                (*tokens == 1 || !graft_dims_differ(*tokens, g.tokens))),
                  "shape %s does not fit the padded batch %s; disable the pass skip_padding if it "
                  "is meant to enlarge that",
                  graft_shape_text(&y).text, graft_shape_text(&c->in[LIVE].shape).text);
    if (!g.known) *texts = *tokens = GRAFT_UNKNOWN;
    if (g.packed) *texts = 1, *tokens = g.rows;
    return graft_declare_output(c, 0, c->in[X].dtype, y);
}

static graft_status infer_unpack(graft_call *c) {
    const attrs *a = c->attrs;
    graft_row_grid g;
    graft_shape y = c->in[X].shape;
    GRAFT_TRY(graft_row_grid_of(c->cx, &c->in[LIVE], &g));
    GRAFT_REQUIRE(c->cx,
                  a->axis > 0 && a->axis < y.rank &&
                      !(g.packed && (graft_dims_differ(y.dims[0], 1) ||
                                     graft_dims_differ(y.dims[a->axis], g.rows))),
                  "its input does not hold the packed rows");
    if (g.packed || !g.known) y.dims[0] = g.batch, y.dims[a->axis] = g.tokens;
    return graft_declare_output(c, 0, c->in[X].dtype, y);
}

/* One text of a tensor, as [outer, tokens, inner]. The strides are in elements. */
typedef struct text_view {
    int64_t outer, inner, text, line, token;
} text_view;

static text_view view_of(const graft_shape *s, int axis) {
    int64_t outer = graft_shape_product(s, 1, axis), tokens = s->dims[axis];
    int64_t inner = graft_shape_product(s, axis + 1, s->rank);
    return (text_view){outer, inner, s->dims[0] > 1 ? outer * tokens * inner : 0, tokens * inner,
                       tokens > 1 ? inner : 0};
}

static graft_status copy_spans(graft_call *c, const graft_shape *x, bool packing) {
    int axis = (int)((const attrs *)c->attrs)->axis;
    const graft_row_span *spans = graft_row_spans(c->cx, &c->in[LIVE]);
    if (!spans) return graft_ctx_status(c->cx);
    text_view from = view_of(x, axis), to = view_of(&c->out[0].shape, axis);
    int64_t size = (int64_t)graft_dtype_size(c->in[X].dtype);
    for (int64_t b = 0; b < c->in[LIVE].shape.dims[0]; b++) {
        graft_row_span s = spans[b];
        int64_t source = packing ? b * from.text + s.token * from.token : s.row * from.token;
        int64_t target = packing ? s.row * to.token : b * to.text + s.token * to.token;
        graft_copy_axis loops[] = {
            {to.outer, to.line, from.line}, {s.count, to.inner, from.token}, {to.inner, 1, 1}};
        graft_copy_strided(c->cx, (char *)c->out[0].data + target * size,
                           (const char *)c->in[X].data + source * size, (size_t)size, loops, 3);
    }
    return GRAFT_OK;
}

static bool is_packed(const graft_call *c) {
    return graft_tensor_count(&c->in[LIVE]) != graft_tensor_count(&c->in[LIVE + 1]);
}

static graft_status copy_all(graft_call *c) {
    graft_copy_bytes(c->cx, c->out[0].data, c->in[X].data, graft_tensor_bytes(&c->in[X]));
    return GRAFT_OK;
}

static graft_status pack(graft_call *c) {
    graft_shape x = aligned(&c->in[X].shape, ((const attrs *)c->attrs)->rank);
    return is_packed(c) ? copy_spans(c, &x, true) : copy_all(c);
}

static graft_status unpack(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_tensor *y = &c->out[0];
    const int64_t batch = c->in[LIVE].shape.dims[0], tokens = c->in[LIVE].shape.dims[1];
    GRAFT_TRY(is_packed(c) ? copy_spans(c, &c->in[X].shape, false) : copy_all(c));
    if (y->shape.dims[0] != batch || y->shape.dims[a->axis] != tokens) return GRAFT_OK;
    const graft_row_span *spans = graft_row_spans(c->cx, &c->in[LIVE]);
    if (!spans) return graft_ctx_status(c->cx);

    uint64_t element;
    size_t size = graft_dtype_size(y->dtype);
    graft_convert(y->dtype, &element, GRAFT_F64, &a->fill, 1);
    text_view v = view_of(&y->shape, (int)a->axis);
    for (int64_t line = 0; line < batch * v.outer; line++) {
        graft_row_span s = spans[line / v.outer];
        const bool *live = (const bool *)c->in[LIVE].data + line / v.outer * tokens;
        for (int64_t i = 0, start = 0; i <= tokens; i++) {
            if (i < tokens &&
                (i < s.token || i >= s.token + s.count || (a->fills_padding && !live[i])))
                continue;
            if (start < i)
                graft_fill(c->cx,
                           (char *)y->data + (size_t)(line * v.line + start * v.inner) * size,
                           &element, size, (size_t)((i - start) * v.inner));
            start = i + 1;
        }
    }
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    if (!is_packed(c) && ((const attrs *)c->attrs)->fills_padding)
        graft_allow_in_place(c, 0, X);
    else if (!is_packed(c))
        graft_alias_output(c, 0, X, 0);
    graft_use_kernel(c, "copy_spans", *(const bool *)c->variant ? pack : unpack, 0);
    return graft_ctx_status(c->cx);
}

static const graft_port inputs[] = {
    {"x", GRAFT_SCALAR_TYPES}, GRAFT_LIVE_PORT, GRAFT_ROWS_PORT, {0}};
static const graft_port outputs[] = {{"y", GRAFT_SCALAR_TYPES}, {0}};

const graft_op graft_ops_pack_rows[] = {{"PackRows", inputs, outputs, fields, infer_pack, pack,
                                         prepare, &(const bool){true}, GRAFT_OP_SYMBOLIC},
                                        {"UnpackRows", inputs, outputs, fields, infer_unpack,
                                         unpack, prepare, &(const bool){false}, GRAFT_OP_SYMBOLIC},
                                        {0}};
