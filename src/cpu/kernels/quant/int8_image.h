/* The input of an int8 convolution as its microkernels read it: of their type, with its padding in
 * place, and readable for a vector past its end. */
#ifndef GRAFT_CPU_KERNELS_QUANT_INT8_IMAGE_H
#define GRAFT_CPU_KERNELS_QUANT_INT8_IMAGE_H

#include "cpu/kernels/quant/int8_tile.h"

typedef struct graft_int8_image {
    const uint8_t *data;
    int zero;
    size_t outputs[GRAFT_SPATIAL_AXES];
    size_t steps[GRAFT_SPATIAL_AXES], image_bytes; /* from one output, or image, to the next */
    const size_t *taps;                            /* the start of each run, from the first */
} graft_int8_image;

/* Copies the input to scratch memory only if it must. */
graft_status graft_int8_read_image(graft_ctx *cx, const graft_int8_product *p,
                                   const graft_int8_layout *l, graft_int8_image *image);

/* Where the windows of `count` outputs start, from output `first` of the batch on. */
void graft_int8_locate(const graft_int8_image *image, size_t first, size_t count, size_t *offsets);

#endif
