#include "cpu/kernels/peak.h"
#include "cpu/vec/vec.h"

#define CHAINS (REGISTERS - 4) /* independent ones, to hide the latency on every pipe */

static float multiply_add(float factor, size_t rounds) {
    vf32 chain[CHAINS], f = vf32_splat(factor), total = vf32_zero();
    UNROLL for (int k = 0; k < CHAINS; k++) chain[k] = vf32_splat((float)k);
    for (size_t i = 0; i < rounds; i++)
        UNROLL for (int k = 0; k < CHAINS; k++) chain[k] = vf32_fma(chain[k], f, f);
    UNROLL for (int k = 0; k < CHAINS; k++) total += chain[k];
    return vf32_sum(total);
}

const graft_peak_kernels ISA(peak) = {multiply_add, 2 * LANES *CHAINS};
