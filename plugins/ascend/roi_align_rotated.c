/* RoiAlignRotated: the mean of bilinear samples in each bin of a rotated box. */
#include "rotated.h"

typedef struct {
    int64_t output_height, output_width, sampling_ratio;
    double spatial_scale;
    bool aligned, clockwise;
} attrs;
const graft_field align_fields[] = {GRAFT_FIELD(attrs, output_height),
                                    GRAFT_FIELD(attrs, output_width),
                                    GRAFT_FIELD(attrs, sampling_ratio),
                                    GRAFT_FIELD(attrs, spatial_scale),
                                    GRAFT_FIELD(attrs, aligned),
                                    GRAFT_FIELD(attrs, clockwise),
                                    {0}};

enum { MOST_SAMPLES = 1 << 10 }; /* along one side of a bin; bounds the time that a box can take */

graft_status align_parse(const graft_onnx_node *src, graft_node *dst) {
    static const char *const numbers[] = {"output_height", "output_width", "sampling_ratio"};
    for (size_t i = 0; i < GRAFT_LEN(numbers); i++)
        graft_set_int(dst, numbers[i], graft_onnx_int(src, numbers[i], 0));
    graft_onnx_require(src, "spatial_scale");
    graft_set_float(dst, "spatial_scale", graft_onnx_float(src, "spatial_scale", 1));
    graft_set_bool(dst, "aligned", graft_onnx_int(src, "aligned", 1));
    graft_set_bool(dst, "clockwise", graft_onnx_int(src, "clockwise", 0));
    return GRAFT_OK;
}

graft_status align_infer(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape, *rois = &c->in[1].shape;
    GRAFT_REQUIRE(c->cx, x->rank == 4 && x->dims[2] && x->dims[3], "x is not a batch of images");
    GRAFT_REQUIRE(c->cx, rois->rank == 2 && rois->dims[1] == 6, "rois is not [n,6]");
    GRAFT_REQUIRE(c->cx, a->output_height > 0 && a->output_width > 0,
                  "'output_height' and 'output_width' must be positive");
    return graft_declare_output(
        c, 0, c->in[0].dtype,
        (graft_shape){4, {rois->dims[0], x->dims[1], a->output_height, a->output_width}});
}

/* Up to a pixel outside the image it takes the edge; further out, zero. */
static double sample(const graft_tensor *x, size_t plane, point p) {
    size_t height = (size_t)x->shape.dims[2], width = (size_t)x->shape.dims[3];
    if (!(p.y >= -1 && p.y <= (double)height && p.x >= -1 && p.x <= (double)width)) return 0;
    p = (point){fmin(fmax(p.x, 0), (double)width - 1), fmin(fmax(p.y, 0), (double)height - 1)};
    size_t column = (size_t)p.x, row = (size_t)p.y, at = (plane * height + row) * width + column;
    size_t right = column + 1 < width, below = row + 1 < height ? width : 0;
    double u = p.x - (double)column, v = p.y - (double)row;
    return (1 - v) * ((1 - u) * graft_load(x, at) + u * graft_load(x, at + right)) +
           v * ((1 - u) * graft_load(x, at + below) + u * graft_load(x, at + below + right));
}

static rotated_box in_pixels(const attrs *a, rotated_box b) {
    double shift = a->aligned ? 0.5 : 0, least = a->aligned ? -INFINITY : 1,
           scale = a->spatial_scale;
    return (rotated_box){{b.centre.x * scale - shift, b.centre.y * scale - shift},
                         {fmax(b.size.x * scale, least), fmax(b.size.y * scale, least)},
                         {b.along.x, a->clockwise ? b.along.y : -b.along.y}};
}

static double mean_of_bin(const graft_call *c, const rotated_box *b, size_t plane, point bin,
                          point samples) {
    const attrs *a = c->attrs;
    double sum = 0;
    for (int i = 0; i < samples.y; i++)
        for (int j = 0; j < samples.x; j++)
            sum +=
                sample(&c->in[0], plane,
                       point_in(b, (bin.x + (j + 0.5) / samples.x) / (double)a->output_width - 0.5,
                                (bin.y + (i + 0.5) / samples.y) / (double)a->output_height - 0.5));
    return sum / fmax(samples.x * samples.y, 1);
}

graft_status align_run(graft_call *c) {
    const attrs *a = c->attrs;
    const int64_t *dims = c->out[0].shape.dims;
    for (size_t roi = 0, at = 0; roi < (size_t)dims[0]; roi++) {
        int64_t image = graft_load_int(&c->in[1], 6 * roi);
        rotated_box b = in_pixels(a, read_box(&c->in[1], 6 * roi + 1));
        point samples = {ceil(b.size.x / (double)dims[3]), ceil(b.size.y / (double)dims[2])};
        if (a->sampling_ratio > 0) samples.x = samples.y = (double)a->sampling_ratio;
        GRAFT_REQUIRE(c->cx,
                      image >= 0 && image < c->in[0].shape.dims[0] && samples.x <= MOST_SAMPLES &&
                          samples.y <= MOST_SAMPLES,
                      "region %zu names no image, or is too large", roi);
        for (int64_t channel = 0; channel < dims[1]; channel++)
            for (int64_t i = 0; i < dims[2]; i++)
                for (int64_t j = 0; j < dims[3]; j++) {
                    GRAFT_TRY(graft_check_cancel(c->cx));
                    graft_store(&c->out[0], at++,
                                mean_of_bin(c, &b, (size_t)(image * dims[1] + channel),
                                            (point){(double)j, (double)i}, samples));
                }
    }
    return GRAFT_OK;
}
