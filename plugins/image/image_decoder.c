#include "codecs.h"

typedef struct {
    bool bgr, grayscale;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, bgr), GRAFT_FIELD(attrs, grayscale), {0}};

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    int format = graft_onnx_choice(src, "pixel_format",
                                   (const char *const[]){"RGB", "BGR", "Grayscale", NULL});
    graft_set_bool(dst, "bgr", format == 1);
    graft_set_bool(dst, "grayscale", format == 2);
    return GRAFT_OK;
}

static graft_shape image_shape(const attrs *a, int64_t height, int64_t width) {
    return (graft_shape){3, {height, width, a->grayscale ? 1 : 3}};
}

static graft_status infer(graft_call *c) {
    GRAFT_REQUIRE(c->cx, c->in[0].shape.rank == 1, "the stream has rank %d, not 1",
                  c->in[0].shape.rank);
    return graft_declare_output(c, 0, GRAFT_U8,
                                image_shape(c->attrs, GRAFT_UNKNOWN, GRAFT_UNKNOWN));
}

/* ITU-R BT.601's weights, in 16 fractional bits. */
static uint8_t luma(const uint8_t *rgb) {
    return (uint8_t)((19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16);
}

static graft_status decode(graft_call *c) {
    const attrs *a = c->attrs;
    picture p;
    /* The specification asks for an empty image, not an error. */
    if (!decode_picture(c->cx, c->in[0].data, graft_tensor_count(&c->in[0]), &p)) p = (picture){0};
    GRAFT_TRY(graft_ctx_status(c->cx));
    GRAFT_TRY(
        graft_allocate_output(c, 0, GRAFT_U8, image_shape(a, (int64_t)p.height, (int64_t)p.width)));
    uint8_t *y = c->out[0].data;
    for (size_t i = 0; i < p.height * p.width; i++) {
        const uint8_t *rgb = p.pixels + 4 * i;
        if (a->grayscale)
            *y++ = luma(rgb);
        else
            for (int k = 0; k < 3; k++) *y++ = rgb[a->bgr ? 2 - k : k];
    }
    return GRAFT_OK;
}

static const graft_plugin plugins[] = {
    {"ai.onnx::20::ImageDecoder", .op = "ImageDecoder", .parse = parse}, {0}};

static const graft_op ops[] = {
    {"ImageDecoder", .inputs = GRAFT_PORTS({"encoded_stream", GRAFT_TYPE(GRAFT_U8)}),
     .outputs = GRAFT_PORTS({"image", GRAFT_TYPE(GRAFT_U8)}), .fields = fields, .infer = infer,
     .reference = decode, .flags = GRAFT_OP_DYNAMIC},
    {0}};

GRAFT_EXPORT_LIBRARY(plugins, ops)
