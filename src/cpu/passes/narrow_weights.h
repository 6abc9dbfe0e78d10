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

/* With `as_bf16`, weights of any float type qualify, and are to be multiplied in bfloat16. */
bool graft_match_narrow_weights(const graft_node *product, bool as_bf16, graft_narrow_weights *w);

#endif
