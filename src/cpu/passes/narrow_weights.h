/* Finding the narrow constants behind the float32 weights of a MatMul. */
#ifndef GRAFT_CPU_PASSES_NARROW_WEIGHTS_H
#define GRAFT_CPU_PASSES_NARROW_WEIGHTS_H

#include "cpu/kernels/gemm/gemm_narrow.h"
#include "passes/match/match.h"

typedef struct graft_narrow_weights {
    graft_narrow_matrix matrix; /* without data */
    graft_weight_source source; /* its arrays may be in scratch memory */
    graft_value constants[4];   /* that it is made of; some may be NULL */
} graft_narrow_weights;

/* Under the precisions "bf16" and "int4", weights of any float type qualify. */
bool graft_match_narrow_weights(const graft_node *product, graft_narrow_weights *w);

/* Whether the source is still floats that are to have 4 bits. */
static inline bool graft_awaits_quantizing(const graft_narrow_weights *w) {
    return w->matrix.scale_size && w->source.dtype == GRAFT_F32;
}

/* Quantises those, in scratch memory. The input must then be multiplied by the k `row_scales`. */
graft_status graft_quantize_narrow_weights(graft_ctx *cx, graft_narrow_weights *w,
                                           float *row_scales);

/* The same for a DequantizeBlocks, once the matrix of `w` has its k and n. */
bool graft_match_block_weights(const graft_node *node, graft_narrow_weights *w);

#endif
