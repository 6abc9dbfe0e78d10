/* What the int8 passes ask of a graph. */
#ifndef GRAFT_PASSES_MATCH_CODES_H
#define GRAFT_PASSES_MATCH_CODES_H

#include "ops/quant/integer.h"
#include "passes/match/match.h"

/* A real number is (code - zero) * scale. */
typedef struct graft_coding {
    graft_dtype dtype;
    float scale;
    int zero;
} graft_coding;

/* Whether `node`, which may be NULL, is `op`, QuantizeLinear or DequantizeLinear, between float32
 * and 8 bits, with one constant zero point and one positive scale that is safe to divide by. */
bool graft_match_coding(const graft_node *node, const char *op, graft_coding *coding);

static inline bool graft_same_coding(graft_coding a, graft_coding b) {
    return a.dtype == b.dtype && a.scale == b.scale && a.zero == b.zero;
}

/* The filters of a MatMulInteger or ConvInteger lie along this axis of its result, or it is -1. */
int graft_filter_axis(const graft_node *product);

#endif
