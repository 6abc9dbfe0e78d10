/* From Resize's attributes to its output shape and its taps. */
#include "ops/choice.h"
#include "ops/sampling/resize.h"
#include "ops/sampling/sampler.h"

enum { NEAREST, LINEAR, CUBIC };
static const char *const modes[] = {"nearest", "linear", "cubic", NULL};

enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, TF_NEAREST, TF_CROP };
static const char *const transforms[] = {
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};

/* "legacy" is the rule before opset 11: down when enlarging, up when shrinking. */
enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL, LEGACY };
static const char *const roundings[] = {
    "round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "legacy", NULL};

enum { STRETCH, NOT_LARGER, NOT_SMALLER };
static const char *const policies[] = {"stretch", "not_larger", "not_smaller", NULL};

typedef struct span {
    int64_t in, out;
    double scale, start, end;
    double numerator, denominator; /* of the scale, which has rounded their quotient */
    bool listed;
} span;

typedef struct geometry {
    const graft_resize_attrs *attrs;
    int mode, transform, rounding, policy;
    int rank;
    span axes[GRAFT_MAX_RANK];
} geometry;

static graft_status set_length(graft_ctx *cx, span *s, double length) {
    GRAFT_REQUIRE(cx, length < (double)GRAFT_MAX_SIZE, "the scale %g is too large", s->scale);
    s->out = (int64_t)length;
    return GRAFT_OK;
}

static graft_status apply_scale(graft_ctx *cx, span *s, float scale) {
    GRAFT_REQUIRE(cx, scale > 0, "the scale %g is not positive", scale);
    s->scale = s->numerator = scale;
    if (scale == 1) return GRAFT_OK;
    s->out = GRAFT_UNKNOWN;
    if (s->in < 0) return GRAFT_OK;
    /* A fraction is applied in float32, where 10 * 0.7 is 7, as the model's author meant. */
    return set_length(cx, s, scale == floorf(scale) ? (double)s->in * scale : (float)s->in * scale);
}

static graft_status apply_size(graft_ctx *cx, span *s, int64_t size) {
    GRAFT_REQUIRE(cx, graft_is_symbol(size) || (size >= 0 && size < GRAFT_MAX_SIZE),
                  "the size %lld is out of range", (long long)size);
    s->out = size == GRAFT_ANY_VALUE ? GRAFT_UNKNOWN : size;
    if (s->in <= 0 || s->out < 0) return GRAFT_OK;
    s->numerator = (double)s->out;
    s->denominator = (double)s->in;
    s->scale = s->numerator / s->denominator;
    return GRAFT_OK;
}

static graft_status keep_aspect_ratio(graft_ctx *cx, geometry *g) {
    span tightest = {.scale = g->policy == NOT_LARGER ? INFINITY : -INFINITY};
    bool known = true;
    for (const span *s = g->axes; s < g->axes + g->rank; s++) {
        if (!s->listed) continue;
        known &= s->in >= 0 && s->out >= 0;
        if ((s->scale < tightest.scale) == (g->policy == NOT_LARGER)) tightest = *s;
    }
    for (span *s = g->axes; s < g->axes + g->rank; s++) {
        if (!s->listed) continue;
        s->scale = tightest.scale;
        s->numerator = tightest.numerator;
        s->denominator = tightest.denominator;
        s->out = GRAFT_UNKNOWN;
        if (known) GRAFT_TRY(set_length(cx, s, s->scale * (double)s->in + 0.5));
    }
    return GRAFT_OK;
}

static graft_status read_geometry(graft_call *c, geometry *g) {
    const graft_resize_attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape;
    graft_ctx *cx = c->cx;
    *g = (geometry){a, .rank = x->rank};
    g->mode = graft_choose(cx, "mode", a->mode, modes);
    g->transform = graft_choose(cx, "coordinate_transformation_mode",
                                a->coordinate_transformation_mode, transforms);
    g->rounding = graft_choose(cx, "nearest_mode", a->nearest_mode, roundings);
    g->policy = graft_choose(cx, "keep_aspect_ratio_policy", a->keep_aspect_ratio_policy, policies);
    graft_resolve_axes(cx, x->rank, a->axes);
    GRAFT_TRY(graft_ctx_status(cx));

    size_t n = a->axes.len ? a->axes.len : (size_t)x->rank;
    GRAFT_REQUIRE(cx, !a->scales.len || !a->sizes.len, "both scales and sizes are given");
    GRAFT_REQUIRE(cx, a->scales.len + a->sizes.len == n, "%zu scales or sizes for %zu axes",
                  a->scales.len + a->sizes.len, n);
    bool crops = g->transform == TF_CROP && a->roi.len;
    GRAFT_REQUIRE(cx, !crops || a->roi.len == 2 * n, "roi has %zu values for %zu axes", a->roi.len,
                  n);
    for (int i = 0; i < x->rank; i++)
        g->axes[i] = (span){x->dims[i], x->dims[i], 1, 0, 1, 1, 1, false};
    for (size_t i = 0; i < n; i++) {
        span *s = &g->axes[a->axes.len ? graft_resolve_axis(cx, x->rank, a->axes.data[i]) : (int)i];
        s->listed = true;
        if (crops) s->start = a->roi.data[i], s->end = a->roi.data[n + i];
        GRAFT_TRY(a->sizes.len ? apply_size(cx, s, a->sizes.data[i])
                               : apply_scale(cx, s, a->scales.data[i]));
    }
    return a->sizes.len && g->policy != STRETCH ? keep_aspect_ratio(cx, g) : GRAFT_OK;
}

graft_status graft_resize_shape(graft_call *c, graft_shape *shape) {
    geometry g;
    GRAFT_TRY(read_geometry(c, &g));
    GRAFT_REQUIRE(c->cx, g.mode == NEAREST || c->in[0].dtype != GRAFT_STRING,
                  "strings cannot be interpolated");
    *shape = c->in[0].shape;
    for (int i = 0; i < g.rank; i++) {
        GRAFT_REQUIRE(c->cx, g.axes[i].in != 0 || g.axes[i].out <= 0,
                      "axis %d is empty and cannot be enlarged", i);
        shape->dims[i] = g.axes[i].out;
    }
    return GRAFT_OK;
}

/* Which neighbour is nearest can hang on the last bit of a coordinate. Scales are float32, and so
 * is the arithmetic in the runtimes that models are checked against: there, each step rounds.
 * PyTorch's "floor" depends on that. Sizes give an exact ratio, whose ties go as the mode says. */
static bool rounds_steps(const geometry *g) {
    bool breaks_ties = g->rounding == PREFER_FLOOR || g->rounding == PREFER_CEIL;
    bool exact = g->attrs->sizes.len && (breaks_ties || g->transform == SYMMETRIC);
    return g->mode == NEAREST && !exact;
}

static double step(const geometry *g, double value) {
    return rounds_steps(g) ? (double)(float)value : value;
}

static double unscale(const geometry *g, const span *s, double x) {
    return rounds_steps(g) ? step(g, x / step(g, s->scale)) : x * s->denominator / s->numerator;
}

static double source_coordinate(const geometry *g, const span *s, double x) {
    double in = (double)s->in, out = (double)s->out, centred = unscale(g, s, x + 0.5);
    switch (g->transform) {
    case SYMMETRIC:
        if (!rounds_steps(g)) return unscale(g, s, x + 0.5 - out / 2) + (in - 1) / 2;
        return step(g, in / 2 * (1 - step(g, out / step(g, s->scale * in))) + centred - .5);
    case PYTORCH: return out > 1 ? centred - 0.5 : 0;
    case ALIGN_CORNERS: return out > 1 ? step(g, x * (in - 1) / (out - 1)) : 0;
    case ASYMMETRIC: return unscale(g, s, x);
    case TF_NEAREST: return centred;
    case TF_CROP:
        if (out <= 1) return (float)(0.5 * (s->start + s->end) * (in - 1));
        return (float)((s->start + x * (s->end - s->start) / (out - 1)) * (in - 1));
    default: return centred - 0.5;
    }
}

static double round_coordinate(const geometry *g, const span *s, double at) {
    switch (g->rounding) {
    case PREFER_FLOOR: return ceil(at - 0.5);
    case PREFER_CEIL: return floor(at + 0.5);
    case FLOOR: return floor(at);
    case CEIL: return ceil(at);
    default: return s->scale < 1 ? ceil(at) : floor(at);
    }
}

static size_t clamp_index(const span *s, double at) {
    return (size_t)fmin(fmax(at, 0), (double)(s->in - 1));
}

/* Antialiasing widens the filter by the inverse of this. */
static double filter_scale(const geometry *g, const span *s) {
    return g->attrs->antialias ? fmin(s->scale, 1) : 1;
}

static void weigh(const geometry *g, const span *s, double at, size_t taps, size_t *index,
                  double *weight) {
    double first = floor(at) + 1 - (double)taps / 2, sum = 0;
    for (size_t t = 0; t < taps; t++) {
        double position = first + (double)t, distance = (position - at) * filter_scale(g, s);
        index[t] = clamp_index(s, position);
        weight[t] = g->mode == LINEAR ? fmax(1 - fabs(distance), 0)
                                      : graft_cubic_weight(distance, g->attrs->cubic_coeff_a);
        if (g->attrs->exclude_outside && position != (double)index[t]) weight[t] = 0;
        sum += weight[t];
    }
    for (size_t t = 0; t < taps && sum != 0; t++) weight[t] /= sum;
}

static graft_status tabulate_axis(graft_call *c, graft_allocate_fn *allocate, const geometry *g,
                                  const span *s, graft_resize_axis *axis) {
    *axis = (graft_resize_axis){.in = (size_t)s->in, .out = (size_t)s->out};
    bool whole = s->start == 0 && s->end == 1;
    if (s->scale == 1 && whole) return GRAFT_OK;
    double radius = ceil((g->mode == LINEAR ? 1 : 2) / filter_scale(g, s));
    size_t taps = axis->taps = g->mode == NEAREST ? 1 : 2 * (size_t)radius;
    axis->index = allocate(c, axis->out, taps * sizeof *axis->index);
    axis->weight = allocate(c, axis->out, taps * sizeof *axis->weight);
    if (!whole) axis->outside = allocate(c, axis->out, sizeof *axis->outside);
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (size_t i = 0; i < axis->out; i++) {
        double at = source_coordinate(g, s, (double)i);
        if (!whole) axis->outside[i] = !(at >= 0 && at <= (double)(s->in - 1));
        if (!whole && axis->outside[i]) at = 0;
        if (g->mode == NEAREST)
            axis->index[i] = clamp_index(s, round_coordinate(g, s, at)), axis->weight[i] = 1;
        else
            weigh(g, s, at, taps, axis->index + i * taps, axis->weight + i * taps);
    }
    return GRAFT_OK;
}

graft_status graft_resize_tabulate(graft_call *c, graft_allocate_fn *allocate,
                                   graft_resize_tables *tables) {
    geometry g;
    GRAFT_TRY(read_geometry(c, &g));
    tables->rank = g.rank;
    bool interpolates = false;
    for (int i = 0; i < g.rank; i++) {
        GRAFT_TRY(tabulate_axis(c, allocate, &g, &g.axes[i], &tables->axes[i]));
        interpolates |= tables->axes[i].taps > 1;
    }
    tables->nearest = !interpolates;
    return GRAFT_OK;
}
