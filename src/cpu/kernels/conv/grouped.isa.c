#include "cpu/kernels/conv/grouped.h"
#include "cpu/vec/vec.h"

#define TURNS GRAFT_GROUPED_TURNS
#define TILE (REGISTERS >= 32 ? 6 : 3)
#define EACH_PIXEL(p) UNROLL for (size_t p = 0; p < TILE; p++)
#define EACH_TURN(t) UNROLL for (size_t t = 0; t < TURNS; t++)

/* Adds the turns from `first` on to a tile's totals. */
VEC_INLINE void add_turns(const graft_grouped_strip *s, const float *const *inputs, size_t first,
                          vf32 *totals) {
    const float *w = s->weights + first * s->taps * LANES;
    vf32 sums[TILE][TURNS];
    EACH_PIXEL(p) EACH_TURN(t) sums[p][t] = t ? vf32_zero() : totals[p];
    for (size_t tap = 0; tap < s->taps; tap++, inputs += s->inputs_step, w += TURNS * LANES) {
        vf32 x[TILE];
        if (REGISTERS >= 32) {
            vf32 weights[TURNS];
            EACH_TURN(t) weights[t] = vf32_load(w + t * LANES);
            EACH_PIXEL(p) {
                x[p] = vf32_load(inputs[p] + s->channel);
                EACH_TURN(t) sums[p][t] = vf32_fma(x[p], weights[t], sums[p][t]);
            }
        } else {
            EACH_PIXEL(p) x[p] = vf32_load(inputs[p] + s->channel);
            EACH_TURN(t)
            EACH_PIXEL(p) sums[p][t] = vf32_fma(x[p], vf32_load(w + t * LANES), sums[p][t]);
        }
    }
    /* The totals stay in the lanes of each round's first turn, and return to their own at last. */
    vi32 lane = vi32_iota(), onward = lane ^ (int32_t)(first ^ (first + TURNS) % s->width);
    EACH_PIXEL(p) {
        vf32 near = sums[p][0] + vf32_permute(sums[p][1], lane ^ 1),
             far = sums[p][2] + vf32_permute(sums[p][3], lane ^ 1);
        totals[p] = vf32_permute(near + vf32_permute(far, lane ^ 2), onward);
    }
}

static void grouped(const graft_grouped_strip *strip) {
    const graft_grouped_strip s = *strip;
    for (size_t pixel = 0; pixel < s.pixels; pixel += TILE) {
        vf32 totals[TILE];
        EACH_PIXEL(p) totals[p] = s.bias ? vf32_load(s.bias + s.channel) : vf32_zero();
        for (size_t turn = 0; turn < s.width; turn += TURNS)
            add_turns(&s, s.inputs + pixel, turn, totals);
        vf32 low = vf32_splat(s.low), high = vf32_splat(s.high);
        EACH_PIXEL(p)
        if (pixel + p < s.pixels)
            vf32_store(s.y + (pixel + p) * s.y_step + s.channel, vf32_clamp(totals[p], low, high));
    }
}

const graft_grouped_kernels ISA(grouped) = {LANES, TILE, grouped};
