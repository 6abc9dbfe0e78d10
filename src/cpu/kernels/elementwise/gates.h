/* The element-wise part of a recurrent step, in float32, for one row of the batch. */
#ifndef GRAFT_CPU_KERNELS_ELEMENTWISE_GATES_H
#define GRAFT_CPU_KERNELS_ELEMENTWISE_GATES_H

#include "cpu/kernels/elementwise/activation.h"

typedef struct graft_gates {
    size_t hidden;
    graft_activation f, g, h; /* ONNX's names; each is sigmoid, tanh, relu or hard sigmoid */
    float clip;               /* infinite for none */
    bool input_forget, linear_before_reset;
    const float *peepholes; /* or NULL */
} graft_gates;

/* `x` and `r` are what the input and the state give, with their biases: `hidden` floats a gate, in
 * ONNX's order. `h` is the state; `c` is an LSTM's cell. */
typedef void graft_gates_fn(const graft_gates *g, const float *x, const float *r, float *h,
                            float *c);

typedef struct graft_gates_kernels {
    graft_gates_fn *rnn, *gru, *lstm;
    graft_gates_fn *gru_reset; /* leaves h times the reset gate in `c` */
} graft_gates_kernels;
GRAFT_DECLARE_KERNELS(gates);

#endif
