/* AdaptiveAvgPool2d and AdaptiveMaxPool2d, as in PyTorch: the output's size decides the windows. */
#include "ops/ascend/ascend.h"

typedef struct {
    graft_ints output_size;
    graft_dtype argmax_type;
} attrs;
static const graft_field average_fields[] = {GRAFT_FIELD(attrs, output_size), {0}};
static const graft_field maximum_fields[] = {
    GRAFT_FIELD(attrs, output_size), GRAFT_FIELD_OR(attrs, argmax_type, GRAFT_I32), {0}};

static bool is_maximum(const graft_call *c) { return *(const bool *)c->variant; }

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    graft_shape y = c->in[0].shape;
    GRAFT_REQUIRE(c->cx, y.rank == 3 || y.rank == 4, "x has rank %d, not 3 or 4", y.rank);
    GRAFT_REQUIRE(c->cx, a->output_size.len == 2, "'output_size' has %zu values, not 2",
                  a->output_size.len);
    int64_t pixels = graft_shape_product(&y, y.rank - 2, y.rank);
    GRAFT_REQUIRE(c->cx, pixels != 0 && pixels <= INT32_MAX, "the images of %s are %s",
                  graft_shape_text(&y).text, pixels ? "too large" : "empty");
    for (int i = 0; i < 2; i++) {
        int64_t size = y.dims[y.rank - 2 + i] = a->output_size.data[i];
        GRAFT_REQUIRE(c->cx, size >= 0 && size <= INT32_MAX,
                      "%" PRId64 " is out of range in 'output_size'", size);
    }
    if (is_maximum(c)) GRAFT_TRY(graft_declare_output(c, 1, a->argmax_type, y));
    return graft_declare_output(c, 0, c->in[0].dtype, y);
}

/* The input rows, or columns, that one of the output covers. */
typedef struct range {
    int64_t begin, end;
} range;

typedef struct job {
    const graft_call *c;
    const float *x;
    float *y;
    const int64_t *in, *out; /* height and width */
    range *rows, *columns;
} job;

static range *cover(graft_ctx *cx, int64_t in, int64_t out) {
    range *ranges = graft_scratch(cx, (size_t)out, sizeof *ranges);
    for (int64_t i = 0; ranges && i < out; i++)
        ranges[i] = (range){i * in / out, ((i + 1) * in + out - 1) / out};
    return ranges;
}

static float mean(const float *x, int64_t width, range rows, range columns) {
    double sum = 0;
    for (int64_t h = rows.begin; h < rows.end; h++)
        for (int64_t w = columns.begin; w < columns.end; w++) sum += x[h * width + w];
    return (float)(sum / (double)((rows.end - rows.begin) * (columns.end - columns.begin)));
}

/* The first maximum, or the first NaN. */
static int64_t find_maximum(const float *x, int64_t width, range rows, range columns) {
    int64_t best = rows.begin * width + columns.begin;
    for (int64_t h = rows.begin; h < rows.end; h++)
        for (int64_t at = h * width + columns.begin; at < h * width + columns.end; at++) {
            if (isnan(x[at])) return at;
            if (x[at] > x[best]) best = at;
        }
    return best;
}

static void pool_planes(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    size_t at = begin * (size_t)(j->out[0] * j->out[1]);
    for (size_t plane = begin; plane < end; plane++) {
        const float *x = j->x + plane * (size_t)(j->in[0] * j->in[1]);
        for (int64_t h = 0; h < j->out[0]; h++)
            for (int64_t w = 0; w < j->out[1]; w++, at++) {
                if (!is_maximum(j->c)) {
                    j->y[at] = mean(x, j->in[1], j->rows[h], j->columns[w]);
                    continue;
                }
                int64_t best = find_maximum(x, j->in[1], j->rows[h], j->columns[w]);
                j->y[at] = x[best];
                if (graft_present(&j->c->out[1])) graft_store_int(&j->c->out[1], at, best);
            }
    }
}

static graft_status reference(graft_call *c) {
    int axis = c->in[0].shape.rank - 2;
    job j = {c, graft_widen(c->cx, &c->in[0], GRAFT_F32),
             graft_wide_output(c->cx, &c->out[0], GRAFT_F32), c->in[0].shape.dims + axis,
             .out = c->out[0].shape.dims + axis};
    j.rows = cover(c->cx, j.in[0], j.out[0]);
    j.columns = cover(c->cx, j.in[1], j.out[1]);
    GRAFT_TRY(graft_ctx_status(c->cx));
    GRAFT_TRY(graft_parallel_items(c->cx, (size_t)graft_shape_product(&c->in[0].shape, 0, axis),
                                   8 * (size_t)(j.in[0] * j.in[1]), pool_planes, &j));
    graft_narrow(&c->out[0], GRAFT_F32, j.y);
    return GRAFT_OK;
}

static const graft_port input[] = {{"x", GRAFT_ASCEND_FLOAT}, {0}};

const graft_op graft_ops_adaptive_pool[] = {
    {"AdaptiveAvgPool2d", input, GRAFT_PORTS({"y", GRAFT_ASCEND_FLOAT}), average_fields, infer,
     reference, .variant = &(const bool){false}, .flags = GRAFT_OP_SYMBOLIC},
    {"AdaptiveMaxPool2d", input,
     GRAFT_PORTS({"y", GRAFT_ASCEND_FLOAT}, {"argmax", GRAFT_INDEX | GRAFT_MAY_OMIT}),
     maximum_fields, infer, reference, .variant = &(const bool){true}, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
