/* The columns of the state are independent, so a few vectors of them go through the whole step. */
#include "cpu/kernels/attention/delta_rule.h"
#include "cpu/vec/vec.h"

enum { WIDEST = 4 };
#define EACH(v) UNROLL for (size_t v = 0; v < vectors; v++)

/* sum = x diag(factors) S, for `count` columns of `state`. Only a lone vector may be partial. */
VEC_INLINE void read_state(const graft_delta_step *s, vf32 *sum, const float *x,
                           const float *factors, const float *state, size_t vectors, size_t count) {
    EACH(v) sum[v] = vf32_zero();
    for (size_t i = 0; i < s->rows; i++, state += s->columns) {
        vf32 weight = vf32_splat(factors ? x[i] * factors[i] : x[i]);
        EACH(v) sum[v] = vf32_fma(weight, vf32_load_upto(state + v * LANES, count), sum[v]);
    }
}

VEC_INLINE void step_columns(const graft_delta_step *s, size_t first, size_t vectors,
                             size_t count) {
    vf32 update[WIDEST], sum[WIDEST];
    EACH(v) update[v] = vf32_load_upto(s->v + first + v * LANES, count);
    if (s->beta) {
        read_state(s, sum, s->k, s->decays, s->from + first, vectors, count);
        EACH(v) update[v] = (update[v] - sum[v]) * *s->beta;
    }
    EACH(v) sum[v] = vf32_zero();
    for (size_t i = 0, at = first; i < s->rows; i++, at += s->columns) {
        vf32 decay = vf32_splat(s->decays[i]), k = vf32_splat(s->k[i]), q = vf32_splat(s->q[i]);
        EACH(v) {
            vf32 x =
                vf32_fma(k, update[v], decay * vf32_load_upto(s->from + at + v * LANES, count));
            vf32_store_upto(s->to + at + v * LANES, x, count);
            sum[v] = vf32_fma(q, x, sum[v]);
        }
    }
    for (size_t r = 0; r < s->readers; r++) {
        if (r) read_state(s, sum, s->q + r * s->rows, NULL, s->to + first, vectors, count);
        EACH(v)
        vf32_store_upto(s->y + r * s->columns + first + v * LANES, sum[v] * s->scale, count);
    }
}

static void step(const graft_delta_step *given) {
    const graft_delta_step s = *given;
    size_t first = 0;
    for (; first + WIDEST * LANES <= s.columns; first += WIDEST * LANES)
        step_columns(&s, first, WIDEST, LANES);
    for (; first < s.columns; first += LANES) step_columns(&s, first, 1, s.columns - first);
}

const graft_delta_rule_kernels ISA(delta_rule) = {step};
