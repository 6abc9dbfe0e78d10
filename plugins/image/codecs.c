#include "codecs.h"
#include <limits.h>
#include <openjpeg.h>
#include <png.h>
#include <stb_image.h>
#include <stdio.h>
#include <string.h>
#include <tiffio.h>
#include <turbojpeg.h>
#include <webp/decode.h>

enum { PIXEL = 4 };

typedef struct source {
    graft_ctx *cx;
    const uint8_t *bytes;
    size_t size, position;
} source;

/* Comes before any decoding, so that the cap on memory holds whatever size a header claims. */
static bool reserve(const source *s, picture *p, int64_t height, int64_t width) {
    if (height <= 0 || width <= 0 || height > INT_MAX / PIXEL / width) return false;
    *p = (picture){(size_t)height, (size_t)width,
                   graft_scratch(s->cx, (size_t)(height * width), PIXEL)};
    return p->pixels != NULL;
}

static bool decode_jpeg(source *s, picture *p) {
    tjhandle decoder = tjInitDecompress();
    if (!decoder) return false;
    int width = 0, height = 0, sampling, colours;
    bool ok = tjDecompressHeader3(decoder, s->bytes, s->size, &width, &height, &sampling,
                                  &colours) == 0 &&
              reserve(s, p, height, width) &&
              tjDecompress2(decoder, s->bytes, s->size, p->pixels, width, 0, height, TJPF_RGBX,
                            TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS) == 0;
    tjDestroy(decoder);
    return ok;
}

static bool decode_png(source *s, picture *p) {
    png_image image = {.version = PNG_IMAGE_VERSION};
    bool ok = png_image_begin_read_from_memory(&image, s->bytes, s->size) &&
              reserve(s, p, image.height, image.width);
    image.format = PNG_FORMAT_RGBA;
    image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
    ok = ok && png_image_finish_read(&image, NULL, p->pixels, 0, NULL);
    png_image_free(&image);
    return ok;
}

static bool decode_webp(source *s, picture *p) {
    int width, height;
    return WebPGetInfo(s->bytes, s->size, &width, &height) && reserve(s, p, height, width) &&
           WebPDecodeRGBAInto(s->bytes, s->size, p->pixels, p->height * p->width * PIXEL,
                              width * PIXEL);
}

/* BMP, and the binary PGM and PPM. */
static bool decode_bitmap(source *s, picture *p) {
    int width, height, channels;
    if (!stbi_info_from_memory(s->bytes, (int)s->size, &width, &height, &channels)) return false;
    /* A BMP that runs from the top down has a negative height. */
    if (!reserve(s, p, height < 0 ? -(int64_t)height : height, width)) return false;
    uint8_t *pixels =
        stbi_load_from_memory(s->bytes, (int)s->size, &width, &height, &channels, PIXEL);
    bool ok = pixels && (size_t)width == p->width && (size_t)height == p->height;
    if (ok) memcpy(p->pixels, pixels, p->height * p->width * PIXEL);
    stbi_image_free(pixels);
    return ok;
}

/* ---- libtiff and OpenJPEG read through callbacks ---- */

static size_t read_bytes(source *s, void *to, size_t count) {
    if (s->position >= s->size) return 0;
    if (count > s->size - s->position) count = s->size - s->position;
    memcpy(to, s->bytes + s->position, count);
    s->position += count;
    return count;
}

static tmsize_t tiff_read(thandle_t s, void *to, tmsize_t count) {
    return (tmsize_t)read_bytes(s, to, (size_t)count);
}
static toff_t tiff_size(thandle_t s) { return ((source *)s)->size; }
static int tiff_close(thandle_t s) { return (void)s, 0; }

static toff_t tiff_seek(thandle_t handle, toff_t offset, int whence) {
    source *s = handle;
    return s->position = offset + (whence == SEEK_CUR   ? s->position
                                   : whence == SEEK_END ? s->size
                                                        : 0);
}

static int tiff_silence(TIFF *tiff, void *user, const char *module, const char *format,
                        va_list arguments) {
    (void)tiff, (void)user, (void)module, (void)format, (void)arguments;
    return 1;
}

static bool decode_tiff(source *s, picture *p) {
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options) return false;
    TIFFOpenOptionsSetErrorHandlerExtR(options, tiff_silence, NULL);
    TIFFOpenOptionsSetWarningHandlerExtR(options, tiff_silence, NULL);
    TIFF *tiff = TIFFClientOpenExt("image", "rm", s, tiff_read, tiff_read, tiff_seek, tiff_close,
                                   tiff_size, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    if (!tiff) return false;
    uint32_t width, height;
    bool ok = TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &width) &&
              TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &height) && reserve(s, p, height, width) &&
              TIFFReadRGBAImageOriented(tiff, width, height, (uint32_t *)p->pixels,
                                        ORIENTATION_TOPLEFT, 1);
    TIFFClose(tiff);
    return ok;
}

static OPJ_SIZE_T jpeg2000_read(void *to, OPJ_SIZE_T count, void *s) {
    size_t got = read_bytes(s, to, count);
    return got ? got : (OPJ_SIZE_T)-1;
}

static OPJ_OFF_T jpeg2000_skip(OPJ_OFF_T count, void *s) {
    ((source *)s)->position += (size_t)count;
    return count;
}

static OPJ_BOOL jpeg2000_seek(OPJ_OFF_T position, void *s) {
    ((source *)s)->position = (size_t)position;
    return OPJ_TRUE;
}

/* Grey or RGB planes, all of the picture's size, at any depth. */
static bool interleave(const opj_image_t *image, picture *p) {
    if (image->color_space > OPJ_CLRSPC_GRAY) return false;
    for (size_t channel = 0; channel < 3; channel++) {
        const opj_image_comp_t *plane = &image->comps[image->numcomps < 3 ? 0 : channel];
        if (!plane->data || plane->w != p->width || plane->h != p->height || plane->prec - 1 > 30)
            return false;
        int64_t top = (INT64_C(1) << plane->prec) - 1, bias = plane->sgnd ? (top + 1) / 2 : 0;
        for (size_t i = 0; i < p->height * p->width; i++)
            p->pixels[i * PIXEL + channel] =
                (uint8_t)(((plane->data[i] + bias) * 255 + top / 2) / top);
    }
    return true;
}

static bool decode_jpeg2000(source *s, picture *p) {
    opj_codec_t *codec = opj_create_decompress(s->bytes[0] == 0xff ? OPJ_CODEC_J2K : OPJ_CODEC_JP2);
    opj_stream_t *stream = opj_stream_default_create(OPJ_TRUE);
    opj_image_t *image = NULL;
    if (stream) {
        opj_stream_set_user_data(stream, s, NULL);
        opj_stream_set_user_data_length(stream, s->size);
        opj_stream_set_read_function(stream, jpeg2000_read);
        opj_stream_set_skip_function(stream, jpeg2000_skip);
        opj_stream_set_seek_function(stream, jpeg2000_seek);
    }
    opj_dparameters_t parameters;
    opj_set_default_decoder_parameters(&parameters);
    bool ok = codec && stream && opj_setup_decoder(codec, &parameters) &&
              opj_read_header(stream, codec, &image) &&
              reserve(s, p, image->comps->h, image->comps->w) && opj_decode(codec, stream, image) &&
              interleave(image, p);
    opj_image_destroy(image);
    opj_stream_destroy(stream);
    opj_destroy_codec(codec);
    return ok;
}

#define FORMAT(signature, decode) \
    { signature, sizeof(signature) - 1, decode }

static const struct format {
    const char *signature;
    size_t length;
    bool (*decode)(source *s, picture *p);
} formats[] = {FORMAT("\xff\xd8", decode_jpeg),
               FORMAT("\x89PNG", decode_png),
               FORMAT("RIFF", decode_webp),
               FORMAT("BM", decode_bitmap),
               FORMAT("P5", decode_bitmap),
               FORMAT("P6", decode_bitmap),
               FORMAT("II", decode_tiff),
               FORMAT("MM", decode_tiff),
               FORMAT("\0\0\0\x0cjP", decode_jpeg2000),
               FORMAT("\xff\x4f\xff\x51", decode_jpeg2000)};

bool decode_picture(graft_ctx *cx, const uint8_t *bytes, size_t size, picture *p) {
    for (const struct format *f = formats; f < formats + GRAFT_LEN(formats) && size <= INT_MAX; f++)
        if (size >= f->length && memcmp(bytes, f->signature, f->length) == 0)
            return f->decode(&(source){cx, bytes, size, 0}, p);
    return false;
}
