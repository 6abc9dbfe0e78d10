/* Pooling regions of interest: RoiAlign and MaxRoiPool. */
#include "ops/choice.h"
#include "ops/sampling/sampler.h"

typedef struct {
    const char *mode, *coordinate_transformation_mode;
    int64_t output_height, output_width, sampling_ratio;
    double spatial_scale;
} attrs;
#define POOLING_FIELDS                                                               \
    GRAFT_FIELD_OR(attrs, output_height, 1), GRAFT_FIELD_OR(attrs, output_width, 1), \
        GRAFT_FIELD_OR(attrs, spatial_scale, 1)
static const graft_field pool_fields[] = {POOLING_FIELDS, {0}};
static const graft_field align_fields[] = {POOLING_FIELDS,
                                           GRAFT_FIELD(attrs, mode),
                                           GRAFT_FIELD(attrs, coordinate_transformation_mode),
                                           GRAFT_FIELD(attrs, sampling_ratio),
                                           {0}};

enum { MAX_SAMPLES = 1 << 14 }; /* along one side of a bin; bounds the time that a box can take */

static bool takes_maximum(graft_call *c) {
    const attrs *a = c->attrs;
    return graft_choose(c->cx, "mode", a->mode, (const char *const[]){"avg", "max", NULL}) == 1;
}

static bool is_half_pixel(graft_call *c) {
    const attrs *a = c->attrs;
    return graft_choose(c->cx, "coordinate_transformation_mode", a->coordinate_transformation_mode,
                        (const char *const[]){"half_pixel", "output_half_pixel", NULL}) == 0;
}

static graft_status infer_pooled(graft_call *c, int64_t columns) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape, *rois = &c->in[1].shape;
    GRAFT_REQUIRE(c->cx, x->rank == 4, "the input has rank %d, not 4", x->rank);
    GRAFT_REQUIRE(c->cx, rois->rank == 2 && !graft_dims_differ(rois->dims[1], columns),
                  "rois has shape %s, not [n,%d]", graft_shape_text(rois).text, (int)columns);
    GRAFT_REQUIRE(c->cx, a->output_height > 0 && a->output_width > 0,
                  "the pooled size is not positive");
    graft_shape y = GRAFT_SHAPE(rois->dims[0], x->dims[1], a->output_height, a->output_width);
    return graft_declare_output(c, 0, c->in[0].dtype, y);
}

static graft_status infer_align(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_shape *images = &c->in[2].shape;
    takes_maximum(c);
    is_half_pixel(c);
    GRAFT_TRY(infer_pooled(c, 4));
    GRAFT_REQUIRE(c->cx, a->sampling_ratio <= MAX_SAMPLES, "sampling_ratio is above %d",
                  MAX_SAMPLES);
    GRAFT_REQUIRE(
        c->cx, images->rank == 1 && !graft_dims_differ(images->dims[0], c->in[1].shape.dims[0]),
        "batch_indices has shape %s, not one index a region", graft_shape_text(images).text);
    return GRAFT_OK;
}

/* One side of a region, in pixels. */
typedef struct side {
    double start, bin;
    int64_t samples, length;
} side;

typedef struct region {
    size_t image;
    side y, x;
} region;

typedef struct pooling {
    const region *regions;
    size_t channels, plane, columns, bins;
} pooling;

static graft_status read_side(graft_call *c, size_t first, int axis, bool half_pixel, side *s) {
    const attrs *a = c->attrs;
    double low = graft_load(&c->in[1], first) * a->spatial_scale;
    double high = graft_load(&c->in[1], first + 2) * a->spatial_scale;
    double size = half_pixel ? high - low : fmax(high - low, 1);
    double bin = size / (double)c->out[0].shape.dims[axis];
    double samples = a->sampling_ratio > 0 ? (double)a->sampling_ratio : fmax(ceilf((float)bin), 0);
    GRAFT_REQUIRE(c->cx, samples <= MAX_SAMPLES, "region %zu is too large", first / 4);
    *s = (side){half_pixel ? low - 0.5 : low, bin, (int64_t)samples, c->in[0].shape.dims[axis]};
    return GRAFT_OK;
}

static graft_status read_regions(graft_call *c, region *regions) {
    bool half_pixel = is_half_pixel(c);
    for (size_t i = 0; i < (size_t)c->out[0].shape.dims[0]; i++) {
        int64_t image = graft_load_int(&c->in[2], i);
        GRAFT_REQUIRE(c->cx, image >= 0 && image < c->in[0].shape.dims[0],
                      "batch index %lld is out of range", (long long)image);
        regions[i].image = (size_t)image;
        GRAFT_TRY(read_side(c, 4 * i + 1, 2, half_pixel, &regions[i].y));
        GRAFT_TRY(read_side(c, 4 * i, 3, half_pixel, &regions[i].x));
    }
    return GRAFT_OK;
}

/* The two taps of a sample; false if it is more than a pixel off the image. */
static bool sample_taps(const side *s, size_t bin, int64_t sample, graft_tap *taps) {
    double at = s->start + s->bin * ((double)bin + ((double)sample + 0.5) / (double)s->samples);
    if (!(at >= -1 && at <= (double)s->length) || s->length == 0) return false;
    at = GRAFT_MIN(GRAFT_MAX(at, 0), (double)(s->length - 1));
    int64_t low = (int64_t)at;
    taps[0] = (graft_tap){low, 1 - (at - (double)low)};
    taps[1] = (graft_tap){GRAFT_MIN(low + 1, s->length - 1), at - (double)low};
    return true;
}

/* The mean of a bin's samples, with one tap for each pixel that they touch. */
static size_t side_taps(const side *s, size_t bin, graft_tap *taps) {
    size_t count = 0;
    for (int64_t i = 0; i < s->samples; i++) {
        graft_tap pair[2];
        if (!sample_taps(s, bin, s->bin < 0 ? s->samples - 1 - i : i, pair)) continue;
        for (int k = 0; k < 2; k++) {
            size_t at = count;
            while (at > 0 && taps[at - 1].offset >= pair[k].offset) at--;
            if (at == count) taps[count++] = (graft_tap){pair[k].offset, 0};
            taps[at].weight += pair[k].weight / (double)s->samples;
        }
    }
    return count;
}

static graft_point locate(const void *arg, size_t point, graft_tap *taps) {
    const pooling *p = arg;
    size_t index = point / p->bins, bin = point % p->bins;
    const region *r = &p->regions[index];
    size_t rows = side_taps(&r->y, bin / p->columns, taps);
    graft_tap *along = taps + rows * (size_t)GRAFT_MAX(GRAFT_MIN(2 * r->x.samples, r->x.length), 1);
    size_t columns = side_taps(&r->x, bin % p->columns, along);
    return (graft_point){r->image * p->channels * p->plane, index * p->channels * p->bins + bin,
                         graft_taps_cross(taps, rows, along, columns, r->x.length)};
}

/* As ONNX defines it, the greatest of the samples' weighted corners, not of their sums. */
static double bin_maximum(const graft_tensor *x, size_t plane, const region *r, size_t row,
                          size_t column) {
    double best = r->y.samples && r->x.samples ? -INFINITY : 0;
    for (int64_t i = 0; i < r->y.samples * r->x.samples; i++) {
        graft_tap taps[4], along[2];
        if (!sample_taps(&r->y, row, i / r->x.samples, taps) ||
            !sample_taps(&r->x, column, i % r->x.samples, along)) {
            best = fmax(best, 0);
            continue;
        }
        graft_taps_cross(taps, 2, along, 2, r->x.length);
        for (int k = 0; k < 4; k++)
            best = fmax(best, taps[k].weight * graft_load(x, plane + (size_t)taps[k].offset));
    }
    return best;
}

static graft_status align_maximum(graft_call *c, const pooling *p) {
    for (size_t i = 0, count = graft_tensor_count(&c->out[0]); i < count; i++) {
        size_t bin = i % p->bins, channel = i / p->bins % p->channels;
        const region *r = &p->regions[i / p->bins / p->channels];
        GRAFT_TRY(graft_check_cancel(c->cx));
        size_t plane = (r->image * p->channels + channel) * p->plane;
        graft_store(&c->out[0], i,
                    bin_maximum(&c->in[0], plane, r, bin / p->columns, bin % p->columns));
    }
    return GRAFT_OK;
}

static graft_status reference_align(graft_call *c) {
    const int64_t *x = c->in[0].shape.dims, *y = c->out[0].shape.dims;
    region *regions = graft_scratch(c->cx, (size_t)y[0], sizeof *regions);
    if (!regions) return graft_ctx_status(c->cx);
    GRAFT_TRY(read_regions(c, regions));
    pooling p = {regions, (size_t)x[1], (size_t)(x[2] * x[3]), (size_t)y[3], (size_t)(y[2] * y[3])};
    if (takes_maximum(c)) return align_maximum(c, &p);
    graft_sampler sampler = {.points = (size_t)y[0] * p.bins,
                             .max_taps = (size_t)((x[2] + 1) * (x[3] + 1)),
                             .channels = p.channels,
                             .x_stride = p.plane,
                             .y_stride = p.bins,
                             .locate = locate,
                             .arg = &p};
    return graft_sample(c->cx, &sampler, &c->in[0], &c->out[0]);
}

static graft_status infer_pool(graft_call *c) { return infer_pooled(c, 5); }

typedef struct range {
    size_t begin, end;
} range;

/* The pixels of a bin along `axis`. The float32 arithmetic is Fast R-CNN's, and decides its edges.
 */
static range bin_range(const graft_call *c, size_t first, int axis, size_t bin) {
    float scale = (float)((const attrs *)c->attrs)->spatial_scale;
    float low = roundf((float)graft_load(&c->in[1], first) * scale);
    float high = roundf((float)graft_load(&c->in[1], first + 2) * scale);
    float size = fmaxf(high - low + 1, 1) / (float)c->out[0].shape.dims[axis];
    double length = (double)c->in[0].shape.dims[axis];
    return (range){(size_t)fmin(fmax(low + floorf((float)bin * size), 0), length),
                   (size_t)fmin(fmax(low + ceilf((float)(bin + 1) * size), 0), length)};
}

static graft_status reference_pool(graft_call *c) {
    const int64_t *x = c->in[0].shape.dims, *y = c->out[0].shape.dims;
    size_t channels = (size_t)x[1], width = (size_t)x[3], bins = (size_t)(y[2] * y[3]);
    const double *pixels = graft_widen(c->cx, &c->in[0], GRAFT_F64);
    double *maxima = graft_wide_output(c->cx, &c->out[0], GRAFT_F64);
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (size_t point = 0; point < (size_t)y[0] * bins; point++) {
        size_t index = point / bins, bin = point % bins;
        GRAFT_TRY(graft_check_cancel(c->cx));
        double image = graft_load(&c->in[1], 5 * index);
        GRAFT_REQUIRE(c->cx, image >= 0 && image < (double)x[0], "batch index %g is out of range",
                      image);
        range rows = bin_range(c, 5 * index + 2, 2, bin / (size_t)y[3]);
        range columns = bin_range(c, 5 * index + 1, 3, bin % (size_t)y[3]);
        for (size_t channel = 0; channel < channels; channel++) {
            size_t top = ((size_t)image * channels + channel) * (size_t)x[2];
            double best = rows.begin < rows.end && columns.begin < columns.end ? -INFINITY : 0;
            for (size_t i = top + rows.begin; i < top + rows.end; i++)
                for (size_t k = columns.begin; k < columns.end; k++)
                    best = GRAFT_MAX(pixels[i * width + k], best);
            maxima[(index * channels + channel) * bins + bin] = best;
        }
    }
    graft_narrow(&c->out[0], GRAFT_F64, maxima);
    return GRAFT_OK;
}

const graft_op graft_ops_roi[] = {
    {"RoiAlign",
     .inputs =
         GRAFT_PORTS({"x", GRAFT_FLOAT}, {"rois", GRAFT_FLOAT}, {"batch_indices", GRAFT_INDEX}),
     .outputs = GRAFT_PORTS({"y", GRAFT_FLOAT}), .fields = align_fields, .infer = infer_align,
     .reference = reference_align, .flags = GRAFT_OP_SYMBOLIC},
    {"MaxRoiPool", .inputs = GRAFT_PORTS({"x", GRAFT_FLOAT}, {"rois", GRAFT_FLOAT}),
     .outputs = GRAFT_PORTS({"y", GRAFT_FLOAT}), .fields = pool_fields, .infer = infer_pool,
     .reference = reference_pool, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
