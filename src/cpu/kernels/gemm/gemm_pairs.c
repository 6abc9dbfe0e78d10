/* Decides which weights are multiplied in pairs. */
#include "cpu/kernels/gemm/gemm_pairs.h"
#include "base/os/pool.h"
#include "cpu/kernels/gemm/gemm_narrow.h"

#define SAMPLES 2048

size_t graft_pairs_size(const graft_ctx *cx, size_t k, size_t n) {
    /* Below these, scaling A and finishing the tiles cost what the pairs save. */
    if (!graft_pairs_kernels(cx) || k < 128 || n < 192 || k % GRAFT_PAIR_PERIOD) return 0;
    return graft_ceil_div(k, graft_pair_depth(cx, k)) * n + 1;
}

typedef struct job {
    const graft_ctx *cx;
    const float *packed;
    const graft_narrow_matrix *narrow; /* in place of `packed` */
    float *widened;                    /* a block for each worker */
    size_t k, n, panel;
    float *sums, typical;
    atomic_bool uneven;
} job;

static const float *block_at(const job *j, size_t k, size_t depth, size_t n, int worker) {
    if (!j->narrow) return j->packed + n * j->k + k * j->panel;
    float *block = j->widened + (size_t)worker * GRAFT_PAIR_DEEPEST * j->panel;
    graft_narrow_widen(j->cx, j->narrow, block, k, depth, n);
    return block;
}

static void measure_panels(void *arg, size_t begin, size_t end, int worker) {
    job *j = arg;
    size_t most = graft_pair_depth(j->cx, j->k);
    for (size_t n = begin * j->panel; n < end * j->panel && !atomic_load(&j->uneven); n += j->panel)
        for (size_t k = 0; k < j->k; k += most) {
            size_t depth = GRAFT_MIN(most, j->k - k);
            if (!graft_pairs_kernels(j->cx)->measure(j->sums + k / most * j->n + n,
                                                     block_at(j, k, depth, n, worker), depth,
                                                     j->typical))
                atomic_store(&j->uneven, true);
        }
}

/* The root mean square of a sample. An odd step meets every column. */
static float typical_weight(const float *packed, size_t count) {
    double squares = 0;
    size_t taken = 0;
    for (size_t i = 0; i < count; i += (count / SAMPLES) | 1, taken++)
        squares += (double)packed[i] * packed[i];
    return (float)sqrt(squares / (double)taken);
}

static bool measure(graft_ctx *cx, job *j) {
    size_t size = graft_pairs_size(cx, j->k, j->n);
    if (!(j->typical > 1e-8F && j->typical < 1e8F)) return false;
    for (size_t i = 0; i < size; i++) j->sums[i] = 0;
    j->sums[size - 1] = j->typical;
    graft_parallel_for(cx, j->n / j->panel, graft_grain(j->k * j->panel), measure_panels, j);
    return !atomic_load(&j->uneven);
}

bool graft_pairs_measure(graft_ctx *cx, const float *packed, size_t k, size_t n, float *pairs) {
    job j = {cx,
             packed,
             NULL,
             NULL,
             k,
             n,
             graft_gemm_tiles(cx).panel,
             .sums = pairs,
             .typical = typical_weight(packed, k * n)};
    return measure(cx, &j);
}

bool graft_pairs_measure_narrow(graft_ctx *cx, const graft_narrow_matrix *w, float *pairs) {
    size_t panel = graft_gemm_tiles(cx).panel, depth = graft_pair_depth(cx, w->k);
    float *widened =
        graft_scratch(cx, (size_t)graft_workers(cx) * GRAFT_PAIR_DEEPEST, panel * sizeof *widened);
    if (!widened) return false;
    job j = {cx, NULL, w, widened, w->k, w->n, panel, .sums = pairs};
    j.typical = typical_weight(block_at(&j, 0, depth, 0, 0), depth * panel);
    return measure(cx, &j);
}
