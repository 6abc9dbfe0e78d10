/* Element-wise work on 8-bit quantised values. Nothing here fuses a multiply with an add, so every
 * instruction set gives the same bits. */
#ifndef GRAFT_CPU_KERNELS_QUANT_QUANTIZE_H
#define GRAFT_CPU_KERNELS_QUANT_QUANTIZE_H

#include "cpu/kernels/elementwise/activation.h"
#include "cpu/kernels/window/window.h"

/* From a float to a quantised value: round(x / divisor) + zero, or if `divisor` is 0,
 * round(x * factor + offset) + zero. Ties go to even, and the result saturates. */
typedef struct graft_quantizer {
    graft_dtype dtype; /* int8 or uint8 */
    float divisor, factor, offset;
    int zero;
} graft_quantizer;

/* What becomes of a value before it is stored. The steps, in order:
 *   - if `middle`: it is held to [low, high], rounded if `rounds`, and multiplied by `scale`; then
 *     the residual times `residual_scale`, and `offset`, are added;
 *   - the activation;
 *   - if the quantiser's type is of 8 bits, that. */
typedef struct graft_epilogue {
    bool middle, rounds;
    float low, high, scale, residual_scale, offset;
    graft_dtype residual; /* float32, of 8 bits, or undefined for none */
    graft_activation activation;
    graft_quantizer y; /* its type may also be float32, or int32 for the sums themselves */
} graft_epilogue;

#define GRAFT_INT8_PANEL 64 /* no instruction set has a wider one */

/* Some rows of sums, GRAFT_INT8_PANEL apart, on their way to the output. */
typedef struct graft_sums {
    int32_t *sums; /* overwritten */
    size_t rows, columns;
    const float *scale, *shift; /* by column, in whole vectors */
    const void *residual;
    void *y;
    size_t stride; /* of the residual and of y, in elements */
    /* NULL, or each row's own scale and zero point, with the weights' sums by column. */
    const float *row_scales;
    const uint8_t *row_zeros;
    const int32_t *column_sums;
} graft_sums;

typedef struct graft_quantize_kernels {
    void (*quantize)(const graft_quantizer *q, uint8_t *y, const float *x, size_t count);
    /* (x - zero) * scale */
    void (*dequantize)(float *y, const uint8_t *x, bool is_signed, int zero, float scale,
                       size_t count);
    /* Widens [range[0], range[1]] to hold all but the NaNs. */
    void (*range)(const float *x, size_t count, float range[2]);
    /* Gives each row the scale and the zero point that fit its range, as QuantizeRows does. */
    void (*quantize_rows)(uint8_t *y, float *scales, uint8_t *zeros, const float *x, size_t rows,
                          size_t length);
    /* The epilogue of sums * scale + shift. */
    void (*finish)(const graft_epilogue *e, const graft_sums *s);
    /* The quantiser of (x * scale + other * residual_scale + offset), held to [low, high]. The
     * quantiser has no divisor, factor or offset of its own, and all three are of its type. */
    void (*add)(const graft_epilogue *e, uint8_t *y, const uint8_t *x, const uint8_t *other,
                size_t count);
    /* From int8 to the uint8 that is 128 more, or back. */
    void (*unsign)(uint8_t *y, const uint8_t *x, size_t count);
    /* One row of the outputs of MaxPool, counted through all images, with the channels last. */
    void (*max_pool_row)(const graft_window *w, bool is_signed, uint8_t *y, const uint8_t *x,
                         int64_t row);
} graft_quantize_kernels;
GRAFT_DECLARE_KERNELS(quantize);

/* These use the thread pool. `y` may be the place of an input with the same element size. */
void graft_quantize(graft_ctx *cx, const graft_quantizer *q, uint8_t *y, const float *x,
                    size_t count);
typedef struct graft_quantized_rows {
    uint8_t *quants;
    float *scales;
    uint8_t *zeros;
} graft_quantized_rows;
void graft_quantize_rows(graft_ctx *cx, const graft_quantized_rows *y, const float *x, size_t rows,
                         size_t length);
graft_status graft_find_range(graft_ctx *cx, const float *x, size_t count, float range[2]);
void graft_quantized_add(graft_ctx *cx, const graft_epilogue *e, uint8_t *y, const uint8_t *x,
                         const uint8_t *other, size_t count);
void graft_max_pool_quantized(graft_ctx *cx, const graft_window *widened, bool is_signed,
                              uint8_t *y, const uint8_t *x);

/* Runs of `inner` elements take the `length` scales and zero points in turn. */
typedef struct graft_dequantization {
    const uint8_t *x, *zeros; /* `zeros` may be NULL */
    const float *scales;
    bool is_signed;
    size_t count, inner, length;
    float *y;
} graft_dequantization;
void graft_dequantize(graft_ctx *cx, const graft_dequantization *d);

#endif
