/* Reading weights that ONNX Runtime's tools quantise in blocks. */
#ifndef GRAFT_OPS_QUANT_BLOCKS_H
#define GRAFT_OPS_QUANT_BLOCKS_H

#include "ops/ops.h"

/* One of the unsigned integers that fill some bytes, low bits first. */
static inline unsigned graft_unpack_quant(const uint8_t *bytes, size_t bits, size_t index) {
    return (unsigned)bytes[index * bits / 8] >> (index * bits % 8) & ((1U << bits) - 1);
}

/* A tensor at any alignment, in scratch memory. */
const float *graft_copy_as_floats(graft_ctx *cx, const graft_tensor *tensor);

/* The zero points of DequantizeBlocks, which may be omitted, as rows x blocks floats there. */
const float *graft_block_zeros(graft_ctx *cx, const graft_tensor *zeros, size_t bits, size_t rows,
                               size_t blocks);

#endif
