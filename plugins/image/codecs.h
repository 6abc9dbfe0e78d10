/* Decoding the image formats that ONNX lists, each with its own library. */
#ifndef GRAFT_IMAGE_CODECS_H
#define GRAFT_IMAGE_CODECS_H

#include <graft/plugin.h>

/* Four bytes a pixel: red, green, blue, and one that is ignored. */
typedef struct picture {
    size_t height, width;
    uint8_t *pixels; /* in scratch memory */
} picture;

/* False if the bytes are no image that can be read, or if memory ran out, which is recorded. */
bool decode_picture(graft_ctx *cx, const uint8_t *bytes, size_t size, picture *p);

#endif
