/* GridSample, and AffineGrid, which makes its grids. */
#include "cpu/kernels/elementwise/cast.h"
#include "ops/choice.h"
#include "ops/sampling/sampler.h"

typedef struct {
    const char *mode, *padding_mode;
    bool align_corners;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, mode),
                                     GRAFT_FIELD(attrs, padding_mode),
                                     GRAFT_FIELD(attrs, align_corners),
                                     {0}};

enum { LINEAR, NEAREST, CUBIC };
static const char *const modes[] = {"linear", "nearest", "cubic", NULL};
enum { ZEROS, BORDER, REFLECTION };
static const char *const paddings[] = {"zeros", "border", "reflection", NULL};

typedef struct grid {
    int mode, padding, rank; /* the rank is spatial */
    bool align_corners;
    const int64_t *dims;
    size_t points, x_batch, y_batch; /* of one image */
    const float *narrow;             /* the coordinates are in one of these */
    const double *wide;
} grid;

static grid read_modes(graft_call *c) {
    const attrs *a = c->attrs;
    return (grid){.mode = graft_choose(c->cx, "mode", a->mode, modes),
                  .padding = graft_choose(c->cx, "padding_mode", a->padding_mode, paddings),
                  .rank = c->in[0].shape.rank - 2,
                  .align_corners = a->align_corners,
                  .dims = c->in[0].shape.dims + 2};
}

static graft_status infer(graft_call *c) {
    const graft_shape *x = &c->in[0].shape, *at = &c->in[1].shape;
    grid g = read_modes(c);
    GRAFT_REQUIRE(c->cx,
                  x->rank > 2 && at->rank == x->rank &&
                      !graft_dims_differ(x->dims[0], at->dims[0]) &&
                      !graft_dims_differ(at->dims[at->rank - 1], g.rank),
                  "a grid of shape %s does not fit an input of shape %s", graft_shape_text(at).text,
                  graft_shape_text(x).text);
    GRAFT_REQUIRE(c->cx, g.mode == NEAREST || c->in[0].dtype != GRAFT_STRING,
                  "strings cannot be interpolated");
    graft_shape y = *x;
    for (int i = 0; i < g.rank; i++) y.dims[2 + i] = at->dims[1 + i];
    return graft_declare_output(c, 0, c->in[0].dtype, y);
}

/* Brings a coordinate onto the axis, unless the padding is zeros. NaN becomes 0. */
static double pad(const grid *g, double at, int64_t length) {
    double last = (double)(length - 1);
    if (g->padding == ZEROS || (at >= 0 && at <= last)) return at;
    if (g->padding == REFLECTION) {
        double margin = g->align_corners ? 0 : 0.5, width = last + 2 * margin;
        double phase = fmod(fabs(at + margin), 2 * width);
        at = (phase > width ? 2 * width - phase : phase) - margin;
    }
    return fmin(fmax(at, 0), last);
}

static size_t tap_at(double position, double weight, int64_t length, graft_tap *tap) {
    if (!(position >= 0 && position < (double)length)) return 0;
    *tap = (graft_tap){(int64_t)position, weight};
    return 1;
}

static double pixel_at(const grid *g, double unit, int64_t length) {
    double n = (double)length;
    return g->align_corners ? (unit + 1) / 2 * (n - 1) : ((unit + 1) * n - 1) / 2;
}

/* The usual case: the four taps of a linear sample, if all lie on the image. */
static bool inner_taps(const grid *g, const float *units, graft_tap *taps) {
    int64_t height = g->dims[0], width = g->dims[1];
    double x = pixel_at(g, units[0], width), y = pixel_at(g, units[1], height);
    if (!(x >= 0 && x < (double)(width - 1) && y >= 0 && y < (double)(height - 1))) return false;
    int64_t corner = (int64_t)y * width + (int64_t)x;
    double right = x - (double)(int64_t)x, below = y - (double)(int64_t)y;
    taps[0] = (graft_tap){corner, (1 - below) * (1 - right)};
    taps[1] = (graft_tap){corner + 1, (1 - below) * right};
    taps[2] = (graft_tap){corner + width, below * (1 - right)};
    taps[3] = (graft_tap){corner + width + 1, below * right};
    return true;
}

static size_t axis_taps(const grid *g, double unit, int64_t length, graft_tap *taps) {
    double at = pixel_at(g, unit, length);
    if (g->mode == LINEAR) return graft_taps_linear(pad(g, at, length), length, taps);
    if (g->mode == NEAREST) { /* a tie in the grid's own precision is a tie */
        double nearest = nearbyint(g->narrow ? (double)(float)at : at);
        return tap_at(pad(g, nearest, length), 1, length, taps);
    }
    size_t count = 0;
    for (int k = -1; k <= 2; k++) {
        double position = floor(at) + k, weight = graft_cubic_weight(position - at, -0.75);
        count += tap_at(pad(g, position, length), weight, length, taps + count);
    }
    return count;
}

static graft_point locate(const void *arg, size_t point, graft_tap *taps) {
    const grid *g = arg;
    size_t image = point / g->points, count = 1;
    graft_point result = {image * g->x_batch, image * g->y_batch + point % g->points, 4};
    if (g->mode == LINEAR && g->rank == 2 && g->narrow &&
        inner_taps(g, g->narrow + 2 * point, taps))
        return result;
    taps[0] = (graft_tap){0, 1};
    for (int axis = 0; axis < g->rank; axis++) { /* a grid lists the last axis first */
        size_t i = (point + 1) * (size_t)g->rank - 1 - (size_t)axis;
        graft_tap along[4];
        size_t n = axis_taps(g, g->narrow ? g->narrow[i] : g->wide[i], g->dims[axis], along);
        count = graft_taps_cross(taps, count, along, n, g->dims[axis]);
    }
    result.taps = count;
    return result;
}

static graft_status reference(graft_call *c) {
    const graft_shape *x = &c->in[0].shape, *y = &c->out[0].shape;
    size_t channels = (size_t)x->dims[1], plane = (size_t)graft_shape_product(x, 2, x->rank);
    grid g = read_modes(c);
    g.points = (size_t)graft_shape_product(y, 2, y->rank);
    g.x_batch = channels * plane;
    g.y_batch = channels * g.points;
    if (c->in[1].dtype == GRAFT_F64)
        g.wide = c->in[1].data;
    else
        g.narrow = graft_widen(c->cx, &c->in[1], GRAFT_F32);
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_sampler sampler = {.points = (size_t)x->dims[0] * g.points,
                             .max_taps = (size_t)1 << (g.mode == CUBIC ? 2 * g.rank : g.rank),
                             .channels = channels,
                             .x_stride = plane,
                             .y_stride = g.points,
                             .copies = g.mode == NEAREST,
                             .locate = locate,
                             .arg = &g};
    return graft_sample(c->cx, &sampler, &c->in[0], &c->out[0]);
}

typedef struct {
    graft_ints size;
    bool align_corners;
} affine_attrs;
static const graft_field affine_fields[] = {
    GRAFT_FIELD(affine_attrs, size), GRAFT_FIELD(affine_attrs, align_corners), {0}};

static graft_status infer_affine(graft_call *c) {
    graft_ints size = ((const affine_attrs *)c->attrs)->size;
    const graft_shape *theta = &c->in[0].shape;
    GRAFT_REQUIRE(c->cx, size.len == 4 || size.len == 5, "size has %zu values, not 4 or 5",
                  size.len);
    int64_t rank = (int64_t)size.len - 2;
    graft_shape expected = GRAFT_SHAPE(size.data[0], rank, rank + 1), y = GRAFT_SHAPE(size.data[0]);
    GRAFT_REQUIRE(c->cx, graft_shape_equal(theta, &expected), "theta has shape %s, not %s",
                  graft_shape_text(theta).text, graft_shape_text(&expected).text);
    for (size_t i = 2; i < size.len; i++) {
        GRAFT_REQUIRE(c->cx, size.data[i] >= 0, "size has a negative value");
        graft_shape_append(c->cx, &y, size.data[i]);
    }
    graft_shape_append(c->cx, &y, rank);
    return graft_declare_output(c, 0, c->in[0].dtype, y);
}

/* Where pixel `i` of `n` lies in [-1, 1]. */
static double unit_coordinate(size_t i, size_t n, bool align_corners) {
    if (!align_corners) return (double)(2 * i + 1) / (double)n - 1;
    return n > 1 ? (double)(2 * i) / (double)(n - 1) - 1 : -1;
}

static graft_status reference_affine(graft_call *c) {
    const affine_attrs *a = c->attrs;
    const double *theta = graft_widen(c->cx, &c->in[0], GRAFT_F64);
    double *y = graft_wide_output(c->cx, &c->out[0], GRAFT_F64);
    if (!theta || !y) return graft_ctx_status(c->cx);
    size_t rank = a->size.len - 2, points = graft_tensor_count(&c->out[0]) / rank;
    size_t width = (size_t)a->size.data[a->size.len - 1];
    double *across = graft_scratch(c->cx, width, sizeof *across);
    if (!across) return graft_ctx_status(c->cx);
    for (size_t i = 0; i < width; i++) across[i] = unit_coordinate(i, width, a->align_corners);
    for (size_t line = 0; line < points / width; line++) {
        double base[3] = {0};
        size_t rest = line;
        for (size_t k = 1; k < rank; k++) {
            size_t n = (size_t)a->size.data[a->size.len - 1 - k];
            base[k] = unit_coordinate(rest % n, n, a->align_corners);
            rest /= n;
        }
        for (size_t i = 0; i < rank; i++) {
            const double *row = theta + (rest * rank + i) * (rank + 1);
            double sum = row[rank], slope = row[0], *to = y + line * width * rank + i;
            for (size_t k = 1; k < rank; k++) sum += row[k] * base[k];
            for (size_t k = 0; k < width; k++) to[k * rank] = sum + slope * across[k];
        }
    }
    graft_cast_output(c->cx, &c->out[0], GRAFT_F64, y);
    return GRAFT_OK;
}

const graft_op graft_ops_grid_sample[] = {
    {"GridSample", .inputs = GRAFT_PORTS({"x", GRAFT_SAMPLED_TYPES}, {"grid", GRAFT_FLOAT}),
     .outputs = GRAFT_PORTS({"y", GRAFT_SAMPLED_TYPES}), .fields = fields, .infer = infer,
     .reference = reference, .flags = GRAFT_OP_SYMBOLIC},
    {"AffineGrid", .inputs = GRAFT_PORTS({"theta", GRAFT_FLOAT}),
     .outputs = GRAFT_PORTS({"grid", GRAFT_FLOAT}), .fields = affine_fields, .infer = infer_affine,
     .reference = reference_affine},
    {0}};
