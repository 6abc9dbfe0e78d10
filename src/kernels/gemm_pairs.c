/* Decides which weights are multiplied in pairs. */
#include "kernels/gemm_pairs.h"
#include "base/pool.h"

#define SAMPLES 2048

size_t graft_pairs_size(const graft_ctx *cx, size_t k, size_t n) {
    /* Below these, scaling A and finishing the tiles cost what the pairs save. */
    if (!graft_pairs_kernels(cx) || k < 128 || n < 192 || k % GRAFT_PAIR_PERIOD) return 0;
    return graft_ceil_div(k, graft_pair_depth(k)) * n + 1;
}

typedef struct job {
    const graft_gemm_pairs_kernels *kernels;
    const float *packed;
    size_t k, n, panel;
    float *sums, typical;
    atomic_bool uneven;
} job;

static void measure_panels(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    job *j = arg;
    size_t depth = graft_pair_depth(j->k);
    for (size_t n = begin * j->panel; n < end * j->panel && !atomic_load(&j->uneven); n += j->panel)
        for (size_t k = 0; k < j->k; k += depth)
            if (!j->kernels->measure(j->sums + k / depth * j->n + n,
                                     j->packed + n * j->k + k * j->panel,
                                     GRAFT_MIN(depth, j->k - k), j->typical))
                atomic_store(&j->uneven, true);
}

/* The root mean square of a sample. An odd step meets every column. */
static float typical_weight(const float *packed, size_t count) {
    double squares = 0;
    size_t taken = 0;
    for (size_t i = 0; i < count; i += (count / SAMPLES) | 1, taken++)
        squares += (double)packed[i] * packed[i];
    return (float)sqrt(squares / (double)taken);
}

bool graft_pairs_measure(graft_ctx *cx, const float *packed, size_t k, size_t n, float *pairs) {
    size_t panel = graft_gemm_tiles(cx).panel, size = graft_pairs_size(cx, k, n);
    job j = {graft_pairs_kernels(cx),       packed, k, n, panel, pairs,
             typical_weight(packed, k * n), false};
    if (!(j.typical > 1e-8F && j.typical < 1e8F)) return false;
    for (size_t i = 0; i < size; i++) pairs[i] = 0;
    pairs[size - 1] = j.typical;
    graft_parallel_for(cx, n / panel, graft_grain(k * panel), measure_panels, &j);
    return !atomic_load(&j.uneven);
}
