#include "cpu/kernels/random.h"
#include "cpu/vec/vec_double_math.h"

VEC_INLINE vf64 unit(vu64 high, vu64 low) {
    vu64 bits = high << 32 | (low & UINT32_MAX);
    return __builtin_convertvector((vi64)(bits >> 11), vf64) * 0x1p-53;
}

/* Each word of the state is the low half of a lane. Whatever the high half holds is ignored. */
VEC_INLINE void philox(graft_stream stream, vu64 index, vf64 *low, vf64 *high) {
    const vu64 zero = {0};
    vu64 c0 = index, c1 = index >> 32, c2 = zero + stream.run, c3 = zero + (stream.run >> 32);
    vu64 k0 = zero + stream.key, k1 = zero + (stream.key >> 32);
    UNROLL for (int round = 0; round < GRAFT_PHILOX_ROUNDS; round++) {
        vu64 first = vu64_mul_halves(c0, zero + GRAFT_PHILOX_FACTOR_0);
        vu64 second = vu64_mul_halves(c2, zero + GRAFT_PHILOX_FACTOR_1);
        c0 = second >> 32 ^ c1 ^ k0;
        c1 = second;
        c2 = first >> 32 ^ c3 ^ k1;
        c3 = first;
        k0 += GRAFT_PHILOX_STEP_0;
        k1 += GRAFT_PHILOX_STEP_1;
    }
    *low = unit(c1, c0);
    *high = unit(c3, c2);
}

VEC_INLINE void draw_kind(double *y, graft_stream stream, uint64_t first, size_t count,
                          bool normal) {
    vu64 index = (vu64)vi32_load((const uint64_t[]){0, 1, 2, 3, 4, 5, 6, 7}) + first;
    for (size_t i = 0; i < count; i += 2 * DOUBLES, index += DOUBLES) {
        vf64 even, odd;
        philox(stream, index, &even, &odd);
        if (normal) {
            vf64 radius = vf64_sqrt(-2 * vf64_log(1 - even));
            vf64_sincos(2 * M_PI * odd, &odd, &even);
            even *= radius;
            odd *= radius;
        }
        UNROLL for (size_t k = 0; k < DOUBLES; k++) y[i + 2 * k] = even[k],
                                                              y[i + 2 * k + 1] = odd[k];
    }
}

/* Two loops also because GCC 12 for AVX-512 applies a test of `normal` inside one to the first lane
 * alone. */
static void draw(double *y, graft_stream stream, uint64_t first, size_t count, bool normal) {
    if (normal)
        draw_kind(y, stream, first, count, true);
    else
        draw_kind(y, stream, first, count, false);
}

const graft_random_kernels ISA(random) = {draw};
