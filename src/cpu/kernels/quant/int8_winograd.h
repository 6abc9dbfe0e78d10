/* Int8 convolution by 3 x 3 filters as Winograd's F(2 x 2, 3 x 3), in 16-bit integers. It is exact.
 * Where the processor has no dot product of bytes, products of int16 are nearly as fast as those of
 * bytes, and this takes 16 for 36.
 *
 * The weights start with the sums and zero points of cpu/kernels/quant/int8_tile.h. Then come their
 * transforms, times 4 to keep them whole: [panel][point][channel / 2][filter][2]. */
#ifndef GRAFT_CPU_KERNELS_QUANT_INT8_WINOGRAD_H
#define GRAFT_CPU_KERNELS_QUANT_INT8_WINOGRAD_H

#include "cpu/kernels/quant/int8.h"

/* For such a shape the others take the place of their namesakes in cpu/kernels/quant/int8.h. */
bool graft_int8_is_tiled(const graft_ctx *cx, const graft_conv_shape *shape);
size_t graft_int8_tiled_size(const graft_ctx *cx, const graft_conv_shape *shape);
void graft_int8_pack_tiled(graft_ctx *cx, const graft_conv_shape *shape,
                           const graft_int8_weights *w, uint8_t *packed);
graft_status graft_int8_multiply_tiled(graft_ctx *cx, const graft_int8_product *p);

#define GRAFT_INT8_POINTS ((size_t)16)
#define GRAFT_INT8_WIDTH ((size_t)16) /* the filters in a panel, and the channels in a vector */

/* Transformed inputs lie as [point][group of GRAFT_INT8_ROWS tiles][vector][tile][channel], and
 * products as [tile][point][filter]. */
typedef struct graft_int8_winograd_kernels {
    /* One tile, whose pixel (i, j) is at rows[i] + columns[j]. Points lie `stride` apart. */
    void (*input)(int16_t *points, size_t stride, const uint8_t *const rows[4],
                  const size_t columns[4], size_t channels);
    /* By one panel. It prefetches the weights a point ahead. */
    void (*multiply)(int32_t *products, const int16_t *points, size_t tiles, const int16_t *weights,
                     size_t channels);
    /* The upper or the lower outputs of tiles side by side, as rows of graft_sums. */
    void (*output)(int32_t *sums, const int32_t *products, size_t tiles, bool lower,
                   const int32_t *start);
} graft_int8_winograd_kernels;
GRAFT_DECLARE_KERNELS(int8_winograd);

#endif
