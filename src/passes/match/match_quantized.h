/* What the int8 passes ask of a graph. */
#ifndef GRAFT_PASSES_MATCH_MATCH_QUANTIZED_H
#define GRAFT_PASSES_MATCH_MATCH_QUANTIZED_H

#include "ops/quant/integer.h"
#include "passes/match/match.h"

/* A real number is (q - zero) * scale. */
typedef struct graft_quant_params {
    graft_dtype dtype;
    float scale;
    int zero;
} graft_quant_params;

/* Whether `node`, which may be NULL, is `op`, QuantizeLinear or DequantizeLinear, between float32
 * and 8 bits, with one constant zero point and one positive scale that is safe to divide by. */
bool graft_match_quant_params(const graft_node *node, const char *op, graft_quant_params *params);

static inline bool graft_same_quant_params(graft_quant_params a, graft_quant_params b) {
    return a.dtype == b.dtype && a.scale == b.scale && a.zero == b.zero;
}

/* The filters of a MatMulInteger or ConvInteger lie along this axis of its result, or it is -1. */
int graft_filter_axis(const graft_node *product);

#endif
