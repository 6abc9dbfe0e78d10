#include "cpu/kernels/elementwise/activation.h"

static double clamp(double x, double low, double high) {
    if (x < low) x = low;
    return x > high ? high : x;
}

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }
static double softplus(double x) { return (x > 0 ? x : 0) + log1p(exp(-fabs(x))); }

double graft_activate(const graft_activation *a, double x) {
    switch (a->kind) {
    case GRAFT_ACT_RELU: return x < 0 ? 0 : x;
    case GRAFT_ACT_CLIP: return clamp(x, a->alpha, a->beta);
    case GRAFT_ACT_LEAKY_RELU: return x < 0 ? a->alpha * x : x;
    case GRAFT_ACT_SIGMOID: return sigmoid(x);
    case GRAFT_ACT_TANH: return tanh(x);
    case GRAFT_ACT_SWISH: return x * sigmoid(a->alpha * x);
    case GRAFT_ACT_HARD_SIGMOID: return clamp(a->alpha * x + a->beta, 0, 1);
    case GRAFT_ACT_HARD_SWISH: return x * clamp(a->alpha * x + a->beta, 0, 1);
    case GRAFT_ACT_GELU: return x * erfc(-x * M_SQRT1_2) / 2;
    case GRAFT_ACT_GELU_TANH: return x * sigmoid(2 * sqrt(M_2_PI) * (x + 0.044715 * x * x * x));
    case GRAFT_ACT_MISH: return x * tanh(softplus(x));
    case GRAFT_ACT_ELU: return a->beta * (x > 0 ? x : a->alpha * expm1(x));
    case GRAFT_ACT_SOFTPLUS: return softplus(x);
    default: return x;
    }
}
