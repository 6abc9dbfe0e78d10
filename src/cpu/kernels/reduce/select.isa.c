#include "cpu/kernels/reduce/select.h"
#include "cpu/vec/vec_math.h"

#define ALL_LANES ((1U << LANES) - 1)

VEC_INLINE size_t mark(uint64_t *bits, const void *data, size_t n, bool floats) {
    const float *x = data;
    const uint8_t *bytes = data;
    size_t count = 0;
    for (size_t i = 0; i < n; i += 64) {
        uint64_t word = 0;
        if (n - i >= 64) {
            UNROLL for (size_t k = 0; k < 64; k += LANES) {
                unsigned set =
                    floats ? ALL_LANES ^ vmask_bits(vf32_eq(vf32_load(x + i + k), vf32_zero()))
                           : vmask_bits(vmask_load(bytes + i + k));
                word |= (uint64_t)set << k;
            }
        } else {
            for (size_t k = 0; i + k < n; k++)
                word |= (uint64_t)(floats ? x[i + k] != 0 : bytes[i + k] != 0) << k;
        }
        *bits++ = word;
        count += (size_t)__builtin_popcountll(word);
    }
    return count;
}

static size_t mark_floats(uint64_t *bits, const void *x, size_t n) {
    return mark(bits, x, n, true);
}
static size_t mark_bytes(uint64_t *bits, const void *x, size_t n) {
    return mark(bits, x, n, false);
}

static void weigh(float *weights, double *sums, const float *x, size_t n, float greatest) {
    for (size_t i = 0; i < n;) {
        size_t end = GRAFT_MIN(n, i + GRAFT_WEIGHT_BLOCK);
        vf32 sum = vf32_zero();
        for (; i + LANES <= end; i += LANES) {
            vf32 weight = vf32_exp_bounded(vf32_load(x + i) - greatest);
            vf32_store(weights + i, weight);
            sum += weight;
        }
        if (i < end) {
            vf32 weight = vf32_exp_bounded(
                vf32_load_upto_or(x + i, end - i, vf32_splat(-INFINITY)) - greatest);
            vf32_store_upto(weights + i, weight, end - i);
            sum += weight;
            i = end;
        }
        *sums++ = vf32_sum(sum);
    }
}

const graft_select_kernels ISA(select) = {mark_floats, mark_bytes, weigh};
