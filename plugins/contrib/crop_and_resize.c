/* CropAndResize: TensorFlow's, with channels first. */
#include "contrib.h"

enum { X, ROIS, BATCH_INDICES };

typedef struct {
    graft_ints crop_size;
    bool nearest;
    double extrapolation_value;
} attrs;
const graft_field crop_fields[] = {GRAFT_FIELD(attrs, crop_size),
                                   GRAFT_FIELD(attrs, nearest),
                                   GRAFT_FIELD(attrs, extrapolation_value),
                                   {0}};

graft_status crop_parse(const graft_onnx_node *src, graft_node *dst) {
    static const char *const modes[] = {"bilinear", "nearest", NULL};
    graft_set_bool(dst, "nearest", graft_onnx_choice(src, "mode", modes));
    graft_set_float(dst, "extrapolation_value", graft_onnx_float(src, "extrapolation_value", 0));
    graft_set_from_input(dst, "crop_size", 3);
    return GRAFT_OK;
}

graft_status crop_infer(graft_call *c) {
    graft_ints size = ((const attrs *)c->attrs)->crop_size;
    const graft_shape *x = &c->in[X].shape, *rois = &c->in[ROIS].shape;
    const graft_shape *indices = &c->in[BATCH_INDICES].shape;
    GRAFT_REQUIRE(c->cx, x->rank == 4, "X has rank %d, not 4", x->rank);
    GRAFT_REQUIRE(c->cx,
                  rois->rank == 2 && rois->dims[1] == 4 && indices->rank == 1 &&
                      indices->dims[0] == rois->dims[0],
                  "'rois' must be [boxes,4], and 'batch_indices' [boxes]");
    GRAFT_REQUIRE(c->cx, size.len == 2 && size.data[0] > 0 && size.data[1] > 0,
                  "'crop_size' must be two positive numbers");
    return graft_declare_output(
        c, 0, GRAFT_F32, (graft_shape){4, {rois->dims[0], x->dims[1], size.data[0], size.data[1]}});
}

/* A sample's two neighbours along one axis. `low` is negative outside the image. */
typedef struct tap {
    int64_t low, high;
    float weight;
} tap;

/* In float32 and in this order, since rounding decides whether the last sample is inside. */
static void place_taps(tap *taps, int64_t count, float from, float to, int64_t length,
                       bool nearest) {
    float last = (float)(length - 1);
    for (int64_t i = 0; i < count; i++) {
        float at = count == 1 ? 0.5F * (from + to) * last
                   : i == count - 1
                       ? to * last
                       : from * last + (float)i * ((to - from) * last / (float)(count - 1));
        if (nearest && at >= 0 && at <= last) at = roundf(at);
        bool inside = at >= 0 && at <= last && (int64_t)ceilf(at) < length;
        taps[i] =
            inside ? (tap){(int64_t)at, (int64_t)ceilf(at), at - floorf(at)} : (tap){.low = -1};
    }
}

static float blend(float low, float high, float weight) {
    return weight == 0 ? low : low + (high - low) * weight;
}

static float sample(const float *plane, int64_t width, tap y, tap x) {
    const float *top = plane + y.low * width, *bottom = plane + y.high * width;
    return blend(blend(top[x.low], top[x.high], x.weight),
                 blend(bottom[x.low], bottom[x.high], x.weight), y.weight);
}

graft_status crop_run(graft_call *c) {
    const attrs *a = c->attrs;
    const int64_t *in = c->in[X].shape.dims, *out = c->out[0].shape.dims;
    tap *rows = graft_scratch(c->cx, (size_t)out[2], sizeof *rows);
    tap *columns = graft_scratch(c->cx, (size_t)out[3], sizeof *columns);
    GRAFT_TRY(graft_ctx_status(c->cx));
    float *y = c->out[0].data, outside = (float)a->extrapolation_value;
    for (int64_t box = 0; box < out[0]; box++) {
        const float *roi = (const float *)c->in[ROIS].data + 4 * box;
        int64_t image = graft_load_int(&c->in[BATCH_INDICES], (size_t)box);
        GRAFT_REQUIRE(c->cx, image >= 0 && image < in[0], "batch index %lld is out of range",
                      (long long)image);
        place_taps(rows, out[2], roi[0], roi[2], in[2], a->nearest);
        place_taps(columns, out[3], roi[1], roi[3], in[3], a->nearest);
        for (int64_t channel = 0; channel < in[1]; channel++) {
            const float *plane =
                (const float *)c->in[X].data + (image * in[1] + channel) * in[2] * in[3];
            for (int64_t i = 0; i < out[2]; i++)
                for (int64_t j = 0; j < out[3]; j++)
                    *y++ = rows[i].low < 0 || columns[j].low < 0
                               ? outside
                               : sample(plane, in[3], rows[i], columns[j]);
        }
        GRAFT_TRY(graft_check_cancel(c->cx));
    }
    return GRAFT_OK;
}
