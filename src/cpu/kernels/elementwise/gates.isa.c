#include "cpu/kernels/elementwise/gates.h"
#include "cpu/vec/vec_math.h"

VEC_INLINE vf32 activate(const graft_activation *a, vf32 v) {
    switch (a->kind) {
    case GRAFT_ACT_SIGMOID: return vf32_sigmoid(v);
    case GRAFT_ACT_TANH: return vf32_tanh(v);
    case GRAFT_ACT_RELU: return vf32_max(vf32_zero(), v);
    default: return vf32_clamp(v * a->alpha + a->beta, vf32_zero(), vf32_splat(1));
    }
}

VEC_INLINE vf32 gate(const graft_gates *g, const graft_activation *a, vf32 v) {
    return activate(a, vf32_clamp(v, vf32_splat(-g->clip), vf32_splat(g->clip)));
}

/* The vector at `i` of the k-th run of `hidden` floats. */
VEC_INLINE vf32 part(const graft_gates *g, const float *p, size_t k, size_t i) {
    return vf32_load_upto(p + k * g->hidden + i, g->hidden - i);
}

#define SUM(k) (part(g, x, k, i) + part(g, r, k, i))

static void rnn(const graft_gates *g, const float *x, const float *r, float *h, float *c) {
    (void)c;
    for (size_t i = 0; i < g->hidden; i += LANES)
        vf32_store_upto(h + i, gate(g, &g->f, SUM(0)), g->hidden - i);
}

static void gru_reset(const graft_gates *g, const float *x, const float *r, float *h, float *c) {
    for (size_t i = 0; i < g->hidden; i += LANES)
        vf32_store_upto(c + i, gate(g, &g->f, SUM(1)) * part(g, h, 0, i), g->hidden - i);
}

static void gru(const graft_gates *g, const float *x, const float *r, float *h, float *c) {
    (void)c;
    for (size_t i = 0; i < g->hidden; i += LANES) {
        vf32 update = gate(g, &g->f, SUM(0)), carried = part(g, r, 2, i);
        if (g->linear_before_reset) carried *= gate(g, &g->f, SUM(1));
        vf32 candidate = gate(g, &g->g, part(g, x, 2, i) + carried);
        vf32_store_upto(h + i, vf32_fma(update, part(g, h, 0, i), (1 - update) * candidate),
                        g->hidden - i);
    }
}

VEC_INLINE vf32 peeping_gate(const graft_gates *g, vf32 sum, size_t k, size_t i, vf32 cell) {
    return gate(g, &g->f, g->peepholes ? vf32_fma(part(g, g->peepholes, k, i), cell, sum) : sum);
}

/* Two loops, since one chain through both activations is too long for a processor to overlap. */
static void lstm(const graft_gates *g, const float *x, const float *r, float *h, float *c) {
    for (size_t i = 0; i < g->hidden; i += LANES) {
        vf32 cell = part(g, c, 0, i), input = peeping_gate(g, SUM(0), 0, i, cell);
        vf32 forget = g->input_forget ? 1 - input : peeping_gate(g, SUM(2), 2, i, cell);
        vf32_store_upto(c + i, vf32_fma(forget, cell, input * gate(g, &g->g, SUM(3))),
                        g->hidden - i);
    }
    for (size_t i = 0; i < g->hidden; i += LANES) {
        vf32 cell = part(g, c, 0, i);
        vf32_store_upto(h + i, peeping_gate(g, SUM(1), 1, i, cell) * activate(&g->h, cell),
                        g->hidden - i);
    }
}

const graft_gates_kernels ISA(gates) = {rnn, gru, lstm, gru_reset};
