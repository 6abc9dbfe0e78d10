/* Convolutions of 8-bit quantised values with the channels last. A matrix product is a pointwise
 * one. The sums are exact, but for wrapping in 32 bits, on every instruction set. */
#ifndef GRAFT_CPU_KERNELS_QUANT_INT8_H
#define GRAFT_CPU_KERNELS_QUANT_INT8_H

#include "cpu/kernels/conv/conv.h"
#include "cpu/kernels/quant/quantize.h"

typedef struct graft_int8_weights {
    const uint8_t *data;
    bool is_signed;
    bool channels_first;  /* [group][channel][filter][tap], not [filter][channel][tap] */
    const int32_t *zeros; /* by filter */
} graft_int8_weights;

typedef struct graft_int8_product {
    graft_conv_shape shape; /* widened */
    bool asymmetric;        /* as graft_int8_is_asymmetric said of the weights */
    const uint8_t *weights; /* packed */
    const uint8_t *x;
    bool x_is_signed;
    int x_zero;
    /* The epilogue starts from (sum + bias) * (x_scale * scale) + shift. These are by filter, and
     * any may be NULL. */
    const int32_t *bias;
    const float *scale, *shift;
    float x_scale;
    /* NULL, or the parameters of each row of a uint8 matrix, in place of x_scale and x_zero. */
    const float *row_scales;
    const uint8_t *row_zeros;
    graft_epilogue epilogue;
    const void *residual; /* shaped like y, and may be y */
    void *y;
} graft_int8_product;

/* The shape of an m by k matrix times a k by n one. */
graft_conv_shape graft_int8_matrix_shape(int64_t m, int64_t k, int64_t n);

/* Whether the kernels take it. This and the packing depend on no size of the input but its
 * channels. */
bool graft_int8_serves(const graft_conv_shape *shape);

/* Whether a zero point is off the middle of the type's range, which costs sums of the inputs. */
bool graft_int8_is_asymmetric(const graft_int8_weights *w, size_t filters);

size_t graft_int8_packed_size(const graft_ctx *cx, const graft_conv_shape *shape, bool asymmetric);
void graft_int8_pack(graft_ctx *cx, const graft_conv_shape *shape, const graft_int8_weights *w,
                     uint8_t *packed);

graft_status graft_int8_multiply(graft_ctx *cx, const graft_int8_product *p);

/* The same for a matrix of floats, which it first quantises row by row, in scratch memory. */
graft_status graft_int8_multiply_floats(graft_ctx *cx, graft_int8_product p, const float *x);

/* For profiles. */
const char *graft_int8_kernel_name(const graft_conv_shape *shape);

#endif
