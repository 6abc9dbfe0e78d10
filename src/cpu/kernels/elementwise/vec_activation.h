/* An activation on one vector. */
#ifndef GRAFT_CPU_KERNELS_ELEMENTWISE_VEC_ACTIVATION_H
#define GRAFT_CPU_KERNELS_ELEMENTWISE_VEC_ACTIVATION_H

#include "cpu/kernels/elementwise/activation.h"
#include "cpu/vec/vec_math.h"

VEC_INLINE vf32 vf32_hard_sigmoid(vf32 x, vf32 alpha, vf32 beta) {
    return vf32_clamp(vf32_fma(x, alpha, beta), vf32_zero(), vf32_splat(1));
}

/* Unless `kind` is a constant this is a kilobyte or two of code: keep it out of unrolled loops. */
VEC_INLINE vf32 vf32_activate(graft_activation_kind kind, vf32 alpha, vf32 beta, vf32 x) {
    switch (kind) {
    case GRAFT_ACT_RELU: return vf32_max(vf32_zero(), x);
    case GRAFT_ACT_CLIP: return vf32_clamp(x, alpha, beta);
    case GRAFT_ACT_LEAKY_RELU: return vf32_select(vf32_lt(x, vf32_zero()), alpha * x, x);
    case GRAFT_ACT_SIGMOID: return vf32_sigmoid(x);
    case GRAFT_ACT_TANH: return vf32_tanh(x);
    case GRAFT_ACT_SWISH: return vf32_swish(x, alpha);
    case GRAFT_ACT_HARD_SIGMOID: return vf32_hard_sigmoid(x, alpha, beta);
    case GRAFT_ACT_HARD_SWISH: return x * vf32_hard_sigmoid(x, alpha, beta);
    case GRAFT_ACT_GELU: return vf32_gelu(x);
    case GRAFT_ACT_GELU_TANH: return vf32_gelu_tanh(x);
    case GRAFT_ACT_MISH: return vf32_mish(x);
    case GRAFT_ACT_ELU:
        return beta * vf32_select(vf32_gt(x, vf32_zero()), x, alpha * vf32_expm1_negative(x));
    case GRAFT_ACT_SOFTPLUS: return vf32_softplus(x);
    default: return x;
    }
}

#endif
