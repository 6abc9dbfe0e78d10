#include "cpu/kernels/elementwise/vec_activation.h"

typedef struct {
    float *y;
    const float *x;
    size_t y_stride, x_stride, rows, columns;
    float alpha, beta;
} block;

VEC_INLINE void apply_kind(graft_activation_kind kind, block b) {
    vf32 alpha = vf32_splat(b.alpha), beta = vf32_splat(b.beta);
    for (size_t row = 0; row < b.rows; row++) {
        const float *x = b.x + row * b.x_stride;
        float *y = b.y + row * b.y_stride;
        size_t n = b.columns;
        /* Two at a time, because one long chain of dependent operations fills the scheduler. */
        for (; n >= 2 * LANES; n -= 2 * LANES, x += 2 * LANES, y += 2 * LANES) {
            vf32 first = vf32_load(x), second = vf32_load(x + LANES);
            vf32_store(y, vf32_activate(kind, alpha, beta, first));
            vf32_store(y + LANES, vf32_activate(kind, alpha, beta, second));
        }
        for (size_t i = 0; i < n; i += LANES)
            vf32_store_upto(y + i, vf32_activate(kind, alpha, beta, vf32_load_upto(x + i, n - i)),
                            n - i);
    }
}

#define KIND(kind) \
    case kind: apply_kind(kind, b); break

static void apply(const graft_activation *a, float *y, size_t y_stride, const float *x,
                  size_t x_stride, size_t rows, size_t columns) {
    if (a->kind == GRAFT_ACT_NONE && y == x) return;
    if (y_stride == columns && x_stride == columns) columns *= rows, rows = 1;
    block b = {y, x, y_stride, x_stride, rows, columns, a->alpha, a->beta};
    switch (a->kind) {
        KIND(GRAFT_ACT_RELU);
        KIND(GRAFT_ACT_CLIP);
        KIND(GRAFT_ACT_LEAKY_RELU);
        KIND(GRAFT_ACT_SIGMOID);
        KIND(GRAFT_ACT_TANH);
        KIND(GRAFT_ACT_SWISH);
        KIND(GRAFT_ACT_HARD_SIGMOID);
        KIND(GRAFT_ACT_HARD_SWISH);
        KIND(GRAFT_ACT_GELU);
        KIND(GRAFT_ACT_GELU_TANH);
        KIND(GRAFT_ACT_MISH);
        KIND(GRAFT_ACT_ELU);
        KIND(GRAFT_ACT_SOFTPLUS);
    default: apply_kind(GRAFT_ACT_NONE, b);
    }
}

const graft_activation_kernels ISA(activation) = {apply};
