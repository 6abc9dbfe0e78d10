#include "cpu/kernels/reduce/layer_norm.h"
#include "cpu/vec/vec.h"
#include <math.h>

/* Sums restart this often, so that a row as long as an image loses no accuracy. */
#define RUN ((size_t)256 * LANES)

VEC_INLINE vf32 accumulate(vf32 sum, vf32 v, bool squares) {
    return squares ? vf32_fma(v, v, sum) : sum + v;
}

/* The mean of x - centre, or of its squares. */
VEC_INLINE float moment(const float *x, size_t n, float centre, bool squares) {
    vf32 total = vf32_zero();
    size_t i = 0;
    while (i + 4 * LANES <= n) {
        vf32 sum[4] = {0};
        for (size_t end = GRAFT_MIN(n, i + RUN); i + 4 * LANES <= end; i += 4 * LANES)
            UNROLL for (size_t k = 0; k < 4; k++) {
                sum[k] = accumulate(sum[k], vf32_load(x + i + k * LANES) - centre, squares);
            }
        total += (sum[0] + sum[1]) + (sum[2] + sum[3]);
    }
    for (; i + LANES <= n; i += LANES)
        total = accumulate(total, vf32_load(x + i) - centre, squares);
    if (i < n)
        total = accumulate(total, vf32_load_upto_or(x + i, n - i, vf32_splat(centre)) - centre,
                           squares);
    return vf32_sum(total) / (float)n;
}

VEC_INLINE void write_vector(const graft_layer_norm *p, float *y, const float *x, size_t i,
                             size_t count, float mean, float inverse) {
    vf32 v = (vf32_load_upto(x + i, count) - mean) * inverse;
    if (p->scale) v *= vf32_load_upto(p->scale + i, count);
    if (p->bias) v += vf32_load_upto(p->bias + i, count);
    vf32_store_upto(y + i, v, count);
}

static void add_row(float *sum, const float *x, const float *residual, size_t n) {
    size_t i = 0;
    for (; i + LANES <= n; i += LANES)
        vf32_store(sum + i, vf32_load(x + i) + vf32_load(residual + i));
    for (; i < n; i++) sum[i] = x[i] + residual[i];
}

static void rows(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const graft_layer_norm p = *(const graft_layer_norm *)arg;
    size_t n = p.length;
    for (size_t row = begin; row < end; row++) {
        const float *x = p.x + row * n;
        float *y = p.y + row * n;
        if (p.residual) {
            float *sum = p.sum ? p.sum + row * n : y;
            add_row(sum, x, p.residual + row * n, n);
            x = sum;
        }
        float mean = p.rms ? 0 : moment(x, n, 0, false);
        float inverse = 1 / sqrtf(moment(x, n, mean, true) + p.epsilon);
        size_t i = 0;
        for (; i + LANES <= n; i += LANES) write_vector(&p, y, x, i, LANES, mean, inverse);
        if (i < n) write_vector(&p, y, x, i, n - i, mean, inverse);
        if (p.mean) p.mean[row] = mean;
        if (p.inverse) p.inverse[row] = inverse;
    }
}

const graft_layer_norm_kernels ISA(layer_norm) = {rows};
