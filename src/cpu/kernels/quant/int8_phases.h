/* A strided transposed convolution as one plain convolution for each phase: the outputs that lie a
 * stride apart use the same taps, and no others. The phases' weights are packed one after another.
 */
#ifndef GRAFT_CPU_KERNELS_QUANT_INT8_PHASES_H
#define GRAFT_CPU_KERNELS_QUANT_INT8_PHASES_H

#include "cpu/kernels/quant/int8.h"

bool graft_int8_has_phases(const graft_conv_shape *shape);

/* As those of int8.h, which call them. */
size_t graft_int8_phases_size(const graft_ctx *cx, const graft_conv_shape *shape, bool asymmetric);
void graft_int8_pack_phases(graft_ctx *cx, const graft_conv_shape *shape,
                            const graft_int8_weights *w, uint8_t *packed);
graft_status graft_int8_multiply_phases(graft_ctx *cx, const graft_int8_product *p);

#endif
